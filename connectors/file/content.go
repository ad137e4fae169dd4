package file

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"syscall"
)

// identity tells a file from all others that exist at the same time.
type identity struct{ device, inode uint64 }

// status is what changes when a file does. It includes the mode, so that a file
// is tried again once it is made readable.
type status struct {
	identity
	size, modified int64
	mode           fs.FileMode
}

func statusOf(info fs.FileInfo) status {
	s := status{size: info.Size(), modified: info.ModTime().UnixNano(), mode: info.Mode()}
	if stat, ok := info.Sys().(*syscall.Stat_t); ok {
		s.identity = identity{uint64(stat.Dev), stat.Ino} //nolint:unconvert // Its type differs among systems.
	}
	return s
}

// content is what a file holds when it is opened, once any compression, UTF-16
// or UTF-32 is undone. Offsets and fingerprints are those of content.
type content struct {
	file *os.File
	status
	// unpacker is nil when the file's bytes are the content.
	unpacker *unpacker
}

func openContent(name string) (*content, error) {
	// Without O_NONBLOCK, a pipe that has taken the file's name would hang here.
	file, err := os.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	c := &content{file: file}
	if err := c.inspect(); err != nil {
		file.Close()
		return nil, err
	}
	return c, nil
}

func (c *content) inspect() error {
	info, err := c.file.Stat()
	if err != nil {
		return err
	}
	if !info.Mode().IsRegular() {
		return fs.ErrNotExist
	}
	c.status = statusOf(info)
	start := make([]byte, min(c.size, magicBytes))
	if err := c.readRaw(start, 0); err != nil {
		return err
	}
	if codec := codecOf(start); codec != "" || wideEncodingOf(start) != nil {
		c.unpacker = &unpacker{raw: rawReader{content: c}, codec: codec}
	}
	return nil
}

func (c *content) close() error {
	if c.unpacker != nil {
		c.unpacker.close()
	}
	return c.file.Close()
}

// read fills as much of data as the content has from offset on, and reports
// whether that reaches its end.
func (c *content) read(ctx context.Context, data []byte, offset int64) (n int, end bool, err error) {
	if err := ctx.Err(); err != nil {
		return 0, false, err
	}
	if c.unpacker != nil {
		return c.unpacker.read(ctx, data, offset)
	}
	n = int(max(min(int64(len(data)), c.size-offset), 0))
	return n, offset+int64(n) >= c.size, c.readRaw(data[:n], offset)
}

// readFull fails with errChanged if the content is too short.
func (c *content) readFull(ctx context.Context, data []byte, offset int64) error {
	n, _, err := c.read(ctx, data, offset)
	if err == nil && n < len(data) {
		return errChanged
	}
	return err
}

// readRaw fills data from a range that the file had when it was opened.
func (c *content) readRaw(data []byte, offset int64) error {
	_, err := c.file.ReadAt(data, offset)
	if errors.Is(err, io.EOF) {
		return errChanged
	}
	return err
}

// length measures the content, which takes unpacking all of it.
func (c *content) length(ctx context.Context) (int64, error) {
	if c.unpacker == nil {
		return c.size, nil
	}
	_, _, err := c.read(ctx, nil, 1<<62)
	return c.unpacker.offset, err
}

func (c *content) isCompressed() bool { return c.unpacker != nil && c.unpacker.codec != "" }

// stamp fingerprints a compressed file as it is on the disk. It is empty for others.
func (c *content) stamp() (string, error) {
	if !c.isCompressed() {
		return "", nil
	}
	n := min(c.size, fingerprintBytes)
	ends := make([]byte, 2*n)
	err := errors.Join(c.readRaw(ends[:n], 0), c.readRaw(ends[n:], c.size-n))
	return digest(fmt.Append(ends, c.size)), err
}

// isUnicode reports whether content that starts so says by itself how it is encoded.
func (c *content) isUnicode(start []byte) bool {
	return c.unpacker != nil && c.unpacker.wide || bytes.HasPrefix(start, []byte("\uFEFF"))
}
