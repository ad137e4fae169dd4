package coordinator

import (
	"context"
	"log/slog"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/logchute/logchute/broker/internal/batch"
	"github.com/logchute/logchute/broker/internal/errcode"
	"github.com/logchute/logchute/broker/internal/meta"
	"github.com/logchute/logchute/broker/internal/txn"
)

// txnCoordinator serves the transactional ids of one partition of the transaction log.
type txnCoordinator struct {
	driver[txnMachine, txn.Record, txn.Reply]
	epoch batch.LeaderEpoch
}

func (s *Service) startTxnCoordinator(l leadership, logger *slog.Logger) *txnCoordinator {
	limits := s.node.Settings().Transactions
	cfg := txn.Config{Epoch: l.epoch, MaxTimeout: limits.MaxTimeout, Expiry: limits.IDExpiry}
	c := &txnCoordinator{epoch: l.epoch}
	carryOut := func(ctx context.Context, d txn.Decision) {
		if d.TimedOut {
			logger.Info("aborting a transaction that has timed out", "transactional_id", d.TransactionalID)
		}
		if s.mark(ctx, d) {
			c.update(func(m txnMachine) { m.Marked(time.Now(), d.TransactionalID) })
		}
	}
	c.start(txnStore{l}, logger, func() txnMachine { return txnMachine{txn.New(cfg), carryOut} })
	return c
}

type txnMachine struct {
	*txn.Machine
	carryOut func(context.Context, txn.Decision)
}

func (m txnMachine) start(now time.Time, _ bool) { m.Start(now) }

func (m txnMachine) drain(now time.Time) output[txn.Record, txn.Reply] {
	m.Tick(now)
	flushed := m.Flush()
	out := output[txn.Record, txn.Reply]{records: flushed.Records, replies: map[uint64]txn.Reply{}, deadline: flushed.Deadline}
	for _, r := range flushed.Replies {
		out.replies[uint64(r.ID)] = r
	}
	for _, d := range flushed.Decisions {
		out.tasks = append(out.tasks, func(ctx context.Context) { m.carryOut(ctx, d) })
	}
	return out
}

func (c *txnCoordinator) do(ctx context.Context, req txn.Request) (txn.Reply, error) {
	reply, err := c.ask(ctx, request[txnMachine]{
		step: func(m txnMachine, id uint64) error {
			m.Step(time.Now(), txn.RequestID(id), req)
			return nil
		},
		// The outcome is unknown. Every request can be repeated, and at this code
		// clients find the coordinator again and do so.
		interrupted: kerr.CoordinatorNotAvailable,
	})
	if err == nil && reply.Err != nil {
		err = reply.Err
	}
	return reply, err
}

// FindTransactions returns the broker that coordinates a transactional id.
func (s *Service) FindTransactions(ctx context.Context, id string) (meta.Broker, error) {
	return s.transactions.find(ctx, id)
}

// InitProducer serves a [txn.Init], whose Spare it fills in.
func (s *Service) InitProducer(ctx context.Context, req txn.Init) (txn.Producer, error) {
	c, err := s.transactions.of(ctx, req.ID)
	if err == nil {
		req.Spare, err = s.spareID(ctx)
	}
	if err != nil {
		return txn.Nobody(), err
	}
	return producerOf(c.do(ctx, req))
}

// EndTransaction serves a [txn.End], whose Spare it fills in.
func (s *Service) EndTransaction(ctx context.Context, req txn.End) (txn.Producer, error) {
	c, err := s.transactions.of(ctx, req.ID)
	if err == nil && req.Producer.Epoch == txn.LastEpoch {
		req.Spare, err = s.spareID(ctx)
	}
	if err != nil {
		return txn.Nobody(), err
	}
	return producerOf(c.do(ctx, req))
}

func producerOf(reply txn.Reply, err error) (txn.Producer, error) {
	if err != nil {
		return txn.Nobody(), err
	}
	return reply.Producer, nil
}

func (s *Service) spareID(ctx context.Context) (batch.ProducerID, error) {
	id, err := s.node.NewProducerID(ctx)
	if err != nil {
		return id, errcode.Errorf(kerr.CoordinatorLoadInProgress, "no producer id can be had: %v", err)
	}
	return id, nil
}

// AddPartitions serves a [txn.Add] here, and returns its coordinator's epoch.
func (s *Service) AddPartitions(ctx context.Context, req txn.Add) (batch.LeaderEpoch, error) {
	c, err := s.transactions.of(ctx, req.ID)
	if err != nil {
		return batch.NoLeaderEpoch, err
	}
	// Every later coordinator knows what this one does, so to those a partition that
	// is missing has been deleted, and needs no marker.
	for _, p := range req.Partitions {
		if !s.Exists(p) {
			return batch.NoLeaderEpoch, errcode.Errorf(kerr.UnknownTopicOrPartition, "the coordinator knows of no partition %s/%d", p.Topic, p.Index)
		}
	}
	_, err = c.do(ctx, req)
	return c.epoch, err
}

// Exists reports whether this broker knows of a partition.
func (s *Service) Exists(p txn.Partition) bool {
	_, exists := leaderOf(s.node.Metadata(), p)
	return exists
}

func leaderOf(state *meta.State, p txn.Partition) (_ meta.NodeID, exists bool) {
	t := state.Topic(p.Topic)
	if t == nil || p.Index < 0 || int(p.Index) >= len(t.Partitions) {
		return meta.NoLeader, false
	}
	return t.Partitions[p.Index].Leader, true
}

// DescribeTransaction returns the state of a transactional id.
func (s *Service) DescribeTransaction(ctx context.Context, id string) (txn.Transaction, error) {
	c, err := s.transactions.of(ctx, id)
	if err != nil {
		return txn.Transaction{}, err
	}
	reply, err := c.do(ctx, txn.Describe{ID: id})
	if err != nil {
		return txn.Transaction{}, err
	}
	return reply.Found[0], nil
}

// ListTransactions returns the transactional ids of every partition that this broker leads.
func (s *Service) ListTransactions(ctx context.Context) (all []txn.Transaction, _ error) {
	coordinators, err := s.transactions.all()
	if err != nil {
		return nil, err
	}
	for _, c := range coordinators {
		reply, err := c.do(ctx, txn.Describe{All: true})
		if err != nil {
			return nil, err
		}
		all = append(all, reply.Found...)
	}
	return all, nil
}
