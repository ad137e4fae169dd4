package replica

import (
	"slices"
	"time"

	"github.com/logchute/logchute/broker/internal/batch"
	"github.com/logchute/logchute/broker/internal/controller"
	"github.com/logchute/logchute/broker/internal/meta"
)

// TickInterval is how often [Leader.Tick] should be called.
const TickInterval = 500 * time.Millisecond

// follower is what a leader knows of another replica.
type follower struct {
	id            meta.NodeID
	life          meta.BrokerEpoch
	start, synced batch.Offset

	// goal is where the leader's log ended at current, the last tick that found
	// the follower at the goal before. Lag is thus measured at no cost to appends.
	goal    batch.Offset
	current time.Time
	lagging bool
	// joining holds the high watermark for a follower that is within a tick of it.
	// Under steady writes, one that is a little slower than the rest would never
	// get there otherwise.
	joining bool
}

func (l *Leader) follower(id meta.NodeID) *follower {
	if i := slices.IndexFunc(l.followers, func(f follower) bool { return f.id == id }); i >= 0 {
		return &l.followers[i]
	}
	return nil
}

// Heard records a position that [Judge] has found to agree with the log.
func (l *Leader) Heard(id meta.NodeID, life meta.BrokerEpoch, at Position) {
	f := l.follower(id)
	switch {
	case f == nil || life < f.life:
		return
	case life > f.life:
		f.life, f.start, f.synced, f.joining = life, at.Start, at.Synced, false
	default:
		f.start, f.synced = max(f.start, at.Start), max(f.synced, at.Synced)
	}
	l.advance()
}

// Tick measures each follower against the log's end.
func (l *Leader) Tick(s *meta.State, end batch.Offset, maxLag time.Duration, now time.Time) {
	l.stranded = false
	for i := range l.followers {
		f := &l.followers[i]
		lag, reached := now.Sub(f.current), f.synced >= f.goal
		if reached {
			f.goal, f.current = end, now
		}
		f.lagging = !reached && lag > maxLag
		f.joining = reached && lag <= 2*TickInterval && l.admissible(s, f)
		l.stranded = l.stranded || f.lagging && lag > maxLag*3/2 && l.awaits(*f)
	}
	l.advance()
}

// admissible reports whether the controller would let a follower into the ISR.
func (l *Leader) admissible(s *meta.State, f *follower) bool {
	if l.partition.ISR.Has(f.id) || l.partition.Offline.Has(f.id) {
		return false
	}
	b, ok := s.Broker(f.id)
	return ok && b.Epoch == f.life && b.Fenced == 0
}

// Propose works out whether the ISR should change, and reports whether that gave
// a new [Leader.Proposal]. There is one at a time, and only the metadata ends it:
// a request that timed out may still be granted.
func (l *Leader) Propose(s *meta.State, id meta.PartitionID) bool {
	if l.proposal != nil {
		return false
	}
	isr := l.partition.ISR
	var joining map[meta.NodeID]meta.BrokerEpoch
	for i := range l.followers {
		switch f := &l.followers[i]; {
		case f.lagging:
			isr = isr.Without(f.id)
		case f.synced >= max(l.highWatermark, l.epochStart) && l.admissible(s, f):
			if joining == nil {
				joining = map[meta.NodeID]meta.BrokerEpoch{}
			}
			isr, joining[f.id] = isr.With(f.id), f.life
		}
	}
	if slices.Equal(isr, l.partition.ISR) {
		return false
	}
	l.proposal = &controller.Proposal{PartitionID: id, From: l.partition.Epoch, ISR: isr, Joining: joining}
	return true
}

// Proposal returns the change of the ISR that is in flight, or nil.
func (l *Leader) Proposal() *controller.Proposal { return l.proposal }
