package kafka

// DeleteTopics, versions 0 to 6.
//
// Deletes topics by name or, from version 6, by id. On this broker their
// folders are gone when the response is sent, and requests parked on them have
// been woken. One that is down removes its folders when it returns.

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

func (s *Server) deleteTopics(ctx context.Context, from client, req *kmsg.DeleteTopicsRequest) kmsg.Response {
	for _, name := range req.TopicNames {
		req.Topics = append(req.Topics, kmsg.DeleteTopicsRequestTopic{Topic: &name})
	}
	repeated := refuseRepeats(req.Topics, nameOrID)
	resp := kmsg.NewPtrDeleteTopicsResponse()
	for _, asked := range distinct(req.Topics, nameOrID) {
		out := kmsg.DeleteTopicsResponseTopic{Topic: asked.Topic, TopicID: asked.TopicID}
		t, err := topicToDelete(from, s.node.Metadata(), asked)
		if err = cmp.Or(repeated[nameOrID(asked)], err); err == nil {
			out.Topic, out.TopicID = &t.Name, t.ID
			err = s.node.Change(ctx, controller.Request{DeleteTopic: &t.ID}, false)
		}
		out.ErrorCode, out.ErrorMessage = errcode.Of(err), errcode.Message(err)
		resp.Topics = append(resp.Topics, out)
	}
	return resp
}

func nameOrID(asked kmsg.DeleteTopicsRequestTopic) string {
	if asked.Topic == nil {
		return "topic id " + meta.UUID(asked.TopicID).String()
	}
	return "topic " + *asked.Topic
}

func topicToDelete(from client, state *meta.State, asked kmsg.DeleteTopicsRequestTopic) (*meta.Topic, error) {
	switch {
	case asked.Topic == nil && asked.TopicID == meta.UUID{}:
		return nil, errcode.Errorf(kerr.InvalidRequest, "give a topic's name or its id")
	case asked.Topic == nil:
		return topicByID(from, auth.Delete, state, asked.TopicID)
	case asked.TopicID != meta.UUID{}:
		return nil, errcode.Errorf(kerr.InvalidRequest, "topic %s: give a name or an id, not both", *asked.Topic)
	}
	if err := from.need(auth.Delete, auth.Topic(*asked.Topic)); err != nil {
		return nil, err
	}
	return controller.Topic(state, *asked.Topic)
}
