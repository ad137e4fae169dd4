package log

import (
	"context"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/logchute/logchute/broker/internal/batch"
)

// A writer is a transactional producer that gets a new epoch for each transaction.
type writer struct {
	f *fixture
	batch.Producer
}

func (f *fixture) writer(id batch.ProducerID) *writer { return &writer{f, batch.Producer{ID: id}} }

func (w *writer) try(v *Verification, key, value string) error {
	b := build(batch.Builder{Producer: &w.Producer, Transactional: true}, record{0, w.f.now.UnixMilli(), key, value})
	_, err := w.f.AppendVerified(b, 0, v, w.f.now)
	if err == nil {
		w.Sequence++
	}
	return err
}

func (w *writer) put(key, value string) {
	w.f.t.Helper()
	check(w.f.t, w.try(&Verification{Since: w.f.EndOffset()}, key, value))
}

func (w *writer) end(commit bool) batch.Marker {
	w.f.t.Helper()
	w.Epoch, w.Sequence = w.Epoch+1, 0
	m := batch.Marker{ProducerID: w.ID, ProducerEpoch: w.Epoch, Commit: commit, Bumped: true}
	w.f.mark(m)
	return m
}

func (f *fixture) mark(m batch.Marker) Appended {
	f.t.Helper()
	appended, err := f.AppendMarker(m, 0, f.now)
	check(f.t, err)
	return appended
}

func (f *fixture) stable() batch.Offset {
	_, stable := f.Readable(f.EndOffset())
	return stable
}

// readCommitted reads as Kafka's consumers do, knowing only what each fetch says.
func (f *fixture) readCommitted(maxBytes int) (records []record) {
	f.t.Helper()
	for from := f.StartOffset(); ; {
		span, err := f.Read(from, f.stable(), maxBytes, true)
		check(f.t, err)
		aborted := span.Aborted(from)
		data, err := span.AppendTo(nil)
		span.Close()
		if check(f.t, err); len(data) == 0 {
			return records
		}
		skipping := map[batch.ProducerID]bool{}
		for b, err := range batch.All(data) {
			check(f.t, err)
			aborted = slices.DeleteFunc(aborted, func(t Transaction) bool {
				skipping[t.Producer] = skipping[t.Producer] || t.First <= b.LastOffset()
				return t.First <= b.LastOffset()
			})
			if m, ok := b.Marker(); ok && !m.Commit {
				delete(skipping, m.ProducerID)
			}
			for r, err := range b.Records() {
				if check(f.t, err); !b.Control() && !skipping[b.ProducerID()] {
					records = append(records, record{offset: r.Offset, key: string(r.Key), value: string(r.Value)})
				}
			}
		}
		from = span.Next()
	}
}

func (f *fixture) wantCommitted(want string) {
	f.t.Helper()
	for _, maxBytes := range []int{1, 1 << 20} {
		var values []string
		for _, r := range f.readCommitted(maxBytes) {
			values = append(values, r.value)
		}
		equal(f.t, "what is committed", strings.Join(values, " "), want)
	}
}

// rebuild reopens the log from its segments alone.
func (f *fixture) rebuild() {
	f.t.Helper()
	check(f.t, f.Close())
	_ = f.mem.Remove(filepath.Join(testDir, checkpointName)) // A log that is empty has none.
	check(f.t, f.openOn(f.mem))
}

// compactAll seals the log and compacts it, a day later than the last time.
func (f *fixture) compactAll() {
	f.t.Helper()
	f.now = f.now.Add(24 * time.Hour)
	f.sync()
	f.NoteCommitted(f.EndOffset())
	check(f.t, f.Compact(context.Background(), f.EndOffset(), f.now))
}

// follow copies at most some bytes from a leader, and reports whether there were any.
func (f *fixture) follow(leader *fixture, maxBytes int) bool {
	f.t.Helper()
	data := leader.stored(f.EndOffset(), maxBytes)
	check(f.t, f.Replicate(data, leader.CompactedOffset(), f.now))
	return len(data) > 0
}

func compactingConfig() Config {
	c := smallConfig()
	c.Delete, c.Compact, c.SegmentAge = false, true, time.Hour
	return c
}

func TestTheStableOffsetWaitsForEveryMarkerToBeCommitted(t *testing.T) {
	f := newFixture(t, smallConfig())
	a, b := f.writer(1), f.writer(2)
	f.put("k", "plain")
	a.put("k", "a")
	b.put("k", "b")
	b.end(true)
	equal(t, "with one open", f.stable(), 1)
	a.end(false)
	for highWatermark, want := range []batch.Offset{0, 1, 1, 1, 1, 5} {
		_, got := f.Readable(batch.Offset(highWatermark))
		equal(t, fmt.Sprint("at the high watermark ", highWatermark), got, want)
	}
	f.wantCommitted("plain b")
}

func TestTransactionsSurviveEveryKindOfRestart(t *testing.T) {
	f := newFixture(t, smallConfig())
	w := f.writer(1)
	for _, value := range []string{"a", "aborted", "b"} {
		w.put("k", value)
		w.end(value != "aborted")
	}
	w.put("k", "open")
	f.sync()
	for _, restart := range []func(){func() { check(t, f.openOn(f.mem.PowerCut(nil))) }, f.reopen, f.rebuild} {
		restart()
		equal(t, "the stable offset", f.stable(), 6)
		f.wantCommitted("a b")
	}
}

func TestTruncatingAMarkerOpensItsTransactionAgain(t *testing.T) {
	for _, unclean := range []bool{false, true} {
		for _, commit := range []bool{false, true} {
			f := newFixture(t, smallConfig())
			w := f.writer(1)
			f.put("k", "plain")
			w.put("k", "v")
			marker := w.end(commit)
			w.put("k", "next")
			if unclean {
				f.NoteCommitted(f.EndOffset())
			}
			check(t, f.Truncate(2, f.now))
			f.reopen()
			equal(t, "the stable offset", f.stable(), 1)

			marker.Commit = true
			equal(t, "the marker is a duplicate", f.mark(marker).Duplicate, false)
			f.wantCommitted("plain v")
		}
	}
}

func TestRetentionAndExpiryLeaveAnOpenTransactionOpen(t *testing.T) {
	f := newFixture(t, smallConfig())
	w := f.writer(1)
	w.put("k", "deleted")
	f.fill(10)
	w.put("k", "aborted")
	check(t, f.AdvanceStart(11))
	f.now = f.now.Add(48 * time.Hour)
	check(t, f.Maintain(batch.NoOffset, f.now))
	f.reopen()
	equal(t, "the stable offset", f.stable(), 11)
	equal(t, "it is open", f.InTransaction(1, 0), true)

	w.end(false)
	f.put("k", "plain")
	f.wantCommitted("plain")
	check(t, f.AdvanceStart(13))
	equal(t, "aborts remembered", len(f.state.Transactions.Aborted), 0)
}

func TestABatchBeginsATransactionOnlyIfNoneEndedWhileItWasVerified(t *testing.T) {
	f := newFixture(t, smallConfig())
	w := f.writer(1)
	wantErr(t, w.try(nil, "k", "unverified"), ErrNotInTransaction)

	early := &Verification{Since: f.EndOffset(), CoordinatorEpoch: 3}
	f.mark(batch.Marker{ProducerID: 1, CoordinatorEpoch: 3})
	wantErr(t, w.try(early, "k", "late"), ErrNotInTransaction)
	wantErr(t, w.try(&Verification{Since: f.EndOffset(), CoordinatorEpoch: 2}, "k", "vouched for by a zombie"), ErrNotInTransaction)

	check(t, w.try(&Verification{Since: f.EndOffset(), CoordinatorEpoch: 3}, "k", "first"))
	check(t, w.try(nil, "k", "second"))
	_, err := f.Append(build(batch.Builder{Producer: &w.Producer}, record{value: "outside"}), 0, f.now)
	wantErr(t, err, ErrNotInTransaction)
}

func TestAMarkerThatComesLateDoesNotEndTheNextTransaction(t *testing.T) {
	f := newFixture(t, smallConfig())
	w := f.writer(1)
	w.put("k", "a")
	first := w.end(true)
	w.put("k", "b")
	equal(t, "a second copy is a duplicate", f.mark(first).Duplicate, true)
	f.wantCommitted("a")

	f.mark(batch.Marker{ProducerID: 1, ProducerEpoch: 1, CoordinatorEpoch: 5})
	f.reopen()
	_, err := f.AppendMarker(batch.Marker{ProducerID: 1, ProducerEpoch: 1, CoordinatorEpoch: 4}, 0, f.now)
	wantErr(t, err, ErrCoordinatorFenced)
	_, err = f.AppendMarker(batch.Marker{ProducerID: 1, CoordinatorEpoch: 5}, 0, f.now)
	wantErr(t, err, ErrProducerFenced)
}

func TestCompactionLetsNoAbortedOrOpenRecordReplaceAnother(t *testing.T) {
	f := newFixture(t, compactingConfig())
	w := f.writer(1)
	f.put("k", "kept")
	w.put("k", "aborted")
	w.end(false)
	f.compactAll()
	f.wantCommitted("kept")
	w.put("k", "open")
	f.compactAll()
	w.end(false)
	f.wantCommitted("kept")
}

func TestCompactionKeepsAFewBatchesOfManyTransactions(t *testing.T) {
	f := newFixture(t, compactingConfig())
	w := f.writer(1)
	for i := range 201 {
		w.put("k", fmt.Sprint(i))
		w.end(i%2 == 0)
	}
	for range 3 {
		f.put("other", "v")
		f.compactAll()
	}
	f.wantCommitted("200 v")
	equal(t, "aborts remembered", len(f.state.Transactions.Aborted), 0)
	if size := totalSize(f.segments); size > 500 {
		t.Fatalf("%d bytes are left", size)
	}
}

func TestAFollowerThatSleptThroughAMarkersRemovalStartsAgain(t *testing.T) {
	leader, follower := newFixture(t, compactingConfig()), newFixture(t, compactingConfig())
	w := leader.writer(1)
	leader.put("a", "plain")
	w.put("b", "aborted")
	follower.follow(leader, math.MaxInt32)
	w.end(false)
	for range 3 {
		w.put("c", "committed")
		w.end(true)
		leader.compactAll()
	}
	for follower.follow(leader, math.MaxInt32) {
	}
	follower.wantCommitted("plain committed")
}

// Three producers interleave while both logs compact and restart at their own pace.
func TestReplicasAgreeOnWhatIsCommittedHoweverTheyAreCompacted(t *testing.T) {
	for seed := range uint64(25) {
		rng := rand.New(rand.NewPCG(seed, 0))
		leader, follower := newFixture(t, compactingConfig()), newFixture(t, compactingConfig())
		writers := []*writer{leader.writer(0), leader.writer(1), leader.writer(2)}
		open, want := map[*writer][]record{}, map[string]record{}
		end := func(w *writer, commit bool) {
			for _, r := range open[w] {
				if commit && r.offset >= want[r.key].offset {
					want[r.key] = r
				}
			}
			delete(open, w)
			w.end(commit)
		}
		for step := range 300 {
			w, f := writers[rng.IntN(3)], []*fixture{leader, follower}[rng.IntN(2)]
			switch n := rng.IntN(100); {
			case n < 35:
				r := record{offset: leader.EndOffset(), key: fmt.Sprint(rng.IntN(6)), value: fmt.Sprint(step)}
				w.put(r.key, r.value)
				open[w] = append(open[w], r)
			case n < 75:
				end(w, rng.IntN(2) == 0)
			case n < 90:
				f.compactAll()
			case n < 94:
				follower.follow(leader, rng.IntN(3000))
			case n < 97:
				f.reopen()
			default:
				f.rebuild()
			}
		}
		for _, w := range writers {
			end(w, false)
		}
		for follower.follow(leader, 500) {
		}
		for _, f := range []*fixture{leader, follower} {
			got := map[string]record{}
			for _, r := range f.readCommitted(1 + rng.IntN(2000)) {
				got[r.key] = r
			}
			if !maps.Equal(got, want) || f.stable() != leader.EndOffset() {
				t.Fatalf("seed %d: stable to %d of %d, with\n%v, want\n%v", seed, f.stable(), leader.EndOffset(), got, want)
			}
		}
	}
}
