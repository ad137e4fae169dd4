package replica

import (
	"math"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/logchute/logchute/broker/internal/batch"
	"github.com/logchute/logchute/broker/internal/controller"
	"github.com/logchute/logchute/broker/internal/errcode"
	"github.com/logchute/logchute/broker/internal/meta"
)

// Leader is one broker's leadership of one partition, for one leader epoch.
//
// The high watermark is the offset below which every in-sync replica, the
// leader included, holds the log durably. It never falls.
type Leader struct {
	partition meta.Partition
	// epochStart is where the log ended when this epoch began. An earlier leader
	// may have committed anything below it.
	epochStart    batch.Offset
	synced        batch.Offset
	highWatermark batch.Offset
	followers     []follower
	// proposal is the change of the ISR that the controller has yet to settle.
	proposal *controller.Proposal
	stranded bool
}

// NewLeader starts to lead a log that ends at end and is known to be committed
// below highWatermark.
func NewLeader(p meta.Partition, highWatermark, end batch.Offset, now time.Time) *Leader {
	l := &Leader{epochStart: end, highWatermark: highWatermark}
	l.Update(p, now)
	return l
}

// Epoch is the leader epoch that new batches carry.
func (l *Leader) Epoch() batch.LeaderEpoch { return l.partition.LeaderEpoch }

// HighWatermark is the offset after the last committed record.
func (l *Leader) HighWatermark() batch.Offset { return l.highWatermark }

// SyncedOffset is the offset below which the leader's own log is durable.
func (l *Leader) SyncedOffset() batch.Offset { return l.synced }

// Update takes a change to the partition within this leader epoch.
func (l *Leader) Update(p meta.Partition, now time.Time) {
	if l.proposal != nil && l.proposal.From != p.Epoch {
		l.proposal = nil
	}
	l.partition = p
	for _, id := range p.Replicas {
		if id != p.Leader && l.follower(id) == nil {
			l.followers = append(l.followers, follower{id: id, synced: batch.NoOffset, goal: l.epochStart, current: now})
		}
	}
	l.advance()
}

// Synced records that the leader's own log is durable up to end.
func (l *Leader) Synced(end batch.Offset) {
	l.synced = max(l.synced, end)
	l.advance()
}

func (l *Leader) advance() {
	if len(l.partition.ISR) < l.partition.Quorum() {
		return
	}
	lowest := l.synced
	for _, f := range l.followers {
		if l.awaits(f) {
			lowest = min(lowest, f.synced)
		}
	}
	l.highWatermark = max(l.highWatermark, lowest)
}

// awaits reports whether a record must reach a follower to be committed. The
// controller may have granted a proposal that the leader has not seen granted,
// or not yet one that drops a member, so both ISRs count.
func (l *Leader) awaits(f follower) bool {
	return l.partition.ISR.Has(f.id) || l.proposal != nil && l.proposal.ISR.Has(f.id) || f.joining
}

// LowWatermark is the lowest offset that a follower which could lead still holds.
func (l *Leader) LowWatermark() batch.Offset {
	lowest := batch.Offset(math.MaxInt64)
	for _, f := range l.followers {
		if l.awaits(f) {
			lowest = min(lowest, f.start)
		}
	}
	return lowest
}

// CheckInSync refuses a write with acks=all while too few replicas are in sync.
func (l *Leader) CheckInSync() error {
	if have, want := len(l.partition.ISR), l.partition.MinISR; have < want {
		return errcode.Errorf(kerr.NotEnoughReplicas,
			"min.insync.replicas is %d, but the number of replicas in sync is %d; bring a broker back, lower it or add replicas", want, have)
	}
	return nil
}

// CheckReachable sends writers elsewhere once neither a follower nor the
// controller answers: by then another broker has most likely been elected.
func (l *Leader) CheckReachable() error {
	if l.stranded {
		return errcode.Errorf(kerr.NotLeaderForPartition, "this broker is cut off from its followers and from the controller")
	}
	return nil
}

// CheckSettled refuses to give out the high watermark while it may still be below
// one that an earlier leader gave out.
func (l *Leader) CheckSettled() error {
	if l.highWatermark < l.epochStart {
		return errcode.Errorf(kerr.OffsetNotAvailable, "a new leader is waiting for its followers")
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
