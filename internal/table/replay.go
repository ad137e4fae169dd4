package table

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/logchute/logchute/plugins/sdk"
)

// ErrUnchanged marks a failure of [Replay.Commit] before its commit point.
var ErrUnchanged = errors.New("nothing was replaced")

// ReplayRequest asks to land some offsets again.
type ReplayRequest struct {
	ClusterID, Group string
	// From names the partitions to replay, and where. Zero is the table's own
	// start, wherever the log's is by now.
	From map[sdk.Partition]sdk.Offset
	// To is exclusive. A partition that it lacks is replayed to the table's end.
	To map[sdk.Partition]sdk.Offset
	// Since, if set, is the time that From stands for. A commit made before it has
	// no record of that time, so the log's having lost its records is no refusal.
	Since time.Time
	// Bounds returns the start and end of every partition of the sink's topics. It is
	// called after the ledger is read, so that no commit is newer than its answer.
	Bounds func() (earliest, latest map[sdk.Partition]sdk.Position, err error)
	// AllowFewer goes on when the log has fewer records than first landed, as
	// after compaction. Restore goes on when files to replace are missing.
	AllowFewer, Restore bool
	// Memory, SpillDir and Log are as in [sdk.SinkTask].
	Memory   int64
	SpillDir string
	Log      *slog.Logger
}

// Replay replaces whole commits. After Begin, the caller writes the records of
// each of the plan's steps and calls EndStep, and at last calls Commit. Until
// then the table is as it was. It is used from one goroutine.
//
// Begin, EndStep and Commit may be called again after an error that is neither
// permanent nor a conflict; EndStep once the step has been written again. After any
// other error only Close is called.
type Replay interface {
	Plan() Plan
	// Begin takes the table's one replay slot, which ends any earlier replay and
	// no writer.
	Begin(ctx context.Context) error
	// Write takes a batch of the current step. A range's batches run without a
	// hole from its From to exactly its To's offset. The To of the last has the
	// epoch of the last record read, or [sdk.NoEpoch] if the range had none.
	Write(ctx context.Context, batch sdk.SinkBatch) (sdk.WriteResult, error)
	DeadNoter
	// EndStep stages the step's files. Its dead letters are durable by then.
	EndStep(ctx context.Context) error
	// Commit swaps the files. Its error wraps [sdk.ErrConflict] if the table is
	// unchanged because another replay, or a clashing column, got in first, and
	// [ErrUnchanged] whenever it is known to be unchanged.
	Commit(ctx context.Context) (sdk.CommitResult, error)
	Close() error
}

// Plan is what a replay will do. With no steps, nothing that has landed is in
// the range.
type Plan struct {
	// Steps has one for each commit that overlaps the request, oldest first. In a
	// partition they ascend, but may leave holes.
	Steps []Step
	// Retyped lists the columns whose type changes. If there are any, commits made
	// during the replay are dropped, and the sink lands their records again.
	Retyped []Retyped
	// Missing lists the files that Restore goes on without.
	Missing []string
	// Unfinished is set if an earlier replay or retry was cut short after its commit
	// point. Commit finishes it, even with no steps.
	Unfinished bool
}

// Step is one commit to land again.
type Step struct {
	Ranges []Range
	// Records is how many the ranges held when they landed.
	Records int64
	// Files, Rows and Bytes are what is replaced.
	Files, Rows, Bytes int64
	// Letters is all that the step of a retry has. The caller writes their records,
	// as batches that follow on from each other in each partition.
	Letters Letters
}

// Retyped is a change of a column's type.
type Retyped struct{ Column, From, To string }
