package lake

import (
	"errors"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/logchute/logchute/internal/table"
	"github.com/logchute/logchute/plugins/sdk"
)

func TestAChangeOfTypeCoversTheColumnAndRewindsTheSink(t *testing.T) {
	f := newFaultFixture(t)
	f.landCommits(1, 2, func(int) string { return `{"k": "a"}` })
	f.landCommits(2, 2, version("1"))
	live := f.open(0)
	f.options = strings.Replace(f.options, "{", `{"columns": {"v": "double"}, `, 1)
	if _, err := f.sink(nil).newDraft(live.(*writer).ledger.Schema(), f.memory, "", nil); err == nil || !strings.Contains(err.Error(), "logchute replay") {
		t.Fatalf("got %v; want the sink to name replay", err)
	}
	f.wantRefusal(f.replayOf(4, -1), version("2.5"), "column v is int64, not double", "--from events:0:2")

	r, err := f.stageReplay(f.sink(nil), f.replayOf(2, -1), version("2.5"))
	must(t, err)
	if got := r.Plan().Retyped; !slices.Equal(got, []table.Retyped{{Column: "v", From: "int64", To: "double"}}) {
		t.Fatalf("the plan retypes %v", got)
	}
	f.write(live, batchOf(0, 6, valuesAt(6, 8, version("1"))...))
	f.commit(live)
	must(t, f.commitReplay(r))
	if err := live.(*writer).ledger.Check(t.Context()); !errors.Is(err, sdk.ErrConflict) {
		t.Fatalf("the live writer's check gave %v; want a conflict", err)
	}
	f.landCommits(1, 2, version("3.5"))
	if got, want := f.versions(8), "<nil><nil>2.52.52.52.53.53.5"; got != want {
		t.Fatalf("the table holds %s; want %s", got, want)
	}
}

func TestAChangeOfTypeDropsNoCommitThatTheLogHasLost(t *testing.T) {
	f := newFaultFixture(t)
	f.landCommits(1, 2, version("1"))
	live := f.open(0)
	f.options = strings.Replace(f.options, "{", `{"columns": {"v": "string"}, `, 1)
	request, start := f.replayOf(0, -1), at(0)
	request.Bounds = func() (earliest, latest map[sdk.Partition]sdk.Position, err error) { return logHolding(start, at(4))() }
	r, err := f.stageReplay(f.sink(nil), request, version(`"2"`))
	must(t, err)
	f.write(live, batchOf(0, 2, valuesAt(2, 4, version("1"))...))
	f.commit(live)
	start = at(4)
	if err := f.commitReplay(r); !errors.Is(err, table.ErrUnchanged) || !strings.Contains(err.Error(), "retention") {
		t.Fatalf("got %v; want a refusal", err)
	}
	f.wantVersions("1111")
	f.wantEachOnce(1, 4)
}

func TestAChangeOfTypeDropsNoCommitWhoseFilesWereMerged(t *testing.T) {
	f := newFaultFixture(t)
	f.landCommits(1, 2, version("1"))
	live := f.open(0)
	f.options = strings.Replace(f.options, "{", `{"columns": {"v": "string"}, `, 1)
	r, err := f.stageReplay(f.sink(nil), f.replayOf(0, -1), version(`"2"`))
	must(t, err)
	f.write(live, batchOf(0, 2, valuesAt(2, 4, version("1"))...))
	f.commit(live)
	gone := slices.Max(slices.Collect(maps.Keys(f.files())))
	must(t, f.table.Remove(gone))
	if err := f.commitReplay(r); err == nil || !strings.Contains(err.Error(), gone) {
		t.Fatalf("got %v; want an error that names %s", err, gone)
	}
}

func TestAChangeOfTypeDropsNoCommitThatTheLogHasTruncated(t *testing.T) {
	for _, skipped := range []bool{false, true} {
		f := newFaultFixture(t)
		f.landCommits(1, 2, version("1"))
		live := f.open(0)
		f.options = strings.Replace(f.options, "{", `{"columns": {"v": "string"}, `, 1)
		request, end := f.replayOf(0, -1), at(2)
		request.Bounds = func() (earliest, latest map[sdk.Partition]sdk.Position, err error) { return logHolding(at(0), end)() }
		r, err := f.stageReplay(f.sink(nil), request, version(`"2"`))
		must(t, err)
		f.write(live, batchOf(0, 2, valuesAt(2, 6, version("1"))...))
		f.commit(live)
		if end = at(3); skipped {
			f.write(live, sdk.SinkBatch{Partition: partitionOf(0), From: at(6), To: at(3), Gap: "truncated"})
			f.commit(live)
			end = at(9) // Other records have the offsets by now.
		}
		if err := f.commitReplay(r); err == nil || !strings.Contains(err.Error(), "truncated") {
			t.Fatalf("got %v; want a refusal", err)
		}
		f.wantVersions("111111")
	}
}
