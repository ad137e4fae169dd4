package cluster

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"sync/atomic"

	"github.com/hashicorp/raft"

	"github.com/logchute/logchute/broker/internal/meta"
)

// fsm feeds raft's log to a [meta.State]. Raft calls it from one goroutine.
type fsm struct {
	states        *News
	sinceSnapshot atomic.Int64
	// failed is the first entry or snapshot that could not be read. Nothing is
	// applied after it: a state with a hole in its history is a wrong one.
	failed atomic.Pointer[error]
	broken chan struct{} // closed once failed is set
}

func newFSM() *fsm {
	return &fsm{states: NewNews(&meta.State{}), broken: make(chan struct{})}
}

func (f *fsm) failure() error {
	if err := f.failed.Load(); err != nil {
		return *err
	}
	return nil
}

func (f *fsm) fail(err error) error {
	if f.failed.CompareAndSwap(nil, &err) {
		close(f.broken)
	}
	return err
}

// Apply returns an error or nil, which raft hands to the proposer.
func (f *fsm) Apply(entry *raft.Log) any {
	if err := f.failure(); err != nil {
		return err
	}
	f.sinceSnapshot.Add(1)
	cmd, err := meta.DecodeCommand(entry.Data)
	if err == nil && !bytes.Equal(entry.Extensions, checksum(entry.Data)) {
		err = errors.New("its checksum does not match; restore the folder from a backup")
	}
	if err != nil {
		return f.fail(fmt.Errorf("entry %d: %w", entry.Index, err))
	}
	next, err := f.states.Latest().Apply(cmd)
	if err != nil {
		return err
	}
	f.states.Publish(next)
	return nil
}

// checksum goes with each entry, because bolt has none for the values it stores.
func checksum(data []byte) []byte {
	return binary.BigEndian.AppendUint32(nil, crc32.Checksum(data, crc32.MakeTable(crc32.Castagnoli)))
}

func (f *fsm) Snapshot() (raft.FSMSnapshot, error) {
	f.sinceSnapshot.Store(0)
	return snapshot{f.states.Latest()}, f.failure()
}

func (f *fsm) Restore(r io.ReadCloser) error {
	defer r.Close()
	data, err := io.ReadAll(r)
	if err != nil {
		return err
	}
	state, err := meta.Restore(data)
	if err != nil {
		return f.fail(err)
	}
	f.states.Publish(state)
	return nil
}

type snapshot struct{ state *meta.State }

func (s snapshot) Persist(sink raft.SnapshotSink) error {
	data, err := s.state.Snapshot()
	if err == nil {
		_, err = sink.Write(data)
	}
	if err != nil {
		return errors.Join(err, sink.Cancel())
	}
	return sink.Close()
}

func (snapshot) Release() {}
