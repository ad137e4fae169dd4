package cluster

import (
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"
)

const termRetryInterval = time.Second

// termStore keeps a full disk from ending the process. Raft steps down when it
// cannot write its log, stands for election again, and panics if it cannot
// store the new term. Waiting for space instead leaves the partitions readable.
type termStore struct {
	raft.StableStore
	logger *slog.Logger
	// running is set once raft has started. Before that a failure fails the start.
	running atomic.Bool
	// stopped is closed once raft has been told to shut down, when it can no
	// longer act on a term that was not stored.
	stopped chan struct{}
}

func (s *termStore) SetUint64(key []byte, value uint64) error {
	err := s.StableStore.SetUint64(key, value)
	if err == nil || !s.running.Load() {
		return err
	}
	s.logger.Error("cannot write the metadata; topics cannot change until the disk takes writes again", "error", err)
	for err != nil {
		select {
		case <-time.After(termRetryInterval):
			err = s.StableStore.SetUint64(key, value)
		case <-s.stopped:
			return nil
		}
	}
	return nil
}
