package logclient

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/logchute/logchute/plugins/sdk"
)

// ErrNoTransactions is wrapped when a cluster will not let a producer use them.
var ErrNoTransactions = errors.New("the cluster refuses transactions")

// abortPatience is short, since a transaction that is left open times out.
const abortPatience = 2 * time.Second

// transaction is the state of a writer's present one, which begins with its first Flush.
type transaction struct {
	id string
	// bumps is set where the cluster has transaction.version 2. There a batch enlists its
	// own partition, and each transaction has a new epoch, so that no late request of
	// one can be taken for part of the next.
	bumps    bool
	enlisted map[sdk.Partition]bool
	// begun is set once the coordinator may have heard of it.
	begun bool
}

// Transactor returns a [Writer] that writes in transactions, none of which may
// stay open for longer than timeout. By then every earlier producer with that id
// is fenced, and its last transaction has been committed or aborted.
func (c *Client) Transactor(ctx context.Context, id string, timeout time.Duration) (*Writer, error) {
	t := &transaction{id: id, enlisted: map[sdk.Partition]bool{}}
	var w *Writer
	err := c.Patiently(ctx, func() (err error) {
		t.bumps, err = c.bumpsEpochs(ctx)
		return err
	})
	if err == nil {
		w, err = c.newWriter(ctx, t, kgo.TransactionalID(id), kgo.TransactionTimeout(timeout), kgo.ConcurrentTransactionsBackoff(settlePause))
	}
	switch {
	case err == nil && w.id >= 0:
		return w, nil
	case err == nil:
		w.Close()
		err = ErrNoTransactions
	case errors.Is(err, kerr.TransactionalIDAuthorizationFailed), errors.Is(err, kerr.InvalidTransactionTimeout):
		err = fmt.Errorf("%w: %w", ErrNoTransactions, err)
	case errors.Is(err, kerr.CoordinatorNotAvailable):
		err = fmt.Errorf("%w; Apache Kafka has none with fewer brokers than its transaction.state.log.replication.factor", err)
	}
	return nil, fmt.Errorf("take over transactional id %s: %w", id, err)
}

func (c *Client) bumpsEpochs(ctx context.Context) (bool, error) {
	request := kmsg.NewPtrApiVersionsRequest()
	request.ClientSoftwareName, request.ClientSoftwareVersion = "logchute", "1"
	answer, err := request.RequestWith(ctx, c)
	if err != nil {
		return false, err
	}
	return slices.ContainsFunc(answer.FinalizedFeatures, func(f kmsg.ApiVersionsResponseFinalizedFeature) bool {
		return f.Name == "transaction.version" && f.MaxVersionLevel >= 2
	}), kerr.ErrorForCode(answer.ErrorCode)
}

// enlist tells the coordinator, if it needs telling, of the partitions about to be written.
func (w *Writer) enlist(ctx context.Context) error {
	t := w.transaction
	if t == nil {
		return nil
	}
	if t.begun = true; t.bumps {
		return nil
	}
	wanted := map[string][]int32{}
	for _, q := range w.busy {
		if !t.enlisted[q.partition] {
			wanted[q.partition.Topic] = append(wanted[q.partition.Topic], q.partition.Index)
		}
	}
	if len(wanted) == 0 {
		return nil
	}
	request := kmsg.NewPtrAddPartitionsToTxnRequest()
	request.TransactionalID, request.ProducerID, request.ProducerEpoch = t.id, w.id, w.epoch
	for topic, partitions := range wanted {
		request.Topics = append(request.Topics, kmsg.AddPartitionsToTxnRequestTopic{Topic: topic, Partitions: partitions})
	}
	answer, err := request.RequestWith(ctx, w.client)
	if err != nil {
		return err
	}
	for _, topic := range answer.Topics {
		for _, p := range topic.Partitions {
			partition, refusal := sdk.Partition{Topic: topic.Topic, Index: p.Partition}, kerr.ErrorForCode(p.ErrorCode)
			if t.enlisted[partition] = refusal == nil; refusal != nil && !errors.Is(refusal, kerr.OperationNotAttempted) {
				err = fmt.Errorf("%s: %w", partition, refusal)
			}
		}
	}
	if slices.ContainsFunc(w.busy, func(q *queue) bool { return !t.enlisted[q.partition] }) {
		return cmp.Or(err, errNoAnswer)
	}
	return nil
}

// Commit flushes and ends the transaction. It may fail having committed.
func (w *Writer) Commit(ctx context.Context) error {
	if err := w.Flush(ctx); err != nil {
		return err
	}
	return w.end(ctx, true)
}

// Abort tries to end a failed transaction, so that readers need not wait for it to
// time out. The writer is of no more use.
func (w *Writer) Abort(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, abortPatience)
	defer cancel()
	_ = w.end(ctx, false) // Failing that, the next producer of its id does.
}

func (w *Writer) end(ctx context.Context, commit bool) error {
	t := w.transaction
	if !t.begun {
		return nil
	}
	request := kmsg.NewPtrEndTxnRequest()
	request.TransactionalID, request.ProducerID, request.ProducerEpoch, request.Commit = t.id, w.id, w.epoch, commit
	var answer *kmsg.EndTxnResponse
	if err := persist(ctx, faultPatience, func() (again bool, err error) {
		if answer, err = request.RequestWith(ctx, w.client); err == nil {
			err = kerr.ErrorForCode(answer.ErrorCode)
		}
		return worthResending(err), err
	}); err != nil {
		return err
	}
	t.begun = false
	clear(t.enlisted)
	if next := (identity{answer.ProducerID, answer.ProducerEpoch}); t.bumps && next.id >= 0 && next != w.identity {
		for _, o := range w.outlets {
			for _, q := range o.queues {
				q.sequence, q.known = 0, q.known && next.id == w.id
			}
		}
		w.identity = next
	}
	return nil
}
