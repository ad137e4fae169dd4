//go:build integration

package postgres

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/logchute/logchute/plugins/sdk"
	"github.com/logchute/logchute/test/testdb"
)

// rig stands in for the runtime and the log. Each of its batches has one record.
type rig struct {
	*testdb.DB
	t *testing.T
	options
	maxRecordBytes int
	position       []byte
	records        []sdk.Record
	logged         strings.Builder
}

func newRig(t *testing.T, schema string, tables ...string) *rig {
	db := testdb.Postgres(t)
	db.Run(schema)
	return &rig{DB: db, t: t, maxRecordBytes: 1 << 20, options: options{URL: db.URL.String(), Tables: tables, Slot: db.Name, Snapshot: true}}
}

func (r *rig) tryOpen(once bool) (sdk.Reader, error) {
	values, err := json.Marshal(r.options)
	check(r.t, err)
	configured, err := newSource(sdk.Config{Values: values})
	check(r.t, err)
	s := configured.(*source)
	s.batchBytes, s.checkEvery = 1, 100*time.Millisecond
	return s.Open(r.t.Context(), sdk.SourceTask{
		Position: r.position, Once: once, MaxRecordBytes: r.maxRecordBytes, Log: slog.New(slog.NewTextHandler(&r.logged, nil)),
	})
}

func (r *rig) open(once bool) sdk.Reader {
	r.t.Helper()
	reader, err := r.tryOpen(once)
	check(r.t, err)
	return reader
}

// take stores and acknowledges batches until it has so many more records.
func (r *rig) take(reader sdk.Reader, records int) error {
	ctx, cancel := context.WithTimeout(r.t.Context(), 2*time.Minute)
	defer cancel()
	for records > 0 {
		batch, err := reader.Read(ctx)
		if err != nil {
			return err
		}
		r.records, r.position = append(r.records, batch.Records...), batch.Position
		records -= len(batch.Records)
		check(r.t, reader.Ack(ctx, batch.Position))
	}
	return nil
}

const all = 1 << 30

// try has a new reader take up to so many records of what the database holds now.
func (r *rig) try(records int) error {
	reader, err := r.tryOpen(true)
	if err != nil {
		return err
	}
	defer reader.Close()
	if err := r.take(reader, records); !errors.Is(err, io.EOF) {
		return err
	}
	return nil
}

// read is a try that must succeed. It returns the records, without what differs from run to run.
func (r *rig) read(records int) (values []string) {
	r.t.Helper()
	before := len(r.records)
	check(r.t, r.try(records))
	for _, record := range r.records[before:] {
		values = append(values, varying.ReplaceAllString(string(record.Value), ""))
	}
	return values
}

var varying = regexp.MustCompile(`,"lsn":\d+,"seq":-?\d+(,"xid":\d+)?,"time":"[^"]+Z"`)

// want reads to the end.
func (r *rig) want(values ...string) {
	r.t.Helper()
	if got, want := strings.Join(r.read(all), "\n"), strings.Join(values, "\n"); got != want {
		r.t.Fatalf("got\n%.3000s\nwant\n%.3000s", got, want)
	}
}

func (r *rig) wantRefusal(pattern string) {
	r.t.Helper()
	if err := r.try(all); !sdk.IsPermanent(err) || !regexp.MustCompile(pattern).MatchString(err.Error()) {
		r.t.Fatalf("got %v; want a permanent error that matches %s", err, pattern)
	}
}

func (r *rig) changes() (changes []testdb.Change) {
	for _, record := range r.records {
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
