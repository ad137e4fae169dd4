package kafka

// DescribeCluster, versions 0 to 2.
//
// Describes the brokers in service, and from version 2 the others too on request.
// Controllers have no endpoints of their own.

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/logchute/logchute/broker/internal/auth"
	"github.com/logchute/logchute/broker/internal/errcode"
)

const (
	brokerEndpoints     = 1
	controllerEndpoints = 2
)

func (s *Server) describeCluster(_ context.Context, from client, req *kmsg.DescribeClusterRequest) kmsg.Response {
	// Tools ask on their way to a topic or a group, so any permission will do.
	if !from.MayOnSome(auth.Describe, kmsg.ACLResourceTypeTopic) && !from.MayOnSome(auth.Describe, kmsg.ACLResourceTypeGroup) &&
		!from.MayOnSome(auth.Describe, kmsg.ACLResourceTypeTransactionalId) && from.operations(auth.Cluster()) == 0 {
		err := from.need(auth.Describe, auth.Cluster())
		return &kmsg.DescribeClusterResponse{ErrorCode: errcode.Of(err), ErrorMessage: errcode.Message(err), ControllerID: -1}
	}
	resp := kmsg.NewPtrDescribeClusterResponse()
	if req.Version >= 1 && req.EndpointType != brokerEndpoints {
		resp.ErrorCode = kerr.UnsupportedEndpointType.Code
		if req.EndpointType == controllerEndpoints {
			resp.ErrorCode = kerr.MismatchedEndpointType.Code
		}
		resp.ErrorMessage = new("this is a broker's endpoint: ask it for brokers")
		return resp
	}
	if req.IncludeClusterAuthorizedOperations {
		resp.ClusterAuthorizedOperations = from.operations(auth.Cluster())
	}
	state := s.node.Metadata()
	resp.ClusterID = state.ClusterID().String()
	resp.ControllerID = int32(s.node.ID())
	for _, b := range state.Brokers() {
		if s.listed(b) || req.IncludeFencedBrokers {
			resp.Brokers = append(resp.Brokers, kmsg.DescribeClusterResponseBroker{
				NodeID: int32(b.ID), Host: b.Host, Port: b.Port, Rack: rackOf(b), IsFenced: b.Fenced != 0,
			})
		}
	}
	return resp
}
