package kafka

// InitProducerID, versions 0 to 4.
//
// Gives an idempotent producer an id that the cluster has never given before,
// also when it asks to bump its epoch. There are no transactions: a
// transactional id gets UNSUPPORTED_VERSION, which clients do not retry.

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/logchute/logchute/broker/internal/batch"
)

func (s *Server) initProducerID(ctx context.Context, from client, req *kmsg.InitProducerIDRequest) kmsg.Response {
	resp := kmsg.NewPtrInitProducerIDResponse()
	resp.ProducerID, resp.ProducerEpoch = int64(batch.NoProducerID), int16(batch.NoProducerEpoch)
	if req.TransactionalID != nil {
		s.logger.Warn("refused a producer: transactions are not supported; unset its transactional.id",
			"client", from.host, "client_id", from.id, "transactional_id", *req.TransactionalID)
		resp.ErrorCode = kerr.UnsupportedVersion.Code
		return resp
	}
	id, err := s.node.NewProducerID(ctx)
	if err != nil {
		// Clients retry this code, and a block of ids that was lost harms nothing.
		resp.ErrorCode = kerr.CoordinatorLoadInProgress.Code
		return resp
	}
	resp.ProducerID, resp.ProducerEpoch = int64(id), 0
	return resp
}
