package coordinator

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/logchute/logchute/broker/internal/group"
)

// fakeStore lets a test hold up loads and writes, and choose how they end.
type fakeStore struct {
	mu      sync.Mutex
	records []group.Record
	writes  int
	stall   chan struct{} // if set, loads and writes end when it closes
	refuse  bool          // writes fail, and store nothing
}

// hold stalls the store until the function that it returns is called.
func (s *fakeStore) hold() (release func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	stall := make(chan struct{})
	s.stall = stall
	return func() { close(stall) }
}

func (s *fakeStore) await(ctx context.Context) error {
	s.mu.Lock()
	stall := s.stall
	s.mu.Unlock()
	if stall != nil {
		select {
		case <-stall:
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

func (s *fakeStore) load(ctx context.Context, apply func(group.Record) error) error {
	s.mu.Lock()
	records := slices.Clone(s.records)
	s.mu.Unlock()
	for i, r := range records {
		if i == len(records)-1 {
			if err := s.await(ctx); err != nil {
				return err
			}
		}
		if err := apply(r); err != nil {
			return err
		}
	}
	return nil
}

func (s *fakeStore) write(ctx context.Context, records []group.Record) error {
	s.mu.Lock()
	if s.refuse {
		s.mu.Unlock()
		return errors.New("the disk is full")
	}
	s.records = append(s.records, records...)
	s.writes++
	s.mu.Unlock()
	return s.await(ctx)
}

func start(t *testing.T, s store[group.Record]) *coordinator {
	c := startCoordinator(s, group.Config{
		Settings: group.Settings{MaxSessionTimeout: time.Hour, OffsetsRetention: time.Hour},
		Topic:    func(string) (group.Topic, bool) { return group.Topic{ID: [16]byte{1}, Partitions: 1}, true },
	}, slog.New(slog.DiscardHandler))
	t.Cleanup(c.close)
	return c
}

// call is a request in flight.
type call struct {
	resp kmsg.Response
	err  error
	done chan struct{}
}

// send returns once the request has got as far as it can without time passing.
func send(ctx context.Context, c *coordinator, req kmsg.Request) *call {
	call := &call{done: make(chan struct{})}
	go func() {
		defer close(call.done)
		call.resp, call.err = c.do(ctx, group.Client{ID: "test"}, req)
	}()
	synctest.Wait()
	return call
}

func (c *call) answered() bool {
	select {
	case <-c.done:
		return true
	default:
		return false
	}
}

func (c *call) wait(t *testing.T, want error) kmsg.Response {
	t.Helper()
	<-c.done
	if !errors.Is(c.err, want) {
		t.Fatalf("got error %v, want %v", c.err, want)
	}
	return c.resp
}

func (c *call) wantOffset(t *testing.T, want int64) {
	t.Helper()
	if got := c.wait(t, nil).(*kmsg.OffsetFetchResponse).Groups[0].Topics[0].Partitions[0].Offset; got != want {
		t.Fatalf("fetched offset %d, want %d", got, want)
	}
}

func commit(groupID string, offset int64) kmsg.Request {
	return &kmsg.OffsetCommitRequest{Group: groupID, Generation: -1, Topics: []kmsg.OffsetCommitRequestTopic{{
		Topic: "t", Partitions: []kmsg.OffsetCommitRequestTopicPartition{{Offset: offset}},
	}}}
}

func fetch(groupID string) kmsg.Request {
	return &kmsg.OffsetFetchRequest{Groups: []kmsg.OffsetFetchRequestGroup{{
		Group: groupID, Topics: []kmsg.OffsetFetchRequestGroupTopic{{Topic: "t", Partitions: []int32{0}}},
	}}}
}

func join() kmsg.Request {
	return &kmsg.JoinGroupRequest{
		Group: "live", SessionTimeoutMillis: 30_000, RebalanceTimeoutMillis: 60_000,
		ProtocolType: "consumer", Protocols: []kmsg.JoinGroupRequestProtocol{{Name: "range"}},
	}
}

func TestACommitIsNeitherAcknowledgedNorVisibleUntilDurable(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &fakeStore{}
		c := start(t, s)
		release := s.hold()
		committing := send(t.Context(), c, commit("g", 5))
		fetching := send(t.Context(), c, fetch("g"))
		if committing.answered() || fetching.answered() {
			t.Fatal("answered while the write is in flight")
		}
		release()
		committing.wait(t, nil)
		fetching.wantOffset(t, 5)
	})
}

func TestCommitsThatArriveDuringAWriteShareTheNext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &fakeStore{}
		c := start(t, s)
		release := s.hold()
		var calls []*call
		for _, groupID := range []string{"a", "b", "c", "d", "e"} {
			calls = append(calls, send(t.Context(), c, commit(groupID, 1)))
		}
		release()
		for _, call := range calls {
			call.wait(t, nil)
		}
		if s.writes != 2 || len(s.records) != 5 {
			t.Fatalf("%d records took %d writes, want 5 in 2", len(s.records), s.writes)
		}
	})
}

func TestAHeartbeatDoesNotWaitForTheDisk(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &fakeStore{}
		c := start(t, s)
		joined := send(t.Context(), c, join()).wait(t, nil).(*kmsg.JoinGroupResponse)
		defer s.hold()()
		send(t.Context(), c, commit("g", 1))

		heartbeat := send(t.Context(), c, &kmsg.HeartbeatRequest{Group: "live", MemberID: joined.MemberID, Generation: joined.Generation})
		if !heartbeat.answered() || heartbeat.wait(t, nil).(*kmsg.HeartbeatResponse).ErrorCode != 0 {
			t.Fatal("the heartbeat did not succeed at once")
		}
	})
}

func TestANewCoordinatorServesNothingUntilItHasLoadedToTheEnd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &fakeStore{}
		old := start(t, s)
		send(t.Context(), old, commit("g", 1)).wait(t, nil)
		send(t.Context(), old, commit("g", 2)).wait(t, nil)
		old.close()
		send(t.Context(), old, fetch("g")).wait(t, kerr.NotCoordinator)

		release := s.hold()
		c := start(t, s)
		send(t.Context(), c, fetch("g")).wait(t, kerr.CoordinatorLoadInProgress)
		patient := send(t.Context(), c, fetch("g"))
		release()
		patient.wantOffset(t, 2)
	})
}

func TestAPartitionWithAnUnreadableRecordIsNeverServed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := start(t, &fakeStore{records: []group.Record{{Key: []byte{0, 99}}}})
		send(t.Context(), c, fetch("g")).wait(t, kerr.CoordinatorLoadInProgress)
	})
}

func TestAWriteOfUnknownOutcomeIsReportedAsOneAndSettledByTheLog(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &fakeStore{}
		c := start(t, s)
		release := s.hold()
		appended := send(t.Context(), c, commit("g", 5))
		queued := send(t.Context(), c, commit("g", 6))
		fetching := send(t.Context(), c, fetch("g"))

		appended.wait(t, kerr.RequestTimedOut)
		queued.wait(t, kerr.RequestTimedOut)
		fetching.wait(t, kerr.NotCoordinator)
		release()
		send(t.Context(), c, fetch("g")).wantOffset(t, 5)
	})
}

func TestARefusedWriteIsForgottenAndReadsGoOn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &fakeStore{}
		c := start(t, s)
		send(t.Context(), c, commit("g", 1)).wait(t, nil)

		s.refuse = true
		send(t.Context(), c, commit("g", 2)).wait(t, kerr.RequestTimedOut)
		send(t.Context(), c, fetch("g")).wantOffset(t, 1)

		s.refuse = false
		send(t.Context(), c, commit("g", 3)).wait(t, nil)
		send(t.Context(), c, fetch("g")).wantOffset(t, 3)
	})
}

func TestAParkedJoinEnds(t *testing.T) {
	// park leaves a second member waiting for a first, which never joins again.
	park := func(ctx context.Context, t *testing.T) (*coordinator, *call) {
		c := start(t, &fakeStore{})
		send(t.Context(), c, join()).wait(t, nil)
		parked := send(ctx, c, join())
		if parked.answered() {
			t.Fatal("the join was not parked")
		}
		return c, parked
	}
	t.Run("when the session that it waits for does", func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			_, parked := park(t.Context(), t)
			if resp := parked.wait(t, nil).(*kmsg.JoinGroupResponse); resp.Generation != 2 || len(resp.Members) != 1 {
				t.Fatalf("got %+v, want generation 2 with one member", resp)
			}
		})
	})
	t.Run("when its client disconnects", func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			ctx, disconnect := context.WithCancel(t.Context())
			c, parked := park(ctx, t)
			disconnect()
			parked.wait(t, kerr.NotCoordinator)
			resp := send(t.Context(), c, &kmsg.DescribeGroupsRequest{Groups: []string{"live"}}).wait(t, nil)
			if members := resp.(*kmsg.DescribeGroupsResponse).Groups[0].Members; len(members) != 1 {
				t.Fatalf("the group has %d members, want only the first", len(members))
			}
		})
	})
	t.Run("when leadership does", func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			c, parked := park(t.Context(), t)
			c.close()
			parked.wait(t, kerr.NotCoordinator)
		})
	})
}
