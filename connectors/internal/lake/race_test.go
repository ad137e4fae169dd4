package lake

import (
	"errors"
	"iter"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/logchute/logchute/connectors/internal/lake/store/storetest"
	"github.com/logchute/logchute/plugins/sdk"
)

func TestAFrozenWriterThatWakesPublishesNothing(t *testing.T) {
	f := newFaultFixture(t)
	f.table = storetest.Folder(t.TempDir())
	frozen := f.open(0, 1)
	f.write(frozen, batchOf(0, 0, `{"k": "a"}`, `{"k": "b"}`))
	// Losing one partition ends the writer, even for the other.
	f.open(1)
	if _, err := frozen.Commit(t.Context()); !errors.Is(err, sdk.ErrConflict) || sdk.IsPermanent(err) {
		t.Fatalf("Commit = %v; want a conflict", err)
	}
	f.wantEachOnce(0, 0)
	f.recover(2, 4)
}

func TestAWriterMayPauseAtAnyCallWhileTheLedgerIsPruned(t *testing.T) {
	t.Parallel()
	const end = 20
	for name, rival := range map[string]int32{"and is fenced": 0, "and keeps its partition": 1} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			for target, calls := 1, 1; target <= calls && !t.Failed(); target++ {
				f := newFaultFixture(t)
				calls = 0
				err := f.drive(f.sink(func(_ storetest.Call, do func() error) error {
					if calls++; calls == target {
						must(t, f.drive(f.sink(nil), 4+target%5, end, rival))
					}
					return do()
				}), 4, end, 0)
				if rival != 0 && err != nil {
					t.Errorf("paused at call %d, a writer that was not fenced got: %v", target, err)
				}
				f.recover(2, end)
			}
		})
	}
}

func TestEveryRecordLandsOnceHoweverWritersInterleave(t *testing.T) {
	t.Parallel()
	seeds := uint64(30)
	if soak() {
		seeds = 5000
	}
	reopened := 0
	for seed := range seeds {
		func() {
			defer func() {
				if t.Failed() {
					t.Fatalf("with seed %d", seed)
				}
			}()
			reopened += newFaultFixture(t).interleave(rand.New(rand.NewPCG(seed, 0)))
		}()
	}
	if reopened == 0 {
		t.Error("no writer was paused for long enough to create an entry that had been pruned")
	}
}

// interleave runs four processes as coroutines that yield before every store
// call. It returns how often an entry's number was taken for a second time.
func (f *fixture) interleave(random *rand.Rand) (reopened int) {
	const end = 24
	type process struct {
		step  func() (struct{}, bool)
		wakes int
	}
	var processes []*process
	created := map[string]bool{}
	for range 4 {
		step, stop := iter.Pull(func(yield func(struct{}) bool) {
			sink := f.sink(func(call storetest.Call, do func() error) error {
				if !yield(struct{}{}) || random.IntN(200) == 0 {
					return errInjected
				}
				err := do()
				if err == nil && call.Method == "Create" && strings.HasPrefix(call.Target, "entries/") && strings.HasSuffix(call.Target, ".json") {
					if created[call.Target] {
						reopened++
					}
					created[call.Target] = true
				}
				if random.IntN(200) == 0 {
					return errInjected
				}
				return err
			})
			for range 4 {
				shares := [][]int32{{0}, {1}, {2}, {0}, {1}, {2}, {0, 1}, {1, 2}}
				_ = f.drive(sink, 1+random.IntN(4), end, shares[random.IntN(len(shares))]...)
			}
		})
		defer stop()
		processes = append(processes, &process{step: step})
	}
	for now := 0; len(processes) > 0; now++ {
		i := random.IntN(len(processes))
		p := processes[i]
		if p.wakes > now {
			continue
		}
		if _, running := p.step(); !running {
			processes = slices.Delete(processes, i, i+1)
		} else if random.IntN(40) == 0 {
			p.wakes = now + random.IntN(600)
		}
	}
	f.recover(3, end)
	return reopened
}

func TestTasksThatInferDifferentTypesEndWithOne(t *testing.T) {
	for _, moment := range []string{"before files are staged", "after files are staged"} {
		t.Run(moment, func(t *testing.T) {
			f := newFixture(t, `{}`)
			first := f.open(0)
			f.write(first, batchOf(0, 0, `{"v": 1}`))
			second, err := f.tryOpen(f.sink(func(call storetest.Call, do func() error) error {
				if call.Method == "Stage" {
					f.commit(first)
				}
				return do()
			}), 1)
			must(t, err)
			defer second.Close()
			f.write(second, batchOf(1, 0, `{"v": "x"}`))
			if moment == "before files are staged" {
				f.commit(first)
			}
			if _, err := second.Commit(t.Context()); !errors.Is(err, sdk.ErrConflict) || len(f.staged()) > 0 {
				t.Fatalf("Commit = %v, with %v staged; want a conflict that leaves nothing", err, f.staged())
			}
			again := f.open(1)
			f.write(again, batchOf(1, 0, `{"v": "x"}`))
			f.commit(again)
			f.wantRows(row{folderKey: ".", "v": int64(1)}, row{folderKey: ".", "_rescued": `{"v":"x"}`})
		})
	}
}

func TestIntegersFollowAnotherTasksDoubleWithoutAConflict(t *testing.T) {
	f := newFixture(t, `{}`)
	first, second := f.open(0), f.open(1)
	f.write(first, batchOf(0, 0, `{"v": 1.5}`))
	f.write(second, batchOf(1, 0, `{"v": 2, "w": true}`))
	f.commit(first)
	f.commit(second)
	f.wantRows(row{folderKey: ".", "v": 1.5}, row{folderKey: ".", "v": 2.0, "w": true})
}
