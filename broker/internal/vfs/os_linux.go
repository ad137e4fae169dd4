package vfs

import (
	"cmp"
	"errors"
	"io"
	"os"
	"syscall"
)

// syncData uses fdatasync, which skips the journal when only times have changed.
func (f osFile) syncData() error {
	return f.withFD(func(fd int) error {
		for {
			if err := syscall.Fdatasync(fd); !errors.Is(err, syscall.EINTR) {
				return err
			}
		}
	})
}

// SendTo calls sendfile itself: the standard library's use of it moves the
// file's cursor, which concurrent readers would share.
func (f osFile) SendTo(w io.Writer, off, n int64) (int64, error) {
	conn, ok := w.(syscall.Conn)
	if !ok {
		return copyRange(w, f, off, n)
	}
	socket, err := conn.SyscallConn()
	if err != nil {
		return 0, err
	}
	var sent int64
	err = f.withFD(func(src int) error {
		var sendErr error
		// Write waits until the socket has room, honouring its deadline, each
		// time that the function returns false.
		waitErr := socket.Write(func(dst uintptr) bool {
			for sent < n && sendErr == nil {
				pos := off + sent
				switch m, err := syscall.Sendfile(int(dst), src, &pos, int(min(n-sent, 1<<30))); {
				case errors.Is(err, syscall.EAGAIN):
					return false
				case errors.Is(err, syscall.EINTR):
				case err != nil:
					sendErr = os.NewSyscallError("sendfile", err)
				case m == 0:
					sendErr = io.ErrUnexpectedEOF
				default:
					sent += int64(m)
				}
			}
			return true
		})
		return cmp.Or(sendErr, waitErr)
	})
	if sent == 0 && (errors.Is(err, syscall.EINVAL) || errors.Is(err, errors.ErrUnsupported)) {
		return copyRange(w, f, off, n) // Not every file system can do it.
	}
	return sent, err
}

// withFD runs use while the descriptor cannot be closed and reused.
func (f osFile) withFD(use func(fd int) error) error {
	raw, err := f.SyscallConn()
	if err != nil {
		return err
	}
	var useErr error
	err = raw.Control(func(fd uintptr) { useErr = use(int(fd)) })
	return cmp.Or(err, useErr)
}
