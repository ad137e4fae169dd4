package kafka

// TxnOffsetCommit, versions 0 to 5.
//
// Stores offsets that take effect if the transaction commits. From version 3 it
// checks the member and generation, and version 5 needs no AddOffsetsToTxn.

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/logchute/logchute/broker/internal/auth"
	"github.com/logchute/logchute/broker/internal/errcode"
)

func (s *Server) txnOffsetCommit(ctx context.Context, from client, req *kmsg.TxnOffsetCommitRequest) kmsg.Response {
	resp := kmsg.NewPtrTxnOffsetCommitResponse()
	refuse := func(topics []kmsg.TxnOffsetCommitRequestTopic, err error) kmsg.Response {
		for _, t := range topics {
			out := kmsg.TxnOffsetCommitResponseTopic{Topic: t.Topic}
			for _, p := range t.Partitions {
				out.Partitions = append(out.Partitions, kmsg.TxnOffsetCommitResponseTopicPartition{Partition: p.Partition, ErrorCode: errcode.Of(err)})
			}
			resp.Topics = append(resp.Topics, out)
		}
		return resp
	}
	if err := from.needToCommit(req.TransactionalID, req.Group); err != nil {
		return refuse(req.Topics, err)
	}
	var denied []kmsg.TxnOffsetCommitRequestTopic
	req.Topics, denied = splitTopics(from, auth.Read, req.Topics, func(t kmsg.TxnOffsetCommitRequestTopic) string { return t.Topic })
	if answer, err := s.groups.CommitInTransaction(ctx, req, req.Version < 5); err != nil {
		refuse(req.Topics, writeRefusal(err, req.Version >= 4))
	} else {
		resp = answer.(*kmsg.TxnOffsetCommitResponse)
	}
	return refuse(denied, kerr.TopicAuthorizationFailed)
}
