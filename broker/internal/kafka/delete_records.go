package kafka

// DeleteRecords, versions 0 to 2.
//
// Moves a partition's start up to an offset, or to the high watermark for -1,
// and waits until every replica in sync has done the same.
// A topic whose cleanup.policy lacks delete gets POLICY_VIOLATION.

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/logchute/logchute/broker/internal/auth"
	"github.com/logchute/logchute/broker/internal/batch"
	"github.com/logchute/logchute/broker/internal/errcode"
)

func (s *Server) deleteRecords(ctx context.Context, from client, req *kmsg.DeleteRecordsRequest) kmsg.Response {
	ctx, cancel := context.WithTimeout(ctx, time.Duration(req.TimeoutMillis)*time.Millisecond)
	defer cancel()
	resp := kmsg.NewPtrDeleteRecordsResponse()
	for _, t := range req.Topics {
		topic := kmsg.DeleteRecordsResponseTopic{Topic: t.Topic}
		for _, asked := range t.Partitions {
			start := batch.NoOffset
			partition, err := s.partitionFor(from, auth.Delete, t.Topic, asked.Partition)
			if err == nil {
				start, err = partition.DeleteRecords(ctx, batch.Offset(asked.Offset))
			}
			topic.Partitions = append(topic.Partitions, kmsg.DeleteRecordsResponseTopicPartition{
				Partition: asked.Partition, LowWatermark: int64(start), ErrorCode: errcode.Of(err),
			})
		}
		resp.Topics = append(resp.Topics, topic)
	}
	return resp
}
