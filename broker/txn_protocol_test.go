package broker

import (
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// eachTransactor runs a test on one broker with topic t, under each transaction.version.
func eachTransactor(t *testing.T, test func(r *faultyRig, x *transactor), settings ...string) {
	for _, modern := range []bool{false, true} {
		t.Run(fmt.Sprint("modern=", modern), func(t *testing.T) {
			t.Parallel()
			r := newFaultyRig(t, settings...)
			r.createTopic("t", 1)
			test(r, r.transactor("app", modern, patience))
		})
	}
}

func TestAnOpenTransactionHoldsBackOnlyReadCommitted(t *testing.T) {
	eachTransactor(t, func(r *faultyRig, x *transactor) {
		x.put(r.rig, "t", "a")
		r.write("t", "plain")
		r.equal("uncommitted", r.values("t"), "[a plain]")
		r.equal("offsets", []int64{r.stableOffset("t"), r.fetch("t", 0).LastStableOffset, r.listOffset("t", -1).Offset}, "[0 0 2]")
		r.equal("committed", r.committedValues("t"), "[]")

		parked, req := r.dial(), committedFetch("t", patience)
		parked.send(req)
		x.end(false)
		r.equal("what a waiting consumer gets", r.unaborted(fetchedFrom(parked.receive(req))), "[plain]")
		x.put(r.rig, "t", "b")
		x.end(true)
		r.rebootWith(r.mem.PowerCut(nil))
		r.equal("after a power cut", r.committedValues("t"), "[plain b]")
	})
}

func TestAWriteAfterTheAbortIsRefusedAndHangsNothing(t *testing.T) {
	eachTransactor(t, func(r *faultyRig, x *transactor) {
		x.put(r.rig, "t", "a")
		late := x.produceRequest("t", "late")
		x.end(false)
		want := map[bool]error{false: kerr.InvalidTxnState, true: kerr.InvalidProducerEpoch}[x.modern]
		r.code("the late write", producedTo(r.call(late)).ErrorCode, want)
		r.equal("the stable offset", r.stableOffset("t"), r.listOffset("t", -1).Offset)
	})
}

func TestAnOlderClientMustAddWhatItWritesTo(t *testing.T) {
	r := newRig(t)
	r.createTopic("t", 1)
	x := r.transactor("app", false, patience)
	r.equal("adding some that are wrong", x.add("t", "none", "__transaction_state"),
		[]int16{kerr.OperationNotAttempted.Code, kerr.UnknownTopicOrPartition.Code, kerr.TopicAuthorizationFailed.Code})
	req := x.produceRequest("t", "v")
	r.code("Produce 10", producedTo(r.call(req)).ErrorCode, kerr.InvalidTxnState)
	req.Version = 11
	r.code("Produce 11", producedTo(r.call(req)).ErrorCode, kerr.TransactionAbortable)
	r.code("TxnOffsetCommit", x.tryOffset(x.offsetRequest(1)), kerr.InvalidTxnState)
	r.equal("records", r.values("t"), "[]")
}

func TestAnAbandonedTransactionTimesOut(t *testing.T) {
	r := newRig(t)
	r.createTopic("t", 1)
	x := r.transactor("app", true, 2*time.Second)
	x.put(r, "t", "abandoned")
	r.write("t", "plain")
	r.restart()
	x.reaches("CompleteAbort")
	r.equal("records", r.committedValues("t"), "[plain]")
	r.code("a write", producedTo(r.call(x.produceRequest("t", "late"))).ErrorCode, kerr.InvalidProducerEpoch)
	r.code("the commit", x.tryEnd(true), kerr.InvalidTxnState)
}

func TestARepeatedCommitDoesNotEndTheNextTransaction(t *testing.T) {
	r := newRig(t)
	r.createTopic("t", 1)
	x := r.transactor("app", true, patience)
	x.put(r, "t", "a")
	late := x.endRequest(true)
	x.end(true)
	x.put(r, "t", "half")
	r.code("the late commit", r.call(late).(*kmsg.EndTxnResponse).ErrorCode, kerr.ProducerFenced)
	x.end(false)
	r.equal("records", r.committedValues("t"), "[a]")
}

func TestASourceAndItsZombieLeaveRecordsAndPositionInStep(t *testing.T) {
	eachTransactor(t, func(r *faultyRig, zombie *transactor) {
		r.createTopic("positions", 1)
		zombie.put(r.rig, "t", "a")
		zombie.put(r.rig, "positions", "1")
		zombie.end(true)
		zombie.put(r.rig, "t", "b")

		x := r.transactor("app", zombie.modern, patience)
		r.code("the zombie's position", producedTo(r.call(zombie.produceRequest("positions", "2"))).ErrorCode, kerr.InvalidProducerEpoch)
		r.code("the zombie's commit", zombie.tryEnd(true), kerr.ProducerFenced)
		r.equal("where to resume", r.committedValues("positions"), "[1]")
		x.put(r.rig, "t", "b")
		x.put(r.rig, "positions", "2")
		x.end(true)
		r.equal("records and positions", [][]string{r.committedValues("t"), r.committedValues("positions")}, "[[a b] [1 2]]")
	})
}

func TestOffsetsInATransactionAreUnstableUntilItEnds(t *testing.T) {
	eachTransactor(t, func(r *faultyRig, x *transactor) {
		x.putOffset(1)
		x.end(true)
		x.putOffset(2)
		for range 2 {
			r.equal("stable", r.groupOffset(true), kerr.UnstableOffsetCommit)
			r.equal("any", r.groupOffset(false), 1)
			r.rebootWith(r.mem.PowerCut(nil))
		}
		late := x.offsetRequest(3)
		x.end(false)
		if x.tryOffset(late) == 0 {
			t.Error("offsets were taken after the abort")
		}
		r.equal("after the abort", r.groupOffset(true), 1)

		x.putOffset(4)
		r.rebootWith(r.mem.PowerCut(nil))
		x.end(true)
		r.equal("after the commit", r.groupOffset(true), 4)
		r.restart()
		r.equal("after a restart", r.groupOffset(true), 4)
	})
}

func TestOfTwoOffsetsTheLaterWrittenWinsWhicheverCommitsFirst(t *testing.T) {
	eachTransactor(t, func(r *faultyRig, x *transactor) {
		other := r.transactor("other", true, patience)
		x.putOffset(1)
		other.putOffset(2)
		other.end(true)
		x.end(true)
		r.equal("of two transactions", r.groupOffset(true), 2)

		x.putOffset(3)
		r.call(&kmsg.OffsetCommitRequest{Version: 8, Group: "g", Generation: -1, Topics: []kmsg.OffsetCommitRequestTopic{{
			Topic: "t", Partitions: []kmsg.OffsetCommitRequestTopicPartition{{Offset: 4}},
		}}})
		x.end(true)
		r.equal("of a transaction and a plain commit", r.groupOffset(true), 4)
		r.restart()
		r.equal("after a restart", r.groupOffset(true), 4)
	})
}

func TestATransactionEndsWithoutATopicThatHasBeenDeleted(t *testing.T) {
	eachTransactor(t, func(r *faultyRig, x *transactor) {
		r.createTopic("gone", 1)
		x.put(r.rig, "t", "a")
		x.put(r.rig, "gone", "a")
		r.deleteTopic("gone")
		x.end(true)
		r.equal("records", r.committedValues("t"), "[a]")
	})
}

func TestAnAdministratorFindsATransactionAndAbortsIt(t *testing.T) {
	r := newRig(t)
	r.createTopic("t", 1)
	r.transactor("idle", true, patience)
	x := r.transactor("app", true, patience)
	r.write("t", "plain")
	x.put(r, "t", "hanging")

	described := x.describe()
	r.equal("described", fmt.Sprintln(described.State, described.TimeoutMillis, described.Topics[0].Topic, described.Topics[0].Partitions), "Ongoing 60000 t [0]\n")
	list := func(req kmsg.ListTransactionsRequest) (found []string) {
		req.Version, req.DurationFilterMillis = 2, req.DurationFilterMillis-1
		resp := r.call(&req).(*kmsg.ListTransactionsResponse)
		for _, state := range resp.TransactionStates {
			found = append(found, state.TransactionalID)
		}
		return append(found, resp.UnknownStateFilters...)
	}
	r.equal("all", len(list(kmsg.ListTransactionsRequest{})), 2)
	r.equal("by state", list(kmsg.ListTransactionsRequest{StateFilters: []string{"Empty", "Wrong"}}), "[idle Wrong]")
	r.equal("by producer", list(kmsg.ListTransactionsRequest{ProducerIDFilters: []int64{x.producer}}), "[app]")
	r.equal("by pattern", list(kmsg.ListTransactionsRequest{TransactionalIDPattern: new("a.*|i")}), "[app]")
	r.equal("by age", list(kmsg.ListTransactionsRequest{StateFilters: []string{"Ongoing"}, DurationFilterMillis: 1e7}), "[]")

	producers := r.call(&kmsg.DescribeProducersRequest{Topics: []kmsg.DescribeProducersRequestTopic{{Topic: "t", Partitions: []int32{0}}}})
	p := producers.(*kmsg.DescribeProducersResponse).Topics[0].Partitions[0].ActiveProducers[0]
	r.equal("the producer", fmt.Sprint(p.ProducerID, p.LastSequence, p.CoordinatorEpoch, p.CurrentTxnStartOffset), fmt.Sprint(x.producer, 0, -1, 1))
	mark := func(epoch int16, commit bool) int16 {
		return r.call(&kmsg.WriteTxnMarkersRequest{Version: 1, Markers: []kmsg.WriteTxnMarkersRequestMarker{{
			ProducerID: x.producer, ProducerEpoch: epoch, Committed: commit, CoordinatorEpoch: 99,
			Topics: []kmsg.WriteTxnMarkersRequestMarkerTopic{{Topic: "t", Partitions: []int32{0}}},
		}}}).(*kmsg.WriteTxnMarkersResponse).Markers[0].Topics[0].Partitions[0].ErrorCode
	}
	r.code("a commit", mark(x.epoch, true), kerr.ClusterAuthorizationFailed)
	r.code("another epoch", mark(x.epoch+1, false), kerr.InvalidProducerEpoch)
	r.code("the abort", mark(x.epoch, false), nil)
	r.code("again", mark(x.epoch, false), kerr.InvalidTxnState)
	r.equal("the stable offset", r.stableOffset("t"), 3)
	r.equal("records", r.committedValues("t"), "[plain]")
	x.end(false) // Its coordinator has not been shut out.
}
