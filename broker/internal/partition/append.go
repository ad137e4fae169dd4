package partition

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/logchute/logchute/broker/internal/batch"
	"github.com/logchute/logchute/broker/internal/errcode"
	"github.com/logchute/logchute/broker/internal/log"
	"github.com/logchute/logchute/broker/internal/replica"
)

// Acks says what acknowledges a batch.
type Acks int8

const (
	// AllInSync waits until the batch is committed.
	AllInSync Acks = iota
	// LeaderOnly waits for the leader's disk. A change of leader can lose the batch.
	LeaderOnly
)

// Receipt says where a batch is in the log. It is acknowledged only once
// [Partition.Await] has returned nil.
type Receipt struct {
	Base, End     batch.Offset
	LogAppendTime int64 // or [batch.NoTimestamp]

	// Under any other leadership the same offsets may hold other records.
	leader *replica.Leader
	acks   Acks
}

// Append checks that records is one batch that the topic accepts, and writes it
// without waiting for the disk. A retry of a stored batch gets the first one's
// receipt. believed is the only leader epoch in which to write, or
// [batch.NoLeaderEpoch]. Append changes the header in records, and does not keep the slice.
func (p *Partition) Append(believed batch.LeaderEpoch, records []byte, acks Acks) (Receipt, error) {
	return p.append(believed, records, acks, nil)
}

func (p *Partition) append(believed batch.LeaderEpoch, records []byte, acks Acks, v *log.Verification) (Receipt, error) {
	p.mu.Lock()
	_, err := p.writable(believed, acks)
	config := p.config
	p.mu.Unlock()
	if err != nil {
		return Receipt{}, err
	}
	b, err := batch.Validate(records, batch.Rules{
		MaxBytes: config.MaxMessageBytes, RequireKeys: config.Compact, MaxDecompressedBytes: p.set.cfg.Settings.Limits.DecompressedBytes,
	})
	if err != nil {
		return Receipt{}, p.refusal(err)
	}
	return p.writeBatch(believed, acks, b, v)
}

func (p *Partition) writeBatch(believed batch.LeaderEpoch, acks Acks, b batch.Batch, v *log.Verification) (Receipt, error) {
	return p.write(believed, acks, func(epoch batch.LeaderEpoch, now time.Time) (log.Appended, error) {
		appended, err := p.log.AppendVerified(b, epoch, v, now)
		if err == nil && !appended.Duplicate {
			p.traffic.In.add(b.Count(), len(b))
		}
		return appended, err
	})
}

// write has add append to the log, if and while this replica leads.
func (p *Partition) write(believed batch.LeaderEpoch, acks Acks, add func(batch.LeaderEpoch, time.Time) (log.Appended, error)) (Receipt, error) {
	p.writeMu.Lock()
	defer p.writeMu.Unlock()
	p.mu.Lock()
	leader, err := p.writable(believed, acks)
	epoch := p.assigned.LeaderEpoch
	p.mu.Unlock()
	if err != nil {
		return Receipt{}, err
	}
	appended, err := add(epoch, p.set.cfg.Host.Now())
	if err != nil {
		return Receipt{}, p.storageError(err)
	}
	p.appended()
	return Receipt{Base: appended.Base, End: appended.Last + 1, LogAppendTime: appended.LogAppendTime, leader: leader, acks: acks}, nil
}

func (p *Partition) writable(believed batch.LeaderEpoch, acks Acks) (*replica.Leader, error) {
	leader, err := p.leading(believed)
	if err == nil {
		err = leader.CheckReachable()
	}
	if err == nil && acks == AllInSync {
		err = leader.CheckInSync()
	}
	return leader, err
}

// appended sets about committing the log. Followers copy a batch while the leader
// syncs it, so a commit takes one fsync's time and not two.
func (p *Partition) appended() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.release(false)
	switch {
	case p.offline != nil:
	case p.set.cfg.NoFsync:
		p.synced()
	case p.syncing:
		p.unsynced = true
	default:
		p.syncing = true
		p.set.cfg.Host.Sync(p)
	}
}

// Sync is the group commit. One fsync covers every append before it, and those
// that arrive meanwhile share the next, in which case it returns true. With an
// error the caller should pause first: the disk was not even reached.
func (p *Partition) Sync() (again bool, err error) {
	p.mu.Lock()
	p.unsynced = false
	p.mu.Unlock()
	if _, err = p.log.Sync(); err != nil && errors.Is(p.storageError(err), log.ErrOffline) {
		err = nil
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	p.synced()
	p.tell(false)
	p.syncing = (p.unsynced || err != nil) && p.offline == nil
	return p.syncing, err
}

// synced asks the log how far it is durable, and does not go by what an fsync
// returned: that may be from before a truncation.
func (p *Partition) synced() {
	if p.leader != nil {
		p.leader.Synced(p.log.SyncedOffset())
		p.wake()
	}
}

// Outcome reports whether the wait for a batch is over, and how it ended. After
// an error the batch may still be committed.
func (p *Partition) Outcome(r Receipt) (over bool, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case r.leader.HighWatermark() >= r.End, r.acks == LeaderOnly && r.leader.SyncedOffset() >= r.End:
		return true, nil
	case p.offline != nil:
		return true, p.offline
	case p.leader != r.leader:
		return true, errcode.Errorf(kerr.NotLeaderForPartition, "the leadership of partition %s has moved on", p.name)
	}
	_, err = p.writable(batch.NoLeaderEpoch, r.acks)
	return err != nil, err
}

// Await waits for the [Partition.Outcome] of a batch.
func (p *Partition) Await(ctx context.Context, r Receipt) error {
	return p.until(ctx, func() (bool, error) { return p.Outcome(r) })
}

// until waits for a condition, which it tests at each change of the partition.
func (p *Partition) until(ctx context.Context, over func() (bool, error)) error {
	if done, err := over(); done {
		return err
	}
	w := NewWatcher()
	defer w.Stop()
	w.Watch(p)
	for {
		if done, err := over(); done {
			return err
		}
		select {
		case <-w.Changed():
		case <-ctx.Done():
			return fmt.Errorf("partition %s has not committed the change yet, but still may: %w", p.name, ctx.Err())
		}
	}
}
