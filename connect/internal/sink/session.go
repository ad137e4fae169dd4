package sink

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/logchute/logchute/connect/internal/retry"
	"github.com/logchute/logchute/internal/logclient"
	"github.com/logchute/logchute/internal/table"
	"github.com/logchute/logchute/plugins/sdk"
)

// session is the life of one writer.
type session struct {
	*task
	writer sdk.Writer
	feeder *feeder
	exact  bool
	// budget is the share that the writer was opened with.
	budget share
	// positions is how far each partition has been written, committed or not.
	positions map[sdk.Partition]sdk.Position

	// What has been written since the last commit.
	due     time.Time // when it must be committed; zero if there is nothing
	pending int64
	counts  counts

	// completed is when the writer was last asked to mark complete periods.
	completed time.Time
	// trailing is set while the group has not heard of the last commit.
	trailing bool
}

// counts is what a session has read, and how much of that will not land.
type counts struct{ read, filtered, dead int64 }

// completeInterval is how often a session with nothing to commit asks that, since
// a partition that has fallen idle may be all that held a period back.
const completeInterval = 5 * time.Second

// retryFlush is the longest that records wait for a commit after a failure. They
// have waited once already, and only a commit shows that the fault is over.
const retryFlush = time.Second

// run reads until lease ends, and commits under grace, which outlives it.
func (s *session) run(lease, grace context.Context) error {
	log, err := s.crossGaps(grace)
	if err != nil {
		return err
	}
	if err := s.recordProgress(grace); err != nil {
		return err
	}
	reader, err := s.client.Read(s.positions, s.budget.fetchBytes)
	if err != nil {
		return err
	}
	defer reader.Close()
	s.cfg.Health.Work()
	if reader.Reached(log.Latest()) {
		s.cfg.Health.Hope(s.backoff)
	}

	for lease.Err() == nil && (!s.due.IsZero() || s.budget == *s.share.Load()) {
		goal := s.progress.goal()
		if goal != nil && reader.Reached(goal) {
			if err := s.commit(grace); err != nil {
				return err
			}
			for s.trailing && retry.Sleep(lease, time.Second) {
				s.trailing = s.tellGroup(lease) != nil
			}
			<-lease.Done()
			break
		}
		if err := s.poll(lease, grace, reader, goal == nil); err != nil {
			return err
		}
		if !s.due.IsZero() && (s.pending >= s.cfg.FlushSize || !time.Now().Before(s.due)) {
			err = s.commit(grace)
		} else if time.Since(s.completed) >= completeInterval {
			err = s.checkUp(lease, grace, reader)
		}
		if err != nil {
			return err
		}
	}
	return s.commit(grace)
}

// checkUp does what a commit would otherwise do. A task with nothing to commit has no
// other way to show whether it is well.
func (s *session) checkUp(lease, grace context.Context, reader *logclient.Reader) error {
	if err := s.complete(grace); err != nil {
		return err
	}
	if stall := reader.Stalled(); stall != nil {
		if _, err := s.backoff.Failed(stall); err != nil {
			return errors.Join(err, s.commit(grace))
		}
	} else if s.due.IsZero() {
		s.backoff.Succeeded()
		s.trailing = s.trailing && s.tellGroup(lease) != nil
	}
	return nil
}

// poll writes one fetch. It waits no longer than until something else is due
// or, when the sink has no goal yet, until it gets one.
func (s *session) poll(lease, grace context.Context, reader *logclient.Reader, awaitGoal bool) error {
	ctx, cancel := context.WithDeadline(lease, s.completed.Add(completeInterval))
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
	s.progress.reading(s, s.counts.read, reader.Lag())
	if err != nil && writeErr == nil {
		// The log may have lost what the writer holds, so this is its only copy.
		return errors.Join(err, s.commit(grace))
	}
	return err
}

func (s *session) write(ctx context.Context, batch sdk.SinkBatch) error {
	if s.cfg.Delivery == sdk.AtMostOnce && !s.exact {
		// A write may take effect before its commit, so the group must pass it first.
		s.positions[batch.Partition] = batch.To
		if err := s.tellGroup(ctx); err != nil {
			return err
		}
	}
	result, err := s.feeder.feed(ctx, batch, s.writer)
	if err != nil {
		return err
	}
	if s.due.IsZero() && s.backoff.Failing() {
		s.due = time.Now().Add(min(s.cfg.FlushEvery, retryFlush))
	} else if s.due.IsZero() {
		s.due = time.Now().Add(s.cfg.FlushEvery)
	}
	s.progress.took(batch)
	s.positions[batch.Partition] = batch.To
	s.pending = result.pending
	s.counts.read += int64(len(batch.Records))
	s.counts.filtered += result.filtered
	s.counts.dead += result.dead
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
	s.cfg.Log.Debug("committed", "landed", result.Landed, "rescued", result.Rescued, "filtered", s.counts.filtered, "dead", s.counts.dead, "files", result.Files)
	s.progress.committed(s, result, s.counts)
	s.due, s.pending, s.counts = time.Time{}, 0, counts{}
	s.cfg.Health.Commit()
	s.backoff.Succeeded()
	return s.recordProgress(ctx)
}

func (s *session) complete(ctx context.Context) error {
	s.completed = time.Now()
	completer, ok := s.writer.(table.Completer)
	if !ok {
		return nil
	}
	return completer.Complete(ctx, func() (map[sdk.Partition]sdk.Position, error) {
		// A partition is not idle while an open transaction hides records of it.
		log, err := s.checked(s.client.Written(ctx, s.cfg.Topics...))
		return log.Latest(), err
	})
}

// recordProgress tells the table's readers, the group, and whoever waits for
// the sink, what has landed. An exactly-once sink goes on if the group does not
// hear, and tells it later: its offsets serve only the tools that show lag, and
// other workers that wait for this one.
func (s *session) recordProgress(ctx context.Context) error {
	if err := s.complete(ctx); err != nil {
		return err
	}
	err := s.tellGroup(ctx)
	if err != nil && !s.exact {
		return err
	}
	if s.trailing = err != nil; s.trailing {
		s.cfg.Log.Debug("the group's offsets trail the destination", "cause", err)
	}
	s.progress.land(s.positions)
	return nil
}

// tellGroup is called with nothing left to commit. A sink that resumes from the
// group would repeat records if it gave up, and so is the more patient.
func (s *session) tellGroup(ctx context.Context) error {
	patience := time.Minute
	if s.exact {
		patience = 5 * time.Second
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	return s.member.Commit(ctx, s.positions)
}

func (s *session) close() {
	s.progress.closed(s)
	if err := s.writer.Close(); err != nil {
		s.cfg.Log.Warn("could not close the writer", "cause", err)
	}
}
