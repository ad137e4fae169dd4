package kafka

// Metadata, versions 0 to 12.
//
// Describes the brokers, and topics by name or id. A missing topic is created
// if the client allows that (before version 4 it always does) and
// auto.create.topics.enable is set. Every broker names itself as the controller,
// and passes requests on to the real one.

import (
	"cmp"
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/logchute/logchute/broker/internal/auth"
	"github.com/logchute/logchute/broker/internal/controller"
	"github.com/logchute/logchute/broker/internal/errcode"
	"github.com/logchute/logchute/broker/internal/meta"
)

func (s *Server) metadata(ctx context.Context, from client, req *kmsg.MetadataRequest) kmsg.Response {
	state := s.node.Metadata()
	resp := kmsg.NewPtrMetadataResponse()
	resp.ClusterID = new(state.ClusterID().String())
	resp.ControllerID = int32(s.node.ID())
	for _, b := range state.Brokers() {
		if s.listed(b) {
			resp.Brokers = append(resp.Brokers, kmsg.MetadataResponseBroker{NodeID: int32(b.ID), Host: b.Host, Port: b.Port, Rack: rackOf(b)})
		}
	}

	if req.IncludeClusterAuthorizedOperations {
		resp.AuthorizedOperations = from.operations(auth.Cluster())
	}
	describe := func(t *meta.Topic) {
		out := s.describeTopic(state, t)
		if req.IncludeTopicAuthorizedOperations {
			out.AuthorizedOperations = from.operations(auth.Topic(t.Name))
		}
		resp.Topics = append(resp.Topics, out)
	}

	// Version 0 has no null array, and asks for every topic with an empty one.
	if req.Topics == nil || req.Version == 0 && len(req.Topics) == 0 {
		for _, t := range state.Topics() {
			if from.May(auth.Describe, auth.Topic(t.Name)) {
				describe(t)
			}
		}
		return resp
	}

	create := s.node.Settings().AutoCreateTopics && (req.Version < 4 || req.AllowAutoTopicCreation)
	described := map[meta.UUID]bool{}
	for _, asked := range req.Topics {
		var t *meta.Topic
		var err error
		if asked.TopicID != (meta.UUID{}) || asked.Topic == nil {
			t, err = topicByID(from, auth.Describe, state, asked.TopicID)
		} else {
			t, err = s.findTopic(ctx, from, *asked.Topic, create)
		}
		switch {
		case err != nil:
			missing := kmsg.NewMetadataResponseTopic()
			missing.Topic, missing.TopicID, missing.ErrorCode = asked.Topic, asked.TopicID, errcode.Of(err)
			resp.Topics = append(resp.Topics, missing)
		case !described[t.ID]:
			described[t.ID] = true
			describe(t)
		}
	}
	return resp
}

// topicByID returns a topic to a client that may do op to it. A refusal leaves out its name.
func topicByID(from client, op kmsg.ACLOperation, state *meta.State, id meta.UUID) (*meta.Topic, error) {
	t, err := controller.TopicByID(state, id)
	if err == nil && from.need(op, auth.Topic(t.Name)) != nil {
		return nil, from.Refusal(op, auth.Topic("with the id "+id.String()))
	}
	return t, err
}

func (s *Server) findTopic(ctx context.Context, from client, name string, create bool) (*meta.Topic, error) {
	if err := cmp.Or(from.need(auth.Describe, auth.Topic(name)), controller.CheckName(name)); err != nil {
		return nil, err
	}
	t, err := controller.Topic(s.node.Metadata(), name)
	if err == nil || !create || controller.IsInternal(name) {
		return t, err
	}
	if err := from.needToCreate(name); err != nil {
		return nil, err
	}
	t, err = s.node.CreateTopic(ctx, controller.NewTopic{Name: name, Partitions: controller.Default, Replicas: controller.Default}, false)
	if errors.Is(err, kerr.TopicAlreadyExists) {
		return controller.Topic(s.node.Metadata(), name)
	}
	if err != nil && ctx.Err() == nil {
		// The response has no room for a message.
		s.logger.Warn("cannot create a topic on first use", "topic", name, "error", err)
	}
	return t, err
}

// listed reports whether clients are told of a broker. This one answers, whatever
// the controller makes of it.
func (s *Server) listed(b meta.Broker) bool { return b.Fenced == 0 || b.ID == s.node.ID() }

func rackOf(b meta.Broker) *string {
	if b.Rack == "" {
		return nil
	}
	return &b.Rack
}

func (s *Server) describeTopic(state *meta.State, t *meta.Topic) kmsg.MetadataResponseTopic {
	out := kmsg.NewMetadataResponseTopic()
	out.Topic, out.TopicID, out.IsInternal = &t.Name, t.ID, controller.IsInternal(t.Name)
	out.Partitions = make([]kmsg.MetadataResponseTopicPartition, len(t.Partitions))
	for i, p := range t.Partitions {
		if _, err := s.node.PartitionByID(t.ID, int32(i)); errors.Is(err, kerr.KafkaStorageError) {
			p.Offline = p.Offline.With(s.node.ID())
		}
		// A partition that waits for a broken replica names it as the leader, so that
		// clients reach it and are told the cause.
		if broken := p.Offline.Where(state.Serving); p.Leader == meta.NoLeader && len(broken) > 0 {
			p.Leader = broken[0]
		}
		out.Partitions[i] = kmsg.MetadataResponseTopicPartition{
			Partition:       int32(i),
			Leader:          int32(p.Leader),
			LeaderEpoch:     int32(p.LeaderEpoch),
			Replicas:        convertIDs[int32](p.Replicas),
			ISR:             convertIDs[int32](p.ISR),
			OfflineReplicas: convertIDs[int32](p.Replicas.Where(func(id meta.NodeID) bool { return p.Offline.Has(id) || !state.Serving(id) })),
		}
		if p.Leader == meta.NoLeader {
			out.Partitions[i].ErrorCode = kerr.LeaderNotAvailable.Code
		}
	}
	return out
}

// convertIDs converts between node ids and the protocol's plain numbers.
func convertIDs[To, From ~int32](ids []From) []To {
	out := make([]To, len(ids))
	for i, id := range ids {
		out[i] = To(id)
	}
	return out
}
