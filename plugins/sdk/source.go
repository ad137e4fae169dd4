package sdk

import (
	"context"
	"log/slog"
)

// SourceConnector describes a type of source.
type SourceConnector struct {
	Spec Spec
	// Local marks a source that is tied to its host, such as one that reads
	// local files. Every worker runs all the splits that it sees, and keeps
	// positions of its own. Other sources share their splits among workers.
	Local bool
	// Delivery is the most that the source can promise. Empty means [ExactlyOnce],
	// for which a reader opened at a position must give just the records after
	// it. A source that has its senders repeat what was not acknowledged says
	// [AtLeastOnce], and one whose records cannot be had again [AtMostOnce].
	Delivery Delivery
	// New checks the configuration and does no I/O: validation calls it too.
	// It reports a bad value as an [*OptionError], and several joined by
	// errors.Join.
	New func(Config) (Source, error)
}

// Source is a configured source. Its methods may be called concurrently.
type Source interface {
	// Splits lists what there is to read. It is called again every so often.
	Splits(ctx context.Context) ([]Split, error)
	// Open starts to read a split. A split has one reader at a time.
	Open(ctx context.Context, task SourceTask) (Reader, error)
}

// Split is a part of a source that has a position of its own: a file, a table,
// a listener.
type Split struct {
	// ID names the split for good. Its position is stored under it.
	ID string
	// Version is any text that changes when the split may have more to read. A
	// split that was read to its end is opened again only once it changes.
	Version string
	// Endless marks a split whose reader waits for more records instead of
	// returning io.EOF. Each endless split is read concurrently with the rest.
	// The others are read one after another, in the order listed.
	Endless bool
	// Size, when known, is how much the split holds, in a unit that all of the
	// source's splits share. It serves only to show progress.
	Size int64
}

// SourceTask says what a reader is to read.
type SourceTask struct {
	Split Split
	// Position is that of the last durable batch, or nil for a new split.
	Position []byte
	// Once is set when the run ends with what the source holds now: every
	// reader, of an endless split too, must then come to io.EOF.
	Once bool
	// MaxRecordBytes is the most that the topic takes in one record, counting
	// key, value and headers. A reader that meets a larger record returns the
	// ones before it, and then a [*RecordTooLargeError].
	MaxRecordBytes int
	Log            *slog.Logger
}

// Reader reads one split.
type Reader interface {
	// Read returns the next batch, or io.EOF, with no batch, at the split's
	// end. An error that only wraps io.EOF, as when a server hangs up, is a
	// failure like any other. Read must return soon after ctx is done.
	Read(ctx context.Context) (SourceBatch, error)
	// Ack reports that position, and every record up to it, is durable in the
	// log, so that the upstream system may let go of them. One call can cover
	// several batches. Calls come in order, and may overlap a Read.
	Ack(ctx context.Context, position []byte) error
	// Close is called once, when no Read or Ack is in progress.
	Close() error
}

// SourceBatch is a run of records from one split. Its memory belongs to the
// runtime until an Ack covers it.
type SourceBatch struct {
	// Records may be empty, to store a position alone.
	Records []Record
	// Rejected lists those of Records that the source could not parse, with their
	// raw bytes as the value. They go to its dead-letter topic instead, whatever
	// their size and untouched by transforms. A reason should say where the
	// record came from.
	Rejected []Rejection
	// Position is where to resume after these records. Its form is the source's
	// own, and outlives releases: give it a version.
	Position []byte
	// Progress is how much of the split's Size lies before Position.
	Progress int64
}
