package kafka

// OffsetCommit, versions 2 to 8.
//
// Answers when the offsets are durable; REQUEST_TIMED_OUT means that they may or
// may not be. A group with members takes commits only from its current
// generation. The retention time of versions 2 to 4 is ignored in favour of
// offsets.retention.minutes.

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/logchute/logchute/broker/internal/auth"
	"github.com/logchute/logchute/broker/internal/errcode"
)

func (s *Server) offsetCommit(ctx context.Context, from client, req *kmsg.OffsetCommitRequest) kmsg.Response {
	resp := kmsg.NewPtrOffsetCommitResponse()
	refuse := func(topics []kmsg.OffsetCommitRequestTopic, err error) kmsg.Response {
		for _, t := range topics {
			out := kmsg.OffsetCommitResponseTopic{Topic: t.Topic}
			for _, p := range t.Partitions {
				out.Partitions = append(out.Partitions, kmsg.OffsetCommitResponseTopicPartition{Partition: p.Partition, ErrorCode: errcode.Of(err)})
			}
			resp.Topics = append(resp.Topics, out)
		}
		return resp
	}
	if err := from.need(auth.Read, auth.Group(req.Group)); err != nil {
		return refuse(req.Topics, err)
	}
	var denied []kmsg.OffsetCommitRequestTopic
	req.Topics, denied = splitTopics(from, auth.Read, req.Topics, func(t kmsg.OffsetCommitRequestTopic) string { return t.Topic })
	if answer, err := s.groups.Do(ctx, req.Group, from.member(), req); err != nil {
		refuse(req.Topics, err)
	} else {
		resp = answer.(*kmsg.OffsetCommitResponse)
	}
	return refuse(denied, kerr.TopicAuthorizationFailed)
}
