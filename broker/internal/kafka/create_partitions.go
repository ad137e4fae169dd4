package kafka

// CreatePartitions, versions 0 to 3.
//
// Raises a topic's number of partitions. It can never fall.

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/logchute/logchute/broker/internal/controller"
	"github.com/logchute/logchute/broker/internal/errcode"
	"github.com/logchute/logchute/broker/internal/meta"
)

func (s *Server) createPartitions(ctx context.Context, _ client, req *kmsg.CreatePartitionsRequest) kmsg.Response {
	resp := kmsg.NewPtrCreatePartitionsResponse()
	for _, asked := range req.Topics {
		var assignment [][]meta.NodeID
		for _, a := range asked.Assignment {
			assignment = append(assignment, convertIDs[meta.NodeID](a.Replicas))
		}
		err := s.node.GrowTopic(ctx, controller.Growth{Topic: asked.Topic, Total: asked.Count, Assignment: assignment}, req.ValidateOnly)
		resp.Topics = append(resp.Topics, kmsg.CreatePartitionsResponseTopic{
			Topic: asked.Topic, ErrorCode: errcode.Of(err), ErrorMessage: errcode.Message(err),
		})
	}
	return resp
}
