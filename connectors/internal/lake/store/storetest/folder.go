package storetest

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/logchute/logchute/connectors/internal/lake/store"
)

// Folder is the [Table] in a local folder.
type Folder string

// Open implements [Table].
func (f Folder) Open(context.Context) (store.Store, error) { return store.OpenLocal(string(f)) }

// Files implements [Table].
func (f Folder) Files() (map[string][]byte, error) {
	files := map[string][]byte{}
	root := os.DirFS(string(f))
	err := fs.WalkDir(root, ".", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case path == store.LedgerFolder:
			return fs.SkipDir
		case err == nil && !entry.IsDir():
			files[path], err = fs.ReadFile(root, path)
		}
		return err
	})
	return files, err
}

// Remove implements [Table].
func (f Folder) Remove(path string) error { return os.Remove(filepath.Join(string(f), path)) }
