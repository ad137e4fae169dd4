package connect

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/logchute/logchute/connect/internal/dead"
	"github.com/logchute/logchute/connect/internal/retry"
	"github.com/logchute/logchute/connect/internal/sink"
	"github.com/logchute/logchute/internal/logclient"
	"github.com/logchute/logchute/plugins/sdk"
)

// moveBack replays a sink that keeps no table. It lands nothing itself: it moves
// the sink's position, which the destination or else the group holds.
func (r replayer) moveBack(ctx context.Context) (result ReplayResult, err error) {
	back, err := r.openStopped(ctx)
	if err != nil {
		return result, r.blame(err)
	}
	defer func() {
		if err := back.writer.Close(); err != nil {
			r.sink.Log.Warn("could not close the writer", "cause", err)
		}
	}()
	if result.Plan, err = back.plan(ctx); err != nil {
		return result, r.blame(err)
	}
	result.DeadTopic = dead.Topic(r.sink.Group.Name)
	if r.cfg.Confirm != nil {
		if confirmed, err := r.cfg.Confirm(result.Plan); err != nil || !confirmed {
			return result, err
		}
	}
	if len(back.to) == 0 {
		return result, nil
	}
	// The letters are read first, so that none is of a record that has died again.
	survey, err := dead.Take(ctx, r.sink.Group.Client, r.sink.Group.Name)
	if err == nil {
		err = back.commit(ctx)
	}
	if err != nil {
		return result, r.blame(err)
	}
	result.Moved = true
	if err := survey.Settle(ctx, survey.From(back.to)); err != nil {
		r.sink.Log.Warn("the dead letters of the records to be read again will still be listed", "cause", err)
	}
	return result, nil
}

// stoppedSink is a sink that is not running, and a writer of all its partitions.
// Only a writer can tell whether a sink is exactly-once.
type stoppedSink struct {
	replayer
	log    logclient.Snapshot
	writer sdk.Writer
	// rewinder is nil unless the writer is exactly-once.
	rewinder sdk.Rewinder
	// at is where the sink is, and to where it is to be.
	at, to map[sdk.Partition]sdk.Position
}

func (r replayer) openStopped(ctx context.Context) (*stoppedSink, error) {
	if err := r.checkStopped(ctx); err != nil {
		return nil, err
	}
	log, err := r.sink.Group.Client.Snapshot(ctx, r.sink.Topics...)
	if err != nil {
		return nil, err
	}
	committed, err := r.sink.Group.Offsets(ctx)
	if err != nil {
		return nil, err
	} else if len(committed) == 0 {
		return nil, errors.New("its group has no offsets, so it has not run on this log; run the pipeline first")
	}
	s := &stoppedSink{replayer: r, log: log, at: map[sdk.Partition]sdk.Position{}, to: map[sdk.Partition]sdk.Position{}}
	if s.writer, err = sink.OpenAll(ctx, r.sink, log); err != nil {
		return nil, err
	}
	switch writer := s.writer.(type) {
	case sdk.Rewinder:
		s.rewinder, s.at = writer, writer.Resume()
	case sdk.ExactlyOnceWriter:
		return nil, errors.Join(fmt.Errorf("%w: type %s is exactly-once and has no Rewind, so it cannot take back what it has landed; "+
			"to land the records again, give the sink an empty destination", ErrConfig, r.sink.Type), writer.Close())
	default:
		for partition, offset := range committed {
			s.at[partition] = log.Partitions[partition].At(offset.Offset)
		}
	}
	return s, nil
}

var errRunning = errors.New("it is running, and a sink of this type is replayed only while it is stopped; " +
	"stop it first, or wait ten seconds if it was killed")

func (r replayer) checkStopped(ctx context.Context) error {
	name := r.sink.Group.Name
	groups, err := r.sink.Group.Client.Admin.DescribeGroups(ctx, name)
	if err == nil {
		err = groups.Error()
	}
	if err != nil && !errors.Is(err, kerr.GroupIDNotFound) {
		return fmt.Errorf("describe its group: %w", err)
	} else if len(groups[name].Members) > 0 {
		return errRunning
	}
	return nil
}

// plan moves no partition forward, since that would skip records.
func (s *stoppedSink) plan(ctx context.Context) (ReplayPlan, error) {
	plan := newPlan(s.sink, ReplayOffsets)
	from, err := s.sink.Group.Client.Resolve(ctx, s.log, logclient.Point(s.cfg.From))
	if err != nil {
		return plan, err
	}
	for _, partition := range slices.SortedFunc(maps.Keys(from), sdk.Partition.Compare) {
		if at, started := s.at[partition]; started && from[partition].Offset < at.Offset {
			s.to[partition] = from[partition]
			plan.Ranges = append(plan.Ranges, newRange(partition, from[partition].Offset, at.Offset))
			plan.Records += int64(at.Offset - from[partition].Offset)
		}
	}
	if plan.Asked = plan.Ranges; s.rewinder == nil {
		return plan, nil
	}
	plan.Method = ReplayRewind
	return plan, s.checkLogHolds(ctx, plan.Ranges)
}

// checkLogHolds refuses to remove rows that the log could not bring back.
func (s *stoppedSink) checkLogHolds(ctx context.Context, ranges []Range) error {
	client, checked := s.sink.Group.Client, map[string]bool{}
	for _, r := range ranges {
		partition := sdk.Partition{Topic: r.Topic, Index: r.Partition}
		_, gap, err := sink.Lag(ctx, client, partition, s.at[partition], s.log.Partitions[partition])
		switch {
		case err != nil:
			return err
		case gap != "":
			return fmt.Errorf("a rewind would remove rows that the log no longer has: %s", gap)
		case s.cfg.AllowFewer || checked[r.Topic]:
			continue
		}
		checked[r.Topic] = true
		configs, err := client.TopicConfig(ctx, r.Topic)
		if err != nil {
			return err
		}
		for _, config := range configs {
			if config.Key == "cleanup.policy" && strings.Contains(config.MaybeValue(), "compact") {
				return fmt.Errorf("topic %s is compacted, so the log may have fewer records than landed; give --allow-fewer if the other rows may go", r.Topic)
			}
		}
	}
	return nil
}

func (s *stoppedSink) commit(ctx context.Context) error {
	// Time has passed while the plan was confirmed, and retention with it.
	log, err := s.sink.Group.Client.Snapshot(ctx, s.sink.Topics...)
	if err != nil {
		return err
	}
	offsets := kadm.Offsets{}
	for partition, to := range s.to {
		if now := log.Partitions[partition]; now.TopicID != to.TopicID || now.Start > to.Offset {
			return fmt.Errorf("%s has lost offset %d since the plan was made; run the replay again", partition, to.Offset)
		}
		offsets.AddOffset(partition.Topic, partition.Index, int64(to.Offset), int32(sdk.NoEpoch))
	}
	if err := s.checkStopped(ctx); err != nil {
		return err
	}
	grace, cancel := retry.Grace(ctx)
	defer cancel()
	if s.rewinder != nil {
		if err := s.rewinder.Rewind(grace, s.to); errors.Is(err, sdk.ErrConflict) {
			return errRunning
		} else if err != nil {
			return fmt.Errorf("%w: %w", ErrOutcomeUnknown, err)
		}
	}
	switch err := s.sink.Group.Client.Admin.CommitAllOffsets(grace, s.sink.Group.Name, offsets); {
	case err != nil && s.rewinder != nil:
		s.sink.Log.Warn("the group's offsets will show no lag until the sink next runs", "cause", err)
	case errors.Is(err, kerr.UnknownMemberID):
		return errRunning
	case err != nil:
		return fmt.Errorf("%w: %w", ErrOutcomeUnknown, err)
	}
	return nil
}
