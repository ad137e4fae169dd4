package lake

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/logchute/logchute/connectors/internal/lake/store/storetest"
	"github.com/logchute/logchute/internal/table"
	"github.com/logchute/logchute/plugins/sdk"
)

// newHourlyFixture is for a synctest bubble, whose clock starts in the year 2000.
func newHourlyFixture(t *testing.T) *fixture {
	options := fmt.Sprintf(`{"partition": {"time": "ts", "by": "hour", "fields": ["k"], "lateness": %d, "idle": %d}}`, 10*time.Minute, time.Minute)
	return &fixture{t: t, table: storetest.NewMemory(), options: options, memory: 64 << 20}
}

func eventsAt(clocks ...string) (values []string) {
	for _, clock := range clocks {
		values = append(values, `{"k": "a", "ts": "1999-12-31T`+clock+`:00Z"}`)
	}
	return values
}

// complete has w mark periods, given the log's ends, and returns the hours marked.
func (f *fixture) complete(w sdk.Writer, ends ...int) string {
	f.t.Helper()
	must(f.t, w.(table.Completer).Complete(f.t.Context(), logEnding(ends...)))
	return f.markedHours()
}

func logEnding(ends ...int) func() (map[sdk.Partition]sdk.Position, error) {
	return func() (map[sdk.Partition]sdk.Position, error) {
		log := map[sdk.Partition]sdk.Position{}
		for index, end := range ends {
			log[partitionOf(int32(index))] = at(end)
		}
		return log, nil
	}
}

func (f *fixture) markedHours() string {
	var hours []string
	for _, name := range slices.Sorted(maps.Keys(f.files())) {
		if folder, ok := strings.CutSuffix(name, "/_SUCCESS"); ok {
			hours = append(hours, strings.TrimPrefix(folder, "dt=1999-12-31/hour="))
		}
	}
	return strings.Join(hours, " ")
}

func wantHours(t *testing.T, when, got, want string) {
	t.Helper()
	if got != want {
		t.Fatalf("%s, the hours marked are %q; want %q", when, got, want)
	}
}

func TestSuccessWaitsForALaggingPartitionAndNotForAnIdleOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newHourlyFixture(t)
		ahead, behind := f.open(0), f.open(1, 2)
		f.write(ahead, batchOf(0, 0, eventsAt("08:00", "09:00", "10:00", "11:30")...))
		f.commit(ahead)
		wantHours(t, "with a partition not read at all", f.complete(ahead, 4, 3, 0), "")

		f.write(behind, batchOf(1, 0, eventsAt("08:30", "10:09")...))
		f.commit(behind)
		wantHours(t, "with one inside the lateness", f.complete(behind, 4, 3, 0), "08")
		time.Sleep(time.Hour)
		wantHours(t, "with its backlog unread for long", f.complete(ahead, 4, 3, 0), "08")

		f.write(behind, batchOf(1, 2, eventsAt("10:10")...))
		f.commit(behind)
		wantHours(t, "with it read, but still active", f.complete(behind, 4, 3, 0), "08 09")
		time.Sleep(time.Minute)
		wantHours(t, "with all idle", f.complete(ahead, 4, 3, 0), "08 09 10")
		f.wantProblems()
	})
}

func TestLateRecordsLandAndAreCounted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newHourlyFixture(t)
		w := f.open(0)
		f.write(w, batchOf(0, 0, eventsAt("08:00", "09:30")...))
		f.commit(w)
		wantHours(t, "at first", f.complete(w, 2), "08")

		f.write(w, batchOf(0, 2, append(eventsAt("08:59", "03:00", "09:31"), `{"k": "no time"}`)...))
		if result := f.commit(w); result.Landed != 4 || result.Late != 2 {
			t.Fatalf("got %+v; want 4 landed, 2 of them late", result)
		}
		wantHours(t, "after them", f.complete(w, 6), "03 08")
		if report := f.wantProblems(); report.Late != 2 || report.Rows != 6 {
			t.Fatalf("the report is %+v", report)
		}
	})
}

func TestAnEventTimeInTheFutureCompletesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newHourlyFixture(t)
		w := f.open(0)
		f.write(w, batchOf(0, 0, append(eventsAt("08:00"), `{"ts": "2099-01-01T00:00:00Z"}`)...))
		f.commit(w)
		wantHours(t, "after a wrong clock", f.complete(w, 2), "")
	})
}

func TestAPeriodIsMarkedOnlyOnceEveryWritersFilesAreInIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newHourlyFixture(t)
		marker, err := f.tryOpen(f.sink(dieAt("Mark", "")), 0)
		must(t, err)
		dying, err := f.tryOpen(f.sink(dieAt("Publish", "")), 1)
		must(t, err)
		f.write(dying, batchOf(1, 0, eventsAt("08:00", "09:30")...))
		_, err = dying.Commit(t.Context())
		f.write(marker, batchOf(0, 0, eventsAt("09:30")...))
		f.commit(marker)
		if err == nil || marker.(table.Completer).Complete(t.Context(), logEnding(1, 2)) == nil || len(f.files()) != 3 {
			t.Fatalf("when the mark was about to be made, the table held %d files; want all 3", len(f.files()))
		}
		f.open(0, 1)
		wantHours(t, "after the next start", f.markedHours(), "08")
	})
}

func TestAChangeOfTypeTakesBackTheMarksOfWhatItDrops(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newHourlyFixture(t)
		events := eventsAt("07:00", "08:15", "08:30", "09:00", "10:30")
		for i := range events {
			events[i] = strings.Replace(events[i], "{", `{"v": 1, `, 1)
		}
		live := f.open(0)
		f.write(live, batchOf(0, 0, events[:2]...))
		f.commit(live)
		wantHours(t, "before the replay", f.complete(live, 2), "07")

		f.options = strings.Replace(f.options, "{", `{"columns": {"v": "double"}, `, 1)
		r, err := f.stageReplay(f.sink(nil), f.replayOf(0, -1), func(offset int) string { return events[offset] })
		must(t, err)
		f.write(live, batchOf(0, 2, events[2:]...))
		f.commit(live)
		wantHours(t, "during it", f.complete(live, 5), "07 08 09")
		must(t, f.commitReplay(r))
		live = f.open(0)
		wantHours(t, "with their rows dropped", f.complete(live, 5), "07")

		f.write(live, batchOf(0, 2, events[2:]...))
		if result := f.commit(live); result.Late != 0 {
			t.Fatalf("%d of the rows that landed again count as late", result.Late)
		}
		wantHours(t, "with them landed again", f.complete(live, 5), "07 08 09")
		f.wantProblems()
	})
}

func TestSuccessDoesNotWaitForABusyPartitionThatLandsNoRows(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newHourlyFixture(t)
		w := f.open(0, 1)
		filter := func(from, to int) {
			f.write(w, sdk.SinkBatch{Partition: partitionOf(1), From: at(from), To: at(to), Filtered: int64(to - from)})
			f.commit(w)
		}
		f.write(w, batchOf(0, 0, eventsAt("08:00", "09:30")...))
		filter(0, 10)
		wantHours(t, "with its backlog unread", f.complete(w, 2, 20), "")
		f.write(w, batchOf(0, 2, eventsAt("10:30")...))
		filter(10, 19)
		wantHours(t, "with a record of it unread", f.complete(w, 3, 30), "")
		filter(19, 29)
		wantHours(t, "with what it held at 09:30 read", f.complete(w, 3, 40), "08")
		filter(29, 49)
		wantHours(t, "with what it held at 10:30 read", f.complete(w, 3, 50), "08 09")
	})
}
