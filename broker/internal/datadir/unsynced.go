package datadir

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/logchute/logchute/broker/internal/vfs"
)

// unsyncedFile exists from before a broker acknowledges a record that it has not
// synced until it has synced them all, or has told the controller that it did not.
const unsyncedFile = "unsynced"

// Unsynced reports whether the directory may have lost acknowledged records.
func Unsynced(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, unsyncedFile))
	return !errors.Is(err, fs.ErrNotExist)
}

// MarkUnsynced durably sets or clears what [Unsynced] reports.
func MarkUnsynced(dir string, unsynced bool) error {
	path := filepath.Join(dir, unsyncedFile)
	switch {
	case unsynced == Unsynced(dir):
		return nil
	case unsynced:
		return vfs.WriteFile(vfs.OS{}, path, nil)
	}
	return errors.Join(os.Remove(path), vfs.OS{}.SyncDir(dir))
}
