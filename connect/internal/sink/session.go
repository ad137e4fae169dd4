package sink

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/logchute/logchute/internal/logclient"
	"github.com/logchute/logchute/plugins/sdk"
)

// session is the life of one writer.
type session struct {
	*task
	writer sdk.Writer
	exact  bool
	// positions is how far each partition has been written, committed or not.
	positions map[sdk.Partition]sdk.Position

	// What has been written since the last commit.
	due        time.Time // when it must be committed; zero if there is nothing
	pending    int64
	read, dead int64
}

// run reads until lease ends, and commits under grace, which outlives it.
func (s *session) run(lease, grace context.Context) error {
	if err := s.crossGaps(grace); err != nil {
		return err
	}
	if err := s.recordPositions(grace); err != nil {
		return err
	}
	reader, err := s.client.Read(s.positions, s.cfg.FetchBytes)
	if err != nil {
		return err
	}
	defer reader.Close()

	for lease.Err() == nil {
		goal := s.progress.goal()
		if goal != nil && reader.Reached(goal) {
			if err := s.commit(grace); err != nil {
				return err
			}
			<-lease.Done()
			break
		}
		if err := s.poll(lease, grace, reader, goal == nil); err != nil {
			return err
		}
		if !s.due.IsZero() && (s.pending >= s.cfg.FlushSize || !time.Now().Before(s.due)) {
			if err := s.commit(grace); err != nil {
				return err
			}
		}
	}
	return s.commit(grace)
}

// poll writes one fetch. It waits no longer than until a commit is due or,
// when the sink has no goal yet, until it gets one.
func (s *session) poll(lease, grace context.Context, reader *logclient.Reader, awaitGoal bool) error {
	ctx, cancel := context.WithCancel(lease)
	defer cancel()
	if !s.due.IsZero() {
		defer time.AfterFunc(time.Until(s.due), cancel).Stop()
	}
	if awaitGoal {
		defer context.AfterFunc(s.progress.goalSet, cancel)()
	}
	var writeErr error
	err := reader.Poll(ctx, func(batch sdk.SinkBatch) error {
		writeErr = s.write(grace, batch)
		return writeErr
	})
	s.progress.reading(s, s.read, reader.Lag())
	if err != nil && writeErr == nil {
		// The log may have lost what the writer holds, so this is its only copy.
		return errors.Join(err, s.commit(grace))
	}
	return err
}

func (s *session) write(ctx context.Context, batch sdk.SinkBatch) error {
	result, err := s.writer.Write(ctx, batch)
	if err != nil {
		return err
	}
	if err := s.letters.send(ctx, batch, result.Rejected); err != nil {
		return err
	}
	if s.due.IsZero() {
		s.due = time.Now().Add(s.cfg.FlushEvery)
	}
	s.positions[batch.Partition] = batch.To
	s.pending = result.Pending
	s.read += int64(len(batch.Records))
	s.dead += int64(len(result.Rejected))
	return nil
}

func (s *session) commit(ctx context.Context) error {
	if s.due.IsZero() {
		return nil
	}
	result, err := s.writer.Commit(ctx)
	if err != nil {
		return fmt.Errorf("commit: %w", err)
	}
	s.cfg.Log.Debug("committed", "landed", result.Landed, "rescued", result.Rescued, "dead", s.dead, "files", result.Files)
	s.progress.committed(s, result, s.read, s.dead)
	s.due, s.pending, s.read, s.dead = time.Time{}, 0, 0, 0
	s.backoff.Succeeded()
	return s.recordPositions(ctx)
}

// recordPositions tells the group, and whoever waits for the sink, what has
// landed. An exactly-once sink does not need the group to hear: its offsets
// serve only the tools that show lag.
func (s *session) recordPositions(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	if err := s.member.Commit(ctx, s.positions); err != nil {
		if !s.exact {
			return err
		}
		s.cfg.Log.Debug("the group's offsets trail the destination", "cause", err)
	}
	s.progress.land(s.positions)
	return nil
}

func (s *session) close() {
	s.progress.closed(s)
	if err := s.writer.Close(); err != nil {
		s.cfg.Log.Warn("could not close the writer", "cause", err)
	}
}
