package coordinator

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/logchute/logchute/broker/internal/batch"
	"github.com/logchute/logchute/broker/internal/controller"
	"github.com/logchute/logchute/broker/internal/group"
	"github.com/logchute/logchute/broker/internal/partition"
	"github.com/logchute/logchute/broker/internal/txn"
)

// OffsetsPartition returns the partition that has to be in a transaction for it to
// commit a group's offsets.
func (s *Service) OffsetsPartition(ctx context.Context, groupID string) (txn.Partition, error) {
	_, index, err := s.groups.locate(ctx, groupID)
	return txn.Partition{Topic: controller.OffsetsTopic, Index: index}, err
}

// CommitInTransaction stores offsets that take effect if their transaction commits.
// With verifyOnly, their partition must be in it already.
func (s *Service) CommitInTransaction(ctx context.Context, req *kmsg.TxnOffsetCommitRequest, verifyOnly bool) (kmsg.Response, error) {
	p, err := s.OffsetsPartition(ctx, req.Group)
	if err != nil {
		return nil, err
	}
	c, err := s.groups.at(p.Index)
	if err != nil {
		return nil, err
	}
	replica, err := s.node.Partition(p.Topic, p.Index)
	if err != nil {
		return nil, kerr.NotCoordinator
	}
	producer := txn.Producer{ID: batch.ProducerID(req.ProducerID), Epoch: batch.ProducerEpoch(req.ProducerEpoch)}
	add := txn.Add{ID: req.TransactionalID, Producer: producer, Partitions: []txn.Partition{p}, VerifyOnly: verifyOnly}
	guard, err := s.guard(ctx, replica, add)
	if err == nil && !verifyOnly && replica.Overtaken(guard, producer.ID, producer.Epoch) {
		guard, err = s.guard(ctx, replica, add)
	}
	if err != nil {
		return nil, err
	}

	check := func() error {
		err := replica.CheckGuard(guard, producer.ID, producer.Epoch)
		if err != nil && !errors.Is(err, kerr.InvalidTxnState) && !errors.Is(err, kerr.InvalidProducerEpoch) {
			return kerr.NotCoordinator
		}
		return err
	}
	return c.writeFor(ctx, producer.ID, check, func(m groupMachine, id uint64) error {
		return m.Step(time.Now(), group.Request{ID: group.RequestID(id), Body: req})
	})
}

// guard asks the coordinator, unless the transaction has begun in the replica.
func (s *Service) guard(ctx context.Context, replica *partition.Partition, add txn.Add) (partition.Guard, error) {
	guard, err := replica.Guard(add.Producer.ID, add.Producer.Epoch)
	if err != nil {
		return guard, kerr.NotCoordinator
	}
	if !guard.Open {
		epoch, err := s.Enlist(ctx, add)
		if err != nil {
			return guard, err
		}
		guard.Verified(epoch)
	}
	return guard, nil
}

var errMarked = errors.New("the log has the marker already")

// markOffsets writes a marker through the machine whose offsets it commits or drops.
func (s *Service) markOffsets(ctx context.Context, replica *partition.Partition, index int32, marker batch.Marker) error {
	c, err := s.groups.at(index)
	if err != nil {
		return err
	}
	var first partition.Receipt
	check := func() error {
		duplicate, err := replica.CheckMarker(marker)
		if duplicate {
			first, err = replica.AppendMarker(batch.NoLeaderEpoch, marker)
			return cmp.Or(err, errMarked)
		}
		return err
	}
	_, err = c.writeFor(ctx, marker.ProducerID, check, func(m groupMachine, id uint64) error {
		m.EndTransaction(time.Now(), group.RequestID(id), marker)
		return nil
	})
	if errors.Is(err, errMarked) {
		return replica.Await(ctx, first)
	}
	return err
}

// writeFor makes a transactional write. The log judges those, but the machine runs
// ahead of it and has no undo. So check asks the log first, and a producer's writes
// take turns, which keeps that answer true until the write is in.
func (c *coordinator) writeFor(ctx context.Context, id batch.ProducerID, check func() error, step func(groupMachine, uint64) error) (kmsg.Response, error) {
	turn := c.turns[uint64(id)%uint64(len(c.turns))]
	select {
	case turn <- struct{}{}:
	case <-ctx.Done():
		return nil, kerr.CoordinatorLoadInProgress
	}
	if err := check(); err != nil {
		<-turn
		return nil, err
	}
	return c.ask(ctx, request[groupMachine]{step: step, over: func() { <-turn }, interrupted: kerr.RequestTimedOut})
}
