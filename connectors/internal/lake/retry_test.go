package lake

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/logchute/logchute/connectors/internal/lake/store/storetest"
	"github.com/logchute/logchute/plugins/sdk"
)

func TestARetryLandsEachDeadLetterOnceAndTouchesNoOtherRow(t *testing.T) {
	f := newFaultFixture(t)
	f.landNoting(3, 4, dyingAt(version("1"), 1, 2, 9))
	// Offset 5 died before a commit that never came, and 12 has yet to be committed.
	letters, before := lettersAt(1, 2, 5, 9, 12), f.files()
	f.wantVerdict(letters, time.Time{}, "dead 1-2,9; unsure ; uncommitted 12")

	must(t, f.retry(f.sink(nil), letters, dyingAt(version("2"), 2)))
	f.wantVerdict(letters, time.Time{}, "dead 2; unsure ; uncommitted 12")
	if report := f.wantProblems(); report.Rows != 11 || report.Dead != 1 {
		t.Fatalf("verify counts %d rows and %d dead; want 11 and 1", report.Rows, report.Dead)
	}
	for _, v := range []string{"3", "4"} {
		must(t, f.retry(f.sink(nil), letters, version(v)))
		f.wantVersions("123111111211")
	}
	for path := range before {
		if f.files()[path] == nil {
			t.Errorf("%s has gone", path)
		}
	}
}

func TestReplaysAndRetriesTakeEachOthersRowsIntoAccount(t *testing.T) {
	f, letters := newFaultFixture(t), lettersAt(1, 6)
	f.landNoting(2, 4, dyingAt(version("1"), 1, 6))
	replay := func(from, to int, value func(int) string) {
		r, err := f.sink(nil).PlanReplay(t.Context(), f.replayOf(from, to))
		must(t, err)
		_, err = f.carryOut(r, 1, value)
		must(t, errors.Join(err, r.Close()))
	}
	replay(0, 4, version("2"))
	must(t, f.retry(f.sink(nil), letters, version("3")))
	f.wantVersions("22221131")

	// The replay takes the retry's row out again, so its letter is dead once more.
	replay(4, 8, dyingAt(version("4"), 6))
	f.wantVerdict(letters, longAgo, "dead 6; unsure ; uncommitted ")
	must(t, f.retry(f.sink(nil), letters, version("5")))
	f.wantVersions("22224454")
	replay(0, 8, version("6"))
	f.wantVersions("66666666")
}

func TestARetryDoublesAndLosesNothingWhicheverStoreCallGoesWrong(t *testing.T) {
	t.Parallel()
	for _, fault := range []fault{{}, {effect: true}, {fatal: true}, {effect: true, fatal: true}, {late: true, fatal: true}} {
		for target := range newFaultFixture(t).surviveRetry(fault, math.MaxInt) {
			newFaultFixture(t).surviveRetry(fault, target+1)
		}
	}
}

// surviveRetry retries with a fault at one call, and then again with none.
func (f *fixture) surviveRetry(fault fault, target int) (calls int) {
	f.landNoting(2, 3, dyingAt(version("1"), 0, 1, 4))
	letters, live := lettersAt(0, 1, 4), f.open(0)
	late := func() error { return nil }
	err := f.retry(f.sink(func(call storetest.Call, do func() error) error {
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
	}), letters, version("2"))
	if target%2 == 0 { // The sink goes on, or else the next retry is alone to finish this one.
		f.write(live, batchOf(0, 6, version("1")(6)))
		f.commit(live)
	}
	must(f.t, f.retry(f.sink(nil), letters, version("3")))
	_ = late()
	if got := f.versions(7 - target%2)[:6]; got != "221121" && (got != "331131" || err == nil) {
		f.t.Fatalf("with %+v at call %d the retry returned %v, and the next left the versions %s", fault, target, err, got)
	}
	return calls
}

func TestARetryMayPauseAtAnyCallWhileOthersRetryOrReplay(t *testing.T) {
	t.Parallel()
	letters := lettersAt(0, 3)
	for name, rival := range map[string]func(*fixture) error{
		"retry":  func(f *fixture) error { return f.retry(f.sink(nil), letters, version("3")) },
		"replay": func(f *fixture) error { return f.replay(f.sink(nil), f.replayOf(0, 4), version("3")) },
	} {
		for target := 1; ; target++ {
			f, calls := newFaultFixture(t), 0
			f.landNoting(2, 2, dyingAt(version("1"), 0, 3))
			err := f.retry(f.sink(func(_ storetest.Call, do func() error) error {
				if calls++; calls == target {
					must(t, rival(f))
					f.landCommits(6, 2, version("1"))
				}
				return do()
			}), letters, version("2"))
			if calls < target {
				break // Every call has had its pause.
			} else if err != nil && !errors.Is(err, sdk.ErrConflict) {
				t.Fatalf("paused at call %d for a %s, the retry returned %v", target, name, err)
			}
			f.wantProblems()
			f.wantEachOnce(1, 16)
		}
	}
}

func TestACommitThatOnlyCountsItsDeadIsTrustedIfItsLettersMakeUpTheCount(t *testing.T) {
	f := newFaultFixture(t)
	f.landCommits(3, 4, dyingAt(version("1"), 1, 2, 5))
	// Offsets 6 and 9 landed after their letters were sent.
	letters := lettersAt(1, 2, 5, 6, 9)
	f.wantVerdict(letters, longAgo, "dead 1-2; unsure 5-6; uncommitted ")
	// With letters deleted, one of a record that has landed could make up a count.
	for _, wholeSince := range []time.Time{{}, time.Now().Add(time.Hour)} {
		f.wantVerdict(lettersAt(6), wholeSince, "dead ; unsure 6; uncommitted ")
	}
	must(t, f.retry(f.sink(nil), letters, dyingAt(version("2"), 2)))
	f.wantVerdict(letters, longAgo, "dead 2; unsure 5-6; uncommitted ")
	must(t, f.replay(f.sink(nil), f.replayOf(5, 6), version("3")))
	must(t, f.retry(f.sink(nil), letters, version("4")))
	f.wantVersions("124133331111")
}

func TestLettersInAGapAreDeadUnlessTheirOffsetsWereUsedTwice(t *testing.T) {
	f := newFaultFixture(t)
	skip := func(from, to int) {
		w := f.open(0)
		f.write(w, sdk.SinkBatch{Partition: partitionOf(0), From: at(from), To: at(to), Gap: "skipped"})
		f.commit(w)
	}
	f.landNoting(1, 4, dyingAt(version("1"), 0, 3))
	must(t, f.retry(f.sink(nil), lettersAt(3), version("2")))
	skip(4, 2)
	skip(2, 6)
	letters := lettersAt(0, 3, 5)
	f.wantVerdict(letters, longAgo, "dead 0,5; unsure 3; uncommitted ")
	for range 2 {
		must(t, f.retry(f.sink(nil), letters, version("3")))
	}
	if report := f.wantProblems(); report.Rows != 5 || report.Dead != 0 || len(f.rows("v")) != 5 {
		t.Fatalf("verify counts %d rows and %d dead; want 5 and 0", report.Rows, report.Dead)
	}
}

func TestOnlyARetryRaisesTheLedgersFormatVersion(t *testing.T) {
	f := newFaultFixture(t)
	raised := func() (folders []string) {
		s, err := f.table.Open(t.Context())
		must(t, err)
		defer s.Close()
		for _, folder := range []string{"entries", "checkpoints", "history"} {
			names, err := s.List(t.Context(), folder)
			must(t, err)
			for _, name := range names {
				data, err := s.Read(t.Context(), folder+"/"+name)
				if must(t, err); len(data) > 0 && !strings.HasPrefix(string(data), `{"version":1,`) {
					folders = append(folders, folder)
				}
			}
		}
		return folders
	}
	f.landNoting(5, 2, dyingAt(version("1"), 1))
	must(t, f.replay(f.sink(nil), f.replayOf(2, 4), version("2")))
	landed := raised()
	must(t, f.retry(f.sink(nil), lettersAt(1), version("3")))
	retried := raised()
	f.landNoting(5, 2, version("1"))
	if got := fmt.Sprint(landed, retried, raised()); got != "[] [entries] [history]" {
		t.Fatalf("version 2 is in %s; want it in nothing, then an entry, then its history", got)
	}
	f.wantVerdict(lettersAt(1), longAgo, "dead ; unsure ; uncommitted ")
}

func TestARetryLeavesAChangeOfTypeToAReplay(t *testing.T) {
	f := newFaultFixture(t)
	f.landNoting(1, 2, dyingAt(version("1"), 1))
	before := f.files()
	f.options = strings.Replace(f.options, "{", `{"columns": {"v": "string"}, `, 1)
	if err := f.retry(f.sink(nil), lettersAt(1), version(`"2"`)); err == nil || !strings.Contains(err.Error(), "first with `logchute replay`") {
		t.Fatalf("got %v", err)
	}
	if !maps.EqualFunc(before, f.files(), slices.Equal) {
		t.Fatal("a refused retry changed the files")
	}
}

func TestAReplayGoesOnAfterAnOutageAtAnyStoreCall(t *testing.T) {
	t.Parallel()
	rescuing := func(offset int) string { return strings.Replace(version("2")(offset), "}", `, "w": "text"}`, 1) }
	for _, effect := range []bool{false, true} {
		for target := 1; ; target++ {
			f, calls := newFaultFixture(t), math.MinInt
			f.landCommits(2, 2, func(offset int) string { return strings.Replace(version("1")(offset), "}", `, "w": 1}`, 1) })
			sink := f.sink(func(_ storetest.Call, do func() error) error {
				if calls++; calls < target || calls > target+2 {
					return do()
				} else if effect {
					_ = do()
				}
				return errInjected
			})
			r, err := sink.PlanReplay(t.Context(), f.replayOf(0, -1))
			must(t, err)
			calls = 0
			result, err := f.carryOut(r, 4, rescuing)
			if calls < target {
				break
			}
			calls = math.MinInt
			if must(t, errors.Join(err, r.Close())); result.Landed != 4 || result.Files != 4 || result.Rescued != 4 {
				t.Fatalf("after an outage at call %d the replay counts %+v", target, result)
			}
			f.wantVersions("2222")
			commits, err := sink.Commits(t.Context(), 2)
			if must(t, err); commits[0].Rescued["w"] != 2 || commits[1].Rescued["w"] != 2 {
				t.Fatalf("after an outage at call %d the commits are %+v", target, commits)
			}
		}
	}
}

func TestTheLatestCommitsAreAsReplaysAndRetriesLeftThem(t *testing.T) {
	f := newFaultFixture(t)
	f.landNoting(12, 2, dyingAt(version("1"), 1, 19, 23))
	must(t, f.retry(f.sink(nil), lettersAt(1, 19), version("2")))
	must(t, f.replay(f.sink(nil), f.replayOf(2, 4), version("2")))
	for limit, want := range map[int]int{0: 0, 3: 3, 99: 12} {
		commits, err := f.sink(nil).Commits(t.Context(), limit)
		if must(t, err); len(commits) != want {
			t.Fatalf("with a limit of %d, got %d commits", limit, len(commits))
		}
		var got []string
		for _, commit := range commits[:min(want, 3)] {
			span := commit.Ranges[0]
			got = append(got, fmt.Sprint(span.From, span.Landed, span.Dead, len(commit.Files), commit.Rewritten))
		}
		if want := []string{"22 1 1 1 false", "20 2 0 2 false", "18 2 0 2 true"}[:len(got)]; !slices.Equal(got, want) {
			t.Errorf("with a limit of %d, got %q; want %q", limit, got, want)
		}
	}
}
