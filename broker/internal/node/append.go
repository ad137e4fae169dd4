package node

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/logchute/logchute/broker/internal/batch"
	"github.com/logchute/logchute/broker/internal/log"
)

const syncRetryPause = 100 * time.Millisecond

// Receipt says where a batch is in the log. It is committed only once
// [Partition.Await] has returned nil.
type Receipt struct {
	Base, End     batch.Offset
	LogAppendTime int64 // or [batch.NoTimestamp]
}

// Append checks that records is one batch that the topic accepts, and writes it
// without waiting for the disk. A retry of a stored batch gets the first one's
// receipt. Append changes the header in records, and does not keep the slice.
func (p *Partition) Append(records []byte, acksAll bool) (Receipt, error) {
	p.mu.Lock()
	err, config, epoch := p.offline, p.config, p.leader.Epoch()
	if err == nil && acksAll {
		err = p.leader.CheckInSync()
	}
	p.mu.Unlock()
	if err != nil {
		return Receipt{}, err
	}

	b, err := batch.Validate(records, batch.Rules{MaxBytes: config.MaxMessageBytes, RequireKeys: config.Compact})
	if err != nil {
		return Receipt{}, p.refusal(err)
	}
	appended, err := p.log.Append(b, epoch, time.Now())
	if err != nil {
		return Receipt{}, p.storageError(err)
	}
	p.appended(appended.Last + 1)
	return Receipt{Base: appended.Base, End: appended.Last + 1, LogAppendTime: appended.LogAppendTime}, nil
}

// appended sets about committing the log up to end.
func (p *Partition) appended(end batch.Offset) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case p.offline != nil:
	case p.node.noFsync:
		// Appends can get here out of order, and a later one covers an earlier.
		if end > p.leader.HighWatermark() && p.leader.Durable(p.node.id, end) {
			p.wake()
		}
	case p.syncing:
		p.unsynced = true
	default:
		p.syncing = true
		p.background.Go(p.syncLoop)
	}
}

// syncLoop is the group commit. One fsync covers every append before it, and
// those that arrive meanwhile share the next. It ends when there are none, so
// an idle partition has no goroutine.
func (p *Partition) syncLoop() {
	for more := true; more; {
		p.node.syncSlots <- struct{}{}
		p.mu.Lock()
		p.unsynced = false
		p.mu.Unlock()
		end, err := p.log.Sync()
		<-p.node.syncSlots
		if err != nil && !errors.Is(p.storageError(err), log.ErrOffline) {
			// It did not get as far as an fsync, as when descriptors run out.
			time.Sleep(syncRetryPause)
		}

		p.mu.Lock()
		if err == nil && p.leader.Durable(p.node.id, end) {
			p.wake()
		}
		p.syncing = (p.unsynced || err != nil) && p.offline == nil
		more = p.syncing
		p.mu.Unlock()
	}
}

// Await returns nil once the high watermark has passed the batch. After an
// error the batch may still be committed.
func (p *Partition) Await(ctx context.Context, r Receipt) error {
	if done, err := p.committed(r.End); done {
		return err
	}
	w := NewWatcher()
	defer w.Stop()
	w.Watch(p)
	for {
		if done, err := p.committed(r.End); done {
			return err
		}
		select {
		case <-w.Changed():
		case <-ctx.Done():
			return fmt.Errorf("partition %s has not committed the records yet, but still may: %w", p.name, ctx.Err())
		}
	}
}

func (p *Partition) committed(end batch.Offset) (done bool, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.leader.HighWatermark() >= end {
		return true, nil
	}
	return p.offline != nil, p.offline
}

// Commit appends one batch with acks=all, and waits until it is committed.
func (p *Partition) Commit(ctx context.Context, records []byte) (Receipt, error) {
	r, err := p.Append(records, true)
	if err != nil {
		return r, err
	}
	return r, p.Await(ctx, r)
}
