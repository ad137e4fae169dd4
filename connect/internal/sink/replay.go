package sink

import (
	"context"

	"github.com/logchute/logchute/connect/internal/dead"
	"github.com/logchute/logchute/internal/logclient"
	"github.com/logchute/logchute/internal/table"
	"github.com/logchute/logchute/plugins/sdk"
)

// Restage begins a replay and takes it up to, and not including, its commit: it
// reads each step's ranges and writes them as the sink's tasks would. It calls
// progress with the number of offsets read so far.
func Restage(ctx context.Context, cfg Config, replay table.Replay, progress func(offsets int64)) (Stats, error) {
	client := cfg.Group.Client
	letters := dead.NewLetters(client, cfg.Group.Name, cfg.Log)
	defer letters.Close()
	feeder := newFeeder(cfg.Transforms, letters)

	var stats Stats
	var offsets int64
	write := func(batch sdk.SinkBatch) error {
		result, err := feeder.feed(ctx, batch, replay.Write)
		if err != nil {
			return err
		}
		stats.Read += int64(len(batch.Records))
		stats.Filtered += result.filtered
		stats.Dead += result.dead
		offsets += int64(batch.To.Offset - batch.From.Offset)
		progress(offsets)
		return nil
	}

	if err := replay.Begin(ctx); err != nil {
		return stats, err
	}
	scanner := client.Scanner(cfg.FetchBytes)
	for _, step := range replay.Plan().Steps {
		for _, r := range step.Ranges {
			if err := scanner.Scan(ctx, r.Partition, r.From, r.To.Offset, write); err != nil {
				return stats, err
			}
		}
		if err := replay.EndStep(ctx); err != nil {
			return stats, err
		}
	}
	return stats, nil
}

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
