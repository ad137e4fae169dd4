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

	slot *ledger.Replay
	// connected is set while store can be written, and has not failed.
	connected bool

	// The rest is set by Begin.
	draft   *draft
	checked time.Time
	staged  ledger.Replacement
	result  sdk.CommitResult
	// offered is set once the staged files may be in the ledger.
	offered bool
}

func (r *replay) Plan() table.Plan { return r.plan }

// attempt does some work in the store, over a new connection if the last work failed.
func (r *replay) attempt(ctx context.Context, work func(context.Context) error) error {
	if !r.connected {
		fresh, err := r.sink.table.Open(ctx)
		if err != nil {
			return err
		}
		_ = r.store.Close() // It has only been read, or has failed already.
		r.store = fresh
		r.slot.Use(fresh)
	}
	err := work(ctx)
	r.connected = err == nil
	return err
}

func (r *replay) Begin(ctx context.Context) error { return r.sink.blame(r.attempt(ctx, r.begin)) }

func (r *replay) begin(ctx context.Context) (err error) {
	if err := r.slot.Claim(ctx); err != nil {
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

func (r *replay) NoteDead(partition sdk.Partition, offset sdk.Offset) {
	r.draft.NoteDead(partition, offset)
}

// step returns how many steps have ended.
func (r *replay) step() int { return len(r.staged.Commits) + len(r.staged.Revives) }

func (r *replay) EndStep(ctx context.Context) error {
	defer r.draft.reset()
	return r.sink.blame(r.attempt(ctx, r.endStep))
}

func (r *replay) endStep(ctx context.Context) error {
	if r.step() == len(r.commits) {
		return sdk.Permanent(errors.New("the replay has no step left"))
	}
	old := r.commits[r.step()]
	if letters := r.plan.Steps[r.step()].Letters; letters != nil {
		return r.revive(ctx, old, letters)
	}
	return r.rewrite(ctx, old)
}

func (r *replay) rewrite(ctx context.Context, old ledger.Landed) (err error) {
	rewritten := ledger.Rewritten{Number: old.Number}
	for _, landed := range old.Ranges {
		span, err := r.reread(landed)
		if err != nil {
			return err
		}
		rewritten.Ranges = append(rewritten.Ranges, span)
	}
	if len(r.draft.ranges) > len(readable(old.Ranges)) {
		return sdk.Permanent(fmt.Errorf("the replay of commit %d was given a partition that it does not have", old.Number))
	}
	if rewritten.Files, rewritten.Rescued, err = r.stageFiles(ctx, old.Number); err != nil {
		return err
	}
	count(rewritten.Ranges, &r.result)
	r.staged.Commits = append(r.staged.Commits, rewritten)
	return nil
}

// stageFiles stages the draft's rows as files of a commit.
func (r *replay) stageFiles(ctx context.Context, commit ledger.Number) ([]ledger.File, map[string]int64, error) {
	if time.Since(r.checked) >= staleAfter {
		if err := r.slot.Check(ctx); err != nil {
			return nil, nil, err
		}
		r.checked = time.Now()
	}
	if !r.draft.hasRows() {
		return nil, nil, nil
	}
	return r.draft.stage(ctx, staging{store: r.store, owner: r.slot.ID(), head: commit, committed: r.schema()}, &r.result)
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
		return landed, sdk.Permanent(fmt.Errorf("the replay was not given exactly %s", where))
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
	if err := r.attempt(ctx, r.commit); err != nil {
		if !r.offered {
			err = fmt.Errorf("%w: %w", table.ErrUnchanged, err)
		}
		return sdk.CommitResult{}, r.sink.blame(err)
	}
	return r.result, nil
}

func (r *replay) commit(ctx context.Context) error {
	if r.step() < len(r.commits) {
		return sdk.Permanent(fmt.Errorf("the replay has %d steps left", len(r.commits)-r.step()))
	}
	// The slot may have gone to this replay's own earlier offer, which Replace finds.
	if err := r.recheck(ctx); err != nil && (!r.offered || !errors.Is(err, sdk.ErrConflict)) {
		return err
	}
	replacement := r.staged
	replacement.Schema, replacement.PartitionTypes, replacement.Retype = r.draft.converter.Schema(), r.draft.router.Types(), r.retype
	if r.retype != nil {
		log, err := r.readBounds()
		if err != nil {
			return err
		}
		replacement.MayDrop = func(span ledger.Range) (err error) {
			if span.Gap != "" {
				return sdk.Permanent(fmt.Errorf("the sink skipped a gap during the replay, so what it has landed since cannot be landed again: %s", span.Gap))
			}
			if log.holds(span) == nil {
				return nil
			}
			// The commit may be newer than the bounds.
			if log, err = r.readBounds(); err != nil {
				return err
			}
			if err = log.holds(span); err != nil {
				return sdk.Permanent(err)
			}
			return nil
		}
	}
	err := r.slot.Replace(ctx, replacement)
	_, unchanged := errors.AsType[ledger.UnchangedError](err)
	r.offered = r.offered || !unchanged
	return err
}

// recheck looks at the files again, since a long replay leaves time for them to be
// merged. A survey faults no commit newer than the catalogue, so that is refreshed first.
func (r *replay) recheck(ctx context.Context) error {
	if err := r.slot.Check(ctx); err != nil {
		return err
	}
	survey, err := r.catalogue.Survey(ctx)
	if err == nil {
		err = r.slot.Check(ctx)
	}
	if err != nil {
		return err
	}
	if _, err := r.checkFiles(survey); err != nil {
		return sdk.Permanent(err)
	}
	return nil
}

func (r *replay) Close() (err error) {
	if r.draft != nil {
		r.draft.reset()
	}
	if r.step() > 0 && !r.offered {
		ctx, cancel := context.WithTimeout(context.Background(), discardTimeout)
		defer cancel()
		err = r.slot.Discard(ctx, r.staged)
	}
	return r.sink.blame(errors.Join(err, r.store.Close()))
}
