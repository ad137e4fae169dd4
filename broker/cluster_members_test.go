package broker

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/logchute/logchute/broker/internal/meta"
)

func (c *clusterRig) refuses(err error, says string) {
	c.t.Helper()
	if err == nil || !strings.Contains(err.Error(), says) {
		c.t.Fatalf("got %v, want an error that says %q", err, says)
	}
}

func TestASingleNodeGrowsIntoAClusterWithItsData(t *testing.T) {
	t.Parallel()
	c := emptyCluster(t)
	first := c.define(1)
	alone := first.cfg
	alone.Serf, alone.Raft = "", ""
	first.cfg, alone = alone, first.cfg
	c.boot(1)
	first.createTopic("t", 1)
	first.write("t", "from before")
	c.halt(1)

	first.cfg, alone = alone, first.cfg
	c.boot(1)
	c.define(2)
	c.define(3)
	c.boot(2, 3)
	c.settled()
	c.move("t", 1, 2, 3)
	c.halt(1)
	c.equal("records", c.leader("t").values("t"), "[from before]")

	_, err := start(c.ctx, alone, first.fs)
	c.refuses(err, "this node is one of a cluster")
}

func TestAWholeClusterRestartsWithoutBeingToldWhomToJoin(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3)
	c.place("t", all)
	c.leader("t").write("t", "kept")
	for _, n := range c.nodes {
		n.cfg.Serf, n.cfg.Join = n.JoinAddr(), nil
	}
	c.haltAll()
	c.boot(all...)
	c.settled()
	c.equal("records", c.leader("t").values("t"), "[kept]")
}

func TestANodeWhoseDiskIsGoneIsReplacedUnderItsOwnID(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3)
	c.place("t", all)
	c.leader("t").write("t", "a", "b")
	c.halt(1)
	old := c.nodes[1]
	c.define(1)
	c.boot(1)
	c.settled()
	c.equal("the leader", c.leader("t").cfg.NodeID, 1)
	c.equal("records", c.nodes[1].values("t"), "[a b]")

	// The new one votes in the old one's place, so the cluster can lose another.
	c.halt(2)
	c.any().createTopic("later", 1)
	old.cfg.Join = []string{c.any().JoinAddr()}
	_, err := start(c.ctx, old.cfg, old.fs)
	c.refuses(err, "has been removed from the cluster or replaced")
}

func TestANodeIDThatIsInUseOrAnotherDirectorysIsRefused(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1, "broker.session.timeout.ms=2000")
	c.define(2).cfg.NodeID = 1
	c.refuses(c.tryBoot(2), "is running with node id 1")
	c.nodes[2].cfg.NodeID = 2
	c.refuses(c.tryBoot(2), "belongs to node 1, not 2")
}

func TestADrainedBrokerIsRemovedAndStops(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 4)
	doomed := c.quorum().LeaderID
	others := []int32{doomed%4 + 1, (doomed+1)%4 + 1, (doomed+2)%4 + 1}
	c.place("t", []int32{doomed, others[0]})
	c.leader("t").write("t", "a")
	remove := func() int16 {
		return c.nodes[others[0]].call(&kmsg.UnregisterBrokerRequest{BrokerID: doomed}).(*kmsg.UnregisterBrokerResponse).ErrorCode
	}
	c.code("while it holds a replica", remove(), kerr.InvalidRequest)
	c.move("t", others[1:]...)
	c.equal("what the broker still stores", c.stored(doomed, "t"), "[]")
	c.code("once it is drained", remove(), nil)

	select {
	case <-c.nodes[doomed].Done():
	case <-c.ctx.Done():
		t.Fatal("the broker goes on")
	}
	c.halt(doomed)
	c.agreed("it is gone", func(s *meta.State) bool { return len(s.Brokers()) == 3 })
	c.settled()
	c.halt(others[1])
	c.equal("records", c.leader("t").values("t"), "[a]")
}

func TestTwoClustersDoNotMerge(t *testing.T) {
	t.Parallel()
	ours, theirs := newCluster(t, 1), newCluster(t, 1)
	ours.halt(1)
	ours.nodes[1].cfg.Join = []string{theirs.any().JoinAddr()}
	ours.boot(1)
	ours.logged("cannot join a node of another cluster")
}

func TestWrongClusterFlagsAreRefused(t *testing.T) {
	// Checking is all that runs for these, so a wrong verdict cannot bind or dial them.
	for want, cfg := range map[string]Config{
		"serf address 0.0.0.0:7946 is not loopback": {Serf: "0.0.0.0:7946"},
		"raft address :9093 is not loopback":        {Raft: ":9093"},
		`join address "7946"`:                       {Join: []string{"7946"}},
		"cannot be dialled":                         {RaftAdvertise: "127.0.0.1:0"},
		"--bootstrap-expect 1":                      {BootstrapExpect: 1, Join: []string{"127.0.0.1:7946"}},
		"set --raft too":                            {Serf: "0.0.0.0:7946", Insecure: true},
		"ids start at 1":                            {NodeID: -1},
	} {
		cfg.DataDir = "d"
		if _, err := cfg.check(t.Context()); !errors.Is(err, ErrConfig) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an ErrConfig that says %q", err, want)
		}
	}
}

func TestWithoutFsyncAReplicaWhoseMachineRestartedIsNoLongerACandidate(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 5)
	c.place("t", []int32{2, 3}, "min.insync.replicas=2")
	c.halt(3)
	c.nodes[3].cfg.NoFsync = true
	c.boot(3)
	c.settled()
	mark := filepath.Join(c.nodes[3].cfg.DataDir, "unsynced")
	_, err := os.Stat(mark)
	c.ok(err)
	c.halt(3)
	if _, err := os.Stat(mark); !errors.Is(err, fs.ErrNotExist) {
		t.Fatalf("after a clean stop: %v", err)
	}

	c.ok(os.WriteFile(mark, []byte("an earlier boot"), 0o644))
	c.halt(2)
	c.boot(3)
	p := c.nodes[3].node.Metadata().Topic("t").Partitions[0]
	c.equal("candidates and leader", []any{p.Candidates(), p.Leader}, "[[2] -1]")
}
