package partition

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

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

// No partition's folder ends in one of these, since each ends in its index.
const (
	damagedSuffix = ".damaged"
	goneSuffix    = ".gone"
)

var (
	// errUnowned reports a folder that holds files but does not say whose they are.
	errUnowned = errors.New("its " + ownerFile + " is missing, damaged or from a newer version")
	// errLost reports that a folder is not the one that was made.
	errLost = errors.New("unless another replica has its records, restore it and restart, or delete the topic to give them up")
)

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
	switch owner, err := f.owner(name); {
	case errors.Is(err, errUnowned):
		return fmt.Errorf("folder %s: %w; %w", f.path(name), err, errLost)
	case err != nil:
		return fmt.Errorf("folder %s: %w", f.path(name), err)
	case owner.IsZero():
		return fmt.Errorf("folder %s has vanished or been emptied; %w", f.path(name), errLost)
	case owner != topic:
		return fmt.Errorf("folder %s belongs to topic id %s, not %s; %w", f.path(name), owner, topic, errLost)
	}
	return nil
}

// setAside renames a damaged folder, if there is one, and returns its new path.
func (f folders) setAside(name string, id meta.PartitionID, now time.Time) (string, error) {
	aside := f.path(fmt.Sprintf("%s-%d.%d%s", id.Topic, id.Index, now.UnixMilli(), damagedSuffix))
	if err := f.fs.Rename(f.path(name), aside); errors.Is(err, fs.ErrNotExist) {
		return "", nil
	} else if err != nil {
		return "", err
	}
	return aside, f.sync()
}

// discard removes the folder of a replica that has moved away. It is renamed
// first, because the replica may move back and must not find half a log.
func (f folders) discard(name string, id meta.PartitionID) error {
	gone := fmt.Sprintf("%s-%d%s", id.Topic, id.Index, goneSuffix)
	if err := f.remove(gone, id.Topic); err != nil {
		return err
	}
	if owner, err := f.owner(name); err != nil || owner != id.Topic {
		return f.remove(name, id.Topic)
	}
	if err := f.fs.Rename(f.path(name), f.path(gone)); err != nil {
		return err
	}
	if err := f.sync(); err != nil {
		return err
	}
	return f.remove(gone, id.Topic)
}

// sweep finishes the work of each discard that a crash cut short.
func (f folders) sweep() error {
	names, err := f.fs.List(f.dir)
	for _, name := range names {
		if strings.HasSuffix(name, goneSuffix) {
			owner, _ := f.owner(name) // remove meets the same error
			err = errors.Join(err, f.remove(name, owner))
		}
	}
	return err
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
