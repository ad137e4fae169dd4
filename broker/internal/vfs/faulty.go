package vfs

import (
	"io"
	"io/fs"
	"sync/atomic"
	"syscall"
)

// OpKind names an operation of an FS or a File.
type OpKind string

// The operations that a Fault is asked about.
const (
	OpOpen     OpKind = "open"
	OpRead     OpKind = "read"
	OpCreate   OpKind = "create"
	OpMkdir    OpKind = "mkdir"
	OpWrite    OpKind = "write"
	OpTruncate OpKind = "truncate"
	OpRename   OpKind = "rename"
	OpRemove   OpKind = "remove"
	OpSync     OpKind = "sync"
	OpSyncDir  OpKind = "syncdir"
)

// Op is an operation that is about to run.
type Op struct {
	Kind  OpKind
	Path  string
	Grows bool // it needs free space
}

// Mutates reports whether the operation can change what the disk holds.
func (op Op) Mutates() bool { return op.Kind != OpOpen && op.Kind != OpRead }

// A Fault runs before each operation, on the caller's goroutine, and fails it
// by returning an error. It may also block, count, or look at the disk.
type Fault func(Op) error

// FailNth fails the nth mutating operation from now, counting from 1.
func FailNth(n int, err error) Fault {
	var count atomic.Int64
	return func(op Op) error {
		if op.Mutates() && count.Add(1) == int64(n) {
			return err
		}
		return nil
	}
}

// DiskFull is a Fault that refuses whatever needs free space.
func DiskFull(op Op) error {
	if op.Grows {
		return syscall.ENOSPC
	}
	return nil
}

// FailSyncs is a Fault that fails every fsync.
func FailSyncs(op Op) error {
	if op.Kind == OpSync || op.Kind == OpSyncDir {
		return syscall.EIO
	}
	return nil
}

// Faulty wraps an FS and fails the operations that its Fault chooses. A failed
// write that would grow a file first writes half of its bytes, as a full disk may.
type Faulty struct {
	FS
	fault atomic.Pointer[Fault]
}

// NewFaulty wraps fsys, with no fault yet.
func NewFaulty(fsys FS) *Faulty { return &Faulty{FS: fsys} }

// Inject replaces the fault, also for files already open. Nil heals the disk.
func (f *Faulty) Inject(fault Fault) { f.fault.Store(&fault) }

func (f *Faulty) check(op Op) error {
	fault := f.fault.Load()
	if fault == nil || *fault == nil {
		return nil
	}
	switch err := (*fault)(op); {
	case err == nil:
		return nil
	case op.Kind == OpSync || op.Kind == OpSyncDir:
		return syncError(op.Path, err)
	default:
		return &fs.PathError{Op: string(op.Kind), Path: op.Path, Err: err}
	}
}

func (f *Faulty) openFile(op Op, open func(string) (File, error)) (File, error) {
	if err := f.check(op); err != nil {
		return nil, err
	}
	file, err := open(op.Path)
	if err != nil {
		return nil, err
	}
	return &faultyFile{File: file, fs: f, name: op.Path}, nil
}

// Create implements FS.
func (f *Faulty) Create(name string) (File, error) {
	return f.openFile(Op{Kind: OpCreate, Path: name, Grows: true}, f.FS.Create)
}

// Open implements FS.
func (f *Faulty) Open(name string) (File, error) {
	return f.openFile(Op{Kind: OpOpen, Path: name}, f.FS.Open)
}

// Rename implements FS.
func (f *Faulty) Rename(from, to string) error {
	if err := f.check(Op{Kind: OpRename, Path: to}); err != nil {
		return err
	}
	return f.FS.Rename(from, to)
}

// Remove implements FS.
func (f *Faulty) Remove(name string) error {
	if err := f.check(Op{Kind: OpRemove, Path: name}); err != nil {
		return err
	}
	return f.FS.Remove(name)
}

// MkdirAll implements FS.
func (f *Faulty) MkdirAll(dir string) error {
	_, missing := f.Size(dir)
	if err := f.check(Op{Kind: OpMkdir, Path: dir, Grows: missing != nil}); err != nil {
		return err
	}
	return f.FS.MkdirAll(dir)
}

// SyncDir implements FS.
func (f *Faulty) SyncDir(dir string) error {
	if err := f.check(Op{Kind: OpSyncDir, Path: dir}); err != nil {
		return err
	}
	return f.FS.SyncDir(dir)
}

type faultyFile struct {
	File
	fs   *Faulty
	name string
}

func (f *faultyFile) ReadAt(p []byte, off int64) (int, error) {
	if err := f.fs.check(Op{Kind: OpRead, Path: f.name}); err != nil {
		return 0, err
	}
	return f.File.ReadAt(p, off)
}

func (f *faultyFile) SendTo(w io.Writer, off, n int64) (int64, error) {
	if err := f.fs.check(Op{Kind: OpRead, Path: f.name}); err != nil {
		return 0, err
	}
	return f.File.SendTo(w, off, n)
}

func (f *faultyFile) WriteAt(p []byte, off int64) (int, error) {
	size, _ := f.fs.Size(f.name) // A file that has lost its name counts as growing.
	op := Op{Kind: OpWrite, Path: f.name, Grows: off+int64(len(p)) > size}
	err := f.fs.check(op)
	switch {
	case err == nil:
		return f.File.WriteAt(p, off)
	case op.Grows:
		n, _ := f.File.WriteAt(p[:len(p)/2], off)
		return n, err
	default:
		return 0, err
	}
}

func (f *faultyFile) Truncate(size int64) error {
	if err := f.fs.check(Op{Kind: OpTruncate, Path: f.name}); err != nil {
		return err
	}
	return f.File.Truncate(size)
}

func (f *faultyFile) Sync() error {
	if err := f.fs.check(Op{Kind: OpSync, Path: f.name}); err != nil {
		return err
	}
	return f.File.Sync()
}
