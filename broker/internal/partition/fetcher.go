package partition

import (
	"errors"
	"sync"

	"github.com/logchute/logchute/broker/internal/log"
	"github.com/logchute/logchute/broker/internal/meta"
	"github.com/logchute/logchute/broker/internal/replica"
)

// Fetcher is a follower's end of the stream to one leader, for as long as one
// connection lasts. Each partition that it follows has one fetch outstanding.
type Fetcher struct {
	set    *Set
	leader meta.NodeID
	wake   func()

	mu    sync.Mutex
	due   []*Partition
	fetch map[*Partition]bool // has all that are due
}

// Follow starts to fetch every partition that leader leads, now or later. wake is
// called, and must not block, when [Fetcher.Next] may have progress to send.
func (s *Set) Follow(leader meta.NodeID, wake func()) *Fetcher {
	f := &Fetcher{set: s, leader: leader, wake: wake, fetch: map[*Partition]bool{}}
	s.mu.Lock()
	s.fetchers[leader] = f
	s.mu.Unlock()
	for _, p := range s.latest.Load().all {
		p.mu.Lock()
		if p.assigned.Leader == leader {
			p.tell(true)
		}
		p.mu.Unlock()
	}
	return f
}

// Close forgets the fetcher.
func (f *Fetcher) Close() {
	f.set.mu.Lock()
	defer f.set.mu.Unlock()
	if f.set.fetchers[f.leader] == f {
		delete(f.set.fetchers, f.leader)
	}
}

// tell has a follower's progress sent to its leader. The caller holds p.mu.
func (p *Partition) tell(fetch bool) {
	if p.offline != nil || p.leader != nil {
		return
	}
	p.set.mu.Lock()
	f := p.set.fetchers[p.assigned.Leader]
	p.set.mu.Unlock()
	if f == nil {
		return
	}
	f.mu.Lock()
	earlier, due := f.fetch[p]
	if f.fetch[p] = fetch || earlier; !due {
		f.due = append(f.due, p)
	}
	f.mu.Unlock()
	f.wake()
}

// Next returns progress to send.
func (f *Fetcher) Next() (Progress, bool) {
	for {
		f.mu.Lock()
		if len(f.due) == 0 {
			f.mu.Unlock()
			return Progress{}, false
		}
		p, fetch := f.due[0], f.fetch[f.due[0]]
		f.due = f.due[1:]
		delete(f.fetch, p)
		f.mu.Unlock()
		if at, ok := p.progress(f.leader, fetch); ok {
			return at, true
		}
	}
}

func (p *Partition) progress(leader meta.NodeID, fetch bool) (Progress, bool) {
	p.writeMu.Lock()
	defer p.writeMu.Unlock()
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.offline != nil || p.assigned.Leader != leader {
		return Progress{}, false
	}
	at := Progress{
		PartitionID: p.id, Version: p.set.latest.Load().state.Version(), LeaderEpoch: p.assigned.LeaderEpoch, Fetch: fetch, Doubt: p.doubt,
		Position: replica.Position{Start: p.log.StartOffset(), Synced: p.log.SyncedOffset(), Committed: p.log.Committed()},
	}
	at.End, at.LastEpoch = p.log.Tail()
	return at, true
}

// Receive takes the leader's answer and its records, which it does not keep.
func (f *Fetcher) Receive(a Answer, records []byte) {
	p := f.set.latest.Load().find(a.PartitionID)
	if p == nil {
		return
	}
	p.writeMu.Lock()
	defer p.writeMu.Unlock()
	p.mu.Lock()
	current := p.offline == nil && p.assigned.Leader == f.leader && p.assigned.LeaderEpoch == a.LeaderEpoch
	p.mu.Unlock()
	if !current {
		return
	}
	var err error
	if end, last := p.log.Tail(); end == a.Offset && last == a.LastEpoch {
		err = p.follow(a, records)
	}
	if err != nil {
		_ = p.storageError(err) // It logs, and no client is waiting.
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	if p.stalled, p.doubt = err != nil, errors.Is(err, log.ErrBadReplica); err == nil {
		p.tell(true)
	}
}

// follow does as the leader says. Nothing else ever shortens a log.
func (p *Partition) follow(a Answer, records []byte) error {
	now := p.set.cfg.Host.Now()
	if a.Kind == replica.Diverges {
		if to := replica.Retreat(a.Verdict, p.log); to >= p.log.StartOffset() && to < a.Offset {
			if committed := p.log.Committed(); to < committed {
				p.logger.Error("dropping committed records that the leader does not have", "from", to, "to", committed)
			}
			return p.log.Truncate(to, now)
		}
	}
	if a.Kind != replica.Agrees {
		return p.log.Reset(a.Start, now)
	}

	if len(records) > 0 {
		err := p.log.Replicate(records, a.Compacted, now)
		if p.appended(); err != nil {
			return err
		}
	}
	p.log.NoteCommitted(a.HighWatermark)
	// Only the leader applies retention, so that all replicas start at one offset.
	if start := min(a.Start, p.log.EndOffset()); start > p.log.StartOffset() {
		return p.log.AdvanceStart(start)
	}
	return nil
}
