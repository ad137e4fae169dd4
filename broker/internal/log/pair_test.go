package log

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/logchute/logchute/broker/internal/batch"
)

// A pair is a leader and a follower, beside all that the leader should hold.
type pair struct {
	t                tb
	rng              *rand.Rand
	leader, follower *fixture
	epoch            batch.LeaderEpoch
	sent             []sentBatch
	records          []record // by offset
	committed        batch.Offset

	// around runs each change to the follower's records. An atomic one is
	// durable on return.
	around func(atomic bool, change func() error)
	seen   map[string]bool
}

type sentBatch struct {
	producer  batch.Producer
	epoch     batch.LeaderEpoch
	base, end batch.Offset
}

func newPair(t tb, seed uint64, seen map[string]bool) *pair {
	config := workloadConfig(seed)
	config.NoFsync, config.CompactionKeys = false, 100
	config.TombstoneRetention = time.Hour // A follower that lags for longer misses deletions.
	p := &pair{t: t, rng: rand.New(rand.NewPCG(seed, 0)), seen: seen}
	p.leader, p.follower = newFixture(t, config), newFixture(t, config)
	p.around = func(_ bool, change func() error) { check(t, change()) }
	return p
}

func (p *pair) step() {
	l, f := p.leader, p.follower
	l.now = l.now.Add(3 * time.Second)
	f.now = l.now
	switch n := p.rng.IntN(24); {
	case n < 8:
		for range 1 + p.rng.IntN(5) {
			p.produce()
		}
	case n < 12:
		p.fetch()
	case n < 14:
		p.around(false, func() error { _, err := f.Sync(); return err })
	case n < 16: // The follower is out of sync, or has all this already.
		l.sync()
		p.committed = l.EndOffset()
	case n < 19:
		p.clean(l, p.committed)
	case n < 20:
		p.clean(f, f.Committed())
	case n < 21:
		check(p.t, f.openOn(f.mem.PowerCut(p.rng)))
	case n < 22:
		check(p.t, l.AdvanceStart(p.committed-batch.Offset(p.rng.IntN(20))))
	default:
		p.failOver()
	}
}

func (p *pair) clean(f *fixture, committed batch.Offset) {
	check(p.t, f.Compact(context.Background(), committed, f.now))
	check(p.t, f.Maintain(committed, f.now))
}

func (p *pair) produce() {
	s := sentBatch{batch.Producer{ID: batch.ProducerID(p.rng.IntN(3))}, p.epoch, batch.Offset(len(p.records)), 0}
	if earlier := p.sentBy(s.producer.ID); len(earlier) > 0 {
		last := earlier[len(earlier)-1]
		s.producer.Sequence = last.producer.Sequence.Add(int32(last.end - last.base))
	}
	for range 1 + p.rng.IntN(3) {
		r := record{batch.Offset(len(p.records)), p.leader.now.UnixMilli() - p.rng.Int64N(5000), fmt.Sprint(p.rng.IntN(6)), ""}
		if p.rng.IntN(5) > 0 {
			r.value = strings.Repeat(fmt.Sprint(p.epoch, r.offset), 1+p.rng.IntN(20))
		}
		p.records = append(p.records, r)
	}
	s.end = batch.Offset(len(p.records))
	p.sent = append(p.sent, s)
	at, err := p.send(s)
	check(p.t, err)
	equal(p.t, "a new batch", at, Appended{s.base, s.end - 1, batch.NoTimestamp, false})
}

func (p *pair) send(s sentBatch) (Appended, error) {
	return p.leader.Append(build(batch.Builder{Producer: &s.producer}, p.records[s.base:s.end]...), p.epoch, p.leader.now)
}

func (p *pair) sentBy(id batch.ProducerID) []sentBatch {
	return slices.DeleteFunc(slices.Clone(p.sent), func(s sentBatch) bool { return s.producer.ID != id })
}

// fetch is one round of the replication protocol. It reports whether the
// follower had caught up already.
func (p *pair) fetch() bool {
	l, f := p.leader, p.follower
	end, epoch := f.Tail()
	if theirs, theirEnd := l.EndOfEpoch(epoch); epoch >= 0 && (theirs != epoch || theirEnd < end) {
		_, ourEnd := f.EndOfEpoch(theirs)
		p.around(true, func() error { return f.Truncate(min(theirEnd, ourEnd), f.now) })
		p.seen["truncation"] = true
		return false
	}
	if start := l.StartOffset(); end < start {
		p.around(true, func() error { return f.Reset(start, f.now) })
		p.seen["reset"], end = true, start
	}
	check(p.t, f.AdvanceStart(l.StartOffset()))
	data := l.stored(end, p.rng.IntN(1500))
	next := end
	for b, err := range batch.All(data) {
		check(p.t, err)
		p.seen["straddle"] = p.seen["straddle"] || b.BaseOffset() < next
		p.seen["gap"] = p.seen["gap"] || b.BaseOffset() > next
		p.seen["empty batch"] = p.seen["empty batch"] || b.Count() == 0
		next = b.LastOffset() + 1
	}
	p.around(false, func() error { return f.Replicate(data, l.CompactedOffset(), f.now) })
	equal(p.t, "the follower's end", f.EndOffset(), next)
	f.NoteCommitted(p.committed)
	return end == l.EndOffset()
}

// failOver brings the follower just into sync, and makes it the leader.
func (p *pair) failOver() {
	agrees := func() bool {
		end, epoch := p.follower.Tail()
		return int(end) <= len(p.records) && (epoch < 0 || epoch == p.epochAt(end-1))
	}
	for rounds := 0; !agrees() || p.follower.EndOffset() < p.committed; rounds++ {
		if p.fetch(); rounds > 1000 {
			p.t.Fatalf("the follower is stuck at %d", p.follower.EndOffset())
		}
	}
	p.follower.sync()
	p.leader, p.follower, p.epoch = p.follower, p.leader, p.epoch+1
	end := p.leader.EndOffset()
	p.records = p.records[:end]
	p.sent = slices.DeleteFunc(p.sent, func(s sentBatch) bool { return s.end > end })
	p.verify(p.leader)

	// No retry is written again, and the last of each producer gets its old answer.
	for id := range batch.ProducerID(3) {
		sent := p.sentBy(id)
		for i, s := range sent {
			if i < len(sent)-retainedBatches || s.base < p.leader.StartOffset() {
				continue
			}
			at, err := p.send(s)
			if !p.leader.opts.Config.Compact || i == len(sent)-1 || err == nil {
				check(p.t, err)
				equal(p.t, "a retry", at, Appended{s.base, s.end - 1, batch.NoTimestamp, true})
			}
		}
	}
}

func (p *pair) epochAt(offset batch.Offset) batch.LeaderEpoch {
	for _, s := range p.sent {
		if offset < s.end {
			return s.epoch
		}
	}
	return batch.NoLeaderEpoch
}

// verify checks a replica that has caught up.
func (p *pair) verify(f *fixture) {
	h := history{records: p.records, synced: batch.Offset(len(p.records)), maxStart: p.committed}
	held := h.verify(f)
	for _, r := range held {
		equal(p.t, fmt.Sprint("epoch at ", r.offset), f.EpochAt(r.offset), p.epochAt(r.offset))
	}
	if len(held) > 0 {
		since := held[p.rng.IntN(len(held))].timestamp
		found, err := f.OffsetForTime(since, everything)
		check(p.t, err)
		first := slices.IndexFunc(held, func(r record) bool { return r.timestamp >= since })
		equal(p.t, "offset for time", found.Offset, held[first].offset)
	}
	equal(p.t, "the committed offset is a lower bound", f.Committed() <= p.committed, true)
}

func (p *pair) run(steps int) {
	for range steps {
		p.step()
	}
	for rounds := 0; !p.fetch(); rounds++ {
		equal(p.t, "the follower is stuck", rounds > 1000, false)
	}
	for _, f := range []*fixture{p.leader, p.follower} {
		p.verify(f)
		f.reopen()
		p.verify(f)
		check(p.t, f.Close())
		equal(p.t, "open files", f.mem.OpenFiles(), 0)
	}
}

func eachSeed(t *testing.T, seeds, soakSeeds uint64, test func(*testing.T, *pair)) {
	if os.Getenv("LOGCHUTE_SOAK") != "" {
		seeds = soakSeeds
	}
	seen, ran := map[string]bool{}, uint64(0)
	for seed := range seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			ran++
			test(t, newPair(t, seed, seen))
		})
	}
	for _, event := range []string{"truncation", "reset", "straddle", "gap", "empty batch"} {
		equal(t, "some seed met a "+event, seen[event] || ran < seeds, true)
	}
}

func TestAFollowerConvergesOnItsLeaderAndCanLead(t *testing.T) {
	eachSeed(t, 60, 1000, func(_ *testing.T, p *pair) { p.run(200) })
}
