package datadir

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/logchute/logchute/broker/internal/vfs"
)

// unsyncedFile exists from before a broker acknowledges a record that it has not
// synced until all are synced. It holds the id of the machine's boot, where the
// system has one: the page cache outlives a process, but not a boot.
const unsyncedFile = "unsynced"

func bootID() []byte {
	id, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return id
}

// Unclean reports whether the directory may have lost acknowledged records.
func Unclean(dir string) bool {
	marked, err := os.ReadFile(filepath.Join(dir, unsyncedFile))
	return !errors.Is(err, fs.ErrNotExist) && (len(marked) == 0 || !bytes.Equal(marked, bootID()))
}

// MarkUnsynced durably records that acknowledged records are about to go unsynced.
func MarkUnsynced(dir string) error {
	return vfs.WriteFile(vfs.OS{}, filepath.Join(dir, unsyncedFile), bootID())
}

// MarkSynced durably records that none is.
func MarkSynced(dir string) error {
	err := os.Remove(filepath.Join(dir, unsyncedFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return errors.Join(err, vfs.OS{}.SyncDir(dir))
}
