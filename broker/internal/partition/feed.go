package partition

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"sync"

	"github.com/logchute/logchute/broker/internal/batch"
	"github.com/logchute/logchute/broker/internal/log"
	"github.com/logchute/logchute/broker/internal/meta"
	"github.com/logchute/logchute/broker/internal/replica"
)

// answerBytes is the most that one partition sends before the others get a turn.
const answerBytes = 4 << 20

// Progress is a follower's word on one partition. It sends one only when
// something has changed, so idle partitions cost nothing.
type Progress struct {
	meta.PartitionID
	// Version is that of the metadata in which it follows LeaderEpoch. A leader
	// that is behind it waits, and one that is ahead leaves it to catch up.
	Version     meta.Version
	LeaderEpoch batch.LeaderEpoch
	replica.Position
	// Fetch asks for one [Answer], whenever there is something to say.
	Fetch bool
	// Doubt says that the last one seemed damaged.
	Doubt bool
}

// Answer is a leader's reply to a [Progress].
type Answer struct {
	meta.PartitionID
	// These three are the Progress's, and the answer holds for no other.
	LeaderEpoch, LastEpoch batch.LeaderEpoch
	Offset                 batch.Offset

	replica.Verdict
	Start, HighWatermark, Compacted batch.Offset
}

// Feed is a leader's end of the stream from one life of one follower.
type Feed struct {
	set      *Set
	follower meta.NodeID
	life     meta.BrokerEpoch
	wake     func()

	mu    sync.Mutex
	early map[meta.PartitionID]Progress // waiting for the metadata, or for a log to open
	due   []fetch
}

// fetch is a follower's request that has yet to be answered.
type fetch struct {
	Progress
	feed      *Feed
	partition *Partition
	leader    *replica.Leader
}

// Feed starts to serve a follower. wake is called, and must not block, when
// [Feed.Next] may have an answer.
func (s *Set) Feed(follower meta.NodeID, life meta.BrokerEpoch, wake func()) *Feed {
	f := &Feed{set: s, follower: follower, life: life, wake: wake, early: map[meta.PartitionID]Progress{}}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.feeds = append(s.feeds, f)
	return f
}

// Close forgets the feed. Its parked fetches give way to those of its successor.
func (f *Feed) Close() {
	f.set.mu.Lock()
	defer f.set.mu.Unlock()
	f.set.feeds = slices.DeleteFunc(slices.Clone(f.set.feeds), func(other *Feed) bool { return other == f })
}

// Receive takes a follower's progress.
func (f *Feed) Receive(at Progress) {
	for {
		v := f.set.view.Load()
		if p := v.find(at.PartitionID); p != nil && p.hear(f, at) || f.keep(v, at) {
			return
		}
	}
}

// keep holds progress that v has no use for, if a later view might. It returns
// false if there is a later view already.
func (f *Feed) keep(v *view, at Progress) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.set.view.Load() != v {
		return false
	}
	p, _ := v.state.Partition(at.PartitionID)
	if v.state.Version() >= at.Version && (p.Leader != f.set.cfg.Node || p.LeaderEpoch != at.LeaderEpoch) {
		return true
	}
	if kept, ok := f.early[at.PartitionID]; ok && kept.LeaderEpoch > at.LeaderEpoch {
		return true
	} else if ok && kept.LeaderEpoch == at.LeaderEpoch {
		at.Fetch, at.Synced = at.Fetch || kept.Fetch, min(max(at.Synced, kept.Synced), at.End)
	}
	f.early[at.PartitionID] = at
	return true
}

// recheck offers what was kept to a new view.
func (f *Feed) recheck() {
	f.mu.Lock()
	early := slices.SortedFunc(maps.Values(f.early), func(a, b Progress) int {
		return cmp.Or(slices.Compare(a.Topic[:], b.Topic[:]), cmp.Compare(a.Index, b.Index))
	})
	clear(f.early)
	f.mu.Unlock()
	for _, at := range early {
		f.Receive(at)
	}
}

func (f *Feed) push(asked fetch) {
	f.mu.Lock()
	f.due = append(f.due, asked)
	f.mu.Unlock()
	f.wake()
}

// Next returns an answer and the records that go with it, which must be closed.
func (f *Feed) Next() (_ Answer, records log.Span, ok bool) {
	for {
		f.mu.Lock()
		if len(f.due) == 0 {
			f.mu.Unlock()
			return Answer{}, log.Span{}, false
		}
		asked := f.due[0]
		f.due = f.due[1:]
		f.mu.Unlock()
		if a, records, ok := asked.partition.answer(asked); ok {
			return a, records, true
		}
	}
}

// Unsent says that the records of an answer could not be sent. If the disk is to
// blame they would end every stream, so they are verified before the next try.
func (f *Feed) Unsent(a Answer) {
	if p := f.set.view.Load().find(a.PartitionID); p != nil {
		p.unsent.Store(&a.Offset)
	}
}

// hear takes progress that is meant for this leadership, and refuses any other.
func (p *Partition) hear(f *Feed, at Progress) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.leader == nil || p.leader.Epoch() != at.LeaderEpoch || !p.assigned.Replicas.Has(f.follower) {
		return false
	}
	agrees := replica.Judge(at.Position, p.log).Kind == replica.Agrees
	if agrees {
		high, low := p.leader.HighWatermark(), p.leader.LowWatermark()
		p.leader.Heard(f.follower, f.life, at.Position)
		p.propose()
		if p.leader.HighWatermark() > high || p.leader.LowWatermark() > low {
			p.wake()
		}
	}
	if asked := (fetch{at, f, p, p.leader}); at.Fetch && (!agrees || p.hasNews(asked, false)) {
		f.push(asked)
	} else if at.Fetch {
		p.park(asked)
	}
	return true
}

// hasNews reports whether a follower lacks something. It is in no hurry for the
// high watermark, which would otherwise cost a round trip for every commit.
func (p *Partition) hasNews(asked fetch, leisure bool) bool {
	return asked.End < p.log.EndOffset() || asked.Start < p.log.StartOffset() || leisure && asked.Committed < p.leader.HighWatermark()
}

func (p *Partition) park(asked fetch) {
	// A fetch that is sent again supersedes the first. So does any from a later
	// connection, which only the follower can tell from an earlier one.
	p.parked = slices.DeleteFunc(p.parked, func(other fetch) bool {
		return other.feed == asked.feed && other.End <= asked.End || !p.set.feeding(other.feed)
	})
	p.parked = append(p.parked, asked)
}

func (s *Set) feeding(f *Feed) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Contains(s.feeds, f)
}

// release hands back to their feeds the parked fetches that there is news for.
func (p *Partition) release(leisure bool) {
	p.parked = slices.DeleteFunc(p.parked, func(asked fetch) bool {
		news := p.hasNews(asked, leisure)
		if news {
			asked.feed.push(asked)
		}
		return news
	})
}

func (p *Partition) answer(asked fetch) (a Answer, records log.Span, ok bool) {
	a = Answer{
		PartitionID: p.id, LeaderEpoch: asked.LeaderEpoch, LastEpoch: asked.LastEpoch, Offset: asked.End,
		Verdict: replica.Judge(asked.Position, p.log),
	}
	var err error
	if a.Kind == replica.Agrees {
		records, err = p.log.Read(asked.End, p.log.EndOffset(), answerBytes, true)
	}
	if unsent := p.unsent.Load(); unsent != nil && *unsent == asked.End {
		asked.Doubt = true
	}
	if err == nil && asked.Doubt {
		err = p.verify(&records)
	}
	a.Start, a.Compacted = p.log.StartOffset(), p.log.CompactedOffset()
	if err != nil {
		_ = p.storageError(err) // It logs what matters, and the next tick tries again.
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	// Had the leadership ended meanwhile, what was read might be another leader's.
	if p.leader == asked.leader && err == nil {
		a.HighWatermark = p.leader.HighWatermark()
		return a, records, true
	}
	if p.leader == asked.leader {
		p.park(asked)
	}
	records.Close()
	return Answer{}, log.Span{}, false
}

// verify reads records that are otherwise sent unseen, so that a leader learns of
// its own damage and gives way to a replica that has none.
func (p *Partition) verify(records *log.Span) error {
	data, err := records.AppendTo(nil)
	if err != nil {
		return err
	}
	for _, err := range batch.All(data) {
		if errors.Is(err, batch.ErrCorrupt) {
			return &log.CorruptionError{Path: p.set.folders.path(p.name), Cause: err}
		}
	}
	return nil
}
