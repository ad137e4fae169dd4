// Package table is what the runtime may ask of a table sink beyond the SDK: to
// describe, verify and replay its table, to land dead letters, and to mark periods
// complete. It is internal because only the built-in sinks keep a ledger, and it
// imports only offsets and plugins/sdk.
package table

import (
	"context"
	"time"

	"github.com/logchute/logchute/plugins/sdk"
)

// Sink is an [sdk.Sink] that keeps a table. None of its methods changes the
// table, and all are safe beside running writers. Each fails with an error that
// wraps fs.ErrNotExist if no sink has opened the table yet.
type Sink interface {
	sdk.Sink
	sdk.Locator
	Describe(ctx context.Context) (Description, error)
	// Commits returns the latest commits, up to limit, the newest first. It reads
	// only as much of the ledger as that takes.
	Commits(ctx context.Context, limit int) ([]Commit, error)
	Verify(ctx context.Context) (Report, error)
	// PlanReplay refuses what it can already see to be impossible.
	PlanReplay(ctx context.Context, request ReplayRequest) (Replay, error)
	// Judge reads the whole ledger.
	Judge(ctx context.Context) (Judge, error)
	// PlanRetry returns a replay whose steps are dead letters.
	PlanRetry(ctx context.Context, request RetryRequest) (Replay, error)
	// Reject returns what a writer would reject of some records.
	Reject(records []sdk.Record) []sdk.Rejection
}

// Completer is an [sdk.Writer] that tells readers when a period is complete.
type Completer interface {
	// Complete marks the periods that every partition has left behind. It calls
	// ends, for the end of every partition of the sink's topics, only if there
	// may be some.
	Complete(ctx context.Context, ends func() (map[sdk.Partition]sdk.Position, error)) error
}

// Description is what a reader needs to know of a table.
type Description struct {
	Location string `json:"location"`
	// Format is parquet or jsonl.
	Format string `json:"format"`
	// Columns are in the files, and Partitions, outermost first, in the names of
	// folders.
	Columns    []Column `json:"columns"`
	Partitions []Column `json:"partitions"`
}

// Column is a nullable column, or a member of a struct.
type Column struct {
	Name string `json:"name"`
	Type
}

// Type is a column's type.
type Type struct {
	// Kind is boolean, int32, int64, double, string, timestamp, date, decimal,
	// binary, json, struct, list or map.
	Kind      string `json:"type"`
	Precision int    `json:"precision,omitempty"`
	Scale     int    `json:"scale,omitempty"`
	// Fields are a struct's members.
	Fields []Column `json:"fields,omitempty"`
	// Element is the type of a list's elements, or of a map's values. A map's
	// keys are strings.
	Element *Type `json:"element,omitempty"`
}

// Commit is one commit of a table, as the latest replay or retry left it.
type Commit struct {
	// Number is its entry's in the ledger, and Time when it was first made.
	Number int64            `json:"number"`
	Time   time.Time        `json:"time"`
	Ranges []CommittedRange `json:"ranges"`
	Files  []File           `json:"files"`
	// Rescued counts, for each column, the values that went to _rescued.
	Rescued map[string]int64 `json:"rescued,omitempty"`
	// Rewritten is set if a replay or a retry has changed it.
	Rewritten bool `json:"rewritten"`
}

// CommittedRange is the offsets [From, To) of a partition, and what became of them.
type CommittedRange struct {
	Topic      string     `json:"topic"`
	Partition  int32      `json:"partition"`
	From       sdk.Offset `json:"from"`
	To         sdk.Offset `json:"to"`
	Landed     int64      `json:"landed"`
	Filtered   int64      `json:"filtered"`
	Dead       int64      `json:"dead"`
	Tombstones int64      `json:"tombstones"`
	// Gap, when set, says why they were passed over instead of read.
	Gap string `json:"gap,omitempty"`
}

// File is a data file. Its path is relative to the table.
type File struct {
	Path  string `json:"path"`
	Rows  int64  `json:"rows"`
	Bytes int64  `json:"bytes"`
}

// Report is what checking a table against its ledger found. A ledger whose
// ranges leave a hole or overlap is damaged, and gives an error instead.
type Report struct {
	// ClusterID and Group own the table.
	ClusterID, Group string
	// Start and End say which offsets of each partition the table covers, but for
	// Gaps, which were skipped on purpose.
	Start, End map[sdk.Partition]sdk.Position
	Gaps       []Gap
	Commits    int64
	// Files, Rows and Bytes are the ledger's totals.
	Files, Rows, Bytes int64
	// The records that did not become rows, and the rows that landed in a period
	// already marked complete.
	Filtered, Dead, Tombstones, Late int64
	// Unpublished counts the files that are committed and safely staged, and that
	// the sink's next start publishes.
	Unpublished int64
	// Problems are in order of path.
	Problems []Problem
}

// Gap is a stretch of a partition that `on_gap: skip` passed over.
type Gap struct {
	Range
	Reason string
}

// Range is the stretch [From, To) of a partition.
type Range struct {
	Partition sdk.Partition
	From, To  sdk.Position
}

// Problem is a file that is not as the ledger says.
type Problem struct {
	// Path is relative to the table.
	Path string
	// Cause is a phrase such as "is missing".
	Cause string
	// Ranges are the offsets of the file's commit, whose replay repairs it. A
	// stray file has none.
	Ranges []Range
	// Unfinished marks a replaced file that the sink deletes when it next runs.
	Unfinished bool
}
