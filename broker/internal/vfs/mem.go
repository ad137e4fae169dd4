package vfs

import (
	"io"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
)

// Mem is a file system in memory that remembers what has been synced, so that
// [Mem.PowerCut] can show what a disk would hold. Every path starts at its root.
type Mem struct {
	mu   sync.Mutex
	root *inode
	open int
}

// An inode is a file, or a directory if it has entries.
type inode struct {
	data, syncedData   []byte
	dirtyFrom, dirtyTo int // the bytes of data that the next Sync writes

	entries, syncedEntries map[string]*inode
	changes                []change // what turns syncedEntries into entries
}

// A change to a directory is atomic: it drops one name, adds one, or both.
type change struct {
	drop, add string
	inode     *inode
}

func (c change) apply(entries map[string]*inode) {
	delete(entries, c.drop)
	if c.add != "" {
		entries[c.add] = c.inode
	}
}

func newDir() *inode {
	return &inode{entries: map[string]*inode{}, syncedEntries: map[string]*inode{}}
}

func (n *inode) isDir() bool { return n.entries != nil }

func (n *inode) change(c change) {
	c.apply(n.entries)
	n.changes = append(n.changes, c)
}

func (n *inode) markDirty(from, to int) {
	if n.dirtyFrom < n.dirtyTo {
		from, to = min(from, n.dirtyFrom), max(to, n.dirtyTo)
	}
	n.dirtyFrom, n.dirtyTo = from, to
}

func (n *inode) truncate(size int) {
	n.markDirty(min(size, len(n.data)), max(size, len(n.data)))
	n.data = resize(n.data, size)
}

func resize(b []byte, size int) []byte {
	if size <= len(b) {
		return b[:size]
	}
	return append(b, make([]byte, size-len(b))...)
}

// NewMem returns an empty file system.
func NewMem() *Mem { return &Mem{root: newDir()} }

// OpenFiles returns the number of files that are open.
func (m *Mem) OpenFiles() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.open
}

// firstComponent cuts the first name off a clean path. It is empty at the end.
func firstComponent(path string) (name, rest string) {
	name, rest, _ = strings.Cut(strings.TrimPrefix(path, "/"), "/")
	return name, rest
}

// rooted returns a clean path from the root, without allocating if name is one.
func rooted(name string) string {
	if !strings.HasPrefix(name, "/") {
		name = "/" + name
	}
	return filepath.Clean(name)
}

// find returns the inode at name and the directory that holds it. If only the
// last component is missing, it returns the directory beside the error.
func (m *Mem) find(op, name string) (dir, n *inode, err error) {
	n = m.root
	for part, rest := firstComponent(rooted(name)); part != ""; part, rest = firstComponent(rest) {
		if dir = n; dir == nil || !dir.isDir() {
			return nil, nil, &fs.PathError{Op: op, Path: name, Err: syscall.ENOENT}
		}
		n = dir.entries[part]
	}
	if n == nil {
		return dir, nil, &fs.PathError{Op: op, Path: name, Err: syscall.ENOENT}
	}
	return dir, n, nil
}

func (m *Mem) openFile(name string, create bool) (File, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	dir, n, err := m.find("open", name)
	switch {
	case err != nil && (!create || dir == nil):
		return nil, err
	case err != nil:
		n = &inode{}
		dir.change(change{add: filepath.Base(name), inode: n})
	case n.isDir():
		return nil, &fs.PathError{Op: "open", Path: name, Err: syscall.EISDIR}
	case create:
		n.truncate(0)
	}
	m.open++
	return &memFile{fs: m, inode: n}, nil
}

// Create implements FS.
func (m *Mem) Create(name string) (File, error) { return m.openFile(name, true) }

// Open implements FS.
func (m *Mem) Open(name string) (File, error) { return m.openFile(name, false) }

// Size implements FS.
func (m *Mem) Size(name string) (int64, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	_, n, err := m.find("stat", name)
	if err != nil {
		return 0, err
	}
	return int64(len(n.data)), nil
}

// Rename implements FS.
func (m *Mem) Rename(from, to string) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	dir, n, err := m.find("rename", from)
	if err != nil {
		return err
	}
	if dir == nil || filepath.Dir(from) != filepath.Dir(to) {
		return &fs.PathError{Op: "rename", Path: to, Err: syscall.EXDEV}
	}
	switch old := dir.entries[filepath.Base(to)]; {
	case old != nil && old.isDir():
		return &fs.PathError{Op: "rename", Path: to, Err: syscall.EEXIST}
	case old != nil && n.isDir():
		return &fs.PathError{Op: "rename", Path: to, Err: syscall.ENOTDIR}
	}
	dir.change(change{drop: filepath.Base(from), add: filepath.Base(to), inode: n})
	return nil
}

// Remove implements FS.
func (m *Mem) Remove(name string) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	dir, n, err := m.find("remove", name)
	if err != nil {
		return err
	}
	if dir == nil || len(n.entries) > 0 {
		return &fs.PathError{Op: "remove", Path: name, Err: syscall.ENOTEMPTY}
	}
	dir.change(change{drop: filepath.Base(name)})
	return nil
}

// MkdirAll implements FS.
func (m *Mem) MkdirAll(dir string) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	n := m.root
	for part, rest := firstComponent(rooted(dir)); part != ""; part, rest = firstComponent(rest) {
		if n.entries[part] == nil {
			n.change(change{add: part, inode: newDir()})
		}
		if n = n.entries[part]; !n.isDir() {
			return &fs.PathError{Op: "mkdir", Path: dir, Err: syscall.ENOTDIR}
		}
	}
	return nil
}

// List implements FS.
func (m *Mem) List(dir string) ([]string, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	_, n, err := m.find("list", dir)
	if err != nil {
		return nil, err
	}
	return slices.Sorted(maps.Keys(n.entries)), nil
}

// SyncDir implements FS.
func (m *Mem) SyncDir(dir string) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	_, n, err := m.find("sync", dir)
	if err != nil {
		return err
	}
	for _, c := range n.changes {
		c.apply(n.syncedEntries)
	}
	n.changes = nil
	return nil
}

type memFile struct {
	fs    *Mem
	inode *inode // nil once closed
}

// with runs use on the file's inode under the file system's lock.
func (f *memFile) with(use func(*inode)) error {
	f.fs.mu.Lock()
	defer f.fs.mu.Unlock()
	if f.inode == nil {
		return fs.ErrClosed
	}
	use(f.inode)
	return nil
}

func (f *memFile) ReadAt(p []byte, off int64) (read int, err error) {
	err = f.with(func(n *inode) { read = copy(p, n.data[min(int(off), len(n.data)):]) })
	if err == nil && read < len(p) {
		err = io.EOF
	}
	return read, err
}

func (f *memFile) WriteAt(p []byte, off int64) (written int, err error) {
	err = f.with(func(n *inode) {
		end := int(off) + len(p)
		if end > len(n.data) {
			n.truncate(end)
		}
		n.markDirty(int(off), end)
		written = copy(n.data[off:], p)
	})
	return written, err
}

func (f *memFile) Truncate(size int64) error {
	return f.with(func(n *inode) { n.truncate(int(size)) })
}

func (f *memFile) Sync() error {
	return f.with(func(n *inode) {
		n.syncedData = resize(n.syncedData, len(n.data))
		if to := min(n.dirtyTo, len(n.data)); n.dirtyFrom < to {
			copy(n.syncedData[n.dirtyFrom:], n.data[n.dirtyFrom:to])
		}
		n.dirtyFrom, n.dirtyTo = 0, 0
	})
}

func (f *memFile) SendTo(w io.Writer, off, n int64) (int64, error) { return copyRange(w, f, off, n) }

func (f *memFile) Close() error {
	return f.with(func(*inode) {
		f.inode = nil
		f.fs.open--
	})
}
