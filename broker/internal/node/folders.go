package node

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/logchute/logchute/broker/internal/meta"
	"github.com/logchute/logchute/broker/internal/vfs"
)

// ownerFile names the topic that a partition's folder belongs to, in Kafka's
// format. It is the first file in and the last file out, so a folder without
// one that holds anything is not ours to use or to remove.
const (
	ownerFile   = "partition.metadata"
	ownerPrefix = "version: 0\ntopic_id: "
)

// errUnowned reports a folder that holds files but does not say whose they are.
var errUnowned = errors.New("its " + ownerFile + " is missing, damaged or from a newer version")

// folders is the partitions' folders at the top of a data directory.
type folders struct {
	fs  vfs.FS
	dir string
}

func (f folders) path(name string) string { return filepath.Join(f.dir, name) }

// anchor makes the path to a new data directory durable, since any folder on it
// may be new too. One that this process cannot open, it did not make.
func (f folders) anchor() error {
	dir, err := filepath.Abs(f.dir)
	if err == nil {
		err = f.fs.MkdirAll(dir)
	}
	for ; err == nil && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		// A read-only file system further up cannot be synced, and need not be.
		if err = f.fs.SyncDir(filepath.Dir(dir)); errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EINVAL) || errors.Is(err, syscall.EROFS) {
			return nil
		}
	}
	return err
}

// list returns the names that look like a partition's folder.
func (f folders) list() ([]string, error) {
	names, err := f.fs.List(f.dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return slices.DeleteFunc(names, func(name string) bool {
		dash := strings.LastIndexByte(name, '-')
		_, notIndex := strconv.ParseUint(name[dash+1:], 10, 31)
		return dash < 1 || notIndex != nil
	}), err
}

// owner returns the topic that a folder belongs to, or zero if it is absent or empty.
func (f folders) owner(name string) (meta.UUID, error) {
	var id meta.UUID
	data, err := vfs.ReadFile(f.fs, filepath.Join(f.path(name), ownerFile))
	if err == nil {
		text, ok := strings.CutPrefix(strings.TrimSpace(string(data)), ownerPrefix)
		if !ok || id.UnmarshalText([]byte(text)) != nil || id.IsZero() {
			return meta.UUID{}, errUnowned
		}
		return id, nil
	}
	if !errors.Is(err, fs.ErrNotExist) {
		return id, err
	}
	files, err := f.fs.List(f.path(name))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return id, err
	}
	if slices.ContainsFunc(files, func(file string) bool { return file != ownerFile+vfs.TempSuffix }) {
		return id, errUnowned
	}
	return id, nil
}

// create makes the folder of a new partition, or finishes making it. The
// folder's own name is durable only after [folders.sync].
func (f folders) create(name string, topic meta.UUID) error {
	switch owner, err := f.owner(name); {
	case errors.Is(err, errUnowned):
		return fmt.Errorf("folder %s is in the way, and %w; move it elsewhere", f.path(name), err)
	case err != nil:
		return err
	case !owner.IsZero() && owner != topic:
		return fmt.Errorf("folder %s is in the way: it belongs to another topic, with id %s; move it elsewhere", f.path(name), owner)
	}
	if err := f.fs.MkdirAll(f.path(name)); err != nil {
		return err
	}
	return vfs.WriteFile(f.fs, filepath.Join(f.path(name), ownerFile), []byte(ownerPrefix+topic.String()+"\n"))
}

// check confirms that a folder made earlier is still there and still the topic's.
func (f folders) check(name string, topic meta.UUID) error {
	const advice = "restore it and restart, or delete the topic to give its records up"
	switch owner, err := f.owner(name); {
	case err != nil:
		return fmt.Errorf("folder %s: %w; %s", f.path(name), err, advice)
	case owner.IsZero():
		return fmt.Errorf("folder %s has vanished or been emptied; %s", f.path(name), advice)
	case owner != topic:
		return fmt.Errorf("folder %s belongs to topic id %s, not %s; %s", f.path(name), owner, topic, advice)
	}
	return nil
}

// remove deletes a folder if it belongs to the topic or is empty, and leaves
// any other alone. The removal is durable only after [folders.sync].
func (f folders) remove(name string, topic meta.UUID) error {
	switch owner, err := f.owner(name); {
	case errors.Is(err, errUnowned), err == nil && !owner.IsZero() && owner != topic:
		return nil
	case err != nil:
		return err
	}
	dir := f.path(name)
	files, err := f.fs.List(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, file := range files {
		if err == nil && file != ownerFile {
			err = f.fs.Remove(filepath.Join(dir, file))
		}
	}
	if err == nil {
		err = f.fs.SyncDir(dir)
	}
	if err == nil && slices.Contains(files, ownerFile) {
		err = f.fs.Remove(filepath.Join(dir, ownerFile))
	}
	if err != nil {
		return err
	}
	return f.fs.Remove(dir)
}

func (f folders) sync() error { return f.fs.SyncDir(f.dir) }
