package kafka

// ListPartitionReassignments, version 0.
//
// Lists the moves in progress, of the partitions named or of all.

import (
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/logchute/logchute/broker/internal/auth"
	"github.com/logchute/logchute/broker/internal/errcode"
)

func (s *Server) listPartitionReassignments(_ context.Context, from client, req *kmsg.ListPartitionReassignmentsRequest) kmsg.Response {
	if err := from.need(auth.Describe, auth.Cluster()); err != nil {
		return &kmsg.ListPartitionReassignmentsResponse{ErrorCode: errcode.Of(err), ErrorMessage: errcode.Message(err)}
	}
	asked := map[string][]int32{}
	for _, t := range req.Topics {
		asked[t.Topic] = append(asked[t.Topic], t.Partitions...)
	}
	resp := kmsg.NewPtrListPartitionReassignmentsResponse()
	for _, t := range s.node.Metadata().Topics() {
		topic := kmsg.ListPartitionReassignmentsResponseTopic{Topic: t.Name}
		for i, p := range t.Partitions {
			if p.Moving() && (req.Topics == nil || slices.Contains(asked[t.Name], int32(i))) {
				topic.Partitions = append(topic.Partitions, kmsg.ListPartitionReassignmentsResponseTopicPartition{
					Partition: int32(i), Replicas: convertIDs[int32](p.Replicas),
					AddingReplicas: convertIDs[int32](p.Adding), RemovingReplicas: convertIDs[int32](p.Removing),
				})
			}
		}
		if len(topic.Partitions) > 0 {
			resp.Topics = append(resp.Topics, topic)
		}
	}
	return resp
}
