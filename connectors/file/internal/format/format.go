// Package format turns the text of a file into JSON records: JSON Lines, JSON,
// CSV and plain lines. It does no I/O. The caller hands a [Parser] one stretch
// of the file after another, and keeps its [State] with the file's position.
//
// Of Logchute the package imports only jsonscan and plugins/sdk.
package format

import (
	"fmt"
	"regexp"
	"time"

	"golang.org/x/text/encoding"

	"github.com/logchute/logchute/plugins/sdk"
)

// The formats, as the pipeline file and stored positions name them.
const (
	JSONLines = "jsonl"
	JSON      = "json"
	CSV       = "csv"
	TSV       = "tsv"
	Lines     = "lines"
	Parquet   = "parquet"
)

// Options are what the user has settled. The zero value leaves all to the file.
type Options struct {
	Format string
	// Encoding is that of text which is not UTF-8.
	Encoding encoding.Encoding

	Delimiter  byte
	HeaderLine int64
	Columns    []string
	KeepNames  bool

	Types     map[string]Type
	Nulls     []string
	Decimal   byte
	DateOrder Order
	Zone      *time.Location

	Pattern, Multiline *regexp.Regexp
}

// File is a file to parse.
type File struct {
	Options
	// Name is for messages, and Extension is that of the name before any
	// rotation or compression.
	Name, Extension string
	MaxRecordBytes  int
	// Warn reports a doubt, with slog's attributes. It drops repeats of a topic.
	Warn func(topic, message string, attributes ...any)
}

// State is what must be known of a file to resume in the middle of it. It is
// part of the stored position.
type State struct {
	Format string `json:"format,omitempty"`
	// CR is set when a carriage return alone ends a line.
	CR bool `json:"cr,omitempty"`
	// InArray is set between the brackets of a JSON array of records.
	InArray bool   `json:"in_array,omitempty"`
	Table   *Table `json:"table,omitempty"`
}

// End says what follows a stretch of a file.
type End int

// The ends, each more final than the one before.
const (
	// More of the file follows.
	More End = iota
	// Growing is the end of a file that was written to a moment ago.
	Growing
	// Quiet is the end of a file that has not been written to for a while.
	Quiet
	// Last is the end of what this run will read.
	Last
	// Sealed is the end of a file that can get no longer.
	Sealed
)

// Input is a stretch of a file. Records may point into Data, and no parser
// writes to it.
type Input struct {
	Data []byte
	// Line is the number of the line that Data starts in, and MidLine is set if
	// part of that line was used before.
	Line    int64
	MidLine bool
	// Full is set when no longer stretch will be offered, because no record may
	// be longer.
	Full bool
	End  End
}

// Step is how much of an Input was used: its bytes, and the line ends among them.
type Step struct {
	Bytes int
	Lines int64
}

// Parser reads the records of one file.
type Parser interface {
	// Parse adds the first records of in to out. It uses nothing if the first is
	// not all there. If the first is too large, and only then, it fails with an
	// [*sdk.RecordTooLargeError].
	Parse(out *Batch, in Input) (Step, error)
}

// The bounds of a batch. Tiny lines would otherwise cost a hundred times their
// bytes in record headers, or in column names.
const (
	MaxBatchRecords = 16 << 10
	maxBatchText    = 2 << 20
)

// Batch is the output of a parser.
type Batch struct {
	Records  []sdk.Record
	Rejected []sdk.Rejection
	// Text holds the records that had to be written anew.
	Text []byte
}

// Reset empties the batch and keeps its memory.
func (b *Batch) Reset() { b.Records, b.Rejected, b.Text = b.Records[:0], nil, b.Text[:0] }

// Full reports whether the batch should take no more records.
func (b *Batch) Full() bool { return len(b.Records) >= MaxBatchRecords || len(b.Text) >= maxBatchText }

// Keep makes a record of what text, which is b.Text appended to, has gained.
func (b *Batch) Keep(text []byte) {
	b.Records = append(b.Records, sdk.Record{Value: text[len(b.Text):len(text):len(text)]})
	b.Text = text
}

// Reject adds a dead letter.
func (b *Batch) Reject(raw []byte, where string, cause error) {
	b.Rejected = append(b.Rejected, sdk.Rejection{Index: len(b.Records), Reason: where + ": " + cause.Error()})
	b.Records = append(b.Records, sdk.Record{Value: raw})
}

func (f *File) where(line int64) string { return fmt.Sprintf("%s line %d", f.Name, line) }

// tooLarge ends a Parse at a record of the given size. The records before it go
// first, and the next Parse meets it again.
func (f *File) tooLarge(in Input, before Step, size int) (Step, error) {
	if before.Bytes > 0 {
		return before, nil
	}
	return before, &sdk.RecordTooLargeError{Where: f.where(in.Line), Bytes: int64(size)}
}

// awaitNewline says why the last line of a file that seems finished is not read.
func (f *File) awaitNewline(in Input, line int64) {
	if in.End == Quiet {
		f.Warn("newline", "the last line has no newline, so it waits for one, or for a run with --once", "line", line)
	}
}

// awaitValue says why the end of a file is not read. Taking it would turn one
// good record into two bad halves.
func (f *File) awaitValue(line int64) {
	f.Warn(fmt.Sprint("value ", line), "the file stops in the middle of a JSON value, which waits for a later run; if no more is coming, complete it or remove it", "line", line)
}

// refuse makes the error of a file that cannot be read as it is.
func refuse(format string, args ...any) error { return sdk.Permanent(fmt.Errorf(format, args...)) }
