package sink

import (
	"context"

	"github.com/logchute/logchute/internal/logclient"
	"github.com/logchute/logchute/plugins/sdk"
)

// Lag returns how many offsets of a partition a sink at a position has still to
// read, and why it would stop there, if it would.
func Lag(ctx context.Context, client *logclient.Client, partition sdk.Partition, at sdk.Position, log logclient.Bounds) (lag int64, gap string, err error) {
	epochEnd := log.End
	if at.TopicID == log.TopicID && at.Epoch != sdk.NoEpoch && at.Epoch < log.Epoch {
		if epochEnd, err = client.EpochEnd(ctx, partition, at.Epoch); err != nil {
			return 0, "", err
		}
	}
	gap, next := findGap(partition, at, log, epochEnd)
	return int64(log.End - next.Offset), gap, nil
}
