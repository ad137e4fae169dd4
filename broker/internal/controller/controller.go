// Package controller decides how the metadata changes: it validates a request
// against a [meta.State], places replicas, and returns the command to propose.
//
// It has no I/O, clock, goroutine or randomness, and imports only meta,
// settings and errcode. Its errors carry Kafka's codes.
package controller

import (
	"fmt"
	"time"

	"github.com/logchute/logchute/broker/internal/batch"
	"github.com/logchute/logchute/broker/internal/meta"
)

// producerIDBlock is how many producer ids one raft entry pays for.
const producerIDBlock = 1000

// Register starts a new life of broker b, whose data directory belongs to cluster.
//
// Every partition that b leads gets a new leader epoch. Its log may have lost
// an unsynced tail, and the epoch lets a client that saw that tail find out.
func Register(s *meta.State, cluster meta.UUID, b meta.Broker) (meta.Command, error) {
	if id := s.ClusterID(); !id.IsZero() && id != cluster {
		return meta.Command{}, fmt.Errorf("the data directory belongs to cluster %s but the metadata to cluster %s", cluster, id)
	}
	last, known := s.Broker(b.ID)
	if known && last.Directory != b.Directory {
		return meta.Command{}, fmt.Errorf("broker %d keeps its replicas in data directory %s, but this is %s", b.ID, last.Directory, b.Directory)
	}
	b.Epoch = last.Epoch + 1

	c := &meta.RegisterBroker{Cluster: cluster, Broker: b}
	for _, t := range s.Topics() {
		for i, p := range t.Partitions {
			if p.Leader != b.ID {
				continue
			}
			c.Changes = append(c.Changes, meta.PartitionChange{
				PartitionID: meta.PartitionID{Topic: t.ID, Index: int32(i)},
				From:        p.Epoch,
				Leader:      b.ID,
				LeaderEpoch: p.LeaderEpoch + 1,
				ISR:         p.ISR,
			})
		}
	}
	return meta.Command{RegisterBroker: c}, nil
}

// AllocateProducerIDs reserves the next block of producer ids. It starts no lower
// than the clock, so that metadata restored from a backup repeats no id: a log
// would take the new producer's first batches for the old one's retries.
func AllocateProducerIDs(s *meta.State, now time.Time) meta.Command {
	first := max(s.NextProducerID(), batch.ProducerID(now.UnixMicro()))
	return meta.Command{AllocateProducerIDs: &meta.AllocateProducerIDs{First: first, Count: producerIDBlock}}
}
