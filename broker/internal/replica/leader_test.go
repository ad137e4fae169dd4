package replica_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/logchute/logchute/broker/internal/batch"
	"github.com/logchute/logchute/broker/internal/meta"
	"github.com/logchute/logchute/broker/internal/replica"
)

const maxLag = 10 * time.Second

// term is broker 1 leading replicas 1, 2 and 3, each in its first life.
type term struct {
	*replica.Leader
	t         *testing.T
	state     *meta.State
	partition meta.Partition
	end       batch.Offset
	now       time.Time
}

func lead(t *testing.T, highWatermark, end batch.Offset, isr ...meta.NodeID) *term {
	state, err := new(meta.State).Apply(meta.Command{Brokers: []meta.Broker{{ID: 1, Epoch: 1}, {ID: 2, Epoch: 1}, {ID: 3, Epoch: 1}}})
	if err != nil {
		t.Fatal(err)
	}
	l := &term{t: t, state: state, now: time.Unix(1e9, 0)}
	l.partition = meta.Partition{Replicas: meta.Nodes{1, 2, 3}, ISR: isr, MinISR: 2, Leader: 1, LeaderEpoch: 5}
	l.Leader = replica.NewLeader(l.partition, highWatermark, end, l.now)
	l.write(end)
	return l
}

func (l *term) write(end batch.Offset) {
	l.end = end
	l.Synced(end)
}

func (l *term) hear(id meta.NodeID, synced batch.Offset) {
	l.Heard(id, 1, replica.Position{Synced: synced})
	l.Propose(l.state, meta.PartitionID{})
}

func (l *term) pass(d time.Duration) {
	for end := l.now.Add(d); l.now.Before(end); {
		l.now = l.now.Add(replica.TickInterval)
		l.Tick(l.state, l.end, maxLag, l.now)
		l.Propose(l.state, meta.PartitionID{})
	}
}

// decide is the controller ending the partition epoch.
func (l *term) decide(isr ...meta.NodeID) {
	l.partition.ISR = isr
	l.partition.Epoch++
	l.Update(l.partition, l.now)
}

func (l *term) expect(highWatermark batch.Offset, proposed ...meta.NodeID) {
	l.t.Helper()
	var isr meta.Nodes
	if p := l.Proposal(); p != nil {
		isr = p.ISR
	}
	if l.HighWatermark() != highWatermark || fmt.Sprint(isr) != fmt.Sprint(proposed) {
		l.t.Fatalf("high watermark %d and proposal %v, want %d and %v", l.HighWatermark(), isr, highWatermark, proposed)
	}
}

func TestHighWatermarkFollowsTheSlowestInSyncReplicaAndNeverFalls(t *testing.T) {
	l := lead(t, 10, 30, 1, 2)
	l.hear(3, 25)
	l.expect(10)
	l.hear(2, 20)
	l.hear(2, 15)
	l.expect(20)
	l.hear(2, 40)
	l.expect(30)
}

func TestTooFewInSyncReplicasFreezeTheHighWatermark(t *testing.T) {
	l := lead(t, 0, 7, 1)
	l.expect(0)
	if err := l.CheckInSync(); !errors.Is(err, kerr.NotEnoughReplicas) {
		t.Fatal(err)
	}
	l.partition.MinISR = 1
	l.decide(1)
	l.expect(7)
}

func TestUnreachableMinimumRefusesOnlyAcksAll(t *testing.T) {
	l := replica.NewLeader(meta.Partition{Replicas: meta.Nodes{1}, ISR: meta.Nodes{1}, MinISR: 2, Leader: 1}, 0, 0, time.Time{})
	if l.Synced(7); l.HighWatermark() != 7 || !errors.Is(l.CheckInSync(), kerr.NotEnoughReplicas) {
		t.Fatalf("high watermark %d, acks=all gets %v", l.HighWatermark(), l.CheckInSync())
	}
}

func TestAProposedMemberCountsUntilTheMetadataSaysOtherwise(t *testing.T) {
	l := lead(t, 10, 10, 1, 2)
	l.hear(3, 10)
	l.write(20)
	l.hear(2, 20)
	l.pass(time.Minute)
	l.expect(10, 1, 2, 3)
	if err := l.CheckReachable(); !errors.Is(err, kerr.NotLeaderForPartition) {
		t.Fatalf("with no answer from the controller: %v", err)
	}
	l.decide(1, 2)
	l.expect(20)
}

func TestAFollowerJoinsOnlyAtTheHighWatermarkAndTheEpochsStart(t *testing.T) {
	l := lead(t, 10, 30, 1, 2)
	l.hear(3, 29)
	l.expect(10)
	l.write(40)
	l.hear(2, 40)
	l.hear(3, 39)
	l.expect(40)
	l.hear(3, 40)
	l.expect(40, 1, 2, 3)
}

func TestAFollowerThatIsAlwaysALittleBehindStillJoins(t *testing.T) {
	l := lead(t, 0, 0, 1, 2)
	for end := batch.Offset(10); l.Proposal() == nil; end += 10 {
		l.write(end)
		l.hear(2, end)
		l.hear(3, end-5)
		if l.pass(replica.TickInterval); end > 100 {
			t.Fatal("it never joined")
		}
	}
}

func TestOnlyAFollowerThatLacksRecordsFallsOut(t *testing.T) {
	l := lead(t, 10, 10, 1, 2, 3)
	l.hear(2, 10)
	l.hear(3, 10)
	l.pass(time.Hour)
	l.write(11)
	l.hear(2, 11)
	l.pass(maxLag)
	l.expect(10)
	l.pass(time.Second)
	l.expect(10, 1, 2)
	l.decide(1, 2)
	l.expect(11)
}

func TestAnotherLifeOfAFollowerStartsFromNothing(t *testing.T) {
	l := lead(t, 0, 10, 1, 2, 3)
	l.hear(3, 10)
	l.Heard(3, 2, replica.Position{Synced: 4})
	l.hear(3, 10)
	l.hear(2, 10)
	l.expect(4)
}

func TestOffsetsAreWithheldUntilTheyCannotGoBackwards(t *testing.T) {
	l := lead(t, 10, 30, 1, 2)
	l.hear(2, 29)
	before := l.CheckSettled()
	if l.hear(2, 30); !errors.Is(before, kerr.OffsetNotAvailable) || l.CheckSettled() != nil {
		t.Fatalf("before: %v; after: %v", before, l.CheckSettled())
	}
}

func TestClientsOfAnotherEpochAreFenced(t *testing.T) {
	l := lead(t, 0, 0, 1)
	for epoch, want := range map[batch.LeaderEpoch]error{batch.NoLeaderEpoch: nil, 4: kerr.FencedLeaderEpoch, 5: nil, 6: kerr.UnknownLeaderEpoch} {
		if err := l.CheckEpoch(epoch); !errors.Is(err, want) {
			t.Errorf("epoch %d: got %v, want %v", epoch, err, want)
		}
	}
}
