package hdfs

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"strconv"
	"strings"

	"github.com/logchute/logchute/connectors/internal/lake/store"
	"github.com/logchute/logchute/plugins/sdk"
)

// stagedSuffix keeps staged files out of a reader's **/*.parquet.
const stagedSuffix = ".staged"

// Stage implements [store.Store]. It has one file open at a time, since each
// open file counts against a space quota as a whole block.
func (s *tableStore) Stage(ctx context.Context, owner int64, paths []string, write func(int, io.Writer) error) ([]store.Handle, error) {
	var handles []store.Handle
	err := s.do(ctx, func() error {
		for i := range paths {
			name := fmt.Sprintf("%d-%s%s", owner, rand.Text(), stagedSuffix)
			handles = append(handles, store.Handle(name))
			if err := s.writeFile(path.Join(s.staged, name), s.data, func(w io.Writer) error { return write(i, w) }); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		// Under a full quota, the next claim needs this room before it can clean up.
		_ = s.Discard(ctx, handles)
		return nil, err
	}
	return handles, nil
}

// Staged implements [store.Store].
func (s *tableStore) Staged(ctx context.Context) ([]store.Staged, error) {
	names, err := s.List(ctx, path.Base(s.staged))
	var staged []store.Staged
	for _, name := range names {
		if owner, ok := ownerOf(store.Handle(name)); ok {
			staged = append(staged, store.Staged{Owner: owner, Handle: store.Handle(name)})
		}
	}
	return staged, err
}

// ownerOf reports false for a name that Stage did not make.
func ownerOf(handle store.Handle) (int64, bool) {
	number, rest, _ := strings.Cut(string(handle), "-")
	owner, err := strconv.ParseInt(number, 10, 64)
	return owner, err == nil && strings.HasSuffix(rest, stagedSuffix) && !strings.Contains(rest, "/")
}

// Publish implements [store.Store].
func (s *tableStore) Publish(ctx context.Context, files []store.File) error {
	var missing []store.File
	err := s.do(ctx, func() error {
		for _, file := range files {
			target, err := s.resolve(file.Path)
			if _, ok := ownerOf(file.Handle); !ok || err != nil {
				return sdk.Permanent(fmt.Errorf("%q, staged as %q, is not a file of this table", file.Path, file.Handle))
			}
			found, err := s.move(path.Join(s.staged, string(file.Handle)), target)
			if err != nil {
				return err
			}
			if !found {
				missing = append(missing, file)
			}
		}
		return nil
	})
	if err == nil && missing != nil {
		return &store.MissingError{Files: missing}
	}
	return err
}

// move renames from to to, and reports whether the file is now there. The
// client's rename always overwrites, so it looks first. That is enough because
// no path is ever given to two files: the only race is with another mover of the
// same one, and a rename whose source is gone changes nothing.
func (s *tableStore) move(from, to string) (found bool, err error) {
	taken, err := s.exists(to)
	if err != nil {
		return false, err
	}
	staged, err := s.exists(from)
	switch {
	case err != nil:
		return false, err
	case staged && taken:
		return false, sdk.Permanent(fmt.Errorf("%s is in the way of %s; move it out of the table", to, from))
	case staged:
		if err := s.makeFolder(path.Dir(to)); err != nil {
			return false, err
		}
		if err := s.client.Rename(from, to); !errors.Is(err, fs.ErrNotExist) {
			return err == nil, err
		}
		// Either another mover was faster, or the new folder was removed.
		if staged, err = s.exists(from); err != nil {
			return false, err
		} else if staged {
			return false, fmt.Errorf("the folder of %s vanished while it was published", to)
		}
	}
	return s.exists(to)
}

// Discard implements [store.Store].
func (s *tableStore) Discard(ctx context.Context, handles []store.Handle) error {
	return s.do(ctx, func() error {
		for _, handle := range handles {
			if _, ok := ownerOf(handle); !ok {
				continue
			}
			if err := s.remove(path.Join(s.staged, string(handle))); err != nil {
				return err
			}
		}
		return nil
	})
}

// remove deletes a file if it exists.
func (s *tableStore) remove(name string) error {
	if err := s.client.Remove(name); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
