package kafka

// OffsetFetch, versions 1 to 8.
//
// Returns durable offsets only, and -1 where there is none. From version 2 null
// topics mean all, and from version 8 it takes several groups. From version 7 a
// client can ask for stable offsets, and gets UNSTABLE_OFFSET_COMMIT for a partition
// whose offset is in a transaction that has yet to end.

import (
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/logchute/logchute/broker/internal/auth"
	"github.com/logchute/logchute/broker/internal/errcode"
)

func (s *Server) offsetFetch(ctx context.Context, from client, req *kmsg.OffsetFetchRequest) kmsg.Response {
	if req.Version < 8 {
		return s.offsetFetchOne(ctx, from, req)
	}
	resp := kmsg.NewPtrOffsetFetchResponse()
	for _, asked := range distinct(req.Groups, func(g kmsg.OffsetFetchRequestGroup) string { return g.Group }) {
		resp.Groups = append(resp.Groups, s.fetchGroupOffsets(ctx, from, asked, req.RequireStable))
	}
	return resp
}

// offsetFetchOne translates the versions that name a single group.
func (s *Server) offsetFetchOne(ctx context.Context, from client, req *kmsg.OffsetFetchRequest) kmsg.Response {
	asked := kmsg.OffsetFetchRequestGroup{Group: req.Group}
	if req.Topics != nil || req.Version < 2 {
		asked.Topics = make([]kmsg.OffsetFetchRequestGroupTopic, len(req.Topics))
	}
	for i, t := range req.Topics {
		asked.Topics[i] = kmsg.OffsetFetchRequestGroupTopic{Topic: t.Topic, Partitions: t.Partitions}
	}
	found := s.fetchGroupOffsets(ctx, from, asked, req.RequireStable)

	resp := &kmsg.OffsetFetchResponse{ErrorCode: found.ErrorCode}
	for _, t := range found.Topics {
		out := kmsg.OffsetFetchResponseTopic{Topic: t.Topic}
		for _, p := range t.Partitions {
			out.Partitions = append(out.Partitions, kmsg.OffsetFetchResponseTopicPartition(p))
		}
		resp.Topics = append(resp.Topics, out)
	}
	// Version 1 can carry an error only in each partition.
	if req.Version < 2 && found.ErrorCode != 0 {
		for _, t := range req.Topics {
			out := kmsg.OffsetFetchResponseTopic{Topic: t.Topic}
			for _, p := range t.Partitions {
				out.Partitions = append(out.Partitions, kmsg.OffsetFetchResponseTopicPartition{Partition: p, Offset: -1, ErrorCode: found.ErrorCode})
			}
			resp.Topics = append(resp.Topics, out)
		}
	}
	return resp
}

func (s *Server) fetchGroupOffsets(ctx context.Context, from client, asked kmsg.OffsetFetchRequestGroup, stable bool) kmsg.OffsetFetchResponseGroup {
	answer, err := s.inGroup(ctx, from, auth.Describe, asked.Group, &kmsg.OffsetFetchRequest{Groups: []kmsg.OffsetFetchRequestGroup{asked}, RequireStable: stable})
	if err != nil {
		return kmsg.OffsetFetchResponseGroup{Group: asked.Group, ErrorCode: errcode.Of(err)}
	}
	found := answer.(*kmsg.OffsetFetchResponse).Groups[0]
	if asked.Topics == nil {
		found.Topics = slices.DeleteFunc(found.Topics, func(t kmsg.OffsetFetchResponseGroupTopic) bool { return !from.May(auth.Describe, auth.Topic(t.Topic)) })
	}
	for _, t := range found.Topics {
		if from.need(auth.Describe, auth.Topic(t.Topic)) == nil {
			continue
		}
		for i, p := range t.Partitions {
			t.Partitions[i] = kmsg.OffsetFetchResponseGroupTopicPartition{
				Partition: p.Partition, Offset: -1, LeaderEpoch: -1, Metadata: new(""), ErrorCode: kerr.TopicAuthorizationFailed.Code,
			}
		}
	}
	return found
}
