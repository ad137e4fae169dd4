package lake

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/logchute/logchute/connectors/internal/lake/partition"
	"github.com/logchute/logchute/connectors/internal/lake/store/storetest"
	"github.com/logchute/logchute/plugins/sdk"
)

func TestRecordsAlternatingBetweenTwoHoursGiveTwoFiles(t *testing.T) {
	f := newFixture(t, `{"metadata": true, "partition": {"time": "ts", "by": "hour"}}`)
	var values []string
	for i := range 500 {
		values = append(values, fmt.Sprintf(`{"ts": "2026-01-01T%02d:30:00Z"}`, 9+i%2))
	}
	w := f.open(0, 1)
	f.write(w, batchOf(0, 0, values...))
	f.write(w, batchOf(1, 0, values...))
	if got, want := f.commit(w), (sdk.CommitResult{Landed: 1000, Files: 2}); got != want {
		t.Errorf("Commit = %+v; want %+v", got, want)
	}
	f.wantEachOnce(2, 500)
	for _, row := range f.rows() {
		if want := fmt.Sprintf("dt=2026-01-01/hour=%02d", 9+row["_offset"].(int64)%2); row[folderKey] != want {
			t.Fatalf("%v is not in %s", row, want)
		}
	}
}

func TestAwkwardPartitionValuesCanBeReadBackAndStayInTheTable(t *testing.T) {
	parent := t.TempDir()
	f := newFixture(t, `{"partition": {"fields": ["k"]}}`)
	f.table = storetest.Folder(filepath.Join(parent, "table"))
	named := []string{"a/b", "x=y", "9%", "08:15", "..", "../../x", "é ü", "a\nb", strings.Repeat("v", 253)}
	rescued := []string{`""`, `"` + partition.Default + `"`, `"` + strings.Repeat("v", 254) + `"`, `"` + strings.Repeat("/", 100) + `"`, `[1]`, `{"a":1}`}
	var values []string
	for _, value := range named {
		values = append(values, fmt.Sprintf(`{"i": %d, "k": %q}`, len(values), value))
	}
	for _, value := range append(rescued, "null") {
		values = append(values, fmt.Sprintf(`{"i": %d, "k": %s}`, len(values), value))
	}
	if got := f.land(values...); got.Rescued != int64(len(rescued)) || got.Landed != int64(len(values)) {
		t.Errorf("Commit = %+v; want %d landed and %d rescued", got, len(values), len(rescued))
	}
	rows := f.rows()
	if len(rows) != len(values) {
		t.Fatalf("the table holds %d rows; want %d", len(rows), len(values))
	}
	for _, got := range rows {
		i := int(got["i"].(int64))
		want := row{"i": got["i"], folderKey: "k=" + partition.Default}
		if i < len(named) {
			want[folderKey] = "k=" + named[i]
		} else if i -= len(named); i < len(rescued) {
			want["_rescued"] = `{"k":` + rescued[i] + `}`
		}
		got[folderKey], _ = url.PathUnescape(got[folderKey].(string))
		if !maps.Equal(got, want) {
			t.Errorf("got %v; want %v", got, want)
		}
	}
	if beside, err := os.ReadDir(parent); err != nil || len(beside) != 1 {
		t.Errorf("beside the table are %v, %v", beside, err)
	}
}

func TestANumericEventTimeNeedsItsUnit(t *testing.T) {
	f := newFixture(t, `{"partition": {"time": "ts"}}`)
	sink := f.sink(nil)
	for offset := range 2 {
		w, err := f.tryOpen(sink, 0)
		must(t, err)
		f.write(w, batchOf(0, offset, `{"ts": 1700000000}`))
		f.commit(w)
		must(t, w.Close())
	}
	if log := f.log.String(); strings.Count(log, "WARN") != 1 || !strings.Contains(log, "set partition.unit") {
		t.Errorf("want one warning that names the fix; got\n%s", log)
	}
	f.options = `{"partition": {"time": "ts", "unit": "s"}}`
	f.land(`{"ts": 1700000000}`)
	unread := row{folderKey: "dt=" + partition.Default, "ts": int64(1700000000)}
	f.wantRows(row{folderKey: "dt=2023-11-14", "ts": int64(1700000000)}, unread, unread)
}

func TestTombstonesAreCountedAndBadRecordsRejected(t *testing.T) {
	f := newFixture(t, `{}`)
	w := f.open(0)
	written := f.write(w, batchOf(0, 0, `{"v": 1}`, tombstone, `{"v": 2, "w": `, ``, `{"v": 3}`))
	if got := written.Rejected; len(got) != 2 || got[0].Index != 2 || got[1].Index != 3 || got[0].Reason == "" {
		t.Errorf("rejected %+v; want records 2 and 3, with reasons", got)
	}
	if got, want := f.commit(w), (sdk.CommitResult{Landed: 2, Tombstones: 1, Files: 1}); got != want {
		t.Errorf("Commit = %+v; want %+v", got, want)
	}
	f.wantRows(row{folderKey: ".", "v": int64(1)}, row{folderKey: ".", "v": int64(3)})
	if got := f.open(0).Resume()[partitionOf(0)]; got != at(5) {
		t.Errorf("resumes at %v; want %v", got, at(5))
	}
}

func TestARangeWithNoRowsCommitsButNothingAtAllDoesNot(t *testing.T) {
	f := newFixture(t, `{}`)
	calls := 0
	w, err := f.tryOpen(f.sink(func(_ storetest.Call, do func() error) error { calls++; return do() }), 0)
	must(t, err)
	defer w.Close()
	calls = 0
	f.commit(w)
	f.write(w, batchOf(0, 0))
	if f.commit(w); calls > 0 {
		t.Errorf("commits of nothing made %d store calls", calls)
	}
	end := sdk.Position{TopicID: "id", Offset: 7, Epoch: 3}
	f.write(w, sdk.SinkBatch{Partition: partitionOf(0), From: at(0), To: end})
	f.commit(w)
	if got := f.open(0).Resume()[partitionOf(0)]; got != end || len(f.files()) > 0 {
		t.Errorf("resumes at %v with %d files; want %v and none", got, len(f.files()), end)
	}
}

func TestAGapLeadsIntoARecreatedTopic(t *testing.T) {
	f := newFixture(t, `{}`)
	f.land(`{"v": 1}`, `{"v": 2}`)
	w, restart := f.open(0), sdk.Position{TopicID: "new", Epoch: sdk.NoEpoch}
	f.write(w, sdk.SinkBatch{Partition: partitionOf(0), From: at(2), To: restart, Gap: "the topic was made again"})
	f.commit(w)
	batch := batchOf(0, 0, `{"v": 3}`)
	batch.From, batch.To.TopicID = restart, "new"
	f.write(w, batch)
	f.commit(w)
	if got := f.open(0).Resume()[partitionOf(0)]; got != batch.To || len(f.rows()) != 3 {
		t.Errorf("resumes at %v with rows %v; want %v and three", got, f.rows(), batch.To)
	}
}

func TestBatchesThatDoNotJoinAreRefused(t *testing.T) {
	f := newFixture(t, `{}`)
	for name, second := range map[string]sdk.SinkBatch{
		"a hole":           batchOf(0, 2, `{}`),
		"an overlap":       batchOf(0, 0, `{}`),
		"a gap among rows": {Partition: partitionOf(0), From: at(1), To: at(9), Gap: "retention"},
	} {
		w := f.open(0)
		f.write(w, batchOf(0, 0, `{}`))
		if _, err := w.Write(t.Context(), second); err == nil {
			t.Errorf("%s was accepted", name)
		}
	}
	w := f.open(0)
	f.write(w, batchOf(0, 5, `{"v": 1}`))
	if _, err := w.Commit(t.Context()); !errors.Is(err, sdk.ErrConflict) || len(f.files())+len(f.staged()) > 0 {
		t.Errorf("a commit from the wrong position = %v; want a conflict that leaves nothing", err)
	}
}

func TestTheSchemaGrowsAcrossWritersAndKeepsItsTypes(t *testing.T) {
	f := newFixture(t, `{}`)
	f.land(`{"o": {"a": 1}}`)
	if got := f.land(`{"o": {"a": 1, "b": 2}}`, `{"o": {"a": 1.5}}`, `{"o": {"a": "x"}}`); got.Rescued != 2 {
		t.Errorf("Commit = %+v; want 2 rescued", got)
	}
	f.wantRows(
		row{folderKey: ".", "o.a": int64(1)},
		row{folderKey: ".", "o.a": int64(1), "o.b": int64(2)},
		row{folderKey: ".", "_rescued": `{"o.a":1.5}`},
		row{folderKey: ".", "_rescued": `{"o.a":"x"}`},
	)
	if log := f.log.String(); strings.Count(log, "WARN") != 1 || !strings.Contains(log, "column=o.a") || !strings.Contains(log, "fix=") {
		t.Errorf("want one warning with the column and the fix; got\n%s", log)
	}
	f.options = `{"columns": {"o.a": "double"}}`
	if _, err := f.tryOpen(f.sink(nil), 0); !sdk.IsPermanent(err) || !strings.Contains(err.Error(), "o.a") {
		t.Errorf("declaring another type for a committed column = %v; want a permanent error that names it", err)
	}
}

func TestTheLedgerCountsWhatBecameOfTheRecords(t *testing.T) {
	f := newFixture(t, `{"columns": {"v": "int64"}, "partition": {"fields": ["k"]}}`)
	f.memory = 0 // The second folder's records are converted twice.
	w := f.open(0)
	for round := range 2 {
		f.write(w, batchOf(0, 5*round, `{"k": 1, "v": "x"}`, `{"k": "b", "v": "y"}`, `{"k": 1}`, `{`, tombstone))
		f.commit(w)
	}
	s, err := f.table.Open(t.Context())
	must(t, err)
	entry, err := s.Read(t.Context(), "entries/000000000003.json")
	must(t, err)
	for _, want := range []string{`"landed":3,"dead":1,"tombstones":1`, `"rescued":{"v":2}`, `"partition_types":{"k":["int64","string"]}`, `"rows":2`} {
		if !strings.Contains(string(entry), want) {
			t.Errorf("the second commit lacks %s: %s", want, entry)
		}
	}
}

func TestAFieldNamedLikeAFolderLandsBesideIt(t *testing.T) {
	f := newFixture(t, `{"partition": {"by": "day", "fields": ["geo.country"]}}`)
	f.land(`{"dt": 1, "country": "x", "geo": {"country": "de", "city": "Bonn"}}`)
	f.wantRows(row{folderKey: "dt=2026-03-04/country=de", "dt_": int64(1), "country_": "x", "geo.city": "Bonn"})
}

func TestFileNamesSortByAge(t *testing.T) {
	f := newFixture(t, `{"metadata": true}`)
	w := f.open(0)
	for offset := range 12 {
		f.write(w, batchOf(0, offset, `{}`))
		f.commit(w)
	}
	f.wantEachOnce(1, 12)
	if rows := f.rows(); !slices.IsSortedFunc(rows, func(a, b row) int { return int(a["_offset"].(int64) - b["_offset"].(int64)) }) {
		t.Errorf("in the order of file names the rows are %v", rows)
	}
}

func TestEveryWrongOptionIsBlamedOnItsKey(t *testing.T) {
	for options, want := range map[string][]string{
		`{"partition": {"fields": ["_a", "ok", "b.OK", "a[\"x=y\"]"]}}`: {"partition.fields.0", "partition.fields.2", "partition.fields.3"},
		`{"partition": {"by": "hour", "fields": ["Hour", "dt_"]}}`:      {"partition.fields.0", "partition.fields.1"},
		`{"partition": {"by": "week"}, "compression": "lz4"}`:           {"partition.by", "compression"},
		`{"partition": {"by": "day", "zone": "Local", "unit": "s"}}`:    {"partition.zone", "partition.unit"},
		`{"partition": {"time": "t", "zone": "Mars/Olympus"}}`:          {"partition.zone"},
		`{"partition": {"zone": "UTC"}}`:                                {"partition.zone"},
		`{"columns": {"a": "dubble", "b": "int64", "c..d": "string"}}`:  {"columns.a", "columns.c..d"},
		`{"columns": {"a": "int64", "a.b": "int64"}}`:                   {"columns"},
	} {
		_, err := New(sdk.Config{Values: []byte(options)}, Table{})
		if got := blamed(err); !slices.Equal(got, want) {
			t.Errorf("%s: blamed %v; want %v\n%v", options, got, want, err)
		}
	}
}

func blamed(err error) (keys []string) {
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		for _, inner := range joined.Unwrap() {
			keys = append(keys, blamed(inner)...)
		}
	} else if option, ok := errors.AsType[*sdk.OptionError](err); ok {
		keys = []string{strings.Join(option.Path, ".")}
	}
	return keys
}
