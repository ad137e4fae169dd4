package store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/logchute/logchute/plugins/sdk"
)

// Files implements [Store].
func (s *Local) Files(ctx context.Context) (map[string]int64, error) {
	sizes := map[string]int64{}
	err := fs.WalkDir(os.DirFS(s.root), ".", func(path string, entry fs.DirEntry, err error) error {
		if path == LedgerFolder {
			return fs.SkipDir
		}
		if err == nil && !entry.IsDir() {
			var info fs.FileInfo
			if info, err = entry.Info(); err == nil {
				sizes[path] = info.Size()
			}
		}
		if err == nil || errors.Is(err, fs.ErrNotExist) { // It was deleted during the walk.
			return ctx.Err()
		}
		return err
	})
	return sizes, err
}

// Open implements [Store].
func (s *Local) Open(ctx context.Context, path string, offset int64) (io.ReadCloser, error) {
	full, err := s.resolve(ctx, path)
	if err != nil {
		return nil, err
	}
	file, err := os.Open(full)
	if err != nil {
		return nil, err
	}
	if _, err := file.Seek(offset, io.SeekStart); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// Remove implements [Store]. A file that is already gone has its folder synced
// too: whoever removed it may have died before it could.
func (s *Local) Remove(ctx context.Context, paths []string) error {
	var inFolders []string
	for _, path := range paths {
		full, err := s.resolve(ctx, path)
		if err == nil {
			err = remove(ctx, full)
		}
		if err != nil {
			return err
		}
		if folder, err := lstat(filepath.Dir(full)); err != nil {
			return err
		} else if folder != nil {
			inFolders = append(inFolders, path)
		}
	}
	return s.syncFoldersOf(inFolders)
}

// Mark implements [Store].
func (s *Local) Mark(ctx context.Context, paths []string) error {
	for _, path := range paths {
		full, err := s.resolve(ctx, path)
		if err != nil {
			return err
		}
		if err := os.MkdirAll(filepath.Dir(full), 0o777); err != nil {
			return explain(err)
		}
		file, err := createNew(full)
		if err == nil {
			err = s.syncAndClose(file)
		}
		if err != nil && !errors.Is(err, fs.ErrExist) {
			return explain(err)
		}
	}
	return s.syncFoldersOf(paths)
}

// resolve keeps a path from the ledger inside the table.
func (s *Local) resolve(ctx context.Context, path string) (string, error) {
	if !filepath.IsLocal(path) {
		return "", sdk.Permanent(fmt.Errorf("%q is not a file of this table", path))
	}
	return filepath.Join(s.root, path), ctx.Err()
}
