package kafka

// AddOffsetsToTxn, versions 0 to 4.
//
// Adds to a transaction the partition of __consumer_offsets that a group hashes to.

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/logchute/logchute/broker/internal/errcode"
	"github.com/logchute/logchute/broker/internal/txn"
)

func (s *Server) addOffsetsToTxn(ctx context.Context, from client, req *kmsg.AddOffsetsToTxnRequest) kmsg.Response {
	if err := from.needToCommit(req.TransactionalID, req.Group); err != nil {
		return &kmsg.AddOffsetsToTxnResponse{ErrorCode: errcode.Of(err)}
	}
	p, err := s.groups.OffsetsPartition(ctx, req.Group)
	if err == nil {
		_, err = s.groups.AddPartitions(ctx, txn.Add{
			ID: req.TransactionalID, Producer: producer(req.ProducerID, req.ProducerEpoch), Partitions: []txn.Partition{p},
		})
	}
	return &kmsg.AddOffsetsToTxnResponse{ErrorCode: fencingCode(err, req.Version >= 2)}
}
