package sink

import (
	"context"
	"errors"

	"github.com/logchute/logchute/connect/internal/dead"
	"github.com/logchute/logchute/connect/internal/retry"
	"github.com/logchute/logchute/internal/logclient"
	"github.com/logchute/logchute/internal/table"
	"github.com/logchute/logchute/plugins/sdk"
)

// ReadStep passes handle the records of one step of a replay.
type ReadStep func(ctx context.Context, step table.Step, handle func(sdk.SinkBatch) error) error

// FromLog reads a step's ranges.
func FromLog(cfg Config) ReadStep {
	scanner := cfg.Group.Client.Scanner(cfg.FetchBytes)
	return func(ctx context.Context, step table.Step, handle func(sdk.SinkBatch) error) error {
		for _, r := range step.Ranges {
			if err := scanner.Scan(ctx, r.Partition, r.From, r.To.Offset, handle); err != nil {
				return err
			}
		}
		return nil
	}
}

// Restage begins a replay and takes it up to, and not including, its commit: it
// reads each step and writes it as the sink's tasks would. A step that the store
// fails is done again. It calls progress with the number of offsets read so far.
func Restage(ctx context.Context, cfg Config, replay table.Replay, read ReadStep, progress func(offsets int64)) (Stats, error) {
	letters := dead.NewLetters(cfg.Group.Client, cfg.Group.Name, cfg.Log)
	defer letters.Close()
	feeder := newFeeder(cfg.Transforms, letters)

	var stats Stats
	var offsets int64
	write := func(batch sdk.SinkBatch) error {
		result, err := feeder.feed(ctx, batch, replay)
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

	if err := OutlastStore(ctx, cfg, func() error { return replay.Begin(ctx) }); err != nil {
		return stats, err
	}
	for _, step := range replay.Plan().Steps {
		statsBefore, offsetsBefore := stats, offsets
		if err := OutlastStore(ctx, cfg, func() error {
			stats, offsets = statsBefore, offsetsBefore
			if err := read(ctx, step, write); err != nil {
				return sdk.Permanent(err) // The step is half written, and the log has been waited for.
			}
			return replay.EndStep(ctx)
		}); err != nil {
			return stats, err
		}
	}
	return stats, nil
}

// OutlastStore tries one stage of a replay until it has failed for cfg.RetryFor,
// which here is no time at all if it is zero. A conflict is not tried again: two
// replays would take the slot from each other for ever.
func OutlastStore(ctx context.Context, cfg Config, try func() error) error {
	backoff := retry.Backoff{Limit: cfg.RetryFor, Log: cfg.Log}
	for {
		err := try()
		if err == nil || cfg.RetryFor <= 0 || errors.Is(err, sdk.ErrConflict) || ctx.Err() != nil {
			return err
		}
		if pause, final := backoff.Failed(err); final != nil {
			return final
		} else if !retry.Sleep(ctx, pause) {
			return err
		}
	}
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
