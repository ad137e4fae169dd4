package node

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/logchute/logchute/broker/internal/batch"
	"github.com/logchute/logchute/broker/internal/errcode"
	"github.com/logchute/logchute/broker/internal/log"
)

const (
	// maintainInterval is how often a log needs [log.Log.Maintain], whose
	// checkpoints keep the recovery from a crash short.
	maintainInterval = time.Second
	// lastCleaning bounds the compaction that holds up a close.
	lastCleaning = time.Second
)

// startCleaning gives upkeep and cleaning a goroutine each, however many
// partitions there are. A long compaction then delays no other log's checkpoint.
func (n *Node) startCleaning(ctx context.Context) {
	n.wg.Go(func() {
		every(ctx, maintainInterval, func() {
			// With nothing counted as committed, retention has nothing to take.
			n.eachLog(ctx, func(l *log.Log, _ batch.Offset) error { return l.Maintain(batch.NoOffset, time.Now()) })
		})
	})
	if n.keepAll {
		return
	}
	n.wg.Go(func() {
		every(ctx, n.settings.RetentionCheckInterval, func() { n.clean(ctx) })
		// A broker that only ever runs for less than the interval would otherwise
		// grow for ever. Cleaning last lets its consumers read first.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastCleaning)
		defer cancel()
		n.clean(ctx)
	})
}

// clean applies retention, and then compaction.
func (n *Node) clean(ctx context.Context) {
	n.eachLog(ctx, func(l *log.Log, committed batch.Offset) error { return l.Maintain(committed, time.Now()) })
	n.eachLog(ctx, func(l *log.Log, committed batch.Offset) error { return l.Compact(ctx, committed, time.Now()) })
}

func every(ctx context.Context, interval time.Duration, work func()) {
	tick := time.NewTicker(interval)
	defer tick.Stop()
	for {
		select {
		case <-tick.C:
			work()
		case <-ctx.Done():
			return
		}
	}
}

// eachLog runs work on each online log in turn, with its high watermark.
func (n *Node) eachLog(ctx context.Context, work func(*log.Log, batch.Offset) error) {
	for _, partitions := range n.view.Load().partitions {
		for _, p := range partitions {
			_, highWatermark, offline := p.readable(batch.NoLeaderEpoch)
			if offline != nil || ctx.Err() != nil {
				continue
			}
			if err := work(p.log, highWatermark); err != nil && ctx.Err() == nil {
				_ = p.storageError(err) // it logs, and no client is waiting
			}
		}
	}
}

// DeleteRecords durably removes the records below an offset, or below the high
// watermark for [Latest], and returns the offset at which the partition starts.
func (p *Partition) DeleteRecords(below batch.Offset) (batch.Offset, error) {
	p.mu.Lock()
	err, deletable, highWatermark := p.offline, p.config.Delete, p.leader.HighWatermark()
	p.mu.Unlock()
	if below == Latest {
		below = highWatermark
	}
	switch {
	case err != nil:
		return batch.NoOffset, err
	case !deletable:
		return batch.NoOffset, errcode.Errorf(kerr.PolicyViolation, "partition %s: its cleanup.policy does not include delete", p.name)
	case below < 0 || below > highWatermark:
		return batch.NoOffset, errcode.Errorf(kerr.OffsetOutOfRange, "partition %s: offset %d is not between 0 and %d", p.name, below, highWatermark)
	}
	if err := p.log.AdvanceStart(below); err != nil {
		return batch.NoOffset, p.storageError(err)
	}
	return p.log.StartOffset(), nil
}
