package broker

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"

	"github.com/logchute/logchute/broker/internal/meta"
	"github.com/logchute/logchute/broker/internal/vfs"
)

// clusterRig is several brokers in this process. Each keeps its partitions on a
// disk in memory, and takes new ports each time that it starts. The embedded rig
// has no broker: it lends its checks.
type clusterRig struct {
	*rig
	root     string
	defined  int
	settings []string
	nodes    map[int32]*faultyRig
	up       map[int32]bool
}

// newCluster starts brokers 1 to size. Settings are written name=value.
func newCluster(t *testing.T, size int32, settings ...string) *clusterRig {
	t.Helper()
	c := emptyCluster(t, settings...)
	c.define(1)
	c.boot(1)
	var rest []int32
	for id := int32(2); id <= size; id++ {
		c.define(id)
		rest = append(rest, id)
	}
	c.boot(rest...)
	c.settled()
	return c
}

func emptyCluster(t *testing.T, settings ...string) *clusterRig {
	ctx, cancel := context.WithTimeout(t.Context(), 3*patience)
	c := &clusterRig{
		rig: &rig{t: t, ctx: ctx, logs: &logBuffer{}}, nodes: map[int32]*faultyRig{}, up: map[int32]bool{},
		settings: append([]string{"leader.imbalance.check.interval.seconds=0"}, settings...),
	}
	c.root = t.TempDir()
	t.Cleanup(func() {
		cancel()
		c.haltAll()
		if t.Failed() {
			t.Log("the brokers logged:\n" + c.logs.String())
		}
	})
	return c
}

// define gives a node an empty data directory.
func (c *clusterRig) define(id int32) *faultyRig {
	mem := vfs.NewMem()
	n := &faultyRig{mem: mem, disk: vfs.NewFaulty(mem)}
	n.rig = &rig{t: c.t, ctx: c.ctx, fs: n.disk, logs: c.logs, cfg: Config{
		DataDir: filepath.Join(c.root, fmt.Sprint(c.defined)), NodeID: id, Listen: "127.0.0.1:0", Serf: "127.0.0.1:0", Raft: "127.0.0.1:0",
		Settings: pairs(c.settings), Logger: slog.New(slog.NewTextHandler(c.logs, nil)).With("on", id),
	}}
	c.defined++
	c.nodes[id] = n
	return n
}

func (c *clusterRig) running() []int32 {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(c.up)), func(id int32) bool { return !c.up[id] })
}

func (c *clusterRig) tryBoot(ids ...int32) error {
	var g errgroup.Group
	for _, id := range ids {
		n := c.nodes[id]
		for _, other := range c.running() {
			n.cfg.Join, n.cfg.BootstrapExpect = []string{c.nodes[other].JoinAddr()}, 0
		}
		n.Broker = nil
		g.Go(func() (err error) {
			n.Broker, err = start(c.ctx, n.cfg, n.fs)
			return err
		})
	}
	err := g.Wait()
	for _, id := range ids {
		c.up[id] = c.nodes[id].Broker != nil
	}
	return err
}

// boot starts nodes all at once.
func (c *clusterRig) boot(ids ...int32) {
	c.t.Helper()
	c.ok(c.tryBoot(ids...))
}

// halt stops a node cleanly.
func (c *clusterRig) halt(id int32) {
	c.t.Helper()
	c.up[id] = false
	c.nodes[id].stop()
}

func (c *clusterRig) haltAll() {
	var g errgroup.Group
	for _, id := range c.running() {
		c.up[id] = false
		g.Go(c.nodes[id].Close)
	}
	if err := g.Wait(); err != nil {
		c.t.Error(err)
	}
}

// any returns a node that is up.
func (c *clusterRig) any() *faultyRig { return c.nodes[c.running()[0]] }

// connect returns a client that is quick to look for a new leader.
func (c *clusterRig) connect(opts ...kgo.Opt) *kgo.Client {
	return c.any().client(append(opts, kgo.MetadataMinAge(50*time.Millisecond))...)
}

func (c *clusterRig) tool() *kadm.Client { return kadm.NewClient(c.connect()) }

// agreed waits until every node that is up has metadata that satisfies done.
func (c *clusterRig) agreed(what string, done func(*meta.State) bool) {
	c.t.Helper()
	c.eventually(what, func() bool {
		return !slices.ContainsFunc(c.running(), func(id int32) bool { return !done(c.nodes[id].node.Metadata()) })
	})
}

// settled waits until the nodes that are up are in service, in sync wherever they
// have a replica, and as many of them vote as should.
func (c *clusterRig) settled() {
	c.t.Helper()
	c.agreed("the cluster has settled", func(s *meta.State) bool {
		for _, id := range c.running() {
			if !s.Serving(meta.NodeID(id)) {
				return false
			}
		}
		isUp := func(id meta.NodeID) bool { return c.up[int32(id)] }
		for _, p := range s.Partitions() {
			live := p.Replicas.Where(isUp)
			if len(live.Without(p.ISR...))+len(p.ISR.Without(live...))+len(live.Without(p.Created...)) > 0 || p.Moving() ||
				isUp(p.Replicas[0]) && p.Leader != p.Replicas[0] {
				return false
			}
		}
		return true
	})
	c.eventually("the voters are seated", func() bool {
		brokers := len(c.any().node.Metadata().Brokers())
		return len(c.quorum().CurrentVoters) == min(5, brokers-1+brokers%2)
	})
}

func (c *clusterRig) quorum() kmsg.DescribeQuorumResponseTopicPartition {
	req := &kmsg.DescribeQuorumRequest{Topics: []kmsg.DescribeQuorumRequestTopic{{
		Topic: "__cluster_metadata", Partitions: []kmsg.DescribeQuorumRequestTopicPartition{{}},
	}}}
	return c.any().call(req).(*kmsg.DescribeQuorumResponse).Topics[0].Partitions[0]
}

// place creates a topic of one partition on the given brokers. Configs are written name=value.
func (c *clusterRig) place(topic string, replicas []int32, configs ...string) {
	c.t.Helper()
	asked := kmsg.CreateTopicsRequestTopic{
		Topic: topic, NumPartitions: -1, ReplicationFactor: -1,
		ReplicaAssignment: []kmsg.CreateTopicsRequestTopicReplicaAssignment{{Replicas: replicas}},
	}
	for name, value := range pairs(configs) {
		asked.Configs = append(asked.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: name, Value: &value})
	}
	resp := c.any().call(&kmsg.CreateTopicsRequest{Version: 7, Topics: []kmsg.CreateTopicsRequestTopic{asked}})
	c.code("create topic "+topic, resp.(*kmsg.CreateTopicsResponse).Topics[0].ErrorCode, nil)
	c.agreed("all know of "+topic, func(s *meta.State) bool { return s.Topic(topic) != nil })
	c.settled()
}

// leader returns the node that leads partition 0, once it can serve its whole log.
func (c *clusterRig) leader(topic string) (leader *faultyRig) {
	c.t.Helper()
	c.eventually(topic+" has a leader", func() bool {
		id := c.any().describe(topic).Partitions[0].Leader
		leader = c.nodes[id]
		return c.up[id] && leader.listOffset(topic, -1).ErrorCode == 0
	})
	return leader
}

// stored returns the bytes of a node's segments of partition 0.
func (c *clusterRig) stored(id int32, topic string) (data []byte) {
	n := c.nodes[id]
	dir := filepath.Join(n.cfg.DataDir, topic+"-0")
	names, _ := n.mem.List(dir)
	for _, name := range names {
		if strings.HasSuffix(name, ".log") {
			segment, _ := vfs.ReadFile(n.mem, filepath.Join(dir, name))
			data = append(data, segment...)
		}
	}
	return data
}

func (c *clusterRig) awaitCopies(topic string, ids ...int32) {
	c.t.Helper()
	c.eventually(fmt.Sprint("brokers ", ids, " store the same bytes of ", topic), func() bool {
		first := c.stored(ids[0], topic)
		return len(first) > 0 && !slices.ContainsFunc(ids, func(id int32) bool { return !bytes.Equal(c.stored(id, topic), first) })
	})
}
