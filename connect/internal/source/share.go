package source

import (
	"context"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/logchute/logchute/connect/internal/member"
	"github.com/logchute/logchute/plugins/sdk"
)

// share is the splits that are this worker's to read: those whose positions are in
// the partitions that it holds. They come and go while the rest are being read.
type share struct {
	*Source
	member *member.Member
	// partitions are all of the positions topic's, in order.
	partitions []sdk.Partition
	// launch starts a shipper, which then owns the lane.
	launch func(*lane) *shipper
	// grew wakes the loop that opens splits.
	grew chan struct{}

	mu   sync.Mutex
	held map[sdk.Partition]*tenure
}

// tenure is one spell of holding a partition.
type tenure struct {
	// shipper is nil until a split needs it: most sources have few.
	shipper *shipper
}

// laneOf returns the partition that stands for a split's lane. A local source has one.
func (s *share) laneOf(split string) sdk.Partition {
	if s.cfg.Local {
		return s.partitions[0]
	}
	return s.partitionOf(split, s.partitions)
}

func (s *share) gain(_ context.Context, partitions []sdk.Partition) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, partition := range partitions {
		s.held[partition] = &tenure{}
		select {
		case s.grew <- struct{}{}:
		default:
		}
	}
	return nil
}

// lose stops reading the splits of some partitions, and waits until what was read
// of them is durable, or until it has failed to become so.
func (s *share) lose(partitions []sdk.Partition) {
	closing := map[*shipper][]<-chan struct{}{}
	s.mu.Lock()
	for _, partition := range partitions {
		if tenure := s.held[partition]; tenure != nil && tenure.shipper != nil {
			closing[tenure.shipper] = s.splits.interrupt(func(id string) bool { return s.laneOf(id) == partition })
		}
		delete(s.held, partition)
	}
	s.mu.Unlock()
	for shipper, readers := range closing {
		for _, closed := range readers {
			select {
			case <-closed:
			case <-shipper.failed:
			}
		}
		shipper.finish()
	}
}

// divide returns this worker's splits, in order, and the others'.
func (s *share) divide(all []sdk.Split) (own, others []sdk.Split) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, split := range all {
		if s.held[s.laneOf(split.ID)] != nil {
			own = append(own, split)
		} else {
			others = append(others, split)
		}
	}
	return own, others
}

// openLanes opens those that some splits need, where their last holders left off.
func (s *share) openLanes(ctx context.Context, splits []sdk.Split) error {
	wanted := map[sdk.Partition]*tenure{}
	s.mu.Lock()
	for _, split := range splits {
		partition := s.laneOf(split.ID)
		if tenure := s.held[partition]; tenure != nil && tenure.shipper == nil {
			wanted[partition] = tenure
		}
	}
	s.mu.Unlock()
	opening, ctx := errgroup.WithContext(ctx)
	for partition, tenure := range wanted {
		opening.Go(func() error { return s.takeUp(ctx, partition, tenure) })
	}
	return opening.Wait()
}

// takeUp asks the group first, so that a worker that wakes from being frozen does not
// fence its successor. That would repeat nothing, but make the successor start over.
func (s *share) takeUp(ctx context.Context, partition sdk.Partition, tenure *tenure) error {
	if err := s.assure(ctx); err != nil {
		return err
	}
	s.mu.Lock()
	lost := s.held[partition] != tenure
	s.mu.Unlock()
	if lost {
		return nil
	}
	lane, err := s.openLane(ctx, partition)
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if tenure.shipper = s.launch(lane); s.held[partition] != tenure {
		tenure.shipper.finish()
	}
	return nil
}

// begin is [splits.begin] for a split that is still this worker's. It returns the
// split's shipper, or nil if the split is not to be opened now.
func (s *share) begin(ctx context.Context, split sdk.Split) (context.Context, *shipper) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if tenure := s.held[s.laneOf(split.ID)]; tenure != nil && tenure.shipper != nil {
		if ctx, ok := s.splits.begin(ctx, split); ok {
			return ctx, tenure.shipper
		}
	}
	return nil, nil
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
	return !slices.ContainsFunc(splits, func(split sdk.Split) bool { return !slices.Contains(held, s.laneOf(split.ID)) }), err
}
