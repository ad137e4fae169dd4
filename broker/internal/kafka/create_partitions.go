package kafka

// CreatePartitions, versions 0 to 3.
//
// Raises a topic's number of partitions. It can never fall.

import (
	"cmp"
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/logchute/logchute/broker/internal/auth"
	"github.com/logchute/logchute/broker/internal/controller"
	"github.com/logchute/logchute/broker/internal/errcode"
	"github.com/logchute/logchute/broker/internal/meta"
)

func (s *Server) createPartitions(ctx context.Context, from client, req *kmsg.CreatePartitionsRequest) kmsg.Response {
	name := func(t kmsg.CreatePartitionsRequestTopic) string { return "topic " + t.Topic }
	repeated := refuseRepeats(req.Topics, name)
	resp := kmsg.NewPtrCreatePartitionsResponse()
	for _, asked := range distinct(req.Topics, name) {
		change, err := growth(asked)
		if err = cmp.Or(from.need(auth.Alter, auth.Topic(asked.Topic)), repeated[name(asked)], err); err == nil {
			err = s.node.GrowTopic(ctx, change, req.ValidateOnly)
		}
		resp.Topics = append(resp.Topics, kmsg.CreatePartitionsResponseTopic{
			Topic: asked.Topic, ErrorCode: errcode.Of(err), ErrorMessage: errcode.Message(err),
		})
	}
	return resp
}

func growth(asked kmsg.CreatePartitionsRequestTopic) (controller.Growth, error) {
	change := controller.Growth{Topic: asked.Topic, Total: asked.Count}
	if asked.Assignment != nil && len(asked.Assignment) == 0 {
		return change, errcode.Errorf(kerr.InvalidReplicaAssignment, "topic %s: the assignment is empty; list each new partition, or send null", asked.Topic)
	}
	for _, a := range asked.Assignment {
		change.Assignment = append(change.Assignment, convertIDs[meta.NodeID](a.Replicas))
	}
	return change, nil
}
