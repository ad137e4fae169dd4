package kafka

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/logchute/logchute/broker/internal/batch"
	"github.com/logchute/logchute/broker/internal/errcode"
	"github.com/logchute/logchute/broker/internal/partition"
	"github.com/logchute/logchute/broker/internal/txn"
)

const (
	firstWithAbortable = 11
	// firstThatAdds is the first version that adds its partitions to the transaction.
	firstThatAdds = 12
)

// admission is whether a batch may be appended as part of a transaction.
type admission struct {
	replica *partition.Partition
	guard   partition.Guard
	err     error
}

// admit returns an admission for each batch of a transactional request, in order.
// It asks the coordinator once, about all the partitions where the transaction has
// yet to begin. The connection reads nothing meanwhile, which keeps batches in order.
func (s *Server) admit(ctx context.Context, from client, req *kmsg.ProduceRequest) []admission {
	all, overtaken := s.tryAdmit(ctx, from, req)
	if overtaken {
		all, _ = s.tryAdmit(ctx, from, req)
	}
	return all
}

// tryAdmit also reports whether any guard was [partition.Partition.Overtaken].
func (s *Server) tryAdmit(ctx context.Context, from client, req *kmsg.ProduceRequest) (all []admission, overtaken bool) {
	add := txn.Add{ID: *req.TransactionID, VerifyOnly: req.Version < firstThatAdds}
	var asking []int
	for _, t := range req.Topics {
		for _, asked := range t.Partitions {
			a := admission{guard: partition.NoGuard()}
			a.replica, a.err = s.produceTarget(from, req, t.Topic, asked.Partition)
			// A batch that is damaged, or not transactional, is for the append to judge.
			b, _ := batch.Header(asked.Records)
			if a.err == nil && b != nil && b.Transactional() {
				sender := txn.Producer{ID: b.ProducerID(), Epoch: b.ProducerEpoch()}
				switch a.guard, a.err = a.replica.Guard(sender.ID, sender.Epoch); {
				case a.err != nil || a.guard.Open:
				case len(asking) > 0 && sender != add.Producer:
					a.err = errcode.Errorf(kerr.InvalidRecord, "the transactional batches of one request must have one producer id and epoch")
				default:
					add.Producer, add.Partitions = sender, append(add.Partitions, txn.Partition{Topic: t.Topic, Index: asked.Partition})
					asking = append(asking, len(all))
				}
			}
			all = append(all, a)
		}
	}
	if len(asking) == 0 {
		return all, false
	}
	epoch, err := s.groups.Enlist(ctx, add)
	if errors.Is(err, kerr.CoordinatorNotAvailable) {
		// Every producer retries this code, and knows that nothing was written.
		err = errcode.Errorf(kerr.NotEnoughReplicas, "%v", err)
	}
	for _, i := range asking {
		if all[i].err = writeRefusal(err, req.Version >= firstWithAbortable); err == nil {
			all[i].guard.Verified(epoch)
			overtaken = overtaken || !add.VerifyOnly && all[i].replica.Overtaken(all[i].guard, add.Producer.ID, add.Producer.Epoch)
		}
	}
	return all, overtaken
}
