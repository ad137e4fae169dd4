package kafka

// OffsetForLeaderEpoch, versions 0 to 4.
//
// Returns the greatest epoch that is not above the one asked for, and the offset
// at which it ends. A client whose position is beyond that has read records
// that the log no longer holds.

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/logchute/logchute/broker/internal/auth"
	"github.com/logchute/logchute/broker/internal/batch"
	"github.com/logchute/logchute/broker/internal/errcode"
)

func (s *Server) offsetForLeaderEpoch(_ context.Context, from client, req *kmsg.OffsetForLeaderEpochRequest) kmsg.Response {
	resp := kmsg.NewPtrOffsetForLeaderEpochResponse()
	for _, t := range req.Topics {
		topic := kmsg.OffsetForLeaderEpochResponseTopic{Topic: t.Topic}
		for _, asked := range t.Partitions {
			epoch, end := batch.NoLeaderEpoch, batch.NoOffset
			partition, err := s.partitionFor(from, auth.Describe, t.Topic, asked.Partition)
			if err == nil {
				epoch, end, err = partition.EndOfEpoch(batch.LeaderEpoch(asked.CurrentLeaderEpoch), batch.LeaderEpoch(asked.LeaderEpoch))
			}
			topic.Partitions = append(topic.Partitions, kmsg.OffsetForLeaderEpochResponseTopicPartition{
				Partition: asked.Partition, ErrorCode: errcode.Of(err), LeaderEpoch: int32(epoch), EndOffset: int64(end),
			})
		}
		resp.Topics = append(resp.Topics, topic)
	}
	return resp
}
