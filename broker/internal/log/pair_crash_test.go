package log

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"syscall"
	"testing"

	"github.com/logchute/logchute/broker/internal/batch"
	"github.com/logchute/logchute/broker/internal/vfs"
)

// A snapshot is what a log shows of itself.
type snapshot struct {
	start, end batch.Offset
	batches    string
	epochs     string
}

func (f *fixture) snapshot() snapshot {
	s := snapshot{start: f.StartOffset(), end: f.EndOffset()}
	var batches []byte
	for from := s.start; from < s.end; {
		data := f.stored(from, 1<<20)
		equal(f.t, "the end can be reached", len(data) > 0, true)
		for b, err := range batch.All(data) {
			check(f.t, err)
			from = b.LastOffset() + 1
			s.epochs += fmt.Sprint(f.EndOfEpoch(b.LeaderEpoch()-1)) + ","
		}
		batches = append(batches, data...)
	}
	s.batches = string(batches)
	return s
}

// prefixOf reports whether s is whole, less some of the batches beyond synced.
func (s snapshot) prefixOf(whole snapshot, synced batch.Offset) bool {
	return s.start == whole.start && s.end >= synced && s.end <= whole.end &&
		strings.HasPrefix(whole.batches, s.batches) && strings.HasPrefix(whole.epochs, s.epochs)
}

// recovered opens a copy of f on a disk.
func (f *fixture) recovered(mem *vfs.Mem, fault vfs.Fault) *fixture {
	g := &fixture{t: f.t, opts: f.opts, now: f.now}
	check(f.t, g.openWith(mem, fault))
	g.disk.Inject(nil)
	return g
}

func TestAFollowerSurvivesACrashAtEveryOperation(t *testing.T) {
	eachSeed(t, 8, 40, func(t *testing.T, p *pair) {
		tear := rand.New(rand.NewPCG(p.rng.Uint64(), 1))
		p.around = func(atomic bool, change func() error) {
			f := p.follower
			var disks []*vfs.Mem
			before, synced := f.snapshot(), f.SyncedOffset()
			f.disk.Inject(func(op vfs.Op) error {
				if op.Mutates() {
					disks = append(disks, f.mem.PowerCut(nil), f.mem.PowerCut(tear), f.mem.Clone())
				}
				return nil
			})
			check(t, change())
			f.disk.Inject(nil)
			after := f.snapshot()
			verify := func(g *fixture) snapshot {
				got := g.snapshot()
				if ok := atomic && (got == after || got.prefixOf(before, synced)) || !atomic && got.prefixOf(after, synced); !ok {
					t.Fatalf("recovered [%d, %d), on the way from [%d, %d) to [%d, %d)",
						got.start, got.end, before.start, before.end, after.start, after.end)
				}
				equal(t, "the committed offset is within the log", g.Committed() <= got.end, true)
				return got
			}
			for _, mem := range disks {
				verify(f.recovered(mem, func(op vfs.Op) error { // Power fails again during recovery.
					if op.Mutates() {
						verify(f.recovered(mem.PowerCut(tear), nil))
					}
					return nil
				}))
			}
			got := verify(f.recovered(f.mem.PowerCut(tear), nil))
			equal(t, "all that is synced survives", got.prefixOf(after, f.SyncedOffset()), true)
			equal(t, "a truncation is synced", !atomic || f.SyncedOffset() == after.end, true)
		}
		p.run(70)
	})
}

func TestAFollowerSurvivesAFaultAtEveryOperation(t *testing.T) {
	eachSeed(t, 24, 100, func(t *testing.T, p *pair) {
		tear := rand.New(rand.NewPCG(p.rng.Uint64(), 1))
		p.around = func(atomic bool, change func() error) {
			f := p.follower
			if !atomic {
				check(t, change())
				return
			}
			f.sync()
			before, disk := f.snapshot(), f.mem
			var outcomes []snapshot
			for n, err := 2, errors.ErrUnsupported; err != nil; n++ {
				cause := [...]error{syscall.ENOSPC, syscall.EIO}[n%2]
				check(t, f.openOn(disk.Clone()))
				f.disk.Inject(vfs.FailNth(n/2, cause))
				if err = change(); err != nil {
					wantErr(t, err, cause)
					if f.Err() == nil {
						equal(t, "a log that refused", f.snapshot(), before)
					}
					outcomes = append(outcomes, f.recovered(f.mem.PowerCut(tear), nil).snapshot())
				}
			}
			f.disk.Inject(nil)
			after := f.snapshot()
			for _, got := range outcomes {
				equal(t, "all or nothing", got == before || got == after, true)
			}
		}
		p.run(70)
	})
}
