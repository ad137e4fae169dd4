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
func (s *session) crossGaps(ctx context.Context) error {
	// Taken after the writer opened. An earlier one could end before a position
	// that the previous owner has committed since.
	log, err := s.currentLog(ctx)
	if err != nil {
		return err
	}
	var refused []error
	for _, partition := range slices.SortedFunc(maps.Keys(s.positions), sdk.Partition.Compare) {
		position, bounds := s.positions[partition], log.Partitions[partition]
		epochEnd := bounds.End
		if position.TopicID == bounds.TopicID && position.Epoch != sdk.NoEpoch && position.Epoch < bounds.Epoch {
			if epochEnd, err = s.client.EpochEnd(ctx, partition, position.Epoch); err != nil {
				return err
			}
		}
		cause, next := findGap(partition, position, bounds, epochEnd)
		switch {
		case cause == "":
		case !s.cfg.SkipGaps:
			refused = append(refused, fmt.Errorf("%s; set on_gap: skip to go on from offset %d", cause, next.Offset))
		default:
			s.cfg.Log.Warn("skipping a gap, as on_gap says", "gap", cause, "resuming_at", next.Offset)
			if err := s.write(ctx, sdk.SinkBatch{Partition: partition, From: position, To: next, Gap: cause}); err != nil {
				return err
			}
			if err := s.commit(ctx); err != nil {
				return err
			}
		}
	}
	return sdk.Permanent(errors.Join(refused...))
}

// findGap says why a partition cannot go on from a position, and where it can.
// The cause is empty when all is well. epochEnd is where the log now leaves the
// position's leader epoch, or negative if that is unknown.
func findGap(partition sdk.Partition, at sdk.Position, log logclient.Bounds, epochEnd sdk.Offset) (cause string, next sdk.Position) {
	shared := log.End
	if epochEnd >= 0 {
		shared = max(min(shared, epochEnd), log.Start)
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
			partition, shared, at.Offset, shared, at.Offset-1), log.At(shared)
	case log.Epoch != sdk.NoEpoch && at.Epoch > log.Epoch:
		return fmt.Sprintf("%s is in leader epoch %d but the sink has read from epoch %d: the log was replaced by an older copy, "+
			"so offsets before %d may now hold records that never landed", partition, log.Epoch, at.Epoch, at.Offset), log.At(at.Offset)
	}
	return "", at
}
