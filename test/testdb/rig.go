package testdb

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"regexp"
	"strings"
	"time"

	"github.com/logchute/logchute/plugins/sdk"
)

// All is more records than any test has.
const All = 1 << 30

// Rig stands in for the runtime and the log, for a source that reads a database.
type Rig struct {
	*DB
	MaxRecordBytes int
	// Position, Records and Logged are what its readers have given so far.
	Position []byte
	Records  []sdk.Record
	Logged   strings.Builder

	source func() sdk.Source
}

// NewRig returns a rig that asks for a new source each time that it opens a reader.
func NewRig(db *DB, source func() sdk.Source) *Rig {
	return &Rig{DB: db, MaxRecordBytes: 1 << 20, source: source}
}

// TryOpen opens a reader at the position.
func (r *Rig) TryOpen(once bool) (sdk.Reader, error) {
	return r.source().Open(r.t.Context(), sdk.SourceTask{
		Position: r.Position, Once: once, MaxRecordBytes: r.MaxRecordBytes, Log: slog.New(slog.NewTextHandler(&r.Logged, nil)),
	})
}

// Open is a TryOpen that must succeed.
func (r *Rig) Open(once bool) sdk.Reader {
	r.t.Helper()
	reader, err := r.TryOpen(once)
	if err != nil {
		r.t.Fatal(err)
	}
	return reader
}

// Take stores and acknowledges batches until it has so many more records.
func (r *Rig) Take(reader sdk.Reader, records int) error {
	ctx, cancel := context.WithTimeout(r.t.Context(), 2*time.Minute)
	defer cancel()
	for records > 0 {
		batch, err := reader.Read(ctx)
		if err != nil {
			return err
		}
		r.Records, r.Position = append(r.Records, batch.Records...), batch.Position
		records -= len(batch.Records)
		if err := reader.Ack(ctx, batch.Position); err != nil {
			r.t.Fatal(err)
		}
	}
	return nil
}

// Try has a new reader take up to so many records of what the database holds now.
func (r *Rig) Try(records int) error {
	reader, err := r.TryOpen(true)
	if err != nil {
		return err
	}
	defer reader.Close()
	if err := r.Take(reader, records); !errors.Is(err, io.EOF) {
		return err
	}
	return nil
}

// Read is a Try that must succeed. It returns the values of the new records.
func (r *Rig) Read(records int) []string {
	r.t.Helper()
	before := len(r.Records)
	if err := r.Try(records); err != nil {
		r.t.Fatal(err)
	}
	return r.Values()[before:]
}

// Values returns those of all the records.
func (r *Rig) Values() (values []string) {
	for _, record := range r.Records {
		values = append(values, string(record.Value))
	}
	return values
}

// WantRefusal checks that reading fails for good, with a message that matches.
func (r *Rig) WantRefusal(pattern string) {
	r.t.Helper()
	if err := r.Try(All); !sdk.IsPermanent(err) || !regexp.MustCompile(pattern).MatchString(err.Error()) {
		r.t.Fatalf("got %v; want a permanent error that matches %s", err, pattern)
	}
}
