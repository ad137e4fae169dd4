package store

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/logchute/logchute/plugins/sdk"
)

// A temporary file lives for the length of one Create. Removing one too early
// only makes that call fail, so here, unlike for staged files, age is enough.
const temporaryLifetime = time.Hour

// Local is a [Store] in a folder of a file system that has hard links.
type Local struct {
	root, ledger, staged, temporary string
	// folders holds the folders of objects that are known to be durable.
	folders map[string]bool
	fsync   func(*os.File) error
}

// InspectLocal returns the table in the folder root, to read from. It touches
// nothing.
func InspectLocal(root string) *Local {
	ledger := filepath.Join(root, LedgerFolder)
	return &Local{
		root:      filepath.Clean(root),
		ledger:    ledger,
		staged:    filepath.Join(ledger, "staged"),
		temporary: filepath.Join(ledger, "tmp"),
		folders:   map[string]bool{},
		fsync:     (*os.File).Sync,
	}
}

// OpenLocal opens the table in the folder root, and makes it if need be.
func OpenLocal(root string) (*Local, error) {
	s := InspectLocal(root)
	if err := s.prepare(); err != nil {
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrExist) {
			err = sdk.Permanent(err) // A dangling link, or a file system such as /proc.
		}
		return nil, explain(err)
	}
	return s, nil
}

func (s *Local) prepare() error {
	// Folders inside the table are synced even if they exist: whoever made them
	// may have died before it could.
	changed := []string{s.ledger, s.root}
	for dir := s.root; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
			break
		}
		changed = append(changed, filepath.Dir(dir))
	}
	for _, dir := range []string{s.staged, s.temporary} {
		if err := os.MkdirAll(dir, 0o777); err != nil {
			return err
		}
	}
	for _, dir := range changed {
		if err := s.syncFolder(dir); err != nil {
			return err
		}
	}
	leftovers, err := os.ReadDir(s.temporary)
	for _, file := range leftovers {
		if info, err := file.Info(); err == nil && time.Since(info.ModTime()) > temporaryLifetime {
			_ = os.Remove(filepath.Join(s.temporary, file.Name())) // It is in nobody's way.
		}
	}
	return err
}

// Create implements [Store]. It links a synced temporary file, because a link,
// unlike a rename, refuses a name that is taken.
func (s *Local) Create(ctx context.Context, name string, data []byte) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	path := filepath.Join(s.ledger, name)
	folder := filepath.Dir(path)
	if !s.folders[folder] {
		if err := os.MkdirAll(folder, 0o777); err != nil {
			return explain(err)
		}
		if err := s.syncFolder(s.ledger); err != nil {
			return explain(err)
		}
		s.folders[folder] = true
	}
	file, err := createNew(filepath.Join(s.temporary, rand.Text()))
	if err != nil {
		return explain(err)
	}
	defer os.Remove(file.Name())
	if _, err := file.Write(data); err != nil {
		file.Close()
		return explain(err)
	}
	if err := s.syncAndClose(file); err != nil {
		return explain(err)
	}
	linkErr := os.Link(file.Name(), path)
	if linkErr != nil && !errors.Is(linkErr, fs.ErrExist) {
		return explain(linkErr)
	}
	if err := s.syncFolder(folder); err != nil {
		return explain(err)
	}
	return linkErr
}

// Read implements [Store].
func (s *Local) Read(ctx context.Context, name string) ([]byte, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	path := filepath.Join(s.ledger, name)
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, explain(err)
	}
	// A link is seen before it is durable. Were the reader to publish this
	// entry's files, and a power cut to take the entry, they would land twice.
	if err := s.syncFolder(filepath.Dir(path)); err != nil {
		return nil, explain(err)
	}
	return data, nil
}

// List implements [Store]. A small folder is read by one system call, under the
// folder's lock, which makes it a snapshot.
func (s *Local) List(ctx context.Context, folder string) ([]string, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	files, err := os.ReadDir(filepath.Join(s.ledger, folder))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, explain(err)
	}
	names := make([]string, len(files))
	for i, file := range files {
		names[i] = file.Name()
	}
	return names, nil
}

// Delete implements [Store].
func (s *Local) Delete(ctx context.Context, names []string) error {
	for _, name := range names {
		if err := remove(ctx, filepath.Join(s.ledger, name)); err != nil {
			return err
		}
	}
	return nil
}

// Close implements [Store].
func (s *Local) Close() error { return nil }

func createNew(path string) (*os.File, error) {
	return os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
}

// remove does not sync: whatever a power cut brings back is removed again.
func remove(ctx context.Context, path string) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return explain(err)
	}
	return nil
}

func (s *Local) syncAndClose(file *os.File) error {
	return errors.Join(s.fsync(file), file.Close())
}

func (s *Local) syncFolder(path string) error {
	folder, err := os.Open(path)
	if err != nil {
		return err
	}
	return s.syncAndClose(folder)
}

// explain adds the next step to an error of the file system, and marks it
// permanent if waiting cannot help.
func explain(err error) error {
	isAny := func(codes ...error) bool {
		return slices.ContainsFunc(codes, func(code error) bool { return errors.Is(err, code) })
	}
	var fix string
	switch {
	case isAny(syscall.ENOSPC, syscall.EDQUOT):
		return fmt.Errorf("%w; landing goes on once there is room", err)
	case isAny(syscall.EACCES, syscall.EPERM):
		fix = "let this user write there"
	case isAny(syscall.EROFS):
		fix = "mount it for writing"
	case isAny(syscall.ENOTDIR, syscall.EISDIR):
		fix = "move what is in the way"
	case isAny(syscall.EXDEV, errors.ErrUnsupported):
		fix = "keep the whole table on one file system that has hard links"
	case isAny(syscall.ENAMETOOLONG, syscall.ELOOP) || sdk.IsPermanent(err):
		fix = "check each folder on the way"
	default:
		return err
	}
	return sdk.Permanent(fmt.Errorf("%w; %s, or choose another `path`", err, fix))
}
