package lake

import (
	"context"
	"maps"
	"time"

	"github.com/logchute/logchute/connectors/internal/lake/ledger"
	"github.com/logchute/logchute/connectors/internal/lake/store"
	"github.com/logchute/logchute/plugins/sdk"
)

// staleAfter is how long a writer with nothing to commit goes without reading
// the ledger. A replay may have ended it, or left it work to finish.
const staleAfter = 4 * time.Second

// writer is the [sdk.ExactlyOnceWriter] of one task.
type writer struct {
	*draft
	store  store.Store
	ledger *ledger.Writer
	resume map[sdk.Partition]sdk.Position
	// refreshed is when the ledger was last read.
	refreshed time.Time
}

func (w *writer) Resume() map[sdk.Partition]sdk.Position { return maps.Clone(w.resume) }

func (w *writer) Write(_ context.Context, batch sdk.SinkBatch) (sdk.WriteResult, error) {
	result, err := w.write(batch)
	return result, w.sink.blame(err)
}

func (w *writer) Commit(ctx context.Context) (sdk.CommitResult, error) {
	var result sdk.CommitResult
	commit := ledger.Commit{Ranges: w.written()}
	if commit.Ranges == nil {
		return result, nil
	}
	count(commit.Ranges, &result)
	if w.hasRows() {
		if err := w.stageFiles(ctx, &commit, &result); err != nil {
			return sdk.CommitResult{}, w.sink.blame(err)
		}
	}
	w.reset()
	if err := w.ledger.Commit(ctx, commit); err != nil {
		return sdk.CommitResult{}, w.sink.blame(err)
	}
	w.refreshed = time.Now()
	if result.Late = commit.Late; result.Late > 0 {
		w.sink.warnOnce(w.log, "late", "records are landing in periods that already have their "+ledger.SuccessMark,
			"records", result.Late, "fix", "raise partition.lateness or partition.idle")
	}
	return result, nil
}

// stageFiles describes the files in commit.
func (w *writer) stageFiles(ctx context.Context, commit *ledger.Commit, result *sdk.CommitResult) (err error) {
	if err := w.ledger.Refresh(ctx); err != nil {
		return err
	}
	to := staging{store: w.store, owner: w.ledger.ID(), head: w.ledger.Head(), committed: w.ledger.Schema()}
	if commit.Files, commit.Rescued, err = w.stage(ctx, to, result); err != nil {
		return err
	}
	commit.Schema = w.converter.Schema().Since(to.committed)
	commit.PartitionTypes = w.router.Types()
	commit.Late = w.ledger.Late(commit.Files)
	return nil
}

// Complete implements table.Completer.
func (w *writer) Complete(ctx context.Context, ends func() (map[sdk.Partition]sdk.Position, error)) error {
	if time.Since(w.refreshed) >= staleAfter {
		if err := w.ledger.Check(ctx); err != nil {
			return w.sink.blame(err)
		}
		w.refreshed = time.Now()
	}
	return w.sink.blame(w.ledger.Complete(ctx, w.sink.scheme, ends))
}

func (w *writer) Close() error {
	w.reset()
	return w.store.Close()
}
