package lake

import (
	"errors"
	"maps"
	"math"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/logchute/logchute/connectors/internal/lake/store"
	"github.com/logchute/logchute/connectors/internal/lake/store/storetest"
	"github.com/logchute/logchute/internal/table"
	"github.com/logchute/logchute/plugins/sdk"
)

func TestAReplayWidensToWholeCommitsAndReplacesOnlyThose(t *testing.T) {
	f := newFaultFixture(t)
	f.landCommits(5, 20, version("1"))
	r, err := f.stageReplay(f.sink(nil), f.replayOf(25, 60), version("2"))
	must(t, err)
	if steps := r.Plan().Steps; len(steps) != 2 || steps[0].Ranges[0].From.Offset != 20 || steps[1].Ranges[0].To.Offset != 60 || steps[0].Rows != 20 {
		t.Fatalf("the plan is %+v", steps)
	}
	f.wantVersions(strings.Repeat("1", 100))
	must(t, f.commitReplay(r))
	f.wantVersions(strings.Repeat("1", 20) + strings.Repeat("2", 40) + strings.Repeat("1", 40))

	// The commits keep their bounds, so a part can be replayed again.
	must(t, f.replay(f.sink(nil), f.replayOf(40, 41), version("3")))
	f.wantVersions(strings.Repeat("1", 20) + strings.Repeat("2", 20) + strings.Repeat("3", 20) + strings.Repeat("1", 40))
}

func TestAReplayLeavesTheOldRowsOrTheNewWhicheverStoreCallGoesWrong(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string]fault{
		"the call fails": {}, "the reply is lost": {effect: true}, "the process dies": {fatal: true}, "the request arrives late": {late: true, fatal: true},
	} {
		for _, retype := range []bool{false, true} {
			outcomes := map[string]bool{}
			_, calls := newFaultFixture(t).surviveReplay(fault, math.MaxInt, retype)
			for target := 1; target <= calls; target++ {
				outcome, _ := newFaultFixture(t).surviveReplay(fault, target, retype)
				outcomes[outcome] = true
			}
			if len(outcomes) != 2 {
				t.Errorf("when %s, the outcomes were %v; want both the old rows and the new", name, outcomes)
			}
		}
	}
}

// surviveReplay replays with a fault at one call, while a writer commits.
func (f *fixture) surviveReplay(fault fault, target int, retype bool) (outcome string, calls int) {
	f.landCommits(2, 2, version("1"))
	live, value := f.open(0), version("2")
	options := f.options
	if retype {
		f.options, value = strings.Replace(options, "{", `{"columns": {"v": "string"}, `, 1), version(`"2"`)
	}
	var late func() error
	sink := f.sink(func(call storetest.Call, do func() error) error {
		switch calls++; {
		case calls < target, calls > target && !fault.fatal:
			return do()
		case calls > target:
		case fault.effect:
			_ = do()
		case fault.late && call.Method != "Stage":
			late = do
		}
		return errInjected
	})
	f.options = options
	r, err := f.stageReplay(sink, f.replayOf(0, -1), value)
	f.write(live, batchOf(0, 4, valuesAt(4, 6, version("1"))...))
	f.commit(live)
	if err == nil {
		err = f.commitReplay(r)
	}
	if late != nil {
		f.landCommits(target%5, 2, version("1"))
		_ = late()
	}

	// The sink starts again, and lands what it lacks of the first 16.
	f.landCommits(1, 16-int(f.open(0).Resume()[partitionOf(0)].Offset), version("1"))
	outcome = f.versions(16)[:4]
	if outcome != "1111" && outcome != "2222" || err == nil && outcome != "2222" || errors.Is(err, table.ErrUnchanged) && outcome != "1111" {
		f.t.Fatalf("with a fault at call %d the replay returned %v, and left the versions %s", target, err, outcome)
	}
	// The next replay clears up after this one.
	must(f.t, f.replay(f.sink(nil), f.replayOf(15, -1), version("1")))
	f.wantEachOnce(1, 16)
	return outcome, calls
}

func TestAReplayMayPauseAtAnyCallWhileOthersReplayAndPrune(t *testing.T) {
	t.Parallel()
	for target := 1; ; target++ {
		f := newFaultFixture(t)
		f.landCommits(2, 2, version("1"))
		calls := 0
		var secondErr error
		first := f.sink(func(_ storetest.Call, do func() error) error {
			if calls++; calls == target {
				secondErr = f.replay(f.sink(nil), f.replayOf(0, 4), version("3"))
				f.landCommits(6, 2, version("1"))
			}
			return do()
		})
		err := f.replay(first, f.replayOf(0, 4), version("2"))
		if must(t, secondErr); calls < target {
			return // Every call has had its pause.
		}
		got := f.versions(16)[:4]
		if err != nil && (!errors.Is(err, sdk.ErrConflict) || got != "3333") || got != "2222" && got != "3333" {
			t.Fatalf("paused at call %d, the replay returned %v, and the table has the versions %s", target, err, got)
		}
		f.wantEachOnce(1, 16)
	}
}

func TestALiveWriterFinishesAReplayThatWasKilled(t *testing.T) {
	f := newFaultFixture(t)
	f.landCommits(1, 2, version("1"))
	live := f.open(0)
	if f.replay(f.sink(dieAt("Remove", "")), f.replayOf(0, -1), version("2")) == nil {
		t.Fatal("the replay did not die")
	}
	f.wantProblems("has not finished", "has not finished")
	must(t, live.(*writer).ledger.Check(t.Context()))
	f.wantVersions("22")
}

func TestAReplayThatTheLogCannotServeIsRefused(t *testing.T) {
	f := newFaultFixture(t)
	f.landCommits(3, 4, version("1"))
	holding := func(start, end sdk.Position) table.ReplayRequest {
		request := f.replayOf(0, -1)
		request.Bounds = logHolding(start, end)
		return request
	}
	f.wantRefusal(holding(at(5), at(12)), version("2"), "events/0 now starts at offset 5", "--from events:0:8")
	f.wantRefusal(holding(at(0), at(11)), version("2"), "the log was truncated")
	f.wantRefusal(holding(sdk.Position{TopicID: "new"}, sdk.Position{TopicID: "new", Offset: 99}), version("2"), "deleted and made again")
	stranger := f.replayOf(0, -1)
	stranger.ClusterID = "elsewhere"
	f.wantRefusal(stranger, version("2"), "belongs to")

	compacted := func(offset int) string {
		if offset == 9 {
			return ""
		}
		return version("2")(offset)
	}
	request := f.replayOf(0, -1)
	f.wantRefusal(request, compacted, "offsets 8 to 11 of events/0 held 4 records", "--allow-fewer")
	request.AllowFewer = true
	must(t, f.replay(f.sink(nil), request, compacted))
	if f.wantProblems(); len(f.rows("v")) != 11 {
		t.Fatalf("got %d rows; want 11", len(f.rows("v")))
	}
}

func TestOffsetsThatWereTruncatedAndWrittenAgainAreNotReplayed(t *testing.T) {
	f := newFaultFixture(t)
	f.landCommits(2, 4, version("1"))
	w := f.open(0)
	f.write(w, sdk.SinkBatch{Partition: partitionOf(0), From: at(8), To: at(6), Gap: "truncated"})
	f.commit(w)
	f.landCommits(1, 4, version("1"))
	f.wantRefusal(f.replayOf(4, 5), version("2"), "truncated to offset 6")
	must(t, f.replay(f.sink(nil), f.replayOf(8, -1), version("2")))
}

func TestAMissingFileIsReplayedOnlyWithRestore(t *testing.T) {
	f := newFaultFixture(t)
	f.landCommits(2, 2, version("1"))
	gone := slices.Min(slices.Collect(maps.Keys(f.files())))

	// It goes while the replay runs, as when another job merges files.
	r, err := f.stageReplay(f.sink(nil), f.replayOf(0, -1), version("2"))
	must(t, err)
	must(t, f.table.Remove(gone))
	if err := f.commitReplay(r); err == nil || !strings.Contains(err.Error(), gone) {
		t.Fatalf("got %v; want an error that names %s", err, gone)
	}
	request := f.replayOf(0, -1)
	f.wantRefusal(request, version("2"), gone, "--restore")
	request.Restore = true
	must(t, f.replay(f.sink(nil), request, version("2")))
	f.wantVersions("2222")
}

func TestRestoreRepairsACommitWhoseStagedFileWasLost(t *testing.T) {
	f := newFaultFixture(t)
	f.landCommits(1, 2, version("1"))
	if f.drive(f.sink(dieAt("Publish", "k=b")), 1, 4, 0) == nil {
		t.Fatal("the writer did not die")
	}
	s, err := f.table.Open(t.Context())
	must(t, err)
	must(t, s.Discard(t.Context(), []store.Handle{f.staged()[0].Handle}))
	if _, err := f.tryOpen(f.sink(nil), 0); !sdk.IsPermanent(err) {
		t.Fatalf("got %v; want the sink to stop", err)
	}
	f.wantProblems("neither staged nor published")
	f.wantRefusal(f.replayOf(0, 2), version("2"), "first replay --from events:0:2 with --restore")

	request := f.replayOf(2, -1)
	request.Restore = true
	must(t, f.replay(f.sink(nil), request, version("2")))
	f.landCommits(1, 2, version("1"))
	f.wantVersions("112211")
}

func TestAReplayFinishesAKilledOneThatKeptNoRows(t *testing.T) {
	noRow := func(int) string { return "not JSON" }
	for want, value := range map[int]func(int) string{2: version("2"), 0: noRow} {
		f := newFaultFixture(t)
		f.landCommits(1, 2, version("1"))
		if f.replay(f.sink(dieAt("Remove", "")), f.replayOf(0, -1), noRow) == nil {
			t.Fatal("the replay did not die")
		}
		must(t, f.replay(f.sink(nil), f.replayOf(0, -1), value))
		if rows := f.rows("_offset", "v"); len(rows) != want {
			t.Fatalf("the table holds %v; want %d rows", rows, want)
		}
		f.wantProblems()
	}
}

func TestRecordsOfAnotherLeaderEpochAreNotReplayed(t *testing.T) {
	f := newFaultFixture(t)
	w := f.open(0)
	batch := batchOf(0, 0, valuesAt(0, 2, version("1"))...)
	batch.To.Epoch = 3
	f.write(w, batch)
	f.commit(w)
	// The log is an older copy, whose records at these offsets are of epoch 0.
	f.wantRefusal(f.replayOf(0, -1), version("2"), "not the records that landed")
}

func TestAReplaceThatLostAFileIsNotToBeMarkedDoneByHand(t *testing.T) {
	f := newFaultFixture(t)
	f.landCommits(1, 2, version("1"))
	if f.replay(f.sink(dieAt("Publish", "k=b")), f.replayOf(0, -1), version("2")) == nil {
		t.Fatal("the replay did not die")
	}
	s, err := f.table.Open(t.Context())
	must(t, err)
	must(t, s.Discard(t.Context(), []store.Handle{f.staged()[0].Handle}))
	// With the mark, the old files would stay beside the new ones for good.
	if _, err := f.tryOpen(f.sink(nil), 0); !sdk.IsPermanent(err) || strings.Contains(err.Error(), "create an empty") {
		t.Fatalf("got %v; want the sink to stop, and to offer no done mark", err)
	}
	request := f.replayOf(0, -1)
	request.Restore = true
	must(t, f.replay(f.sink(nil), request, version("3")))
	f.wantVersions("33")
}

func TestRestoreNamesEveryCommitThatHoldsUpTheTable(t *testing.T) {
	f := newFaultFixture(t)
	f.landCommits(1, 2, version("1"))
	var writers []sdk.Writer
	for index := range int32(2) {
		w, err := f.tryOpen(f.sink(dieAt("Publish", "")), index)
		must(t, err)
		f.write(w, batchOf(index, int(w.Resume()[partitionOf(index)].Offset), version("1")(0)))
		writers = append(writers, w)
	}
	for _, w := range writers {
		if _, err := w.Commit(t.Context()); err == nil {
			t.Fatal("the writer did not die")
		}
	}
	s, err := f.table.Open(t.Context())
	must(t, err)
	for _, file := range f.staged() {
		must(t, s.Discard(t.Context(), []store.Handle{file.Handle}))
	}
	request := f.replayOf(2, -1)
	request.Restore = true
	f.wantRefusal(request, version("2"), "first replay --from events:0:2,events:1:0 with --restore")
}

func TestAReplayFromATimeIgnoresLostCommitsThatAreOlder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, began := newFaultFixture(t), time.Now()
		f.landCommits(2, 2, version("1"))
		time.Sleep(time.Hour)
		f.landCommits(1, 2, version("1"))
		request := f.replayOf(0, -1)
		request.Bounds, request.Since = logHolding(at(4), at(6)), began
		f.wantRefusal(request, version("2"), "retention")
		request.Since = began.Add(time.Minute)
		must(t, f.replay(f.sink(nil), request, version("2")))
		f.wantVersions("111122")
	})
}
