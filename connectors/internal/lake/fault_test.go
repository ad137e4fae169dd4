package lake

import (
	"errors"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/logchute/logchute/connectors/internal/lake/store/storetest"
	"github.com/logchute/logchute/plugins/sdk"
)

var errInjected = errors.New("injected fault")

// newFaultFixture lands in two folders, so that a commit can be half published.
func newFaultFixture(t testing.TB) *fixture {
	options := `{"metadata": true, "compression": "none", "partition": {"fields": ["k"]}}`
	return &fixture{t: t, table: storetest.NewMemory(), options: options, memory: 64 << 20}
}

// drive does what the runtime does with one writer: from where the table stands
// it commits, two records of each partition at a time, until it has made so
// many commits, reaches end, or fails.
func (f *fixture) drive(sink *Sink, commits, end int, indexes ...int32) error {
	w, err := f.tryOpen(sink, indexes...)
	if err != nil {
		return f.retriable(err)
	}
	defer w.Close()
	positions := w.Resume()
	for ; commits > 0; commits-- {
		for _, index := range indexes {
			if from := int(positions[partitionOf(index)].Offset); from < end {
				batch := batchOf(index, from, `{"k": "a"}`, `{"k": "b"}`)
				if _, err := w.Write(f.t.Context(), batch); err != nil {
					return f.retriable(err)
				}
				positions[batch.Partition] = batch.To
			}
		}
		if _, err := w.Commit(f.t.Context()); err != nil {
			return f.retriable(err)
		}
	}
	return nil
}

// retriable fails the test on an error that no fault of a store may cause.
func (f *fixture) retriable(err error) error {
	if sdk.IsPermanent(err) || !errors.Is(err, errInjected) && !errors.Is(err, sdk.ErrConflict) {
		f.t.Errorf("a writer stopped with: %v", err)
	}
	return err
}

// recover has a new process land the rest, and checks the table.
func (f *fixture) recover(partitions int32, end int) {
	f.t.Helper()
	w, err := f.tryOpen(f.sink(nil), []int32{0, 1, 2}[:partitions]...)
	must(f.t, err)
	defer w.Close()
	for p, from := range w.Resume() {
		f.write(w, batchOf(p.Index, int(from.Offset), slices.Repeat([]string{`{"k": "a"}`}, end-int(from.Offset))...))
	}
	f.commit(w)
	f.wantEachOnce(partitions, end)
}

// dieAt returns a hook that fails from the first call that matches.
func dieAt(method, target string) storetest.Hook {
	dead := false
	return func(call storetest.Call, do func() error) error {
		if dead = dead || call.Method == method && strings.Contains(call.Target, target); dead {
			return errInjected
		}
		return do()
	}
}

// wreck leaves a half-published commit, and a staged file that no entry names.
func (f *fixture) wreck() {
	other, err := f.tryOpen(f.sink(dieAt("Stage", "k=b")), 1)
	must(f.t, err)
	defer other.Close()
	f.write(other, batchOf(1, 0, `{"k": "a"}`, `{"k": "b"}`))
	_, stageErr := other.Commit(f.t.Context())
	publishErr := f.drive(f.sink(dieAt("Publish", "k=b")), 1, 2, 0)
	if stageErr == nil || publishErr == nil || len(f.files()) != 1 || len(f.staged()) != 2 {
		f.t.Fatalf("the wreck has %d published files and %d staged", len(f.files()), len(f.staged()))
	}
}

// fault is a way for a store call to go wrong.
type fault struct {
	// effect is set if the call takes effect at once, and late if it does so only
	// when another process has taken over.
	effect, late bool
	// fatal fails all later calls too.
	fatal bool
}

// survive runs a few commits with a fault at one call, and has a new process
// finish the work. It returns the calls that were made.
func (f *fixture) survive(fault fault, target int) (calls []storetest.Call) {
	const end = 10
	var late func() error
	sink := f.sink(func(call storetest.Call, do func() error) error {
		switch calls = append(calls, call); {
		case len(calls) < target, len(calls) > target && !fault.fatal:
			return do()
		case len(calls) > target:
		case fault.effect:
			_ = do()
		case fault.late && call.Method != "Stage": // Its data dies with the process.
			late = do
		}
		return errInjected
	})
	_ = f.drive(sink, 3, end, 0, 1)
	_ = f.drive(sink, 1, end, 0, 1)
	if late != nil {
		must(f.t, f.drive(f.sink(nil), target%5, end, 0, 1))
		_ = late()
	}
	f.recover(2, end)
	return calls
}

func TestEveryRecordLandsOnceWhicheverStoreCallGoesWrong(t *testing.T) {
	t.Parallel()
	starts := map[string]func(*fixture){"a new table": func(*fixture) {}, "a wrecked table": (*fixture).wreck}
	faults := map[string]fault{
		"the call fails":           {},
		"the reply is lost":        {effect: true},
		"the process dies":         {fatal: true},
		"the request arrives late": {late: true, fatal: true},
	}
	covered := map[string]bool{}
	for start, prepare := range starts {
		run := func(t *testing.T, fault fault, target int) []storetest.Call {
			f := newFaultFixture(t)
			if soak() {
				f.table = storetest.Folder(t.TempDir())
			}
			prepare(f)
			return f.survive(fault, target)
		}
		calls := run(t, fault{}, 0)
		for _, call := range calls {
			folder, _, _ := strings.Cut(call.Target, "/")
			covered[call.Method], covered[call.Method+" "+folder] = true, true
		}
		for name, fault := range faults {
			t.Run(start+"/"+name, func(t *testing.T) {
				t.Parallel()
				target := 0
				defer func() {
					if t.Failed() {
						t.Logf("the fault was at call %d, %v", target, calls[target-1])
					}
				}()
				for target < len(calls) && !t.Failed() {
					target++
					run(t, fault, target)
				}
			})
		}
	}
	for _, step := range []string{
		"Create entries", "Stage", "Publish", "Discard", "Create history",
		"Create checkpoints", "Read checkpoints", "Delete entries", "Delete checkpoints",
	} {
		if !covered[step] {
			t.Errorf("no fault struck %q; they struck %q", step, slices.Sorted(maps.Keys(covered)))
		}
	}
}

func TestALostReplyToTheCommitPointIsASuccess(t *testing.T) {
	f := newFaultFixture(t)
	must(t, f.drive(f.sink(func(call storetest.Call, do func() error) error {
		err := do()
		if call.Method == "Create" && strings.HasPrefix(call.Target, "entries/") && strings.HasSuffix(call.Target, ".json") {
			return errInjected
		}
		return err
	}), 2, 4, 0))
	f.wantEachOnce(1, 4)
}

func TestAFileMissingBeforeTheDoneMarkStopsTheSink(t *testing.T) {
	f := newFaultFixture(t)
	_ = f.drive(f.sink(dieAt("Create", ".done")), 1, 2, 0)
	lost := slices.Min(slices.Collect(maps.Keys(f.files())))
	must(t, f.table.Remove(lost))
	const mark = "entries/000000000002.done"
	_, err := f.tryOpen(f.sink(nil), 0)
	if !sdk.IsPermanent(err) || !strings.Contains(err.Error(), lost) || !strings.Contains(err.Error(), mark) {
		t.Fatalf("Open = %v; want a permanent error that names the file and the way on", err)
	}
	s, err := f.table.Open(t.Context())
	must(t, err)
	must(t, s.Create(t.Context(), mark, nil))
	if got := f.open(0).Resume()[partitionOf(0)]; got != at(2) {
		t.Errorf("resumes at %v once the loss is accepted; want %v", got, at(2))
	}
}

func TestAFileRemovedAfterTheDoneMarkIsNotLandedAgain(t *testing.T) {
	f := newFaultFixture(t)
	removed := false
	// The writer is overtaken just before it publishes: another finishes its
	// commit, and the user takes the files away.
	must(t, f.drive(f.sink(func(call storetest.Call, do func() error) error {
		if call.Method == "Publish" && !removed {
			f.open(1)
			for path := range f.files() {
				must(t, f.table.Remove(path))
				removed = true
			}
		}
		return do()
	}), 1, 2, 0))
	if got := f.open(0).Resume()[partitionOf(0)]; got != at(2) || !removed || len(f.files()) > 0 {
		t.Errorf("resumes at %v with %d files; want %v and none", got, len(f.files()), at(2))
	}
}
