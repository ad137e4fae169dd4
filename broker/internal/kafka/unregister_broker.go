package kafka

// UnregisterBroker, version 0.
//
// Removes a broker that holds no replica from the cluster. With the tagged field
// [placement.ForceTag], it removes one that is down with whatever it holds.

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/logchute/logchute/broker/internal/auth"
	"github.com/logchute/logchute/broker/internal/controller"
	"github.com/logchute/logchute/broker/internal/errcode"
	"github.com/logchute/logchute/broker/internal/meta"
	"github.com/logchute/logchute/internal/placement"
)

func (s *Server) unregisterBroker(ctx context.Context, from client, req *kmsg.UnregisterBrokerRequest) kmsg.Response {
	if err := from.need(auth.Alter, auth.Cluster()); err != nil {
		return &kmsg.UnregisterBrokerResponse{ErrorCode: errcode.Of(err), ErrorMessage: errcode.Message(err)}
	}
	removal := controller.Removal{Broker: meta.NodeID(req.BrokerID)}
	req.UnknownTags.Each(func(tag uint32, _ []byte) { removal.Force = removal.Force || tag == placement.ForceTag })
	err := s.node.Change(ctx, controller.Request{Remove: &removal}, false)
	return &kmsg.UnregisterBrokerResponse{ErrorCode: errcode.Of(err), ErrorMessage: errcode.Message(err)}
}
