package kafka

// DescribeTransactions, version 0.
//
// Describes the latest transaction of each transactional id. One that is ending
// lists all of its partitions, also those that have their marker.

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/logchute/logchute/broker/internal/auth"
	"github.com/logchute/logchute/broker/internal/errcode"
	"github.com/logchute/logchute/broker/internal/txn"
)

func (s *Server) describeTransactions(ctx context.Context, from client, req *kmsg.DescribeTransactionsRequest) kmsg.Response {
	resp := kmsg.NewPtrDescribeTransactionsResponse()
	for _, id := range distinct(req.TransactionalIDs, func(id string) string { return id }) {
		var t txn.Transaction
		err := from.need(auth.Describe, auth.TransactionalID(id))
		if err == nil {
			t, err = s.groups.DescribeTransaction(ctx, id)
		}
		out := kmsg.DescribeTransactionsResponseTransactionState{TransactionalID: id, ErrorCode: errcode.Of(err)}
		if err == nil {
			out.State, out.TimeoutMillis, out.StartTimestamp = t.State.String(), int32(t.Timeout.Milliseconds()), t.StartedMillis()
			out.ProducerID, out.ProducerEpoch = int64(t.Producer.ID), int16(t.Producer.Epoch)
		}
		for _, topic := range t.Topics() {
			if from.May(auth.Describe, auth.Topic(topic.Topic)) {
				out.Topics = append(out.Topics, kmsg.DescribeTransactionsResponseTransactionStateTopic(topic))
			}
		}
		resp.TransactionStates = append(resp.TransactionStates, out)
	}
	return resp
}
