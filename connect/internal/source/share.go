package source

import (
	"context"
	"slices"
	"sync"

	"github.com/logchute/logchute/connect/internal/member"
	"github.com/logchute/logchute/plugins/sdk"
)

// share is the splits that are this worker's to read: those whose positions are in
// the partitions that it holds. They come and go while the rest are being read.
type share struct {
	cfg       Config
	member    *member.Member
	positions *positions
	splits    *splits
	// grew wakes the loop that opens splits.
	grew chan struct{}

	mu   sync.Mutex
	held map[sdk.Partition]bool
}

func newShare(cfg Config, m *member.Member, positions *positions, splits *splits) *share {
	return &share{cfg: cfg, member: m, positions: positions, splits: splits, grew: make(chan struct{}, 1), held: map[sdk.Partition]bool{}}
}

// gain takes up some partitions, where their last holders left off.
func (s *share) gain(ctx context.Context, partitions []sdk.Partition) error {
	if len(partitions) == 0 {
		return nil
	}
	if err := s.positions.load(ctx, partitions); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, partition := range partitions {
		s.held[partition] = true
	}
	select {
	case s.grew <- struct{}{}:
	default:
	}
	return nil
}

// lose stops reading the splits of some partitions, and waits until what was read
// of them is durable, or until it has failed to become so.
func (s *share) lose(partitions []sdk.Partition, failed <-chan struct{}) {
	s.mu.Lock()
	for _, partition := range partitions {
		delete(s.held, partition)
	}
	closing := s.splits.interrupt(func(id string) bool { return !s.holds(id) })
	s.mu.Unlock()
	for _, closed := range closing {
		select {
		case <-closed:
		case <-failed:
		}
	}
}

// holds needs the lock.
func (s *share) holds(id string) bool { return s.cfg.Local || s.held[s.positions.partitionOf(id)] }

// divide returns this worker's splits, in order, and the others'.
func (s *share) divide(all []sdk.Split) (own, others []sdk.Split) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, split := range all {
		if s.holds(split.ID) {
			own = append(own, split)
		} else {
			others = append(others, split)
		}
	}
	return own, others
}

// begin is [splits.begin] for a split that is still this worker's.
func (s *share) begin(ctx context.Context, split sdk.Split) (context.Context, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.holds(split.ID) {
		return nil, false
	}
	return s.splits.begin(ctx, split)
}

// assure waits until the worker is sure that its splits are still its own.
func (s *share) assure(ctx context.Context) error {
	if s.cfg.Local {
		return nil
	}
	return s.member.Assure(ctx)
}

// heldElsewhere reports whether other workers answer for all of some splits. Between
// the rounds of a rebalance nobody does, and a run that ended then would miss them.
func (s *share) heldElsewhere(ctx context.Context, splits []sdk.Split) (bool, error) {
	if len(splits) == 0 {
		return true, nil
	}
	held, err := s.cfg.Group.HeldElsewhere(ctx)
	return !slices.ContainsFunc(splits, func(split sdk.Split) bool { return !slices.Contains(held, s.positions.partitionOf(split.ID)) }), err
}
