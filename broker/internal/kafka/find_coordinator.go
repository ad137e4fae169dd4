package kafka

// FindCoordinator, versions 0 to 4.
//
// Names the leader of the partition of __consumer_offsets that a group hashes to,
// or of __transaction_state for a transactional id, and from version 4 does so for
// several. The first request creates the topic and waits for it.

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/logchute/logchute/broker/internal/auth"
	"github.com/logchute/logchute/broker/internal/errcode"
)

const (
	groupCoordinator       = 0
	transactionCoordinator = 1
)

func (s *Server) findCoordinator(ctx context.Context, from client, req *kmsg.FindCoordinatorRequest) kmsg.Response {
	if req.Version < 4 {
		c := s.coordinatorOf(ctx, from, req.CoordinatorType, req.CoordinatorKey)
		return &kmsg.FindCoordinatorResponse{ErrorCode: c.ErrorCode, ErrorMessage: c.ErrorMessage, NodeID: c.NodeID, Host: c.Host, Port: c.Port}
	}
	resp := kmsg.NewPtrFindCoordinatorResponse()
	for _, key := range distinct(req.CoordinatorKeys, func(key string) string { return key }) {
		resp.Coordinators = append(resp.Coordinators, s.coordinatorOf(ctx, from, req.CoordinatorType, key))
	}
	return resp
}

func (s *Server) coordinatorOf(ctx context.Context, from client, kind int8, key string) kmsg.FindCoordinatorResponseCoordinator {
	refuse := func(err error) kmsg.FindCoordinatorResponseCoordinator {
		return kmsg.FindCoordinatorResponseCoordinator{Key: key, NodeID: -1, Port: -1, ErrorCode: errcode.Of(err), ErrorMessage: errcode.Message(err)}
	}
	find, on := s.groups.Find, auth.Group(key)
	if kind == transactionCoordinator {
		find, on = s.groups.FindTransactions, auth.TransactionalID(key)
	} else if kind != groupCoordinator {
		return refuse(errcode.Errorf(kerr.InvalidRequest, "this broker coordinates consumer groups and transactions: it has no share groups"))
	}
	if err := from.need(auth.Describe, on); err != nil {
		return refuse(err)
	}
	b, err := find(ctx, key)
	if err != nil {
		return refuse(err)
	}
	return kmsg.FindCoordinatorResponseCoordinator{Key: key, NodeID: int32(b.ID), Host: b.Host, Port: b.Port}
}
