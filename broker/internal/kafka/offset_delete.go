package kafka

// OffsetDelete, version 0.
//
// Deletes a group's offsets in topics that none of its members subscribes to, and
// answers when that is durable.

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/logchute/logchute/broker/internal/auth"
	"github.com/logchute/logchute/broker/internal/errcode"
)

func (s *Server) offsetDelete(ctx context.Context, from client, req *kmsg.OffsetDeleteRequest) kmsg.Response {
	var denied []kmsg.OffsetDeleteRequestTopic
	req.Topics, denied = splitTopics(from, auth.Read, req.Topics, func(t kmsg.OffsetDeleteRequestTopic) string { return t.Topic })
	answer, err := s.inGroup(ctx, from, auth.Delete, req.Group, req)
	if err != nil {
		return &kmsg.OffsetDeleteResponse{ErrorCode: errcode.Of(err)}
	}
	resp := answer.(*kmsg.OffsetDeleteResponse)
	for _, t := range denied {
		out := kmsg.OffsetDeleteResponseTopic{Topic: t.Topic}
		for _, p := range t.Partitions {
			out.Partitions = append(out.Partitions, kmsg.OffsetDeleteResponseTopicPartition{Partition: p.Partition, ErrorCode: kerr.TopicAuthorizationFailed.Code})
		}
		resp.Topics = append(resp.Topics, out)
	}
	return resp
}
