package node

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/logchute/logchute/broker/internal/batch"
	"github.com/logchute/logchute/broker/internal/errcode"
	"github.com/logchute/logchute/broker/internal/log"
)

// maintainInterval is how often a log needs [log.Log.Maintain], whose
// checkpoints keep the recovery from a crash short.
const maintainInterval = time.Second

// startCleaning gives retention and compaction a goroutine each, however many
// partitions there are. A long compaction then delays no other log's checkpoint.
func (n *Node) startCleaning(ctx context.Context) {
	interval := n.settings.RetentionCheckInterval
	n.wg.Go(func() {
		n.everyLog(ctx, min(interval, maintainInterval), (*log.Log).Maintain)
	})
	n.wg.Go(func() {
		n.everyLog(ctx, interval, func(l *log.Log, committed batch.Offset, now time.Time) error {
			return l.Compact(ctx, committed, now)
		})
	})
}

// everyLog runs work on each online log in turn, at every interval.
func (n *Node) everyLog(ctx context.Context, interval time.Duration, work func(*log.Log, batch.Offset, time.Time) error) {
	tick := time.NewTicker(interval)
	defer tick.Stop()
	for {
		select {
		case <-tick.C:
		case <-ctx.Done():
			return
		}
		for _, partitions := range n.view.Load().partitions {
			for _, p := range partitions {
				_, highWatermark, offline := p.readable(batch.NoLeaderEpoch)
				if offline != nil || ctx.Err() != nil {
					continue
				}
				if err := work(p.log, highWatermark, time.Now()); err != nil && ctx.Err() == nil {
					_ = p.storageError(err) // it logs, and no client is waiting
				}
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
