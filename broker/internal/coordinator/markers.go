package coordinator

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/logchute/logchute/broker/internal/batch"
	"github.com/logchute/logchute/broker/internal/controller"
	"github.com/logchute/logchute/broker/internal/errcode"
	"github.com/logchute/logchute/broker/internal/meta"
	"github.com/logchute/logchute/broker/internal/partition"
	"github.com/logchute/logchute/broker/internal/timing"
	"github.com/logchute/logchute/broker/internal/txn"
)

const (
	// The pause before sending markers again doubles between these. Readers are
	// waiting, and the usual cause is an election.
	minMarkerPause = 5 * time.Millisecond
	maxMarkerPause = 250 * time.Millisecond
	// overdue is when markers that cannot be written are worth a warning.
	overdue = 30 * time.Second
)

// marking asks a leader to write a marker in some partitions.
type marking struct {
	Marker     batch.Marker
	Partitions []txn.Partition
}

// mark carries out a decision. It returns false only if ctx ends first.
func (s *Service) mark(ctx context.Context, d txn.Decision) bool {
	left, warnAt := d.Partitions, time.Now().Add(overdue)
	for pause := minMarkerPause; ; pause = min(2*pause, maxMarkerPause) {
		var cause error
		if left, cause = s.sendMarkers(ctx, d.Marker, left); len(left) == 0 {
			return true
		}
		if time.Now().After(warnAt) {
			warnAt = time.Now().Add(10 * overdue)
			s.logger.Warn("a transaction cannot end until a partition takes its marker",
				"transactional_id", d.TransactionalID, "topic", left[0].Topic, "partition", left[0].Index, "error", cause)
		}
		if !timing.Sleep(ctx, pause) {
			return false
		}
	}
}

// sendMarkers calls each leader once, and returns the partitions that still lack the
// marker, with the reason for the first.
func (s *Service) sendMarkers(ctx context.Context, m batch.Marker, partitions []txn.Partition) (left []txn.Partition, cause error) {
	state, byLeader := s.node.Metadata(), map[meta.NodeID][]txn.Partition{}
	for _, p := range partitions {
		if leader, exists := leaderOf(state, p); exists {
			byLeader[leader] = append(byLeader[leader], p)
		}
	}
	var mu sync.Mutex
	var wg sync.WaitGroup
	for leader, partitions := range byLeader {
		wg.Go(func() {
			got, failure := s.call(ctx, leader, peerCall{Mark: &marking{m, partitions}})
			mu.Lock()
			defer mu.Unlock()
			for i, p := range partitions {
				err := failure
				if err == nil {
					err = got.Outcomes[i].err()
				}
				// A producer gets a later epoch only once this transaction is complete.
				if err != nil && !errors.Is(err, kerr.InvalidProducerEpoch) {
					if left = append(left, p); cause == nil {
						cause = err
					}
				}
			}
		})
	}
	wg.Wait()
	return left, cause
}

// writeMarkers returns each partition's error, once the others' markers are committed.
func (s *Service) writeMarkers(ctx context.Context, req marking) []error {
	errs := make([]error, len(req.Partitions))
	replicas, receipts := make([]*partition.Partition, len(errs)), make([]partition.Receipt, len(errs))
	var offsets sync.WaitGroup
	for i, p := range req.Partitions {
		replica, err := s.node.Partition(p.Topic, p.Index)
		switch {
		case err != nil:
			errs[i] = err
		case p.Topic == controller.OffsetsTopic:
			offsets.Go(func() { errs[i] = s.markOffsets(ctx, replica, p.Index, req.Marker) })
		default:
			if receipts[i], errs[i] = replica.AppendMarker(batch.NoLeaderEpoch, req.Marker); errs[i] == nil {
				replicas[i] = replica
			}
		}
	}
	for i, replica := range replicas {
		if replica != nil {
			errs[i] = replica.Await(ctx, receipts[i])
		}
	}
	offsets.Wait()
	return errs
}

// AbortHanging aborts a producer's open transaction in one partition, without its
// coordinator. The epochs must be the ones that the partition has.
func (s *Service) AbortHanging(ctx context.Context, p txn.Partition, m batch.Marker) error {
	replica, err := s.node.Partition(p.Topic, p.Index)
	if err != nil {
		return err
	}
	producers, err := replica.Producers()
	if err != nil {
		return err
	}
	for _, known := range producers {
		switch {
		case known.ID != m.ProducerID || known.Open == batch.NoOffset:
		case known.Epoch != m.ProducerEpoch:
			return errcode.Errorf(kerr.InvalidProducerEpoch, "producer %d has epoch %d, not %d", known.ID, known.Epoch, m.ProducerEpoch)
		case m.CoordinatorEpoch < known.CoordinatorEpoch:
			return kerr.TransactionCoordinatorFenced
		default:
			// A higher epoch would shut the real coordinator out.
			abort := batch.Marker{ProducerID: known.ID, ProducerEpoch: known.Epoch, CoordinatorEpoch: max(known.CoordinatorEpoch, 0)}
			s.logger.Warn("aborting a transaction at a client's request", "topic", p.Topic, "partition", p.Index, "producer", known.ID, "offset", known.Open)
			return s.writeMarkers(ctx, marking{abort, []txn.Partition{p}})[0]
		}
	}
	return errcode.Errorf(kerr.InvalidTxnState, "producer %d has no open transaction in %s/%d", m.ProducerID, p.Topic, p.Index)
}
