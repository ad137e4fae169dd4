package broker

import (
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/logchute/logchute/broker/internal/meta"
)

func (c *clusterRig) unregister(via, id int32) int16 {
	return c.nodes[via].call(&kmsg.UnregisterBrokerRequest{BrokerID: id}).(*kmsg.UnregisterBrokerResponse).ErrorCode
}

func TestTheOnlyVoterHandsOverItsVoteBeforeItIsRemoved(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 2)
	c.code("remove", c.unregister(2, 1), nil)
	select {
	case <-c.nodes[1].Done():
	case <-c.ctx.Done():
		t.Fatal("the broker goes on")
	}
	c.halt(1)
	c.nodes[2].createTopic("later", 1)
}

func TestAVoterIsNotRemovedWhileTheMajorityDependsOnIt(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3)
	c.halt(3)
	c.agreed("it is out of service", func(s *meta.State) bool { return !s.Serving(3) })
	c.code("one of the two that are up", c.unregister(1, 2), kerr.InvalidRequest)
	c.code("the one that is down", c.unregister(1, 3), nil)
	c.any().createTopic("later", 1)
}

func TestRecordsThatALeaderCannotReadDoNotHoldUpItsOtherPartitions(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3)
	c.place("cut", all)
	c.place("whole", all)
	c.halt(3)
	n := c.leader("cut")
	n.write("cut", strings.Repeat("a", 200_000))
	n.write("whole", "a")
	file, err := n.mem.Open(n.segment("cut"))
	c.ok(err)
	c.ok(file.Truncate(150_000))

	c.boot(3)
	c.awaitCopies("whole", all...)
	c.logged("copying the partition again")
	c.settled()
	c.awaitCopies("cut", all...)
}
