package lake

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/logchute/logchute/connectors/internal/lake/store/storetest"
	"github.com/logchute/logchute/internal/table"
	"github.com/logchute/logchute/plugins/sdk"
)

// wantProblems verifies the table, and matches each problem with a part of its text.
func (f *fixture) wantProblems(parts ...string) table.Report {
	f.t.Helper()
	report, err := f.sink(nil).Verify(f.t.Context())
	must(f.t, err)
	if !slices.EqualFunc(report.Problems, parts, func(p table.Problem, part string) bool { return strings.Contains(p.Path+" "+p.Cause, part) }) {
		f.t.Fatalf("verify found %+v; want %q", report.Problems, parts)
	}
	return report
}

func (f *fixture) path(name string) string {
	return filepath.Join(string(f.table.(storetest.Folder)), name)
}

func TestVerifyAddsUpTheWholeOfHistory(t *testing.T) {
	f := newFixture(t, `{}`)
	f.landCommits(10, 3, version("1"))
	w := f.open(0)
	batch := batchOf(0, 30, `{}`, `bad`, tombstone)
	batch.To, batch.Filtered, batch.Dead = at(36), 2, 1
	f.write(w, batch)
	f.commit(w)
	f.write(w, sdk.SinkBatch{Partition: partitionOf(0), From: at(36), To: at(50), Gap: "retention"})
	f.commit(w)

	r := f.wantProblems()
	if r.Commits != 12 || r.Files != 11 || r.Rows != 31 || r.Filtered != 2 || r.Dead != 2 || r.Tombstones != 1 ||
		r.Start[partitionOf(0)] != at(0) || r.End[partitionOf(0)] != at(50) || len(r.Gaps) != 1 || r.Gaps[0].From != at(36) {
		t.Fatalf("the report is %+v", r)
	}
}

func TestVerifyNamesEachFileThatIsNotAsTheLedgerSays(t *testing.T) {
	for format, options := range map[string]string{"parquet": `{}`, "jsonl": `{"format": "jsonl"}`, "gzip": `{"format": "jsonl", "compression": "gzip"}`} {
		t.Run(format, func(t *testing.T) {
			f := newFixture(t, options)
			f.landCommits(4, 3, version("1"))
			files := f.files()
			names := slices.Sorted(maps.Keys(files))
			must(t, os.Remove(f.path(names[0])))
			must(t, os.WriteFile(f.path(names[1]), files[names[1]][1:], 0o600))
			must(t, os.WriteFile(f.path(names[2]), bytes.Repeat([]byte("\n"), len(files[names[2]])), 0o600))
			for _, name := range []string{"zz-copy", "_SUCCESS", ".part.crc"} {
				must(t, os.WriteFile(f.path(name), nil, 0o600))
			}
			damage := map[string]string{"parquet": "is damaged", "jsonl": "rows, not 3", "gzip": "is damaged"}[format]
			report := f.wantProblems(names[0]+" is missing", "bytes, not", damage, "zz-copy is not in the ledger")
			if got := report.Problems[1].Ranges; len(got) != 1 || got[0].From != at(3) || got[0].To != at(6) {
				t.Errorf("the second file's commit is %+v", got)
			}
		})
	}
}

func TestVerifyComparesAFootersRowCount(t *testing.T) {
	f := newFixture(t, `{"compression": "none"}`)
	f.land(`{"v": null}`, `{"v": null}`)
	f.land(`{"v": null}`, `{"v": null}`, `{"v": null}`)
	files := f.files()
	names := slices.Sorted(maps.Keys(files))
	must(t, os.WriteFile(f.path(names[0]), files[names[1]], 0o600))
	f.wantProblems("has 3 rows, not 2")
}

func TestVerifyFindsNothingWrongWithATableThatIsBeingWritten(t *testing.T) {
	for target, calls := 1, 1; target <= calls; target++ {
		f := newFaultFixture(t)
		f.wreck()
		calls = 0
		report, err := f.sink(func(_ storetest.Call, do func() error) error {
			if calls++; calls == target {
				f.landCommits(5, 2, version("1"))
				must(t, f.replay(f.sink(nil), f.replayOf(0, -1), version("2")))
			}
			return do()
		}).Verify(t.Context())
		if err != nil || len(report.Problems) > 0 {
			t.Fatalf("with work done at call %d, verify gave %+v, %v", target, report.Problems, err)
		}
	}
}

func TestVerifyRefusesALedgerWithAHoleInItsHistory(t *testing.T) {
	f := newFixture(t, `{}`)
	f.landCommits(12, 1, version("1"))
	must(t, os.Remove(f.path("_logchute/history/000000000004.json")))
	if _, err := f.sink(nil).Verify(t.Context()); err == nil || !strings.Contains(err.Error(), "history/000000000004.json: it is missing") {
		t.Fatalf("got %v", err)
	}
}

func TestLookingAtNoTableSaysSo(t *testing.T) {
	f := newFaultFixture(t)
	_, verifyErr := f.sink(nil).Verify(t.Context())
	_, describeErr := f.sink(nil).Describe(t.Context())
	_, planErr := f.sink(nil).PlanReplay(t.Context(), f.replayOf(0, -1))
	for _, err := range []error{verifyErr, describeErr, planErr} {
		if !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("got %v; want fs.ErrNotExist", err)
		}
	}
}

func TestDescribeGivesPartitionColumnsTheTypeOfTheirValues(t *testing.T) {
	f := newFixture(t, `{"partition": {"by": "hour", "fields": ["n", "zip", "mixed", "never"]}}`)
	f.land(`{"n": 1, "zip": "01234", "mixed": 1, "tags": [{"a": 1.5}]}`, `{"n": 2, "mixed": 2.5}`)
	description, err := f.sink(nil).Describe(t.Context())
	must(t, err)
	got, err := json.Marshal(description)
	must(t, err)
	want := `{"location":"test","format":"parquet","columns":[` +
		`{"name":"tags","type":"list","element":{"type":"struct","fields":[{"name":"a","type":"double"}]}},{"name":"_rescued","type":"json"}],` +
		`"partitions":[{"name":"dt","type":"date"},{"name":"hour","type":"int32"},{"name":"n","type":"int64"},` +
		`{"name":"zip","type":"string"},{"name":"mixed","type":"string"},{"name":"never","type":"string"}]}`
	if string(got) != want {
		t.Fatalf("got  %s\nwant %s", got, want)
	}
}
