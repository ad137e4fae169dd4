package sink

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/logchute/logchute/internal/logclient"
	"github.com/logchute/logchute/plugins/sdk"
)

// crossGaps checks that the log goes on from each of the session's positions.
// Where it does not, it stops the sink or, under `on_gap: skip`, commits the gap.
// It returns the log as it saw it.
func (s *session) crossGaps(ctx context.Context) (logclient.Snapshot, error) {
	// Taken after the writer opened. An earlier one could end before a position
	// that the previous owner has committed since.
	log, err := s.currentLog(ctx)
	if err != nil {
		return log, err
	}
	var refused []error
	for _, partition := range slices.SortedFunc(maps.Keys(s.positions), sdk.Partition.Compare) {
		position := s.positions[partition]
		cause, next, err := checkGap(ctx, s.client, partition, position, log.Partitions[partition])
		switch {
		case err != nil:
			return log, err
		case cause == "":
		case !s.cfg.SkipGaps:
			refused = append(refused, fmt.Errorf("%s; set on_gap: skip to go on from offset %d", cause, next.Offset))
		default:
			s.cfg.Log.Warn("skipping a gap, as on_gap says", "gap", cause, "resuming_at", next.Offset)
			if err := s.write(ctx, sdk.SinkBatch{Partition: partition, From: position, To: next, Gap: cause}); err != nil {
				return log, err
			}
			if err := s.commit(ctx); err != nil {
				return log, err
			}
		}
	}
	return log, sdk.Permanent(errors.Join(refused...))
}

// Lag returns how many offsets of a partition a sink at a position has still to
// read, and why it would stop there, if it would.
func Lag(ctx context.Context, client *logclient.Client, partition sdk.Partition, at sdk.Position, log logclient.Bounds) (lag int64, gap string, err error) {
	gap, next, err := checkGap(ctx, client, partition, at, log)
	return int64(log.End - next.Offset), gap, err
}

// checkGap is findGap, having asked the log where the position's epoch ends.
func checkGap(ctx context.Context, client *logclient.Client, partition sdk.Partition, at sdk.Position, log logclient.Bounds) (cause string, next sdk.Position, err error) {
	epochEnd := log.End
	if at.TopicID == log.TopicID && at.Epoch != sdk.NoEpoch && at.Epoch < log.Epoch {
		if epochEnd, err = client.EpochEnd(ctx, partition, at.Epoch); err != nil {
			return "", at, err
		}
	}
	cause, next = findGap(partition, at, log, epochEnd)
	return cause, next, nil
}

// findGap says why a partition cannot go on from a position, and where it can.
// The cause is empty when all is well. epochEnd is where the log now leaves the
// position's leader epoch, or negative if that is unknown.
func findGap(partition sdk.Partition, at sdk.Position, log logclient.Bounds, epochEnd sdk.Offset) (cause string, next sdk.Position) {
	shared := log.End
	if epochEnd >= 0 {
		shared = min(shared, epochEnd)
	}
	switch {
	case at.TopicID != log.TopicID:
		return fmt.Sprintf("%s was deleted and made again (its topic id was %s and is now %s): the sink is at offset %d of the old one, "+
			"and any records past that are gone", partition, at.TopicID, log.TopicID, at.Offset), log.At(log.Start)
	case at.Offset < log.Start:
		return fmt.Sprintf("%s now starts at offset %d but the sink is at %d: retention removed offsets %d to %d before they landed",
			partition, log.Start, at.Offset, at.Offset, log.Start-1), log.At(log.Start)
	case at.Offset > shared:
		return fmt.Sprintf("%s was truncated to offset %d but the sink is at %d: the log no longer has the records that landed from offsets %d to %d",
			partition, shared, at.Offset, shared, at.Offset-1), log.At(max(shared, log.Start))
	case log.Epoch != sdk.NoEpoch && at.Epoch > log.Epoch:
		return fmt.Sprintf("%s is in leader epoch %d but the sink has read from epoch %d: the log was replaced by an older copy, "+
			"so offsets before %d may now hold records that never landed", partition, log.Epoch, at.Epoch, at.Offset), log.At(at.Offset)
	}
	return "", at
}
