package lake

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/logchute/logchute/internal/offsets"
	"github.com/logchute/logchute/internal/table"
	"github.com/logchute/logchute/plugins/sdk"
)

func lettersAt(some ...sdk.Offset) table.Letters {
	return table.Letters{{Partition: partitionOf(0), TopicID: at(0).TopicID}: offsets.Of(some...)}
}

// dyingAt is value, but for some records that the table rejects.
func dyingAt(value func(int) string, dead ...int) func(int) string {
	return func(offset int) string {
		if slices.Contains(dead, offset) {
			return "not JSON"
		}
		return value(offset)
	}
}

type notingWriter interface {
	table.DeadNoter
	Write(ctx context.Context, batch sdk.SinkBatch) (sdk.WriteResult, error)
}

// writeNoting writes as the runtime does. Without the notes, as in landCommits, a
// ledger is as the first release wrote it.
func (f *fixture) writeNoting(w notingWriter, batch sdk.SinkBatch) {
	f.t.Helper()
	result, err := w.Write(f.t.Context(), batch)
	must(f.t, err)
	for _, rejection := range result.Rejected {
		w.NoteDead(batch.Partition, batch.Records[rejection.Index].Offset)
	}
}

func (f *fixture) landNoting(commits, size int, value func(int) string) {
	f.t.Helper()
	w := f.open(0)
	for from := int(w.Resume()[partitionOf(0)].Offset); commits > 0; commits, from = commits-1, from+size {
		f.writeNoting(w.(notingWriter), batchOf(0, from, valuesAt(from, from+size, value)...))
		f.commit(w)
	}
}

// longAgo is since when no letter has been deleted.
var longAgo = time.Unix(1, 0)

// planRetry chooses every letter that is dead.
func (f *fixture) planRetry(sink *Sink, letters table.Letters) (table.Replay, error) {
	request := f.replayOf(0, -1)
	request.From, request.Bounds = nil, nil
	return sink.PlanRetry(f.t.Context(), table.RetryRequest{
		ReplayRequest: request,
		Choose:        func(judge table.Judge) (table.Letters, error) { return judge(letters, longAgo).Dead, nil },
	})
}

// retry does what the runtime does.
func (f *fixture) retry(sink *Sink, letters table.Letters, value func(int) string) error {
	r, err := f.planRetry(sink, letters)
	if err != nil {
		return err
	}
	if plan := r.Plan(); len(plan.Steps) > 0 || plan.Unfinished {
		_, err = f.carryOut(r, 1, value)
	}
	return errors.Join(err, r.Close())
}

// carryOut takes a replay or a retry to its end, with some tries for each stage.
func (f *fixture) carryOut(r table.Replay, tries int, value func(int) string) (result sdk.CommitResult, _ error) {
	ctx := f.t.Context()
	stages := []func() error{func() error { return r.Begin(ctx) }}
	for _, step := range r.Plan().Steps {
		stages = append(stages, func() error {
			f.writeNoting(r, batchFor(step, value))
			return r.EndStep(ctx)
		})
	}
	for _, stage := range append(stages, func() (err error) { result, err = r.Commit(ctx); return err }) {
		err := stage()
		for left := tries - 1; left > 0 && err != nil && !sdk.IsPermanent(err) && !errors.Is(err, sdk.ErrConflict); left-- {
			err = stage()
		}
		if err != nil {
			return result, err
		}
	}
	return result, nil
}

// batchFor returns the records of a step in partition 0.
func batchFor(step table.Step, value func(int) string) sdk.SinkBatch {
	for _, letters := range step.Letters {
		all := slices.Collect(letters.All())
		batch := batchOf(0, 0, valuesAt(0, int(all[len(all)-1])+1, value)...)
		batch.Records = slices.DeleteFunc(batch.Records, func(r sdk.Record) bool { return !letters.Has(r.Offset) })
		return batch
	}
	from, to := int(step.Ranges[0].From.Offset), int(step.Ranges[0].To.Offset)
	return batchOf(0, from, valuesAt(from, to, value)...)
}

func (f *fixture) wantVerdict(letters table.Letters, wholeSince time.Time, want string) {
	f.t.Helper()
	judge, err := f.sink(nil).Judge(f.t.Context())
	must(f.t, err)
	verdict := judge(letters, wholeSince)
	for origin := range letters {
		if got := fmt.Sprintf("dead %s; unsure %s; uncommitted %s", verdict.Dead[origin], verdict.Unsure[origin], verdict.Uncommitted[origin]); got != want {
			f.t.Fatalf("got  %s\nwant %s", got, want)
		}
	}
}
