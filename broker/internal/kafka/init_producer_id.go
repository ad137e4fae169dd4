package kafka

// InitProducerID, versions 0 to 5.
//
// Gives an idempotent producer an id that the cluster has never given before,
// also when it asks to bump its epoch. With a transactional id, it fences the
// producer that had it, and answers once that one's transaction has ended.

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/logchute/logchute/broker/internal/auth"
	"github.com/logchute/logchute/broker/internal/txn"
)

func (s *Server) initProducerID(ctx context.Context, from client, req *kmsg.InitProducerIDRequest) kmsg.Response {
	var p txn.Producer
	err := needToProduce(from, req.TransactionalID)
	if err != nil {
		p = txn.Nobody()
	} else if req.TransactionalID != nil {
		p, err = s.groups.InitProducer(ctx, txn.Init{
			ID: *req.TransactionalID, Producer: producer(req.ProducerID, req.ProducerEpoch),
			Timeout: time.Duration(req.TransactionTimeoutMillis) * time.Millisecond,
		})
	} else if p.ID, err = s.node.NewProducerID(ctx); err != nil {
		// Clients retry this code, and a block of ids that was lost harms nothing.
		p, err = txn.Nobody(), kerr.CoordinatorLoadInProgress
	}
	return &kmsg.InitProducerIDResponse{ErrorCode: fencingCode(err, req.Version >= 4), ProducerID: int64(p.ID), ProducerEpoch: int16(p.Epoch)}
}

func needToProduce(from client, transactionalID *string) error {
	switch {
	case transactionalID != nil:
		return from.need(auth.Write, auth.TransactionalID(*transactionalID))
	case from.MayOnSome(auth.Write, kmsg.ACLResourceTypeTopic):
		return nil
	}
	return from.need(auth.IdempotentWrite, auth.Cluster())
}
