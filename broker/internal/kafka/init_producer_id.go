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

	"github.com/logchute/logchute/broker/internal/txn"
)

func (s *Server) initProducerID(ctx context.Context, _ client, req *kmsg.InitProducerIDRequest) kmsg.Response {
	var p txn.Producer
	var err error
	if req.TransactionalID != nil {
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
