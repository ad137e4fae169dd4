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

// OpenAll opens one writer for every partition of a sink that has run before and
// is not running now.
func OpenAll(ctx context.Context, cfg Config, log logclient.Snapshot) (sdk.Writer, error) {
	start, err := resolveStart(ctx, cfg)
	if err != nil {
		return nil, err
	}
	return cfg.Connector.Open(ctx, sdk.SinkTask{
		ClusterID: log.ClusterID, Group: cfg.Group.Name, Partitions: log.Sorted(), Start: start, Earliest: log.Earliest(),
		Memory: cfg.WriterBytes, SpillDir: cfg.SpillDir, Log: cfg.Log,
	})
}
