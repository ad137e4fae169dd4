package sink

import (
	"cmp"
	"context"
	"slices"

	"github.com/logchute/logchute/connect/internal/dead"
	"github.com/logchute/logchute/connect/internal/transform"
	"github.com/logchute/logchute/connect/spec"
	"github.com/logchute/logchute/internal/table"
	"github.com/logchute/logchute/plugins/sdk"
)

// feeder transforms batches, writes them and sends their dead letters. It serves
// one goroutine.
type feeder struct {
	runner  *transform.Runner
	letters *dead.Letters
	result  transform.Result
}

// fed is what became of a batch.
type fed struct {
	// pending is the writer's [sdk.WriteResult.Pending].
	pending int64
	// dead counts the records that failed a transform or that the writer rejected.
	filtered, dead int64
}

func newFeeder(transforms spec.Transforms, letters *dead.Letters) *feeder {
	return &feeder{runner: transform.Chain(transforms).NewRunner(), letters: letters}
}

// destination is a writer or a replay.
type destination interface {
	Write(context.Context, sdk.SinkBatch) (sdk.WriteResult, error)
}

// feed writes once, even if no record is left, so that the batch's offsets
// are committed. When it returns the dead letters are durable, and hold the
// records as the log has them.
func (f *feeder) feed(ctx context.Context, batch sdk.SinkBatch, to destination) (fed, error) {
	f.runner.Apply(batch.Records, &f.result)
	transformed := batch
	transformed.Records, transformed.Filtered, transformed.Dead = f.result.Records, f.result.Filtered, int64(len(f.result.Failed))
	written, err := to.Write(ctx, transformed)
	if err != nil {
		return fed{}, err
	}
	rejected := f.result.Failed
	for _, rejection := range written.Rejected {
		rejected = append(rejected, sdk.Rejection{Index: f.result.Origin(rejection.Index), Reason: rejection.Reason})
	}
	slices.SortFunc(rejected, func(a, b sdk.Rejection) int { return cmp.Compare(a.Index, b.Index) })
	if noter, ok := to.(table.DeadNoter); ok {
		for _, rejection := range rejected {
			noter.NoteDead(batch.Partition, batch.Records[rejection.Index].Offset)
		}
	}
	if err := f.letters.SendFromLog(ctx, batch, rejected); err != nil {
		return fed{}, err
	}
	return fed{pending: written.Pending, filtered: f.result.Filtered, dead: int64(len(rejected))}, nil
}
