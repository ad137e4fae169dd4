package broker

import (
	"fmt"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/logchute/logchute/broker/internal/meta"
	"github.com/logchute/logchute/broker/internal/vfs"
)

var all = []int32{1, 2, 3}

func TestThreeNodesKeepThreeIdenticalCopiesByDefault(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3)
	c.nodes[3].createTopic("t", 3)
	c.agreed("all know of it", func(s *meta.State) bool { return s.Topic("t") != nil })
	c.settled()
	var leaders []int32
	for _, p := range c.any().describe("t").Partitions {
		c.equal("replicas", len(p.ISR), 3)
		leaders = append(leaders, p.Leader)
	}
	c.equal("leaders", slices.Sorted(slices.Values(leaders)), all)
	c.equal("minimum", c.any().node.Metadata().Topic("t").Partitions[0].MinISR, 2)

	leader := c.leader("t")
	leader.write("t", "a", strings.Repeat("b", 200_000), "c")
	c.awaitCopies("t", all...)
	follower := c.nodes[leader.cfg.NodeID%3+1]
	c.code("produce to a follower", follower.produce("t", batchOf(nil, "d")).ErrorCode, kerr.NotLeaderForPartition)
	c.code("fetch from a follower", follower.fetch("t", 0).ErrorCode, kerr.NotLeaderForPartition)

	_, err := c.tool().CreateTopic(c.ctx, 1, 4, nil, "wide")
	c.equal("four replicas", err, kerr.InvalidReplicationFactor)
}

func TestNothingIsCommittedOrShownUntilEveryFollowerHasSyncedIt(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3, "replica.lag.time.max.ms=600000")
	c.place("t", all)
	leader := c.leader("t")
	syncs, release := c.nodes[3].holdSyncs()
	c.code("acks=1", producedTo(leader.call(produceRequest("t", 1, batchOf(nil, "a")))).ErrorCode, nil)
	c.eventually("the follower has written it", func() bool { return syncs.Load() > 0 })
	req := produceRequest("t", -1, batchOf(nil, "b"))
	req.TimeoutMillis = 100
	c.code("acks=all", producedTo(leader.call(req)).ErrorCode, kerr.RequestTimedOut)
	c.equal("records", leader.values("t"), "[]")

	release()
	leader.write("t", "c")
	c.equal("records", leader.values("t"), "[a b c]")
}

func TestASlowFollowerLeavesTheISRAndBelowTheMinimumWritesAreRefused(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3, "replica.lag.time.max.ms=2000")
	c.place("t", all, "min.insync.replicas=3")
	leader := c.leader("t")
	_, release := c.nodes[3].holdSyncs()
	c.code("the write that waited", leader.produce("t", batchOf(nil, "a")).ErrorCode, kerr.NotEnoughReplicasAfterAppend)
	c.code("the next", leader.produce("t", batchOf(nil, "refused")).ErrorCode, kerr.NotEnoughReplicas)
	c.equal("records", leader.values("t"), "[]")

	release()
	c.settled()
	leader.write("t", "b")
	c.equal("records", leader.values("t"), "[a b]")
}

func TestARollingRestartFailsNoWriteAndLeadersReturn(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3)
	c.place("t", all)
	producer := c.connect(kgo.DefaultProduceTopic("t"), kgo.ProducerLinger(0))
	var acknowledged atomic.Int64
	var stop atomic.Bool
	var producing sync.WaitGroup
	defer producing.Wait()
	defer stop.Store(true)
	producing.Go(func() {
		for ; !stop.Load(); acknowledged.Add(1) {
			if err := producer.ProduceSync(c.ctx, kgo.StringRecord(strconv.FormatInt(acknowledged.Load(), 10))).FirstErr(); err != nil {
				t.Error(err)
				return
			}
		}
	})
	flowing := func() {
		goal := acknowledged.Load() + 20
		c.eventually("writes go on", func() bool { return acknowledged.Load() > goal || t.Failed() })
	}
	for _, id := range all {
		flowing()
		c.halt(id)
		flowing()
		c.boot(id)
		c.settled()
		producer.ForceMetadataRefresh() // The node's port is new.
	}
	stop.Store(true)
	producing.Wait()

	c.equal("the leader", c.leader("t").cfg.NodeID, 1)
	values := c.nodes[1].values("t")
	c.equal("records", len(values), acknowledged.Load())
	for i, value := range values {
		c.equal("record", value, i)
	}
}

func TestGroupOffsetsAndProducerStateSurviveAFailover(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3, "offsets.topic.num.partitions=1")
	var offsets kadm.Offsets
	offsets.AddOffset("t", 0, 7, 0)
	found := c.tool().FindGroupCoordinators(c.ctx, "g")["g"]
	c.ok(found.Err)
	doomed := found.NodeID
	c.place("t", []int32{doomed, doomed%3 + 1, (doomed+1)%3 + 1})
	c.ok(c.tool().CommitAllOffsets(c.ctx, "g", offsets))
	producer := c.any().newProducer()
	first, second := batchOf(producer, "a"), batchOf(producer, "b")
	c.code("produce", c.leader("t").produce("t", first).ErrorCode, nil)

	c.halt(doomed)
	leader := c.leader("t")
	c.equal("offsets of a retry and of the next", []int64{leader.produce("t", first).BaseOffset, leader.produce("t", second).BaseOffset}, "[0 1]")
	c.equal("records", leader.values("t"), "[a b]")
	fetched, err := c.tool().FetchOffsets(c.ctx, "g")
	c.ok(err)
	c.equal("the committed offset and its epoch", []int64{fetched["t"][0].At, int64(fetched["t"][0].LeaderEpoch)}, "[7 0]")
	if other := c.any().newProducer(); other.ID == producer.ID {
		t.Fatalf("producer id %d was given twice", other.ID)
	}
}

func TestADamagedOrVanishedReplicaIsCopiedAgainAndTheDamageIsKept(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3)
	c.place("damaged", all)
	c.place("vanished", all)
	c.leader("damaged").write("damaged", "a", "b")
	c.leader("vanished").write("vanished", "a", "b")
	c.halt(1)
	n := c.nodes[1]
	cut := c.stored(1, "damaged")[:10]
	c.ok(vfs.WriteFile(n.mem, n.segment("damaged"), cut))
	c.ok(n.mem.Rename(filepath.Join(n.cfg.DataDir, "vanished-0"), filepath.Join(n.cfg.DataDir, "elsewhere")))

	c.boot(1)
	c.settled()
	for _, topic := range []string{"damaged", "vanished"} {
		c.equal("the leader", c.leader(topic).cfg.NodeID, 1)
		c.equal("records", n.values(topic), "[a b]")
	}
	names, err := n.mem.List(n.cfg.DataDir)
	c.ok(err)
	aside := slices.DeleteFunc(names, func(name string) bool { return !strings.HasSuffix(name, ".damaged") })
	c.equal("folders set aside", len(aside), 1)
	kept, err := vfs.ReadFile(n.mem, filepath.Join(n.cfg.DataDir, aside[0], filepath.Base(n.segment("damaged"))))
	c.ok(err)
	c.equal("the damaged segment", kept, cut)
}

func TestALeaderThatSendsDamagedBytesGivesWayAndIsRepaired(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3)
	c.place("t", all)
	c.halt(3)
	n := c.leader("t")
	n.write("t", "a")
	file, err := n.mem.Open(n.segment("t"))
	c.ok(err)
	_, err = file.WriteAt([]byte("?"), int64(len(c.stored(1, "t"))-2))
	c.ok(err)

	c.boot(3)
	c.logged("copying the partition again")
	c.settled()
	c.awaitCopies("t", all...)
	c.equal("records", c.leader("t").values("t"), "[a]")
}

func TestDeletionsReachEveryReplicaEvenOneThatWasDown(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3)
	c.place("t", all)
	c.place("doomed", all)
	c.leader("t").write("t", "a")
	c.halt(3)
	c.leader("t").write("t", "b", "c")
	var below kadm.Offsets
	below.AddOffset("t", 0, 2, -1)
	deleted, err := c.tool().DeleteRecords(c.ctx, below)
	c.ok(err)
	c.ok(deleted.Error())
	c.any().deleteTopic("doomed")

	c.boot(3)
	c.settled()
	c.agreed("no folder of the topic is left", func(s *meta.State) bool { return s.Topic("doomed") == nil && len(s.Tombstones()) == 0 })
	for _, id := range all {
		p, err := c.nodes[id].node.Partition("t", 0)
		c.ok(err)
		c.equal(fmt.Sprint("the start on broker ", id), p.StartOffset(), 2)
	}
	c.move("t", 3)
	c.equal("records", c.leader("t").values("t"), "[c]")
}

// move reassigns partition 0, and waits.
func (c *clusterRig) move(topic string, to ...int32) {
	c.t.Helper()
	var req kadm.AlterPartitionAssignmentsReq
	req.Assign(topic, 0, to)
	resp, err := c.tool().AlterPartitionAssignments(c.ctx, req)
	c.ok(err)
	c.ok(resp.Error())
	c.agreed("the move is over", func(s *meta.State) bool {
		p := s.Topic(topic).Partitions[0]
		return fmt.Sprint(p.Replicas) == fmt.Sprint(to) && len(p.Created) == len(to) && !p.Moving()
	})
	c.settled()
}

// It runs alone, since it counts every goroutine of the process.
func TestGoroutinesDoNotGrowWithPartitions(t *testing.T) {
	c := newCluster(t, 3)
	c.place("t", all)
	before := runtime.NumGoroutine()
	c.any().createTopic("many", 300)
	c.agreed("all know of it", func(s *meta.State) bool { return s.Topic("many") != nil })
	c.settled()
	c.eventually("there are about as many goroutines as before", func() bool { return runtime.NumGoroutine() < before+20 })
}

func TestElectLeadersSaysWhatItDidForEachPartition(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3, "auto.leader.rebalance.enable=false")
	c.place("t", all)
	elect := func(topic string) int16 {
		req := &kmsg.ElectLeadersRequest{Version: 2, Topics: []kmsg.ElectLeadersRequestTopic{{Topic: topic, Partitions: []int32{0}}}}
		return c.nodes[2].call(req).(*kmsg.ElectLeadersResponse).Topics[0].Partitions[0].ErrorCode
	}
	c.code("with the preferred leader", elect("t"), kerr.ElectionNotNeeded)
	c.code("of no topic", elect("none"), kerr.UnknownTopicOrPartition)
	c.halt(1)
	c.settled()
	c.code("while it is down", elect("t"), kerr.PreferredLeaderNotAvailable)
	c.boot(1)
	c.agreed("it is in sync", func(s *meta.State) bool { return s.Topic("t").Partitions[0].ISR.Has(1) })
	c.code("once it is back", elect("t"), nil)
	c.settled()
}
