package kafka

// CreateTopics, versions 0 to 7.
//
// Each topic succeeds or fails by itself, and is ready for records when the
// response is sent. -1 partitions or replicas means the broker's default.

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

func (s *Server) createTopics(ctx context.Context, from client, req *kmsg.CreateTopicsRequest) kmsg.Response {
	name := func(t kmsg.CreateTopicsRequestTopic) string { return "topic " + t.Topic }
	repeated := refuseRepeats(req.Topics, name)
	resp := kmsg.NewPtrCreateTopicsResponse()
	for _, asked := range distinct(req.Topics, name) {
		spec, err := newTopic(asked)
		err = cmp.Or(from.needToCreate(asked.Topic), repeated[name(asked)], err)
		var t *meta.Topic
		if err == nil {
			t, err = s.node.CreateTopic(ctx, spec, req.ValidateOnly)
		}

		out := kmsg.NewCreateTopicsResponseTopic()
		out.Topic, out.ErrorCode, out.ErrorMessage = asked.Topic, errcode.Of(err), errcode.Message(err)
		if err == nil && !req.ValidateOnly {
			out.TopicID = t.ID
		}
		if err == nil && !from.May(auth.DescribeConfigs, auth.Topic(t.Name)) {
			out.ConfigErrorCode = kerr.TopicAuthorizationFailed.Code
		} else if err == nil {
			out.NumPartitions, out.ReplicationFactor = int32(len(t.Partitions)), int16(len(t.Partitions[0].Replicas))
			for _, e := range s.node.Settings().TopicEntries(t.Configs, t.Partitions[0].Factor()) {
				out.Configs = append(out.Configs, kmsg.CreateTopicsResponseTopicConfig{Name: e.Name, Value: &e.Value, Source: int8(e.Source)})
			}
		}
		resp.Topics = append(resp.Topics, out)
	}
	return resp
}

func newTopic(asked kmsg.CreateTopicsRequestTopic) (controller.NewTopic, error) {
	spec := controller.NewTopic{
		Name:       asked.Topic,
		Partitions: asked.NumPartitions,
		Replicas:   asked.ReplicationFactor,
		Assignment: make([][]meta.NodeID, len(asked.ReplicaAssignment)),
		Configs:    map[string]string{},
	}
	for _, a := range asked.ReplicaAssignment {
		if a.Partition < 0 || int(a.Partition) >= len(spec.Assignment) || spec.Assignment[a.Partition] != nil {
			return spec, errcode.Errorf(kerr.InvalidReplicaAssignment,
				"topic %s: the assignment must name each partition from 0 to %d once", asked.Topic, len(spec.Assignment)-1)
		}
		spec.Assignment[a.Partition] = convertIDs[meta.NodeID](a.Replicas)
	}
	for _, c := range asked.Configs {
		if c.Value == nil {
			return spec, errcode.Errorf(kerr.InvalidConfig, "topic %s: %s has no value", asked.Topic, c.Name)
		}
		spec.Configs[c.Name] = *c.Value
	}
	return spec, nil
}
