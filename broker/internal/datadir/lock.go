// Package datadir owns what makes a folder a data directory: the lock that
// gives it to one process, the identity that ties it to one cluster, and the mark
// that says whether its last process may have lost records.
//
// Of the broker's packages it imports only meta and vfs.
package datadir

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
)

// The kernel drops a flock when its process dies, but a file's content stays.
// So the holder's note has a lock of its own, taken only once the note is
// written: a note that is not locked is a dead process's, and is ignored.
const (
	lockFile = "lock"
	noteFile = "holder.json"
)

// Holder describes the process that has a directory locked.
type Holder struct {
	PID int `json:"pid"`
	// Addr is where it can be dialled, and is empty while it is starting.
	Addr string `json:"addr,omitempty"`
}

// HeldError reports that another process has the directory.
type HeldError struct{ Holder }

func (e *HeldError) Error() string { return fmt.Sprintf("locked by process %d", e.PID) }

// Lock is a process's exclusive hold on a data directory.
type Lock struct {
	dir, note *flock.Flock
}

// Acquire creates dir if need be and locks it, or fails with a [*HeldError].
func Acquire(dir string) (*Lock, error) {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, err
	}
	l := &Lock{dir: flock.New(filepath.Join(dir, lockFile)), note: flock.New(filepath.Join(dir, noteFile))}
	// A holder that has no note is between two system calls, on its way in or
	// out. One that stays there has been stopped, and is reported without a PID.
	for range 100 {
		locked, err := l.dir.TryLock()
		if err != nil {
			return nil, err
		}
		if locked {
			return l, l.introduce()
		}
		if holder, ok := readNote(l.note.Path()); ok {
			return nil, &HeldError{holder}
		}
		time.Sleep(2 * time.Millisecond)
	}
	return nil, &HeldError{}
}

func (l *Lock) introduce() error {
	err := os.WriteFile(l.note.Path(), Holder{PID: os.Getpid()}.line(), 0o644)
	if err == nil {
		err = l.note.Lock()
	}
	if err != nil {
		return errors.Join(err, l.Release())
	}
	return nil
}

// Announce tells processes that find the directory locked where to dial.
func (l *Lock) Announce(addr string) error {
	// The note only grows, so a reader sees the old one or the new, or fails to parse it.
	f, err := os.OpenFile(l.note.Path(), os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = f.Write(Holder{PID: os.Getpid(), Addr: addr}.line())
	return errors.Join(err, f.Close())
}

// Withdraw takes back the announced address, ahead of closing the listener.
func (l *Lock) Withdraw() error {
	return os.WriteFile(l.note.Path(), Holder{PID: os.Getpid()}.line(), 0o644)
}

// Release unlocks the directory.
func (l *Lock) Release() error {
	return errors.Join(l.note.Close(), l.dir.Close())
}

func (h Holder) line() []byte {
	data, _ := json.Marshal(h) // a number and a string always encode
	return append(data, '\n')
}

// readNote returns the note of a live holder. It tests the lock before it
// reads, since a holder writes its note before it locks it.
func readNote(path string) (Holder, bool) {
	probe := flock.New(path)
	defer probe.Close()
	if free, err := probe.TryRLock(); free || err != nil {
		return Holder{}, false
	}
	f, err := os.Open(path)
	if err != nil {
		return Holder{}, false
	}
	defer f.Close()
	var h Holder
	err = json.NewDecoder(io.LimitReader(f, 4096)).Decode(&h)
	return h, err == nil
}
