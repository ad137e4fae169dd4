package source

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/logchute/logchute/internal/logclient"
	"github.com/logchute/logchute/plugins/sdk"
)

// transactionTimeout is how long the open transaction of a worker that is gone for
// good can hold back the readers of its topic.
const transactionTimeout = 10 * time.Second

// lane is the way into the log for the splits whose positions share a partition.
// It is what workers hand to each other, and so what a transactional id names.
type lane struct {
	writer    *logclient.Writer
	topic     *logclient.Outlet
	positions *positions
}

// openLane fences a partition's last holder, and only then reads its positions:
// until it is fenced, it could still move them.
func (s *Source) openLane(ctx context.Context, partition sdk.Partition) (*lane, error) {
	writer, err := s.openWriter(ctx, partition)
	if errors.Is(err, logclient.ErrNoTransactions) {
		return nil, sdk.Permanent(fmt.Errorf("%w; allow them there, or do without: "+
			"set delivery: at-least-once, or on an http source idempotency_window: 0s", err))
	} else if err != nil {
		return nil, err
	}
	l := &lane{writer: writer}
	if l.topic, err = writer.Outlet(ctx, s.cfg.Topic); err == nil {
		l.positions, err = s.loadPositions(ctx, partition)
	}
	if err == nil {
		l.positions.outlet, err = writer.Outlet(ctx, partition.Topic)
	}
	if err != nil {
		writer.Close()
		return nil, err
	}
	return l, nil
}

func (s *Source) openWriter(ctx context.Context, partition sdk.Partition) (*logclient.Writer, error) {
	if !s.transactional() {
		return s.client.Writer(ctx)
	}
	holder := fmt.Sprint(partition.Index)
	if s.cfg.Local {
		holder = s.cfg.Group.Worker
	}
	return s.client.Transactor(ctx, s.cfg.Group.Name+"."+holder, s.overruns.timeout())
}

// overruns counts the transactions in a row that failed after their time was up.
type overruns struct{ atomic.Int32 }

// timeout takes one overrun for an outage, and more for a log so slow that no
// transaction would ever finish. It stays within what Kafka allows by default.
func (o *overruns) timeout() time.Duration {
	return transactionTimeout << min(max(o.Load()-1, 0), 6)
}

func (o *overruns) note(took time.Duration, err error) {
	switch {
	case err == nil:
		o.Store(0)
	case took >= transactionTimeout:
		o.Add(1)
	}
}

// awaitReadable waits until no open transaction hides what the topic holds now. A
// commit can return before its markers are written, and another producer's
// transaction hides all that follows it.
func (s *Source) awaitReadable(ctx context.Context) error {
	written, err := s.client.Written(ctx, s.cfg.Topic)
	if err != nil {
		return err
	}
	began := time.Now()
	for _, partition := range written.Sorted() {
		for {
			wait, cancel := context.WithTimeout(ctx, stallWarning)
			err := s.client.AwaitStable(wait, partition, written.Partitions[partition].End)
			stalled := wait.Err() != nil && ctx.Err() == nil
			if cancel(); err == nil {
				break
			} else if !stalled {
				return err
			}
			if s.cfg.RetryFor > 0 && time.Since(began) >= s.cfg.RetryFor {
				return sdk.Permanent(fmt.Errorf("all is committed, but after %s an open transaction still hides records of %s; "+
					"run again once its producer has ended it", s.cfg.RetryFor, partition))
			}
			s.cfg.Log.Warn("waiting for a transaction that hides records from readers", "partition", partition)
		}
	}
	return nil
}
