package hdfs

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"strings"
	"time"

	"github.com/colinmarc/hdfs/v2"

	"github.com/logchute/logchute/connectors/internal/lake/store"
	"github.com/logchute/logchute/plugins/sdk"
)

const (
	// objectFile holds an object's bytes, in a folder that has the object's name.
	objectFile = "data"
	// A temporary folder lives for the length of one Create. Removing one too
	// early only makes that call fail, so age is enough to judge by.
	temporaryLifetime = time.Hour
)

// tableStore is a [store.Store] on one connection.
type tableStore struct {
	*connection
	root, ledger, staged, temporary string

	umask fs.FileMode
	// Only data files take the sink's layout as it is.
	data, objects, marks layout
}

// inspect connects to the table, and touches nothing.
func (t *table) inspect(ctx context.Context) (*tableStore, error) {
	site, err := loadSite(t.confDir, t.authority)
	if err != nil {
		return nil, sdk.Permanent(err)
	}
	c, err := t.connect(ctx, site)
	if err != nil {
		return nil, err
	}
	ledger := path.Join(t.root, store.LedgerFolder)
	usual := layout{c.defaults.Replication, c.defaults.BlockSize}
	data := layout{cmp.Or(t.replication, usual.replication), cmp.Or(t.blockSize, usual.blockSize)}
	// The ledger is small, and the whole table depends on it.
	objects := layout{max(data.replication, usual.replication), data.blockSize}
	return &tableStore{
		connection: c,
		root:       t.root, ledger: ledger, staged: path.Join(ledger, "staged"), temporary: path.Join(ledger, "tmp"),
		umask: site.umask, data: data, objects: objects, marks: usual,
	}, nil
}

// open connects to the table, and makes it if need be.
func (t *table) open(ctx context.Context) (*tableStore, error) {
	s, err := t.inspect(ctx)
	if err != nil {
		return nil, err
	}
	if err := s.do(ctx, s.prepare); err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

func (s *tableStore) prepare() error {
	for _, dir := range []string{s.staged, s.temporary} {
		if err := s.makeFolder(dir); err != nil {
			return err
		}
	}
	leftovers, err := s.readFolder(s.temporary)
	for _, folder := range leftovers {
		if time.Since(folder.ModTime()) > temporaryLifetime {
			_ = s.client.RemoveAll(path.Join(s.temporary, folder.Name())) // It is in nobody's way.
		}
	}
	return err
}

// Create implements [store.Store]. It renames a folder that holds the object,
// because a rename replaces a file but not a folder that has something in it.
func (s *tableStore) Create(ctx context.Context, name string, data []byte) error {
	return s.do(ctx, func() error {
		target, temporary := path.Join(s.ledger, name), path.Join(s.temporary, rand.Text())
		err := s.makeFolder(path.Dir(target))
		if err == nil {
			err = s.makeFolder(temporary)
		}
		if err == nil {
			err = s.writeFile(path.Join(temporary, objectFile), s.objects, func(w io.Writer) error {
				_, err := w.Write(data)
				return err
			})
		}
		if err == nil {
			err = s.client.Rename(temporary, target)
		}
		if err == nil {
			return nil
		}
		_ = s.client.RemoveAll(temporary) // Otherwise a later store does.
		if _, message := exception(err); strings.Contains(message, "destination directory is not empty") {
			return &fs.PathError{Op: "create", Path: target, Err: fs.ErrExist}
		}
		return err
	})
}

// Read implements [store.Store].
func (s *tableStore) Read(ctx context.Context, name string) (data []byte, err error) {
	err = s.do(ctx, func() error {
		file, err := s.client.Open(path.Join(s.ledger, name, objectFile))
		if err != nil {
			return err
		}
		defer file.Close()
		data = make([]byte, file.Stat().Size())
		_, readErr := io.ReadFull(file, data) // The client can report a lost connection as io.EOF.
		// The client asks for the length and the blocks in two calls, and between
		// them the object may be deleted and its name taken again.
		now, err := s.client.Stat(path.Join(s.ledger, name, objectFile))
		if err == nil && status(now).GetFileId() != status(file.Stat()).GetFileId() {
			err = fmt.Errorf("%s was replaced while it was read", name)
		}
		return cmp.Or(err, readErr)
	})
	return data, err
}

// List implements [store.Store]. A NameNode lists a thousand names in one call,
// under its lock, which makes a small folder's listing a snapshot.
func (s *tableStore) List(ctx context.Context, folder string) (names []string, err error) {
	err = s.do(ctx, func() error {
		entries, err := s.readFolder(path.Join(s.ledger, folder))
		for _, entry := range entries {
			names = append(names, entry.Name())
		}
		return err
	})
	return names, err
}

// Delete implements [store.Store]. An object's folder goes in one step, so it is
// never seen empty.
func (s *tableStore) Delete(ctx context.Context, names []string) error {
	return s.do(ctx, func() error {
		for _, name := range names {
			if err := s.client.RemoveAll(path.Join(s.ledger, name)); err != nil {
				return err
			}
		}
		return nil
	})
}

// Close implements [store.Store].
func (s *tableStore) Close() error {
	s.close()
	return nil
}

func (s *tableStore) makeFolder(dir string) error {
	err := s.client.MkdirAll(dir, 0o777&^s.umask)
	if !errors.Is(err, fs.ErrExist) && !errors.Is(err, fs.ErrPermission) {
		return err
	}
	// A NameNode reports a file on the way as a lack of permission.
	for ; dir != "/"; dir = path.Dir(dir) {
		if info, err := s.client.Stat(dir); err == nil && !info.IsDir() {
			return sdk.Permanent(fmt.Errorf("%s is a file, where a folder is needed; move it, or choose another `path`", dir))
		}
	}
	return err
}

// readFolder takes an absent folder for an empty one.
func (s *tableStore) readFolder(dir string) ([]fs.FileInfo, error) {
	entries, err := s.client.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return entries, err
}

// exists reports whether anything has that name.
func (s *tableStore) exists(name string) (bool, error) {
	_, err := s.client.Stat(name)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil, err
}

func status(info fs.FileInfo) *hdfs.FileStatus { return info.Sys().(*hdfs.FileStatus) }

// erasureCoded reads HAS_EC among the flags of a file or folder.
func erasureCoded(info fs.FileInfo) bool {
	const hasErasureCoding = 4
	return status(info).GetFlags()&hasErasureCoding != 0
}
