package kafka

// OffsetCommit, versions 2 to 8.
//
// Answers when the offsets are durable; REQUEST_TIMED_OUT means that they may or
// may not be. A group with members takes commits only from its current
// generation. The retention time of versions 2 to 4 is ignored in favour of
// offsets.retention.minutes.

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/logchute/logchute/broker/internal/errcode"
)

func (s *Server) offsetCommit(ctx context.Context, from client, req *kmsg.OffsetCommitRequest) kmsg.Response {
	answer, err := s.groups.Do(ctx, req.Group, from.member(), req)
	if err == nil {
		return answer
	}
	resp := kmsg.NewPtrOffsetCommitResponse()
	for _, t := range req.Topics {
		out := kmsg.OffsetCommitResponseTopic{Topic: t.Topic}
		for _, p := range t.Partitions {
			out.Partitions = append(out.Partitions, kmsg.OffsetCommitResponseTopicPartition{Partition: p.Partition, ErrorCode: errcode.Of(err)})
		}
		resp.Topics = append(resp.Topics, out)
	}
	return resp
}
