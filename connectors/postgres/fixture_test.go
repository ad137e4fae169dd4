//go:build integration

package postgres

import (
	"encoding/json"
	"regexp"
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
}

func newRig(t *testing.T, schema string, tables ...string) *rig {
	db := testdb.Postgres(t)
	db.Run(schema)
	r := &rig{t: t, options: options{URL: db.URL.String(), Tables: tables, Slot: db.Name, Snapshot: true}}
	r.Rig = testdb.NewRig(db, r.source)
	return r
}

func (r *rig) source() sdk.Source {
	values, err := json.Marshal(r.options)
	check(r.t, err)
	configured, err := newSource(sdk.Config{Values: values})
	check(r.t, err)
	s := configured.(*source)
	s.batchBytes, s.checkEvery = 1, 100*time.Millisecond
	return s
}

// read is Read, without what differs from run to run.
func (r *rig) read(records int) []string {
	r.t.Helper()
	values := r.Read(records)
	for i, value := range values {
		values[i] = varying.ReplaceAllString(value, "")
	}
	return values
}

var varying = regexp.MustCompile(`,"lsn":\d+,"seq":-?\d+(,"xid":\d+)?,"time":"[^"]+Z"`)

// want reads to the end.
func (r *rig) want(values ...string) {
	r.t.Helper()
	if got, want := strings.Join(r.read(testdb.All), "\n"), strings.Join(values, "\n"); got != want {
		r.t.Fatalf("got\n%.3000s\nwant\n%.3000s", got, want)
	}
}

func (r *rig) changes() (changes []testdb.Change) {
	for _, record := range r.Records {
		var c testdb.Change
		check(r.t, json.Unmarshal(record.Value, &c))
		changes = append(changes, c)
	}
	return changes
}

// wantReplica checks that the records add up to a table. If exactly is set, none may be repeated.
func (r *rig) wantReplica(table string, exactly bool, key ...string) {
	r.t.Helper()
	replica := testdb.Replica{Key: key}
	var last testdb.Change
	for _, c := range r.changes() {
		if c.Table != "public."+table {
			continue
		}
		if err := replica.Apply(c); exactly {
			check(r.t, err)
			if order := c.Compare(last); order < 0 || order == 0 && c.Op != "read" {
				r.t.Fatalf("%+v came after %+v", c, last)
			}
		}
		last = c
	}
	check(r.t, replica.Differs(r.DB, table))
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
