package broker

import (
	"strings"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/logchute/logchute/broker/internal/vfs"
)

// fillUnder has the disk refuse writes to the partitions of a topic.
func (r *faultyRig) fillUnder(topic string) {
	r.disk.Inject(func(op vfs.Op) error {
		if strings.Contains(op.Path, "/"+topic+"-") {
			return vfs.DiskFull(op)
		}
		return nil
	})
}

func TestNoMarkerIsWrittenForADecisionThatIsNotDurable(t *testing.T) {
	eachTransactor(t, func(r *faultyRig, x *transactor) {
		x.put(r.rig, "t", "a")
		r.fillUnder("__transaction_state")
		r.code("the commit", x.tryEnd(true), kerr.CoordinatorNotAvailable)
		x.reaches("Ongoing")
		r.equal("the end", r.listOffset("t", -1).Offset, 1)

		r.disk.Inject(nil)
		x.end(false)
		r.equal("records", r.committedValues("t"), "[]")
	})
}

func TestAPowerCutBetweenMarkersLosesNoHalfOfATransaction(t *testing.T) {
	eachTransactor(t, func(r *faultyRig, x *transactor) {
		r.createTopic("u", 1)
		x.put(r.rig, "t", "a")
		x.put(r.rig, "u", "a")
		x.putOffset(1)
		r.fillUnder("u")
		r.code("the commit", x.tryEnd(true), nil)
		r.eventually("one half is readable", func() bool { return len(r.committedValues("t")) == 1 })
		r.equal("the other half", r.committedValues("u"), "[]")

		r.rebootWith(r.mem.PowerCut(nil))
		x.reaches("CompleteCommit")
		r.equal("records and offset", []any{r.committedValues("t"), r.committedValues("u"), r.groupOffset(true)}, "[[a] [a] 1]")
	})
}

func TestARestartWritesNoMarkerAgain(t *testing.T) {
	eachTransactor(t, func(r *faultyRig, x *transactor) {
		x.put(r.rig, "t", "a")
		x.end(true)
		r.restart()
		x.reaches("CompleteCommit")
		r.equal("the end", r.listOffset("t", -1).Offset, 2)
	})
}

func TestATransactionCostsFourFsyncs(t *testing.T) {
	r := newFaultyRig(t)
	r.createTopic("t", 1)
	x := r.transactor("app", true, patience)
	x.put(r.rig, "t", "first")
	x.end(true)
	var syncs atomic.Int32
	r.disk.Inject(func(op vfs.Op) error {
		if op.Kind == vfs.OpSync && strings.HasSuffix(op.Path, ".log") {
			syncs.Add(1)
		}
		return nil
	})
	const count = 50
	for range count {
		x.put(r.rig, "t", "v")
		x.end(true)
	}
	// A transaction that nothing follows for a second costs a fifth.
	if got := syncs.Load(); got < 4*count || got > 4*count+count/2 {
		t.Fatalf("%d transactions took %d fsyncs", count, got)
	}
}

func TestATransactionOutlivesItsCoordinatorAndItsLeader(t *testing.T) {
	c := newCluster(t, 3, "transaction.state.log.num.partitions=1")
	c.any().call(&kmsg.FindCoordinatorRequest{Version: 3, CoordinatorKey: "app", CoordinatorType: 1})
	c.settled()
	first := c.leader("__transaction_state")
	id := first.cfg.NodeID
	c.place("t", []int32{id, id%3 + 1, (id+1)%3 + 1})
	c.place("u", []int32{id%3 + 1, (id+1)%3 + 1, id})

	x := first.transactor("app", true, patience)
	for _, value := range []string{"aborted", "a"} {
		x.put(c.leader("t").rig, "t", value)
		x.put(c.leader("u").rig, "u", value)
		if value == "aborted" {
			x.end(false)
		}
	}
	c.halt(id)
	x.rig = c.leader("__transaction_state").rig
	c.equal("while it is open", c.leader("t").stableOffset("t"), 2)
	x.end(true)

	c.boot(id)
	c.settled()
	c.equal("records", [][]string{c.leader("t").committedValues("t"), c.leader("u").committedValues("u")}, "[[a] [a]]")
}

func TestPendingOffsetsOutliveTheirGroupsCoordinator(t *testing.T) {
	c := newCluster(t, 3, "transaction.state.log.num.partitions=1", "offsets.topic.num.partitions=1")
	c.place("t", all)
	for kind := range int8(2) {
		c.any().call(&kmsg.FindCoordinatorRequest{Version: 3, CoordinatorKey: "any", CoordinatorType: kind})
	}
	c.settled()
	x := c.leader("__transaction_state").transactor("app", true, patience)
	first := c.leader("__consumer_offsets")
	x.rig = first.rig
	x.putOffset(7)

	c.halt(first.cfg.NodeID)
	c.equal("while it is open", c.leader("__consumer_offsets").groupOffset(true), kerr.UnstableOffsetCommit)
	x.rig = c.leader("__transaction_state").rig
	x.end(true)
	c.equal("once it has committed", c.leader("__consumer_offsets").groupOffset(true), 7)
}

func TestALateMarkerOfOneTransactionDoesNotRefuseTheNext(t *testing.T) {
	eachTransactor(t, func(r *faultyRig, x *transactor) {
		// The commit is answered without its marker, which lands as the next write waits.
		commitSlowly := func(topic string) {
			r.fillUnder(topic)
			r.code("the commit", x.tryEnd(true), nil)
			r.disk.Inject(nil)
		}
		x.put(r.rig, "t", "a")
		commitSlowly("t")
		x.put(r.rig, "t", "b")
		x.putOffset(1)
		commitSlowly("__consumer_offsets")
		x.putOffset(2)
		x.end(true)
		r.equal("records and offset", []any{r.committedValues("t"), r.groupOffset(true)}, "[[a b] 2]")
	})
}
