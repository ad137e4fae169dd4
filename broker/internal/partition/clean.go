package partition

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/logchute/logchute/broker/internal/batch"
	"github.com/logchute/logchute/broker/internal/errcode"
)

// Maintain writes the checkpoints that keep the recovery from a crash short. Call
// it about once a second.
func (s *Set) Maintain(ctx context.Context) {
	s.eachLog(ctx, func(p *Partition, _ bool) error { return p.log.Maintain(batch.NoOffset, s.cfg.Host.Now()) })
}

// Clean applies retention where this broker leads, and then compaction everywhere.
// It can take long.
func (s *Set) Clean(ctx context.Context) {
	s.eachLog(ctx, func(p *Partition, leads bool) error {
		if !leads {
			return nil
		}
		return p.log.Maintain(p.log.Committed(), s.cfg.Host.Now())
	})
	s.eachLog(ctx, func(p *Partition, _ bool) error { return p.log.Compact(ctx, p.log.Committed(), s.cfg.Host.Now()) })
}

// eachLog tells each online log its high watermark, and runs work on it.
func (s *Set) eachLog(ctx context.Context, work func(p *Partition, leads bool) error) {
	for _, p := range s.view.Load().all {
		p.mu.Lock()
		online, leads := p.offline == nil, p.leader != nil
		if leads {
			p.log.NoteCommitted(p.leader.HighWatermark())
		}
		p.mu.Unlock()
		if !online || ctx.Err() != nil {
			continue
		}
		if err := work(p, leads); err != nil && ctx.Err() == nil {
			_ = p.storageError(err) // It logs, and no client is waiting.
		}
	}
}

// DeleteRecords durably removes the records below an offset, or below the high
// watermark for [Latest]. It returns the offset at which the partition starts,
// once every replica in sync agrees.
func (p *Partition) DeleteRecords(ctx context.Context, below batch.Offset) (batch.Offset, error) {
	p.mu.Lock()
	leader, err := p.leading(batch.NoLeaderEpoch)
	if err == nil {
		if below == Latest {
			below, err = leader.HighWatermark(), leader.CheckSettled()
		}
		if !p.config.Delete {
			err = errcode.Errorf(kerr.PolicyViolation, "partition %s: its cleanup.policy does not include delete", p.name)
		} else if below < 0 || below > leader.HighWatermark() {
			err = errcode.Errorf(kerr.OffsetOutOfRange, "partition %s: offset %d is not between 0 and %d", p.name, below, leader.HighWatermark())
		}
	}
	p.mu.Unlock()
	if err != nil {
		return batch.NoOffset, err
	}
	if err := p.log.AdvanceStart(below); err != nil {
		return batch.NoOffset, p.storageError(err)
	}
	err = p.until(ctx, func() (bool, error) {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.release(false)
		leader, err := p.leading(leader.Epoch())
		return err != nil || leader.LowWatermark() >= below, err
	})
	if err != nil {
		return batch.NoOffset, err
	}
	return p.log.StartOffset(), nil
}
