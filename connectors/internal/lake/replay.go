package lake

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/logchute/logchute/connectors/internal/column"
	"github.com/logchute/logchute/connectors/internal/lake/ledger"
	"github.com/logchute/logchute/connectors/internal/lake/store"
	"github.com/logchute/logchute/internal/table"
	"github.com/logchute/logchute/plugins/sdk"
)

// discardTimeout bounds the clearing up after a replay that failed. The next
// replay clears whatever is left.
const discardTimeout = 30 * time.Second

// replay is a [table.Replay].
type replay struct {
	sink      *Sink
	request   table.ReplayRequest
	store     store.Store
	catalogue *ledger.Catalogue

	plan table.Plan
	// commits has one for each step of the plan.
	commits   []ledger.Landed
	plannedAt ledger.Number
	// retype holds the declarations, if they contradict the table.
	retype column.Schema

	// The rest is set by Begin.
	slot    *ledger.Replay
	draft   *draft
	checked time.Time
	staged  []ledger.Rewritten
	result  sdk.CommitResult
	// offered is set once the staged files may be in the ledger.
	offered bool
}

func (r *replay) Plan() table.Plan { return r.plan }

func (r *replay) Begin(ctx context.Context) error { return r.sink.blame(r.begin(ctx)) }

func (r *replay) begin(ctx context.Context) error {
	writable, err := r.sink.table.Open(ctx)
	if err != nil {
		return err
	}
	inspected := r.store
	r.store = writable
	if err := inspected.Close(); err != nil {
		return err
	}
	if r.slot, err = r.catalogue.ClaimReplay(ctx, writable); err != nil {
		return err
	}
	r.checked = time.Now()
	r.draft, err = r.sink.newDraft(r.schema(), r.request.Memory, r.request.SpillDir, r.request.Log)
	return err
}

// schema is what the new files must agree with.
func (r *replay) schema() column.Schema { return r.catalogue.Summary().Schema.Override(r.retype) }

func (r *replay) Write(_ context.Context, batch sdk.SinkBatch) (sdk.WriteResult, error) {
	result, err := r.draft.write(batch)
	return result, r.sink.blame(err)
}

func (r *replay) EndStep(ctx context.Context) error { return r.sink.blame(r.endStep(ctx)) }

func (r *replay) endStep(ctx context.Context) (err error) {
	if len(r.staged) == len(r.commits) {
		return errors.New("the replay has no step left")
	}
	old := r.commits[len(r.staged)]
	rewritten := ledger.Rewritten{Number: old.Number}
	for _, landed := range old.Ranges {
		span, err := r.reread(landed)
		if err != nil {
			return err
		}
		rewritten.Ranges = append(rewritten.Ranges, span)
	}
	if len(r.draft.ranges) > len(readable(old.Ranges)) {
		return fmt.Errorf("the replay of commit %d was given a partition that it does not have", old.Number)
	}
	if time.Since(r.checked) >= staleAfter {
		if err := r.slot.Check(ctx); err != nil {
			return err
		}
		r.checked = time.Now()
	}
	if r.draft.hasRows() {
		to := staging{store: r.store, owner: r.slot.ID(), head: old.Number, committed: r.schema()}
		if rewritten.Files, rewritten.Rescued, err = r.draft.stage(ctx, to, &r.result); err != nil {
			return err
		}
	}
	count(rewritten.Ranges, &r.result)
	r.staged = append(r.staged, rewritten)
	r.draft.reset()
	return nil
}

// reread returns a range with the counts of this reading, once it is sure that
// they are of the same records.
func (r *replay) reread(landed ledger.Range) (ledger.Range, error) {
	if landed.Gap != "" {
		return landed, nil
	}
	span := r.draft.ranges[sdk.Partition(landed.Partition)]
	where := fmt.Sprintf("offsets %d to %d of %s", landed.From.Offset, landed.To.Offset-1, landed.Partition)
	switch {
	case span == nil || span.From.Offset != landed.From.Offset || span.To.Offset != landed.To.Offset || span.To.TopicID != landed.To.TopicID:
		return landed, fmt.Errorf("the replay was not given exactly %s", where)
	case span.Records() > landed.Records() || landed.To.Epoch != sdk.NoEpoch && span.To.Epoch > landed.To.Epoch:
		return landed, sdk.Permanent(fmt.Errorf("%s are not the records that landed: the log was truncated and written again", where))
	case span.Records() < landed.Records() && !r.request.AllowFewer:
		return landed, sdk.Permanent(fmt.Errorf("%s held %d records when they landed, and the log now has %d, as after compaction; "+
			"add --allow-fewer to give up the rest", where, landed.Records(), span.Records()))
	case span.To.Epoch != sdk.NoEpoch && span.To.Epoch < landed.To.Epoch && !r.request.AllowFewer:
		// Compaction, too, can leave a range ending in an earlier epoch.
		return landed, sdk.Permanent(fmt.Errorf("%s are not the records that landed: they end in leader epoch %d, not %d, as when the log is an older copy; "+
			"add --allow-fewer to replace the table's rows with them", where, span.To.Epoch, landed.To.Epoch))
	}
	span.From, span.To = landed.From, landed.To
	return *span, nil
}

func (r *replay) Commit(ctx context.Context) (sdk.CommitResult, error) {
	if err := r.commit(ctx); err != nil {
		if !r.offered {
			err = fmt.Errorf("%w: %w", table.ErrUnchanged, err)
		}
		return sdk.CommitResult{}, r.sink.blame(err)
	}
	return r.result, nil
}

func (r *replay) commit(ctx context.Context) error {
	if len(r.staged) < len(r.commits) {
		return fmt.Errorf("the replay has %d steps left", len(r.commits)-len(r.staged))
	}
	// A long replay leaves time for files to be merged, and for the log to change.
	// A survey faults no commit newer than the catalogue, so that is refreshed first.
	if err := r.slot.Check(ctx); err != nil {
		return err
	}
	survey, err := r.catalogue.Survey(ctx)
	if err == nil {
		err = r.slot.Check(ctx)
	}
	if err == nil {
		_, err = r.checkFiles(survey)
	}
	if err != nil {
		return err
	}
	replacement := ledger.Replacement{
		Commits: r.staged, Schema: r.draft.converter.Schema(), PartitionTypes: r.draft.router.Types(), Retype: r.retype,
	}
	if r.retype != nil {
		log, err := r.readBounds()
		if err != nil {
			return err
		}
		replacement.MayDrop = func(span ledger.Range) (err error) {
			if span.Gap != "" {
				return fmt.Errorf("the sink skipped a gap during the replay, so what it has landed since cannot be landed again: %s", span.Gap)
			}
			if log.holds(span) == nil {
				return nil
			}
			// The commit may be newer than the bounds.
			if log, err = r.readBounds(); err != nil {
				return err
			}
			return log.holds(span)
		}
	}
	err = r.slot.Replace(ctx, replacement)
	_, unchanged := errors.AsType[ledger.UnchangedError](err)
	r.offered = !unchanged
	return err
}

func (r *replay) Close() (err error) {
	if r.draft != nil {
		r.draft.reset()
	}
	if len(r.staged) > 0 && !r.offered {
		ctx, cancel := context.WithTimeout(context.Background(), discardTimeout)
		defer cancel()
		err = r.slot.Discard(ctx, r.staged)
	}
	return r.sink.blame(errors.Join(err, r.store.Close()))
}
