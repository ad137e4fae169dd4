package kafka

// DescribeProducers, version 0.
//
// Lists the producers that a partition's leader remembers, with where each one's
// open transaction begins. The time of a producer's last write is the broker's.

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/logchute/logchute/broker/internal/auth"
	"github.com/logchute/logchute/broker/internal/errcode"
	"github.com/logchute/logchute/broker/internal/log"
	"github.com/logchute/logchute/broker/internal/txn"
)

func (s *Server) describeProducers(_ context.Context, from client, req *kmsg.DescribeProducersRequest) kmsg.Response {
	resp := kmsg.NewPtrDescribeProducersResponse()
	seen := map[txn.Partition]bool{} // so that a small request cannot ask for a huge answer
	for _, t := range req.Topics {
		topic := kmsg.DescribeProducersResponseTopic{Topic: t.Topic}
		for _, index := range t.Partitions {
			if p := (txn.Partition{Topic: t.Topic, Index: index}); !seen[p] {
				seen[p], topic.Partitions = true, append(topic.Partitions, s.producersOf(from, p))
			}
		}
		resp.Topics = append(resp.Topics, topic)
	}
	return resp
}

func (s *Server) producersOf(from client, p txn.Partition) kmsg.DescribeProducersResponseTopicPartition {
	var producers []log.Producer
	replica, err := s.partitionFor(from, auth.Read, p.Topic, p.Index)
	if err == nil {
		producers, err = replica.Producers()
	}
	out := kmsg.DescribeProducersResponseTopicPartition{Partition: p.Index, ErrorCode: errcode.Of(err), ErrorMessage: errcode.Message(err)}
	for _, known := range producers {
		out.ActiveProducers = append(out.ActiveProducers, kmsg.DescribeProducersResponseTopicPartitionActiveProducer{
			ProducerID: int64(known.ID), ProducerEpoch: int32(known.Epoch), LastSequence: int32(known.LastSequence),
			LastTimestamp: known.LastAppend, CoordinatorEpoch: int32(known.CoordinatorEpoch), CurrentTxnStartOffset: int64(known.Open),
		})
	}
	return out
}
