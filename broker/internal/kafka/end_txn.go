package kafka

// EndTxn, versions 0 to 5.
//
// Succeeds once the decision is durable. It waits up to a second more for the
// markers, so what a client has committed is normally readable at once. Version 5
// gives the producer a new epoch, and a new id when those run out.

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/logchute/logchute/broker/internal/auth"
	"github.com/logchute/logchute/broker/internal/errcode"
	"github.com/logchute/logchute/broker/internal/txn"
)

func (s *Server) endTxn(ctx context.Context, from client, req *kmsg.EndTxnRequest) kmsg.Response {
	if err := from.need(auth.Write, auth.TransactionalID(req.TransactionalID)); err != nil {
		return &kmsg.EndTxnResponse{ErrorCode: errcode.Of(err), ProducerID: -1, ProducerEpoch: -1}
	}
	next, err := s.groups.EndTransaction(ctx, txn.End{
		ID: req.TransactionalID, Producer: producer(req.ProducerID, req.ProducerEpoch), Commit: req.Commit, Bump: req.Version >= 5,
	})
	return &kmsg.EndTxnResponse{ErrorCode: fencingCode(err, req.Version >= 2), ProducerID: int64(next.ID), ProducerEpoch: int16(next.Epoch)}
}
