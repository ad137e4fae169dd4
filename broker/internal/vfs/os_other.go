//go:build !linux

package vfs

import "io"

// syncData uses os.File.Sync, which on macOS also empties the drive's cache.
func (f osFile) syncData() error { return f.File.Sync() }

func (f osFile) SendTo(w io.Writer, off, n int64) (int64, error) { return copyRange(w, f, off, n) }
