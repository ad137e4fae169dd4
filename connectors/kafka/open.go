package kafka

import (
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/logchute/logchute/plugins/sdk"
)

// Open is also how the source gets over an election or an outage: the reader
// fails, and the runtime opens another, which checks its position afresh.
func (s *source) Open(ctx context.Context, task sdk.SourceTask) (sdk.Reader, error) {
	partition, err := partitionOf(task.Split)
	if err != nil {
		return nil, sdk.Permanent(err)
	}
	client, err := s.dial()
	if err != nil {
		return nil, err
	}
	r := &reader{source: s, task: task, client: client, decompressor: client.OptValue(kgo.WithDecompressor).(kgo.Decompressor)}
	if r.leader, err = s.findLeader(ctx, client, partition); err == nil {
		err = r.seek(ctx)
	}
	if err != nil {
		client.Close()
		return nil, r.blame(err)
	}
	return r, nil
}

// seek finds the log's end, and the offset to read from.
func (r *reader) seek(ctx context.Context) (err error) {
	// The end comes first, so that no record can arrive between a search by time
	// that finds nothing and the end that is taken instead.
	if r.end, err = r.leader.offsetAt(ctx, latest); err != nil {
		return err
	}
	if r.task.Position == nil {
		if r.next, err = r.leader.offsetAt(ctx, r.from); r.next < 0 {
			r.next = r.end
		}
		return err
	}
	stored, err := decodePosition(r.task.Position)
	if err != nil {
		return sdk.Permanent(err)
	}
	log := extent{position: r.leader.at(r.end), epochEnd: -1}
	if log.start, err = r.leader.offsetAt(ctx, earliest); err != nil {
		return err
	}
	if 0 <= stored.Epoch && stored.Epoch < log.Epoch {
		if log.epochEnd, err = r.leader.endOf(ctx, stored.Epoch); err != nil {
			return fmt.Errorf("find the end of leader epoch %d: %w", stored.Epoch, err)
		}
	}
	var gap string
	switch r.next, gap = log.resume(stored); {
	case gap == "":
	case r.OnGap == "skip":
		r.task.Log.Warn("going on past a gap", "partition", r.task.Split.ID, "gap", gap, "from", r.next)
	default:
		return sdk.Permanent(fmt.Errorf("%s; set on_gap: skip to go on from offset %d", gap, r.next))
	}
	return nil
}

// extent is what a log holds now. Its position is the log's end.
type extent struct {
	position
	start int64
	// epochEnd is where the log leaves a stored position's epoch, or -1.
	epochEnd int64
}

// resume returns the offset to go on from, and what is wrong if the log does not
// simply continue from the stored position.
func (e extent) resume(stored position) (offset int64, gap string) {
	switch {
	case stored.TopicID != e.TopicID && stored.TopicID != "" && e.TopicID != "":
		return e.start, fmt.Sprintf("the topic is not the one that was read up to offset %d: it was deleted and made again, or brokers names another cluster", stored.Offset)
	case stored.Offset < e.start:
		return e.start, fmt.Sprintf("offsets %d to %d were removed before they were read", stored.Offset, e.start-1)
	case 0 <= e.epochEnd && e.epochEnd < stored.Offset:
		return max(e.epochEnd, e.start), fmt.Sprintf("it was read up to offset %d, and has since been truncated to %d", stored.Offset, e.epochEnd)
	case stored.Offset > e.Offset:
		return e.Offset, fmt.Sprintf("it was read up to offset %d, and now ends at %d", stored.Offset, e.Offset)
	case 0 <= e.Epoch && e.Epoch < stored.Epoch:
		return stored.Offset, fmt.Sprintf("it was read in leader epoch %d, and is back in %d, as after a restore from a backup", stored.Epoch, e.Epoch)
	}
	return stored.Offset, ""
}
