package replica_test

import (
	"errors"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/logchute/logchute/broker/internal/batch"
	"github.com/logchute/logchute/broker/internal/meta"
	"github.com/logchute/logchute/broker/internal/replica"
)

func partition(isr ...meta.NodeID) meta.Partition {
	return meta.Partition{Replicas: []meta.NodeID{1, 2, 3}, ISR: isr, Leader: 1, LeaderEpoch: 5}
}

func TestHighWatermarkFollowsTheSlowestInSyncReplicaAndNeverFalls(t *testing.T) {
	l := replica.NewLeader(partition(1, 2), 2, 10)
	for _, step := range []struct {
		replica   meta.NodeID
		end, want batch.Offset
		rose      bool
	}{
		{1, 30, 10, false}, // replica 2 has not been heard from
		{3, 30, 10, false}, // replica 3 is not in sync
		{2, 20, 20, true},
		{2, 15, 20, false},
		{2, 40, 30, true}, // the leader's own disk is now the slowest
	} {
		if rose := l.Durable(step.replica, step.end); rose != step.rose || l.HighWatermark() != step.want {
			t.Fatalf("%+v: rose %v, to %d", step, rose, l.HighWatermark())
		}
	}
}

func TestTooFewInSyncReplicasFreezeTheHighWatermark(t *testing.T) {
	l := replica.NewLeader(partition(1), 2, 0)
	if l.Durable(1, 7) || !errors.Is(l.CheckInSync(), kerr.NotEnoughReplicas) {
		t.Fatalf("high watermark %d, acks=all gets %v", l.HighWatermark(), l.CheckInSync())
	}
	if !l.Update(partition(1), 1) || l.HighWatermark() != 7 || l.CheckInSync() != nil {
		t.Fatalf("with the minimum lowered: high watermark %d, acks=all gets %v", l.HighWatermark(), l.CheckInSync())
	}
}

func TestUnreachableMinimumRefusesOnlyAcksAll(t *testing.T) {
	l := replica.NewLeader(meta.Partition{Replicas: []meta.NodeID{1}, ISR: []meta.NodeID{1}, Leader: 1}, 2, 0)
	if !l.Durable(1, 7) || !errors.Is(l.CheckInSync(), kerr.NotEnoughReplicas) {
		t.Fatalf("high watermark %d, acks=all gets %v", l.HighWatermark(), l.CheckInSync())
	}
}

func TestClientsOfAnotherEpochAreFenced(t *testing.T) {
	l := replica.NewLeader(partition(1), 1, 0)
	for epoch, want := range map[batch.LeaderEpoch]error{batch.NoLeaderEpoch: nil, 4: kerr.FencedLeaderEpoch, 5: nil, 6: kerr.UnknownLeaderEpoch} {
		if err := l.CheckEpoch(epoch); !errors.Is(err, want) {
			t.Errorf("epoch %d: got %v, want %v", epoch, err, want)
		}
	}
}
