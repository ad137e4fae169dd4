package kafka

// TxnOffsetCommit, versions 0 to 5.
//
// Stores offsets that take effect if the transaction commits. From version 3 it
// checks the member and generation, and version 5 needs no AddOffsetsToTxn.

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/logchute/logchute/broker/internal/errcode"
)

func (s *Server) txnOffsetCommit(ctx context.Context, _ client, req *kmsg.TxnOffsetCommitRequest) kmsg.Response {
	answer, err := s.groups.CommitInTransaction(ctx, req, req.Version < 5)
	if err == nil {
		return answer
	}
	code := errcode.Of(writeRefusal(err, req.Version >= 4))
	resp := kmsg.NewPtrTxnOffsetCommitResponse()
	for _, t := range req.Topics {
		out := kmsg.TxnOffsetCommitResponseTopic{Topic: t.Topic}
		for _, p := range t.Partitions {
			out.Partitions = append(out.Partitions, kmsg.TxnOffsetCommitResponseTopicPartition{Partition: p.Partition, ErrorCode: code})
		}
		resp.Topics = append(resp.Topics, out)
	}
	return resp
}
