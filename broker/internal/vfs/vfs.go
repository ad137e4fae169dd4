// Package vfs is the file system as the broker's storage sees it: the real one
// ([OS]), one in memory that can lose power ([Mem]), and a wrapper that makes
// either fail ([Faulty]). It imports no other package of this module.
package vfs

import (
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"sync"
	"syscall"
)

// FS is a file system. It is safe for concurrent use. A change to a directory
// (a name created, renamed or removed) is durable only after SyncDir.
type FS interface {
	// Create opens an empty file for reading and writing, emptying any that exists.
	Create(name string) (File, error)
	// Open opens an existing file for reading and writing.
	Open(name string) (File, error)
	// Size returns a file's length without opening it.
	Size(name string) (int64, error)
	// Rename atomically gives a file or a directory a new name in the same
	// directory. A file replaces any file of that name; nothing else is replaced.
	Rename(from, to string) error
	// Remove removes a file or an empty directory. An open file stays readable.
	Remove(name string) error
	// MkdirAll creates a directory and any missing parents.
	MkdirAll(dir string) error
	// List returns the names in a directory, sorted.
	List(dir string) ([]string, error)
	// SyncDir makes a directory's entries durable.
	SyncDir(dir string) error
}

// File is an open file. It has no cursor, so it is safe for concurrent use.
type File interface {
	io.ReaderAt
	io.WriterAt
	io.Closer
	// Truncate sets the file's length.
	Truncate(size int64) error
	// Sync makes the file's bytes and length durable, but not its name.
	Sync() error
	// SendTo writes the n bytes at off to w. Where w is a socket and the
	// system allows it, they do not pass through this process. A file that
	// ends sooner gives io.ErrUnexpectedEOF.
	SendTo(w io.Writer, off, n int64) (int64, error)
}

// ErrSync is wrapped by the error of every failed fsync. The kernel may have
// dropped the data that it could not write, so a later success proves nothing.
var ErrSync = errors.New("fsync failed")

func syncError(name string, err error) error {
	return fmt.Errorf("%s: %w: %w", name, ErrSync, err)
}

// IsFull reports whether err is a refusal for lack of space, after which the
// operation may be tried again. A failed fsync never is.
func IsFull(err error) bool {
	return (errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT)) && !errors.Is(err, ErrSync)
}

// TempSuffix ends the name of the file that WriteFile prepares. A crash can
// leave one behind; the next WriteFile of the same name replaces it.
const TempSuffix = ".tmp"

// WriteFile durably replaces a file. After a crash it holds either its old
// bytes or the new ones. Calls for one name must not overlap.
func WriteFile(fsys FS, name string, data []byte) error {
	temp := name + TempSuffix
	f, err := fsys.Create(temp)
	if err != nil {
		return err
	}
	if _, err = f.WriteAt(data, 0); err == nil {
		err = f.Sync()
	}
	if err = errors.Join(err, f.Close()); err == nil {
		err = fsys.Rename(temp, name)
	}
	if err != nil {
		_ = fsys.Remove(temp) // Only to give the space back.
		return err
	}
	return fsys.SyncDir(filepath.Dir(name))
}

// ReadFile returns all the bytes of a file that nobody is changing.
func ReadFile(fsys FS, name string) ([]byte, error) {
	size, err := fsys.Size(name)
	if err != nil {
		return nil, err
	}
	f, err := fsys.Open(name)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	data := make([]byte, size)
	if n, err := f.ReadAt(data, 0); n < len(data) {
		return nil, fmt.Errorf("read %s: %w", name, err)
	}
	return data, nil
}

// copyBuffers only saves allocating one for each copy.
var copyBuffers = sync.Pool{New: func() any { return new([32 << 10]byte) }}

// copyRange is the form of File.SendTo for TLS, and for other systems.
func copyRange(w io.Writer, r io.ReaderAt, off, n int64) (int64, error) {
	buf := copyBuffers.Get().(*[32 << 10]byte)
	defer copyBuffers.Put(buf)
	sent, err := io.CopyBuffer(w, io.NewSectionReader(r, off, n), buf[:])
	if err == nil && sent < n {
		err = io.ErrUnexpectedEOF
	}
	return sent, err
}
