// Package replica decides what the leader of a partition may acknowledge and
// show to consumers: it owns the high watermark.
//
// It is a state machine with no I/O, clock or goroutine, and imports only
// batch, meta and errcode.
package replica

import (
	"math"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/logchute/logchute/broker/internal/batch"
	"github.com/logchute/logchute/broker/internal/errcode"
	"github.com/logchute/logchute/broker/internal/meta"
)

// Leader is one broker's leadership of one partition.
//
// The high watermark is the offset below which every in-sync replica, the
// leader included, holds the log durably. It never falls.
type Leader struct {
	partition     meta.Partition
	minISR        int
	durable       map[meta.NodeID]batch.Offset
	highWatermark batch.Offset
}

// NewLeader starts to lead a partition whose log is known to be committed below
// highWatermark. minISR is the topic's min.insync.replicas.
func NewLeader(p meta.Partition, minISR int, highWatermark batch.Offset) *Leader {
	return &Leader{partition: p, minISR: minISR, durable: map[meta.NodeID]batch.Offset{}, highWatermark: highWatermark}
}

// Epoch is the leader epoch that new batches carry.
func (l *Leader) Epoch() batch.LeaderEpoch { return l.partition.LeaderEpoch }

// HighWatermark is the offset after the last committed record.
func (l *Leader) HighWatermark() batch.Offset { return l.highWatermark }

// Update takes a change of the ISR or of its minimum within this leader epoch,
// and reports whether the high watermark rose.
func (l *Leader) Update(p meta.Partition, minISR int) bool {
	l.partition, l.minISR = p, minISR
	return l.advance()
}

// Durable records that a replica has synced its log up to end, and reports
// whether the high watermark rose.
func (l *Leader) Durable(replica meta.NodeID, end batch.Offset) bool {
	l.durable[replica] = end
	return l.advance()
}

func (l *Leader) advance() bool {
	// With too few replicas in sync nothing more is committed. A minimum that the
	// partition could never meet refuses acks=all, but does not hide other writes.
	if len(l.partition.ISR) < max(1, min(l.minISR, len(l.partition.Replicas))) {
		return false
	}
	lowest := batch.Offset(math.MaxInt64)
	for _, id := range l.partition.ISR {
		lowest = min(lowest, l.durable[id])
	}
	if lowest <= l.highWatermark {
		return false
	}
	l.highWatermark = lowest
	return true
}

// CheckInSync refuses a write with acks=all while too few replicas are in sync.
func (l *Leader) CheckInSync() error {
	if have := len(l.partition.ISR); have < l.minISR {
		return errcode.Errorf(kerr.NotEnoughReplicas,
			"min.insync.replicas is %d, but the number of replicas in sync is %d; lower it or add replicas", l.minISR, have)
	}
	return nil
}

// CheckEpoch compares the leader epoch that a client believes current, or
// [batch.NoLeaderEpoch] if it has no belief, with the true one.
func (l *Leader) CheckEpoch(believed batch.LeaderEpoch) error {
	switch {
	case believed == batch.NoLeaderEpoch || believed == l.Epoch():
		return nil
	case believed < l.Epoch():
		return errcode.Errorf(kerr.FencedLeaderEpoch, "leader epoch %d is over; it is now %d", believed, l.Epoch())
	}
	return errcode.Errorf(kerr.UnknownLeaderEpoch, "leader epoch %d has not begun; it is now %d", believed, l.Epoch())
}
