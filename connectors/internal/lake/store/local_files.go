package store

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/logchute/logchute/plugins/sdk"
)

const (
	// stagedSuffix keeps staged files out of a reader's **/*.parquet.
	stagedSuffix = ".staged"
	// syncsInFlight lets the file system put many syncs in one journal commit.
	syncsInFlight = 16
)

// Stage implements [Store]. It syncs each file once, while the next ones are
// written, and their folder once.
func (s *Local) Stage(ctx context.Context, owner int64, paths []string, write func(int, io.Writer) error) ([]Handle, error) {
	syncs, ctx := errgroup.WithContext(ctx)
	syncs.SetLimit(syncsInFlight)
	handles := make([]Handle, len(paths))
	stage := func(i int) error {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		handles[i] = Handle(fmt.Sprintf("%d-%s%s", owner, rand.Text(), stagedSuffix))
		file, err := createNew(filepath.Join(s.staged, string(handles[i])))
		if err != nil {
			return err
		}
		if err := write(i, file); err != nil {
			file.Close()
			return err
		}
		syncs.Go(func() error { return s.syncAndClose(file) })
		return nil
	}
	var err error
	for i := 0; i < len(paths) && err == nil; i++ {
		err = stage(i)
	}
	if syncErr := syncs.Wait(); err == nil {
		err = syncErr
	}
	if err == nil {
		err = s.syncFolder(s.staged)
	}
	if err != nil {
		// On a full disk, the next claim needs this room before it can clean up.
		_ = s.Discard(context.WithoutCancel(ctx), handles)
		if sdk.IsPermanent(err) {
			return nil, err // It came from write, and says its own next step.
		}
		return nil, explain(err)
	}
	return handles, nil
}

// Staged implements [Store].
func (s *Local) Staged(ctx context.Context) ([]Staged, error) {
	names, err := s.List(ctx, filepath.Base(s.staged))
	var staged []Staged
	for _, name := range names {
		if owner, ok := ownerOf(Handle(name)); ok {
			staged = append(staged, Staged{Owner: owner, Handle: Handle(name)})
		}
	}
	return staged, err
}

// ownerOf reports false for a name that Stage did not make.
func ownerOf(handle Handle) (int64, bool) {
	number, rest, _ := strings.Cut(string(handle), "-")
	owner, err := strconv.ParseInt(number, 10, 64)
	return owner, err == nil && strings.HasSuffix(rest, stagedSuffix) && !strings.Contains(rest, "/")
}

// Publish implements [Store]. It moves every file first, and then syncs each
// folder on the way to any of them, once. A file that is already in place gets
// the same: whoever moved it may have died before it could sync.
func (s *Local) Publish(ctx context.Context, files []File) error {
	var missing []File
	var moved []string
	for _, file := range files {
		if err := ctx.Err(); err != nil {
			return err
		}
		if _, ok := ownerOf(file.Handle); !ok || !filepath.IsLocal(file.Path) {
			return sdk.Permanent(fmt.Errorf("%q, staged as %q, is not a file of this table", file.Path, file.Handle))
		}
		found, err := move(filepath.Join(s.staged, string(file.Handle)), filepath.Join(s.root, file.Path))
		if err != nil {
			return err
		}
		if !found {
			missing = append(missing, file)
			continue
		}
		moved = append(moved, file.Path)
	}
	if err := s.syncFoldersOf(moved); err != nil {
		return err
	}
	if missing != nil {
		return &MissingError{Files: missing}
	}
	return nil
}

// syncFoldersOf syncs each folder on the way to any of the paths, once.
func (s *Local) syncFoldersOf(paths []string) error {
	folders := map[string]bool{}
	for _, dir := range paths {
		for dir != "." {
			dir = filepath.Dir(dir)
			folders[dir] = true
		}
	}
	var syncs errgroup.Group
	syncs.SetLimit(syncsInFlight)
	for dir := range folders {
		syncs.Go(func() error { return s.syncFolder(filepath.Join(s.root, dir)) })
	}
	return explain(syncs.Wait())
}

// move renames from to to, and reports whether the file is now there. It can
// look before it renames because no path is ever given to two files: the only
// race is with another mover of the same one.
func move(from, to string) (found bool, err error) {
	target, err := lstat(to)
	if err != nil {
		return false, err
	}
	source, err := lstat(from)
	switch {
	case err != nil:
		return false, err
	case source != nil && target != nil && !os.SameFile(source, target):
		return false, sdk.Permanent(fmt.Errorf("%s is in the way of %s; move it out of the table", to, from))
	case source != nil && target == nil:
		if err := os.MkdirAll(filepath.Dir(to), 0o777); err != nil {
			return false, explain(err)
		}
		if err := os.Rename(from, to); !errors.Is(err, fs.ErrNotExist) {
			return err == nil, explain(err)
		}
		// Either another mover was faster, or the new folder was removed.
		if source, err := lstat(from); err != nil || source != nil {
			return false, errors.Join(err, fmt.Errorf("the folder of %s vanished while it was published", to))
		}
	}
	target, err = lstat(to)
	return target != nil, err
}

// lstat returns nil for a file that does not exist.
func lstat(path string) (fs.FileInfo, error) {
	info, err := os.Lstat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return info, explain(err)
}

// Discard implements [Store].
func (s *Local) Discard(ctx context.Context, handles []Handle) error {
	for _, handle := range handles {
		if _, ok := ownerOf(handle); !ok {
			continue
		}
		if err := remove(ctx, filepath.Join(s.staged, string(handle))); err != nil {
			return err
		}
	}
	return nil
}
