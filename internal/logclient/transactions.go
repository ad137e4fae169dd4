package logclient

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

// ErrNoTransactions is wrapped when a cluster will not let a producer use them.
var ErrNoTransactions = errors.New("the cluster refuses transactions")

// abortPatience is short, since a transaction that is left open times out.
const abortPatience = 2 * time.Second

// Transactor returns a [Producer] that writes in transactions, none of which may
// stay open for longer than timeout. By then every earlier producer with that id
// is fenced, and its last transaction has been committed or aborted.
func (c *Client) Transactor(ctx context.Context, topic, id string, timeout time.Duration, options ...kgo.Opt) (*Producer, error) {
	p, err := c.Producer(ctx, topic, append(options,
		kgo.TransactionalID(id),
		kgo.TransactionTimeout(timeout),
		// Kafka answers a commit before it is ready for the next transaction.
		kgo.ConcurrentTransactionsBackoff(5*time.Millisecond),
	)...)
	if err != nil {
		return nil, err
	}
	var producerID int64
	err = c.Patiently(ctx, func() (err error) {
		producerID, _, err = p.ProducerID(ctx)
		return err
	})
	switch {
	case err == nil && producerID >= 0:
		return p, nil
	case err == nil:
		err = ErrNoTransactions
	case errors.Is(err, kerr.TransactionalIDAuthorizationFailed), errors.Is(err, kerr.InvalidTransactionTimeout):
		err = fmt.Errorf("%w: %w", ErrNoTransactions, err)
	case errors.Is(err, kerr.CoordinatorNotAvailable):
		err = fmt.Errorf("%w; Apache Kafka has none with fewer brokers than its transaction.state.log.replication.factor", err)
	}
	p.Close()
	return nil, fmt.Errorf("take over transactional id %s: %w", id, err)
}

// Abort tries to end a failed transaction, so that readers need not wait for it to
// time out. The producer is of no more use.
func (p *Producer) Abort(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, abortPatience)
	defer cancel()
	defer context.AfterFunc(ctx, p.Close)()
	if p.AbortBufferedRecords(ctx) == nil {
		_ = p.EndTransaction(ctx, kgo.TryAbort) // Failing that, the next producer of its id does.
	}
}
