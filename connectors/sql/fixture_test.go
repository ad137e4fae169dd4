//go:build integration

package sql

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/logchute/logchute/plugins/sdk"
	"github.com/logchute/logchute/test/testdb"
)

// rig reads batches that have one record each.
type rig struct {
	*testdb.Rig
	t *testing.T
	options
	maxRuns int
}

// mode is a way to tell new rows.
type mode struct{ name, increasing, timestamp string }

var (
	byID   = mode{"increasing", "id", ""}
	byTime = mode{"timestamp", "", "at"}
	byBoth = mode{"both", "id", "at"}
)

func createTable(db *testdb.DB) {
	db.Run(db.Either(
		`CREATE TABLE t (id bigserial PRIMARY KEY, at timestamptz DEFAULT now(), v text)`,
		`CREATE TABLE t (id bigint AUTO_INCREMENT PRIMARY KEY, at timestamp(6) NULL DEFAULT now(6), v longtext)`) +
		`; CREATE INDEX t_at ON t (at)`)
}

// each runs a test in each database and mode, on an empty table t.
func each(t *testing.T, test func(*rig), modes ...mode) {
	t.Parallel()
	for _, m := range modes {
		t.Run(m.name, func(t *testing.T) {
			testdb.Each(t, func(t *testing.T, db *testdb.DB) {
				createTable(db)
				r := &rig{t: t, maxRuns: 5000, options: options{
					URL: db.URL.String(), Table: "t", Increasing: m.increasing, Timestamp: m.timestamp, Every: 5 * time.Millisecond, LookBack: time.Hour,
				}}
				r.Rig = testdb.NewRig(db, r.source)
				test(r)
			})
		})
	}
}

func (r *rig) source() sdk.Source {
	values, err := json.Marshal(r.options)
	check(r.t, err)
	configured, err := newSource(sdk.Config{Values: values})
	check(r.t, err)
	s := configured.(*source)
	s.batchBytes, s.pageRows, s.maxRuns = 1, 7, r.maxRuns
	return s
}

// want reads to the end, and compares column v of all the records so far, in any order.
func (r *rig) want(want ...string) {
	r.t.Helper()
	r.Read(testdb.All)
	var got []string
	for _, value := range r.Values() {
		var row struct{ V string }
		check(r.t, json.Unmarshal([]byte(value), &row))
		got = append(got, row.V)
	}
	slices.Sort(got)
	if slices.Sort(want); !slices.Equal(got, want) {
		r.t.Fatalf("got  %.2000s\nwant %.2000s", fmt.Sprint(got), fmt.Sprint(want))
	}
}

// wantTable is want for a table whose rows are never changed.
func (r *rig) wantTable() {
	r.t.Helper()
	r.want(r.Column("SELECT v FROM t")...)
}

func (r *rig) wantLogged(text string) {
	r.t.Helper()
	if !strings.Contains(r.Logged.String(), text) {
		r.t.Errorf("it did not log %q, only:\n%s", text, &r.Logged)
	}
}

func (r *rig) dropZone() {
	r.Run(r.Either(`ALTER TABLE t ALTER at TYPE timestamp`, `ALTER TABLE t MODIFY at datetime`))
}

func (r *rig) at() position {
	p, err := decodePosition(r.Position)
	check(r.t, err)
	return p
}

// insertSQL adds a row for each id, with that as its v.
func insertSQL(at string, ids ...int) string {
	var rows []string
	for _, id := range ids {
		rows = append(rows, fmt.Sprintf("(%d, %s, '%[1]d')", id, at))
	}
	return "INSERT INTO t (id, at, v) VALUES " + strings.Join(rows, ", ")
}

const (
	now  = "CURRENT_TIMESTAMP(6)"
	noon = "'2020-06-01 12:00:00'"
)

func numbers(from, to, step int) (ids []int) {
	for id := from; id <= to; id += step {
		ids = append(ids, id)
	}
	return ids
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
