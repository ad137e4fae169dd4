package group

import (
	"errors"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/logchute/logchute/broker/internal/batch"
)

func (w *world) ask(body kmsg.Request) kmsg.Response {
	w.step(body)
	return w.flush()[0].Body
}

// holdOffset has producer 1 commit an offset in t/0 for group g.
func (w *world) holdOffset(offset int64, member string, instance *string, generation int32) error {
	resp := w.ask(&kmsg.TxnOffsetCommitRequest{
		Group: "g", ProducerID: 1, MemberID: member, InstanceID: instance, Generation: generation,
		Topics: []kmsg.TxnOffsetCommitRequestTopic{{Topic: "t", Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{{Offset: offset}}}},
	})
	return kerr.ErrorForCode(resp.(*kmsg.TxnOffsetCommitResponse).Topics[0].Partitions[0].ErrorCode)
}

// wantStable checks group g's only offset, before and after a crash. It is -1 for none.
func (w *world) wantStable(offset int64, err *kerr.Error) {
	w.t.Helper()
	for range 2 {
		resp := w.ask(&kmsg.OffsetFetchRequest{RequireStable: true, Groups: []kmsg.OffsetFetchRequestGroup{{Group: "g"}}})
		got := kmsg.OffsetFetchResponseGroupTopicPartition{Offset: -1}
		for _, t := range resp.(*kmsg.OffsetFetchResponse).Groups[0].Topics {
			got = t.Partitions[0]
		}
		if got.Offset != offset || got.ErrorCode != code(err) {
			w.t.Fatalf("got offset %d and code %d, want %d and %v", got.Offset, got.ErrorCode, offset, err)
		}
		w.crash()
	}
}

func (w *world) commitHeld() {
	w.lastID++
	w.machine.EndTransaction(w.now, w.lastID, batch.Marker{ProducerID: 1, Commit: true})
	w.flush()
}

func TestAPendingOffsetIsUnstableAndKeepsItsGroupUntilItsMarker(t *testing.T) {
	w := newWorld(t)
	if err := w.holdOffset(5, "", nil, -1); err != nil {
		t.Fatal(err)
	}
	w.wait(time.Hour)
	w.wantStable(-1, kerr.UnstableOffsetCommit)
	w.commitHeld()
	w.wantStable(5, nil)
}

func TestACommitDoesNotBringBackADeletedGroup(t *testing.T) {
	w := newWorld(t)
	if err := w.holdOffset(5, "", nil, -1); err != nil {
		t.Fatal(err)
	}
	w.ask(&kmsg.DeleteGroupsRequest{Groups: []string{"g"}})
	w.commitHeld()
	w.wantStable(-1, nil)
}

func TestAZombieCommitsNoOffsetsInATransaction(t *testing.T) {
	w := newWorld(t)
	joined := w.ask(&kmsg.JoinGroupRequest{
		Version: 5, Group: "g", InstanceID: new("i"), SessionTimeoutMillis: 60_000, RebalanceTimeoutMillis: 60_000,
		ProtocolType: "test", Protocols: []kmsg.JoinGroupRequestProtocol{{Name: "p"}},
	}).(*kmsg.JoinGroupResponse)
	for want, got := range map[error]error{
		kerr.IllegalGeneration: w.holdOffset(1, joined.MemberID, nil, joined.Generation-1),
		kerr.UnknownMemberID:   w.holdOffset(1, "gone", nil, joined.Generation),
		kerr.FencedInstanceID:  w.holdOffset(1, "gone", new("i"), joined.Generation),
	} {
		if !errors.Is(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
	}
	w.wantStable(-1, nil)
	if err := w.holdOffset(2, joined.MemberID, new("i"), joined.Generation); err != nil {
		t.Fatal(err)
	}
	w.commitHeld()
	w.wantStable(2, nil)
}
