package group

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func joinRequest(metadata []byte) *kmsg.JoinGroupRequest {
	return &kmsg.JoinGroupRequest{
		Group: "g", SessionTimeoutMillis: 10_000, ProtocolType: consumerProtocolType,
		Protocols: []kmsg.JoinGroupRequestProtocol{{Name: "range", Metadata: metadata}},
	}
}

func commitRequest(group string, offset int64) *kmsg.OffsetCommitRequest {
	return &kmsg.OffsetCommitRequest{Group: group, Generation: -1, Topics: []kmsg.OffsetCommitRequestTopic{{
		Topic: "t", Partitions: []kmsg.OffsetCommitRequestTopicPartition{{Partition: 2, Offset: offset, LeaderEpoch: 7, Metadata: new("m")}},
	}}}
}

// sampleLog holds an offset, then a group.
func sampleLog(t fataler) []Record {
	w := newWorld(t)
	w.step(commitRequest("g", 5))
	w.flush()
	w.step(joinRequest([]byte("metadata")))
	w.flush()
	return w.log
}

func TestCommitsBetweenFlushesBecomeOneRecordInKafkasFormat(t *testing.T) {
	w := newWorld(t)
	w.step(commitRequest("g", 4))
	w.step(commitRequest("g", 5))
	w.flush()

	key := []byte{0, 1, 0, 1, 'g', 0, 1, 't', 0, 0, 0, 2}
	value := slices.Concat(
		[]byte{0, 4},                   // version
		[]byte{0, 0, 0, 0, 0, 0, 0, 5}, // offset
		[]byte{0, 0, 0, 7},             // leader epoch
		[]byte{2, 'm'},                 // metadata
		[]byte{0, 0, 1, 0x8b, 0xcf, 0xe5, 0x68, 0x00}, // time
		[]byte{1, 0, 16, 1}, make([]byte, 15),         // one tag: the topic id
	)
	if len(w.log) != 1 || !bytes.Equal(w.log[0].Key, key) || !bytes.Equal(w.log[0].Value, value) {
		t.Fatalf("stored %v, want key %v and value %v", w.log, key, value)
	}
}

func TestRestoreRefusesWhatItCannotRead(t *testing.T) {
	log := sampleLog(t)
	newer := func(b []byte) []byte { return append([]byte{0, 9}, b[2:]...) }
	for _, test := range []struct {
		name   string
		record Record
		want   string
	}{
		{"no key", Record{}, "too short"},
		{"newer key", Record{Key: newer(log[0].Key)}, "newer Logchute"},
		{"newer offset", Record{Key: log[0].Key, Value: newer(log[0].Value)}, "newer Logchute"},
		{"newer group", Record{Key: log[1].Key, Value: newer(log[1].Value)}, "newer Logchute"},
		{"short offset", Record{Key: log[0].Key, Value: log[0].Value[:9]}, "malformed"},
		{"short group", Record{Key: log[1].Key, Value: log[1].Value[:40]}, "malformed"},
	} {
		if err := New(Config{}).Restore(test.record); err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("%s: got %v, want an error with %q", test.name, err, test.want)
		}
	}
}

func TestWhatCannotBeStoredIsRefused(t *testing.T) {
	w := newWorld(t)
	ask := func(req kmsg.Request) kmsg.Response {
		w.step(req)
		return w.flush()[0].Body
	}
	expect := func(what string, got int16, want *kerr.Error) {
		t.Helper()
		if got != want.Code {
			t.Errorf("%s: got %s, want %s", what, status(got), want.Message)
		}
	}
	long := strings.Repeat("x", maxNameBytes+1)

	commit := ask(commitRequest(long, 1)).(*kmsg.OffsetCommitResponse)
	expect("long group id", commit.Topics[0].Partitions[0].ErrorCode, kerr.InvalidGroupID)

	req := joinRequest(nil)
	req.InstanceID = &long
	expect("long instance id", ask(req).(*kmsg.JoinGroupResponse).ErrorCode, kerr.InvalidRequest)

	half := make([]byte, maxGroupBytes/2)
	first := ask(joinRequest(half)).(*kmsg.JoinGroupResponse)
	expect("second large member", ask(joinRequest(half)).(*kmsg.JoinGroupResponse).ErrorCode, kerr.GroupMaxSizeReached)

	sync := ask(&kmsg.SyncGroupRequest{
		Group: "g", Generation: first.Generation, MemberID: first.MemberID,
		GroupAssignment: []kmsg.SyncGroupRequestGroupAssignment{{MemberID: first.MemberID, MemberAssignment: make([]byte, maxGroupBytes+1)}},
	})
	expect("large assignment", sync.(*kmsg.SyncGroupResponse).ErrorCode, kerr.GroupMaxSizeReached)
}

func FuzzAnyRecordThatRestoresCanBeServed(f *testing.F) {
	for _, r := range sampleLog(f) {
		f.Add(r.Key, r.Value)
	}
	f.Fuzz(func(t *testing.T, key, value []byte) {
		w := newWorld(t)
		if w.machine.Restore(Record{Key: key, Value: value}) != nil {
			return
		}
		w.machine.Start(w.now)
		w.step(joinRequest(value))
		w.machine.Sweep(w.now)
		w.flush()
		w.crash() // fails if what it wrote cannot be restored
	})
}
