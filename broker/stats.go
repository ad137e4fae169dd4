package broker

import (
	"github.com/logchute/logchute/broker/internal/controller"
	"github.com/logchute/logchute/broker/internal/meta"
	"github.com/logchute/logchute/broker/internal/partition"
)

// Stats is what one broker knows at one moment. Its counters start at zero when
// the broker does.
type Stats struct {
	NodeID int32
	// Controller is set on the one node that decides the cluster's metadata.
	Controller bool
	// Brokers is the number of brokers in service.
	Brokers int

	// Connections is the number of clients connected now.
	Connections int
	// Refusals counts the connections and requests that were turned away, by cause.
	// It has every cause, also those at zero. A later version may add some.
	Refusals map[string]int64

	// UnderReplicated counts the partitions that this broker leads and that have a
	// replica out of sync, and UnderMinISR those that therefore refuse acks=all.
	UnderReplicated, UnderMinISR int
	// OfflinePartitions counts the partitions, in the whole cluster, with no leader.
	OfflinePartitions int
	// OfflineReplicas counts the replicas on this broker that cannot be used.
	OfflineReplicas int

	// Topics has every topic of the cluster, by name.
	Topics []TopicStats
}

// TopicStats is one topic's part of [Stats].
type TopicStats struct {
	Name string
	// Internal is set for the topics in which brokers keep groups and transactions.
	Internal bool
	// These count what producers and consumers exchanged with this broker, but not
	// replication. Bytes are as stored, after any compression. RecordsOut counts
	// offsets, so it includes transaction markers and what compaction has removed.
	RecordsIn, BytesIn, RecordsOut, BytesOut int64
	// Partitions has those with a replica on this broker, by index.
	Partitions []PartitionStats
}

// PartitionStats describes a partition, and this broker's replica of it.
type PartitionStats struct {
	Index int32
	// Leader is a node's id, or -1 if there is none.
	Leader        int32
	Replicas, ISR []int32
	// Online is false while the replica cannot be used. The rest is then zero.
	Online bool
	// A follower's HighWatermark may trail its leader's.
	StartOffset, HighWatermark, EndOffset int64
	// Size is the bytes of the replica's records.
	Size int64
}

// Ready returns nil while the broker is in service and in touch with a
// controller, and otherwise says why it is not. It answers from memory.
func (b *Broker) Ready() error { return b.node.Unready() }

// Stats answers from memory, in a time that grows with the number of partitions.
func (b *Broker) Stats() Stats {
	self := b.node.ID()
	s := Stats{NodeID: int32(self), Controller: b.node.Controls(), Connections: b.server.Connections(), Refusals: b.server.Refusals()}
	state := b.node.Survey(func(t *meta.Topic, traffic *partition.Traffic, replicas []partition.Condition) {
		for _, p := range t.Partitions {
			s.count(p, self)
		}
		topic := TopicStats{
			Name: t.Name, Internal: controller.IsInternal(t.Name),
			RecordsIn: traffic.In.Records.Load(), BytesIn: traffic.In.Bytes.Load(),
			RecordsOut: traffic.Out.Records.Load(), BytesOut: traffic.Out.Bytes.Load(),
		}
		for _, r := range replicas {
			p := t.Partitions[r.Index]
			topic.Partitions = append(topic.Partitions, PartitionStats{
				Index: r.Index, Leader: int32(p.Leader), Replicas: plainIDs(p.Replicas), ISR: plainIDs(p.ISR), Online: r.Online,
				StartOffset: int64(r.Start), HighWatermark: int64(r.HighWatermark), EndOffset: int64(r.End), Size: r.Size,
			})
			if !r.Online {
				s.OfflineReplicas++
			}
		}
		s.Topics = append(s.Topics, topic)
	})
	for _, other := range state.Brokers() {
		if state.Serving(other.ID) {
			s.Brokers++
		}
	}
	return s
}

func (s *Stats) count(p meta.Partition, self meta.NodeID) {
	if p.Leader == meta.NoLeader {
		s.OfflinePartitions++
	}
	if p.Leader == self && len(p.ISR) < p.Factor() {
		s.UnderReplicated++
	}
	if p.Leader == self && len(p.ISR) < p.MinISR {
		s.UnderMinISR++
	}
}

func plainIDs(nodes meta.Nodes) []int32 {
	ids := make([]int32, len(nodes))
	for i, id := range nodes {
		ids[i] = int32(id)
	}
	return ids
}
