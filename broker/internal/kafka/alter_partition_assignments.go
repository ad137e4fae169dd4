package kafka

// AlterPartitionAssignments, version 0.
//
// Starts to move partitions to other replicas, or with null calls a move off. The
// new replicas copy the log, and the old ones go only once those are in sync.

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/logchute/logchute/broker/internal/auth"
	"github.com/logchute/logchute/broker/internal/controller"
	"github.com/logchute/logchute/broker/internal/errcode"
	"github.com/logchute/logchute/broker/internal/meta"
)

func (s *Server) alterPartitionAssignments(ctx context.Context, from client, req *kmsg.AlterPartitionAssignmentsRequest) kmsg.Response {
	if err := from.need(auth.Alter, auth.Cluster()); err != nil {
		return &kmsg.AlterPartitionAssignmentsResponse{ErrorCode: errcode.Of(err), ErrorMessage: errcode.Message(err)}
	}
	resp, state := kmsg.NewPtrAlterPartitionAssignmentsResponse(), s.node.Metadata()
	var moves []controller.Move
	var accepted []*kmsg.AlterPartitionAssignmentsResponseTopicPartition
	for _, t := range req.Topics {
		outs := make([]kmsg.AlterPartitionAssignmentsResponseTopicPartition, len(t.Partitions))
		resp.Topics = append(resp.Topics, kmsg.AlterPartitionAssignmentsResponseTopic{Topic: t.Topic, Partitions: outs})
		for i, asked := range t.Partitions {
			move := controller.Move{PartitionID: partitionID(state, t.Topic, asked.Partition)}
			if asked.Replicas != nil {
				move.To = convertIDs[meta.NodeID](asked.Replicas)
			}
			err := controller.CheckMove(state, move)
			outs[i].Partition, outs[i].ErrorCode, outs[i].ErrorMessage = asked.Partition, errcode.Of(err), errcode.Message(err)
			if err == nil {
				moves, accepted = append(moves, move), append(accepted, &outs[i])
			}
		}
	}
	if len(moves) > 0 {
		err := s.node.Change(ctx, controller.Request{Moves: moves}, false)
		for _, out := range accepted {
			out.ErrorCode, out.ErrorMessage = errcode.Of(err), errcode.Message(err)
		}
	}
	return resp
}
