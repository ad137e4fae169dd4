package log

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/logchute/logchute/broker/internal/batch"
	"github.com/logchute/logchute/broker/internal/vfs"
)

// A history is all that was offered to a log, and what the log promised.
type history struct {
	records            []record // by offset
	synced             batch.Offset
	minStart, maxStart batch.Offset
}

// verify checks that f has invented nothing, and lost only what retention,
// compaction or the lack of a sync allows. It returns what f holds.
func (h *history) verify(f *fixture) []record {
	f.t.Helper()
	start, end, got := f.StartOffset(), f.EndOffset(), f.all()
	if start < h.minStart || start > h.maxStart || end < max(h.synced, start) || int(end) > len(h.records) {
		f.t.Fatalf("log holds [%d, %d); want a start in [%d, %d] and an end in [%d, %d]",
			start, end, h.minStart, h.maxStart, h.synced, len(h.records))
	}
	held, latest := map[batch.Offset]bool{}, map[string]record{}
	for i, r := range got {
		if r != h.records[r.offset] || i > 0 && r.offset <= got[i-1].offset {
			f.t.Fatalf("read %v, which was not written there", r)
		}
		held[r.offset] = true
	}
	for _, r := range h.records[start:end] {
		latest[r.key] = r
	}
	for _, r := range h.records[start:end] {
		last := latest[r.key]
		needed := !f.opts.Config.Compact || r == last && r.value != "" || r.offset == end-1
		if needed && !held[r.offset] {
			f.t.Fatalf("lost %v", r)
		}
		if held[r.offset] && !held[last.offset] {
			f.t.Fatalf("%v outlived its tombstone", r)
		}
	}
	return got
}

// append offers a batch to both the history and the log.
func (h *history) append(f *fixture, rng *rand.Rand) error {
	base := len(h.records)
	for range 1 + rng.IntN(3) {
		r := record{batch.Offset(len(h.records)), f.now.UnixMilli() - rng.Int64N(5000), fmt.Sprint(rng.IntN(12)), ""}
		if rng.IntN(5) > 0 {
			r.value = strings.Repeat(fmt.Sprint(r.offset), 1+rng.IntN(90))
		}
		h.records = append(h.records, r)
	}
	w := batch.Builder{Producer: &batch.Producer{ID: 7, Sequence: batch.Sequence(base)}}
	if rng.IntN(4) == 0 {
		w.Codec = batch.Snappy
	}
	_, err := f.Append(build(w, h.records[base:]...), batch.LeaderEpoch(base/20), f.now)
	if err != nil && f.Err() == nil {
		h.records = h.records[:base]
	}
	return err
}

// step does one random thing to the log.
func (h *history) step(f *fixture, rng *rand.Rand) error {
	f.now = f.now.Add(3 * time.Second)
	switch n := rng.IntN(20); {
	case n < 11:
		return h.append(f, rng)
	case n < 15:
		synced, err := f.Sync()
		if !f.opts.Config.NoFsync {
			h.synced = max(h.synced, synced)
		}
		return err
	case n < 17:
		return f.Compact(context.Background(), f.EndOffset(), f.now)
	case n < 19:
		if f.opts.Config.Delete {
			// Retention by size may go no further than this.
			size := totalSize(f.segments)
			for _, s := range f.segments {
				if size -= s.Size; size >= f.opts.Config.RetentionBytes {
					h.maxStart = max(h.maxStart, s.End)
				}
			}
		}
		err := f.Maintain(f.EndOffset(), f.now)
		h.minStart = f.StartOffset()
		return err
	default:
		offset := min(f.StartOffset()+3, f.EndOffset())
		h.maxStart = max(h.maxStart, offset)
		err := f.AdvanceStart(offset)
		h.minStart = f.StartOffset()
		return err
	}
}

func workloadConfig(seed uint64) Config {
	c := smallConfig()
	c.RetentionBytes, c.TombstoneRetention, c.CompactionKeys = 2500, 20*time.Second, 8
	c.Compact, c.Delete, c.NoFsync = seed%3 > 0, seed%3 < 2, seed%4 == 3
	return c
}

func workloadSize() (seeds uint64, steps int) {
	if os.Getenv("LOGCHUTE_SOAK") != "" {
		return 60, 120
	}
	return 4, 35
}

func TestSyncedRecordsSurviveACrashAtEveryOperation(t *testing.T) {
	seen := map[string]bool{}
	seeds, steps := workloadSize()
	for seed := range seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			f, h, tear := newFixture(t, workloadConfig(seed)), &history{}, rand.New(rand.NewPCG(seed, 1))
			recoverOn := func(mem *vfs.Mem, fault vfs.Fault) *fixture {
				g := &fixture{t: t, opts: f.opts, now: f.now}
				check(t, g.openWith(mem, fault))
				g.disk.Inject(nil)
				h.verify(g)
				return g
			}
			f.disk.Inject(func(op vfs.Op) error {
				if !op.Mutates() {
					return nil
				}
				seen[string(op.Kind)+op.Path[strings.LastIndexAny(op.Path, "./"):]] = true
				for _, mem := range []*vfs.Mem{f.mem.PowerCut(nil), f.mem.PowerCut(tear), f.mem.Clone()} {
					g := recoverOn(mem, func(op vfs.Op) error { // Power fails again during recovery.
						if op.Mutates() {
							recoverOn(mem.PowerCut(tear), nil)
						}
						return nil
					})
					// What recovery kept is durable, and the producer goes on from it.
					end := g.EndOffset()
					g = recoverOn(mem.PowerCut(tear), nil)
					equal(t, "end after another cut", g.EndOffset(), end)
					next := batch.Builder{Producer: &batch.Producer{ID: 7, Sequence: batch.Sequence(end)}}
					at, err := g.Append(build(next, record{key: "k"}), 99, g.now)
					check(t, err)
					equal(t, "next offset", at.Base, end)
				}
				return nil
			})
			rng := rand.New(rand.NewPCG(seed, 0))
			for range steps {
				check(t, h.step(f, rng))
			}
			check(t, f.Close())
		})
	}
	for _, op := range []string{"create.log", "remove.log", "sync.cleaned", "rename.log", "rename/checkpoint"} {
		equal(t, "a crash at "+op, seen[op], true)
	}
}

func TestAFaultAtEveryOperationLosesNothing(t *testing.T) {
	for _, cause := range []error{syscall.ENOSPC, syscall.EIO} {
		for n, failed := 1, true; failed; n++ {
			f, h, rng := newFixture(t, workloadConfig(1)), &history{}, rand.New(rand.NewPCG(1, 0))
			fault := vfs.FailNth(n, cause)
			failed = false
			f.disk.Inject(func(op vfs.Op) error {
				err := fault(op)
				failed = failed || err != nil
				return err
			})
			for i := 0; i < 50 && f.Err() == nil; i++ {
				if err := h.step(f, rng); err != nil {
					wantErr(t, err, cause)
				}
			}
			if f.Err() == nil {
				f.disk.Inject(nil)
				h.verify(f)
			}
			cut := f.mem.PowerCut(rng)
			_ = f.Close() // An offline log reports its failure again.
			equal(t, "open files", f.mem.OpenFiles(), 0)
			check(t, f.openOn(cut))
			h.verify(f)
		}
	}
}

func TestLogMatchesItsModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		seed := rapid.Uint64().Draw(t, "seed")
		f, h, rng := newFixture(t, workloadConfig(seed)), &history{}, rand.New(rand.NewPCG(seed, 0))
		t.Repeat(map[string]func(*rapid.T){
			"work": func(t *rapid.T) {
				for range 8 {
					check(t, h.step(f, rng))
				}
			},
			"restart": func(*rapid.T) {
				h.synced = f.EndOffset()
				f.reopen()
			},
			"power cut": func(t *rapid.T) {
				check(t, f.openOn(f.mem.PowerCut(rng)))
				h.verify(f)
				h.records, h.synced = h.records[:f.EndOffset()], f.EndOffset()
			},
			"": func(t *rapid.T) {
				held, start, end := h.verify(f), f.StartOffset(), f.EndOffset()
				from := start + batch.Offset(rng.IntN(int(end-start)+1))
				want := slices.DeleteFunc(slices.Clone(held), func(r record) bool { return r.offset < from })
				if got := f.scan(from, end, rng.IntN(900)); !slices.Equal(got, want) {
					t.Fatalf("from %d read %v, want %v", from, got, want)
				}
				since := f.now.UnixMilli() - rng.Int64N(90_000)
				first, newest := record{offset: -1}, record{offset: -1}
				for _, r := range held {
					if r.offset < from && r.timestamp >= since && first.offset < 0 {
						first = r
					}
					if r.offset < from && r.timestamp > newest.timestamp {
						newest = r
					}
				}
				found, err := f.OffsetForTime(since, from)
				check(t, err)
				equal(t, "offset for time", found.Offset, first.offset)
				found, err = f.MaxTimestamp(from)
				check(t, err)
				equal(t, "offset of the max timestamp", found.Offset, newest.offset)
			},
		})
	})
}
