package sink

import (
	"context"
	"errors"
	"fmt"
	"maps"

	"github.com/logchute/logchute/connect/internal/member"
	"github.com/logchute/logchute/internal/logclient"
	"github.com/logchute/logchute/plugins/sdk"
)

// resolveStart finds where a sink with no position begins. `latest` moves on,
// so the group keeps it until the sink has opened: otherwise a first run whose
// sink fails, and whose source does not, would put records behind the start.
func resolveStart(ctx context.Context, cfg Config) (map[sdk.Partition]sdk.Position, error) {
	log, err := cfg.Group.Client.Snapshot(ctx, cfg.Topics...)
	if err != nil {
		return nil, err
	}
	start, err := cfg.Group.Client.Resolve(ctx, log, logclient.Point{Latest: cfg.Start.Latest, Time: cfg.Start.Time})
	if err != nil || !cfg.Start.Latest {
		return start, err
	}
	committed, err := cfg.Group.Offsets(ctx)
	if err != nil {
		return nil, err
	} else if len(committed) == 0 {
		return start, cfg.Group.CommitStart(ctx, start)
	}
	for partition, bounds := range log.Partitions {
		if kept := committed[partition]; kept.Start {
			start[partition] = bounds.At(kept.Offset)
		}
	}
	return start, nil
}

// open opens a writer, and finds where it resumes.
func (t *task) open(ctx context.Context, partitions []sdk.Partition, log logclient.Snapshot) (*session, error) {
	for _, partition := range partitions {
		if _, ok := log.Partitions[partition]; !ok {
			return nil, fmt.Errorf("the group assigned %s, which the log does not have", partition)
		}
	}
	// Read before the writer opens: a rival that it fences then cannot have
	// moved these past the positions that it resumes from.
	committed, err := t.cfg.Group.Offsets(ctx)
	if err != nil {
		return nil, err
	}
	start := log.Earliest()
	for partition, position := range t.start {
		if position.TopicID == start[partition].TopicID && position.Offset > start[partition].Offset {
			start[partition] = position
		}
	}
	share := *t.share.Load()
	writer, err := t.cfg.Connector.Open(ctx, sdk.SinkTask{
		ClusterID: log.ClusterID, Group: t.cfg.Group.Name,
		Partitions: partitions, Start: start, Earliest: log.Earliest(),
		Memory: share.writerBytes, SpillDir: t.cfg.SpillDir, Log: t.cfg.Log,
	})
	if err != nil {
		return nil, err
	}
	s := &session{task: t, budget: share, writer: writer, feeder: newFeeder(t.cfg.Transforms, t.letters), positions: map[sdk.Partition]sdk.Position{}}
	if exact, ok := writer.(sdk.ExactlyOnceWriter); ok {
		s.exact = true
		err = s.resumeFromDestination(partitions, exact.Resume(), committed)
	} else if t.cfg.Delivery == sdk.ExactlyOnce {
		err = sdk.Permanent(errors.New("the connector promises exactly-once, but its writer keeps no positions; " +
			"mend the connector, or set delivery: at-least-once"))
	} else {
		err = s.resumeFromGroup(ctx, partitions, log, start, committed)
	}
	if err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

func (s *session) resumeFromDestination(partitions []sdk.Partition, held map[sdk.Partition]sdk.Position, committed map[sdk.Partition]member.Offset) error {
	for _, partition := range partitions {
		position, ok := held[partition]
		if !ok {
			return sdk.Permanent(fmt.Errorf("the connector gave no position to resume %s from", partition))
		}
		if group := committed[partition]; group.Moved && group.Offset != position.Offset {
			s.cfg.Log.Warn("the group's offset was moved, but this sink resumes from its destination; use `logchute replay` to land records again",
				"partition", partition, "moved_to", group.Offset, "resuming_at", position.Offset)
		}
		s.positions[partition] = position
	}
	return nil
}

func (s *session) resumeFromGroup(ctx context.Context, partitions []sdk.Partition, log logclient.Snapshot, start map[sdk.Partition]sdk.Position, committed map[sdk.Partition]member.Offset) error {
	initial := log.Earliest()
	if len(committed) == 0 {
		// Recording the start of every partition at once is what tells them,
		// later, from partitions added since.
		if err := s.member.Commit(ctx, start); err != nil {
			return err
		}
		initial = maps.Clone(start)
	}
	for _, partition := range partitions {
		position := initial[partition]
		if group, ok := committed[partition]; ok {
			position.Offset, position.Epoch = group.Offset, group.Epoch
		}
		s.positions[partition] = position
	}
	return nil
}
