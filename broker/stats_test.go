package broker

import (
	"slices"
	"testing"

	"github.com/logchute/logchute/broker/internal/vfs"
)

func (r *rig) topicStats(name string) TopicStats {
	topics := r.Stats().Topics
	return topics[slices.IndexFunc(topics, func(t TopicStats) bool { return t.Name == name })]
}

func TestStatsCountEachStoredRecordOnce(t *testing.T) {
	r := newRig(t)
	r.createTopic("t", 1)
	b := batchOf(r.newProducer(), "a", "b", "c")
	r.code("produce", r.produce("t", b).ErrorCode, nil)
	r.code("its retry", r.produce("t", b).ErrorCode, nil)
	r.createTopic("later", 1)
	r.fetch("t", 1)

	r.equal("topic", r.topicStats("t"), TopicStats{
		Name: "t", RecordsIn: 3, BytesIn: int64(len(b)), RecordsOut: 2, BytesOut: int64(len(b)),
		Partitions: []PartitionStats{{Leader: 1, Replicas: []int32{1}, ISR: []int32{1}, Online: true, HighWatermark: 3, EndOffset: 3, Size: int64(len(b))}},
	})
	s := r.Stats()
	r.equal("node, controller, brokers and readiness", []any{s.NodeID, s.Controller, s.Brokers, r.Ready()}, "[1 true 1 <nil>]")
	r.stop()
	r.equal("once closed", r.Ready(), "the broker is stopping")
}

func TestStatsShowAFailedDisk(t *testing.T) {
	r := newFaultyRig(t)
	r.createTopic("t", 1)
	r.write("t", "v")
	r.disk.Inject(vfs.FailSyncs)
	r.produce("t", batchOf(nil, "v"))
	r.eventually("the partition has no leader", func() bool { return r.Stats().OfflinePartitions == 1 })
	r.equal("offline replicas", r.Stats().OfflineReplicas, 1)
	r.equal("partition", r.topicStats("t").Partitions[0].Online, false)
}

func TestStatsFollowAClusterThatLosesNodes(t *testing.T) {
	c := newCluster(t, 3)
	c.place("t", []int32{1, 2, 3}, "min.insync.replicas=3")
	first := c.nodes[1]
	c.ok(first.Ready())

	c.halt(3)
	c.eventually("the leader misses a replica", func() bool {
		s := first.Stats()
		return s.UnderReplicated == 1 && s.UnderMinISR == 1 && s.Brokers == 2
	})
	c.equal("a follower's count", c.nodes[2].Stats().UnderReplicated, 0)
	c.halt(2)
	c.eventually("the last node is not ready", func() bool { return first.Ready() != nil && !first.Stats().Controller })
}
