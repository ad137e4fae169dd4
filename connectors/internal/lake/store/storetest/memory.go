package storetest

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/logchute/logchute/connectors/internal/lake/store"
)

// Memory is a [Table] that stages the way an object store does: as an upload
// that is tied to its path from the start.
type Memory struct {
	mu      sync.Mutex
	objects map[string][]byte
	uploads map[store.Handle]upload
	files   map[string][]byte
	begun   int
}

// connection is the store's side of a Memory.
type connection struct{ *Memory }

type upload struct {
	owner int64
	path  string
	data  []byte
}

// NewMemory returns an empty table.
func NewMemory() *Memory {
	return &Memory{objects: map[string][]byte{}, uploads: map[store.Handle]upload{}, files: map[string][]byte{}}
}

// Open implements [Table].
func (m *Memory) Open(context.Context) (store.Store, error) { return m.Store(), nil }

// Store returns a connection to the table.
func (m *Memory) Store() store.Store { return connection{m} }

// Files implements [Table].
func (m *Memory) Files() (map[string][]byte, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return maps.Clone(m.files), nil
}

// Remove implements [Table].
func (m *Memory) Remove(path string) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.files, path)
	return nil
}

func (m *Memory) locked(ctx context.Context, call func() error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	return call()
}

// Create implements [store.Store].
func (m connection) Create(ctx context.Context, name string, data []byte) error {
	return m.locked(ctx, func() error {
		if _, taken := m.objects[name]; taken {
			return fmt.Errorf("%s: %w", name, fs.ErrExist)
		}
		m.objects[name] = bytes.Clone(data)
		return nil
	})
}

// Read implements [store.Store].
func (m connection) Read(ctx context.Context, name string) (data []byte, err error) {
	err = m.locked(ctx, func() error {
		stored, ok := m.objects[name]
		if !ok {
			return fmt.Errorf("%s: %w", name, fs.ErrNotExist)
		}
		data = bytes.Clone(stored)
		return nil
	})
	return data, err
}

// List implements [store.Store].
func (m connection) List(ctx context.Context, folder string) (names []string, err error) {
	prefix := folder + "/"
	err = m.locked(ctx, func() error {
		for object := range m.objects {
			if name, ok := strings.CutPrefix(object, prefix); ok {
				names = append(names, name)
			}
		}
		return nil
	})
	slices.Sort(names) // Seeded tests need the same order every time.
	return names, err
}

// Delete implements [store.Store].
func (m connection) Delete(ctx context.Context, names []string) error {
	return m.locked(ctx, func() error {
		for _, name := range names {
			delete(m.objects, name)
		}
		return nil
	})
}

// Stage implements [store.Store].
func (m connection) Stage(ctx context.Context, owner int64, paths []string, write func(int, io.Writer) error) ([]store.Handle, error) {
	handles := make([]store.Handle, len(paths))
	for i, path := range paths {
		var data bytes.Buffer
		if err := write(i, &data); err != nil {
			return nil, err
		}
		err := m.locked(ctx, func() error {
			m.begun++
			handles[i] = store.Handle(fmt.Sprintf("upload-%08d", m.begun))
			m.uploads[handles[i]] = upload{owner: owner, path: path, data: data.Bytes()}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return handles, nil
}

// Staged implements [store.Store].
func (m connection) Staged(ctx context.Context) (staged []store.Staged, err error) {
	err = m.locked(ctx, func() error {
		for _, handle := range slices.Sorted(maps.Keys(m.uploads)) {
			staged = append(staged, store.Staged{Owner: m.uploads[handle].owner, Handle: handle})
		}
		return nil
	})
	return staged, err
}

// Publish implements [store.Store].
func (m connection) Publish(ctx context.Context, files []store.File) error {
	return m.locked(ctx, func() error {
		var missing []store.File
		for _, file := range files {
			upload, staged := m.uploads[file.Handle]
			_, published := m.files[file.Path]
			switch {
			case staged && (published || upload.path != file.Path):
				return fmt.Errorf("%s cannot be published to %s", file.Handle, file.Path)
			case staged:
				m.files[file.Path] = upload.data
				delete(m.uploads, file.Handle)
			case !published:
				missing = append(missing, file)
			}
		}
		if missing != nil {
			return &store.MissingError{Files: missing}
		}
		return nil
	})
}

// Discard implements [store.Store].
func (m connection) Discard(ctx context.Context, handles []store.Handle) error {
	return m.locked(ctx, func() error {
		for _, handle := range handles {
			delete(m.uploads, handle)
		}
		return nil
	})
}

// Files implements [store.Store].
func (m connection) Files(ctx context.Context) (map[string]int64, error) {
	sizes := map[string]int64{}
	return sizes, m.locked(ctx, func() error {
		for path, data := range m.files {
			sizes[path] = int64(len(data))
		}
		return nil
	})
}

// Open implements [store.Store].
func (m connection) Open(ctx context.Context, path string, offset int64) (file io.ReadCloser, err error) {
	err = m.locked(ctx, func() error {
		data, ok := m.files[path]
		if !ok {
			return fmt.Errorf("%s: %w", path, fs.ErrNotExist)
		}
		file = io.NopCloser(bytes.NewReader(data[offset:]))
		return nil
	})
	return file, err
}

// Remove implements [store.Store].
func (m connection) Remove(ctx context.Context, paths []string) error {
	return m.locked(ctx, func() error {
		for _, path := range paths {
			delete(m.files, path)
		}
		return nil
	})
}

// Mark implements [store.Store].
func (m connection) Mark(ctx context.Context, paths []string) error {
	return m.locked(ctx, func() error {
		for _, path := range paths {
			if _, ok := m.files[path]; !ok {
				m.files[path] = nil
			}
		}
		return nil
	})
}

// Close implements [store.Store].
func (m connection) Close() error { return nil }
