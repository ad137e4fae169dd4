package sink

import (
	"context"
	"maps"
	"sync"

	"github.com/logchute/logchute/plugins/sdk"
)

// Stats counts a sink's records in this process.
type Stats struct {
	sdk.CommitResult
	// Read counts the records committed or held by a writer, and Lag the offsets
	// still to read.
	Read, Lag int64
	// Filtered and Dead count only what is committed.
	Filtered, Dead int64
	// Taken never falls: it counts again the records that a failure had read again.
	Taken int64
}

// progress is what a sink's tasks share: how far they are, and how far they
// have been asked to go.
type progress struct {
	// goalSet ends when there is a goal.
	goalSet    context.Context
	announce   context.CancelFunc
	landedMore chan struct{}

	mu     sync.Mutex
	totals Stats
	open   map[*session]Stats // Read and Lag, before commit
	// held tallies what the writers have taken since their last commits.
	held   map[sdk.Partition]tally
	landed map[sdk.Partition]sdk.Position
	target map[sdk.Partition]sdk.Position
}

func newProgress() *progress {
	p := &progress{
		landedMore: make(chan struct{}, 1),
		open:       map[*session]Stats{},
		held:       map[sdk.Partition]tally{},
		landed:     map[sdk.Partition]sdk.Position{},
	}
	p.goalSet, p.announce = context.WithCancel(context.Background())
	return p
}

func (p *progress) stats() Stats {
	p.mu.Lock()
	defer p.mu.Unlock()
	stats := p.totals
	for _, open := range p.open {
		stats.Read += open.Read
		stats.Lag += open.Lag
	}
	return stats
}

func (p *progress) reading(s *session, read, lag int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.open[s] = Stats{Read: read, Lag: lag}
}

func (p *progress) took(batch sdk.SinkBatch) {
	p.mu.Lock()
	defer p.mu.Unlock()
	held := p.held[batch.Partition]
	if held.topicID != batch.From.TopicID || held.to != batch.From.Offset {
		held = tallyAt(batch.From)
	}
	p.held[batch.Partition] = held.plus(batch)
	p.totals.Taken += int64(len(batch.Records))
}

func (p *progress) tally(partition sdk.Partition) tally {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.held[partition]
}

func (p *progress) position(partition sdk.Partition) sdk.Position {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.landed[partition]
}

func (p *progress) committed(s *session, result sdk.CommitResult, counts counts) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.open[s] = Stats{Lag: p.open[s].Lag}
	p.totals.Read += counts.read
	p.totals.Filtered += counts.filtered
	p.totals.Dead += counts.dead
	p.totals.Landed += result.Landed
	p.totals.Rescued += result.Rescued
	p.totals.Tombstones += result.Tombstones
	p.totals.Late += result.Late
	p.totals.Files += result.Files
}

func (p *progress) closed(s *session) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.open, s)
}

func (p *progress) land(positions map[sdk.Partition]sdk.Position) {
	p.mu.Lock()
	defer p.mu.Unlock()
	maps.Copy(p.landed, positions)
	for partition := range positions {
		delete(p.held, partition)
	}
	select {
	case p.landedMore <- struct{}{}:
	default:
	}
}

func (p *progress) setGoal(goal map[sdk.Partition]sdk.Position) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.target = goal
	p.announce()
}

// goal is nil until the sink is drained.
func (p *progress) goal() map[sdk.Partition]sdk.Position {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.target
}

// reachedGoal needs word of every partition, an empty one too, so that a run
// with nothing to land still finds out whether it could have.
func (p *progress) reachedGoal() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	for partition, goal := range p.target {
		if landed := p.landed[partition]; landed.TopicID != goal.TopicID || landed.Offset < goal.Offset {
			return false
		}
	}
	return true
}
