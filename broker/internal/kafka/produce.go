package kafka

// Produce, versions 0 to 12.
//
// Appends one v2 record batch to each partition, as it was sent. With acks=all
// the response waits until the high watermark has passed the batch, and with
// acks=1 until the leader has synced it, also when it is a retry that was already
// stored. With acks=0 there is no response, and an error closes the connection.
//
// A batch that begins a transaction in its partition waits for the coordinator to
// confirm that the partition is in it or, from version 12, to add it.
//
// Versions 0 to 2 are advertised because librdkafka turns compression off
// without them. The message formats that go with them are refused.

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/logchute/logchute/broker/internal/auth"
	"github.com/logchute/logchute/broker/internal/batch"
	"github.com/logchute/logchute/broker/internal/controller"
	"github.com/logchute/logchute/broker/internal/errcode"
	"github.com/logchute/logchute/broker/internal/partition"
)

const (
	acksAll = -1
	// firstWithMessage is the first version whose response can say what was wrong.
	firstWithMessage = 8
)

// produced is a produce request that has been appended but not acknowledged.
// It keeps none of the request's bytes.
type produced struct {
	resp       kmsg.ProduceResponse
	partitions int
	pending    []pendingAppend
	deadline   time.Time
	refusal    error // the first, if any
}

type pendingAppend struct {
	replica *partition.Partition
	receipt partition.Receipt
	out     *kmsg.ProduceResponseTopicPartition
}

func (s *Server) produce(ctx context.Context, from client, req *kmsg.ProduceRequest) *produced {
	p := &produced{resp: kmsg.ProduceResponse{Version: req.Version, Topics: make([]kmsg.ProduceResponseTopic, len(req.Topics))}}
	if req.TimeoutMillis > 0 {
		p.deadline = time.Now().Add(time.Duration(req.TimeoutMillis) * time.Millisecond)
	}
	acks := partition.LeaderOnly
	if req.Acks == acksAll {
		acks = partition.AllInSync
	}
	var admissions []admission
	if req.TransactionID != nil {
		admissions = s.admit(ctx, from, req)
	}
	for i, t := range req.Topics {
		outs := make([]kmsg.ProduceResponseTopicPartition, len(t.Partitions))
		p.resp.Topics[i] = kmsg.ProduceResponseTopic{Topic: t.Topic, Partitions: outs}
		p.partitions += max(1, len(outs))
		p.pending = slices.Grow(p.pending, len(outs))
		for j, asked := range t.Partitions {
			out := &outs[j]
			out.Default()
			out.Partition = asked.Partition

			var (
				replica *partition.Partition
				receipt partition.Receipt
				err     error
			)
			if len(admissions) > 0 {
				a := admissions[0]
				if admissions, replica, err = admissions[1:], a.replica, a.err; err == nil {
					receipt, err = replica.AppendGuarded(a.guard, asked.Records, acks)
				}
			} else if replica, err = s.produceTarget(from, req, t.Topic, asked.Partition); err == nil {
				receipt, err = replica.Append(batch.NoLeaderEpoch, asked.Records, acks)
			}
			if err == nil {
				p.pending = append(p.pending, pendingAppend{replica, receipt, out})
				continue
			}
			if errors.Is(err, batch.ErrExpands) {
				s.refusals.count(decompressedSize)
			}
			if replica != nil {
				// With it, a producer tells a gap in its sequence from retention.
				out.LogStartOffset = int64(replica.StartOffset())
			}
			p.refuse(out, err)
		}
	}
	if p.refusal != nil && req.Acks != 0 && req.Version < firstWithMessage && !kerr.IsRetriable(p.refusal) {
		s.logger.Warn("refused records", "client", from.host, "client_id", from.id, "error", p.refusal)
	}
	return p
}

func (s *Server) produceTarget(from client, req *kmsg.ProduceRequest, topic string, index int32) (*partition.Partition, error) {
	if req.TransactionID != nil {
		if err := from.need(auth.Write, auth.TransactionalID(*req.TransactionID)); err != nil {
			return nil, err
		}
	}
	if err := from.need(auth.Write, auth.Topic(topic)); err != nil {
		return nil, err
	}
	switch {
	case req.Acks < acksAll || req.Acks > 1:
		return nil, errcode.Errorf(kerr.InvalidRequiredAcks, "acks is 0, 1 or -1 (all), not %d", req.Acks)
	case req.TransactionID != nil && req.Acks != acksAll:
		// A commit would vouch for records that a change of leader can lose.
		return nil, errcode.Errorf(kerr.InvalidRequiredAcks, "a transaction needs acks=all")
	case controller.IsInternal(topic):
		return nil, errcode.Errorf(kerr.InvalidTopicException, "topic %s is internal: clients cannot produce to it", topic)
	}
	return s.node.Partition(topic, index)
}

func (p *produced) refuse(out *kmsg.ProduceResponseTopicPartition, err error) {
	out.BaseOffset, out.ErrorCode, out.ErrorMessage = int64(batch.NoOffset), errcode.Of(err), errcode.Message(err)
	if p.refusal == nil {
		p.refusal = err
	}
}

// poll reports whether every batch is committed or has failed.
func (p *produced) poll() bool {
	for ; len(p.pending) > 0; p.pending = p.pending[1:] {
		a := &p.pending[0]
		over, err := a.replica.Outcome(a.receipt)
		if !over {
			return false
		}
		p.settle(a, err)
	}
	return true
}

// await returns the response once that is so.
func (p *produced) await(ctx context.Context) kmsg.Response {
	if len(p.pending) > 0 && !p.deadline.IsZero() {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, p.deadline)
		defer cancel()
	}
	for i := range p.pending {
		a := &p.pending[i]
		p.settle(a, a.replica.Await(ctx, a.receipt))
	}
	return &p.resp
}

func (p *produced) settle(a *pendingAppend, err error) {
	switch {
	case err == nil:
		a.out.BaseOffset, a.out.LogAppendTime = int64(a.receipt.Base), a.receipt.LogAppendTime
		a.out.LogStartOffset = int64(a.replica.StartOffset())
	case errors.Is(err, partition.ErrTopicDeleted):
		p.refuse(a.out, err)
	// The batch is in the log, and clients take other codes than these for a refusal.
	case errors.Is(err, kerr.NotEnoughReplicas):
		p.refuse(a.out, errcode.Errorf(kerr.NotEnoughReplicasAfterAppend, "the records may or may not be stored: %w", err))
	default:
		p.refuse(a.out, errcode.Errorf(kerr.RequestTimedOut, "the records may or may not be stored: %w", err))
	}
}

// unacknowledged ends a request with acks=0. A dropped connection is the only
// way to tell such a producer to look at the metadata again.
func (p *produced) unacknowledged() error {
	if p.refusal != nil {
		return fmt.Errorf("%w: refused records sent with acks=0: %w", errProtocol, p.refusal)
	}
	return nil
}
