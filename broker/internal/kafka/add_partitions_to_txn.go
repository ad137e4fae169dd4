package kafka

// AddPartitionsToTxn, versions 0 to 3.
//
// Adds all of the partitions or none, and answers when that is durable. The later
// versions are for Kafka's brokers to use among themselves.

import (
	"cmp"
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/logchute/logchute/broker/internal/auth"
	"github.com/logchute/logchute/broker/internal/controller"
	"github.com/logchute/logchute/broker/internal/txn"
)

func (s *Server) addPartitionsToTxn(ctx context.Context, from client, req *kmsg.AddPartitionsToTxnRequest) kmsg.Response {
	add := txn.Add{ID: req.TransactionalID, Producer: producer(req.ProducerID, req.ProducerEpoch)}
	denied := from.need(auth.Write, auth.TransactionalID(req.TransactionalID))
	var refusals []error
	for _, t := range req.Topics {
		for _, index := range t.Partitions {
			p := txn.Partition{Topic: t.Topic, Index: index}
			refusal := cmp.Or(denied, from.need(auth.Write, auth.Topic(t.Topic)))
			switch {
			case refusal != nil:
			case controller.IsInternal(t.Topic):
				refusal = kerr.TopicAuthorizationFailed
			case !s.groups.Exists(p):
				refusal = kerr.UnknownTopicOrPartition
			}
			add.Partitions, refusals = append(add.Partitions, p), append(refusals, refusal)
		}
	}
	var err error = kerr.OperationNotAttempted
	if len(refusals) > 0 && !slices.ContainsFunc(refusals, func(err error) bool { return err != nil }) {
		_, err = s.groups.AddPartitions(ctx, add)
	}

	resp := kmsg.NewPtrAddPartitionsToTxnResponse()
	for _, t := range req.Topics {
		out := kmsg.AddPartitionsToTxnResponseTopic{Topic: t.Topic}
		for _, index := range t.Partitions {
			code := fencingCode(cmp.Or(refusals[0], err), req.Version >= 2)
			out.Partitions = append(out.Partitions, kmsg.AddPartitionsToTxnResponseTopicPartition{Partition: index, ErrorCode: code})
			refusals = refusals[1:]
		}
		resp.Topics = append(resp.Topics, out)
	}
	return resp
}
