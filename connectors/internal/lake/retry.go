package lake

import (
	"context"
	"fmt"

	"github.com/logchute/logchute/connectors/internal/column"
	"github.com/logchute/logchute/connectors/internal/lake/ledger"
	"github.com/logchute/logchute/internal/table"
	"github.com/logchute/logchute/plugins/sdk"
)

// PlanRetry implements [table.Sink]. The letters are judged by the very catalogue
// that the replay slot is then taken for, so no other retry or replay can have
// landed them in between.
func (s *Sink) PlanRetry(ctx context.Context, request table.RetryRequest) (table.Replay, error) {
	return s.plan(ctx, request.ReplayRequest, func(r *replay) error {
		q := inquest{catalogue: r.catalogue}
		chosen, err := request.Choose(q.judge)
		if err != nil {
			return err
		}
		for _, held := range q.holders {
			step := table.Step{Letters: table.Letters{}}
			for origin, dead := range held.dead {
				step.Letters[origin] = dead.Intersect(chosen[origin])
			}
			if step.Letters.Len() > 0 {
				r.commits, r.plan.Steps = append(r.commits, held.Landed), append(r.plan.Steps, step)
			}
		}
		return r.refuseRetype()
	})
}

// refuseRetype leaves a change of type to a replay, which must cover the table.
func (r *replay) refuseRetype() error {
	converter, err := column.NewConverter(r.sink.columns)
	if err != nil {
		return err
	}
	if conflicts := r.catalogue.Summary().Schema.Overrides(converter.Declared()); len(conflicts) > 0 && len(r.commits) > 0 {
		return fmt.Errorf("%w; change that first with `logchute replay`, which also lands the letters in its range", conflicts[0])
	}
	return nil
}

// revive stages the rows of some letters, as more files of the commit that has them.
func (r *replay) revive(ctx context.Context, old ledger.Landed, letters table.Letters) (err error) {
	revived, spans, given := ledger.Revived{Number: old.Number}, r.draft.written(), int64(0)
	for _, span := range spans {
		named := letters[originOf(span)]
		if given += span.Records(); span.Records() != named.Len() || !span.NamesItsDead() {
			return sdk.Permanent(fmt.Errorf("the retry was not given exactly the letters of %s in commit %d", span.Partition, old.Number))
		}
		revived.Letters = append(revived.Letters, ledger.Revival{
			Partition: span.Partition, Offsets: named.Minus(span.DeadAt), Landed: span.Landed, Filtered: span.Filtered, Tombstones: span.Tombstones,
		})
	}
	if given != letters.Len() {
		return sdk.Permanent(fmt.Errorf("the retry was given %d of the %d letters of commit %d", given, letters.Len(), old.Number))
	}
	if revived.Files, revived.Rescued, err = r.stageFiles(ctx, old.Number); err != nil {
		return err
	}
	count(spans, &r.result)
	r.staged.Revives = append(r.staged.Revives, revived)
	return nil
}
