// Package sink runs one sink connector: its group members, their writers, and
// the rules around them, which are when to commit, where to resume, what to do
// about a gap and where rejected records go. It may import the runtime's other
// internal packages, connect/spec, logclient and plugins/sdk.
package sink

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/logchute/logchute/connect/internal/dead"
	"github.com/logchute/logchute/connect/internal/health"
	"github.com/logchute/logchute/connect/internal/member"
	"github.com/logchute/logchute/connect/internal/retry"
	"github.com/logchute/logchute/connect/spec"
	"github.com/logchute/logchute/internal/logclient"
	"github.com/logchute/logchute/plugins/sdk"
)

// Config is what a sink needs from the runtime.
type Config struct {
	spec.Sink
	Group member.Group
	// WriterBytes and FetchBytes are each task's share of the memory budget.
	WriterBytes int64
	FetchBytes  int32
	SpillDir    string
	// RetryFor is how long failures may go on. Zero is for ever.
	RetryFor time.Duration
	Log      *slog.Logger
	// Health may be nil.
	Health *health.Monitor
}

// Sink is one sink connector in one process.
type Sink struct {
	cfg    Config
	client *logclient.Client
	// start is `start` as it resolved before any source of this process ran.
	start    map[sdk.Partition]sdk.Position
	letters  *dead.Letters
	progress *progress
	// share starts as the config has it.
	share atomic.Pointer[share]
}

// share is one task's part of the memory budget.
type share struct {
	writerBytes int64
	fetchBytes  int32
}

// errTopicsChanged makes the members join again, since franz-go never adopts
// the new id of a topic that was deleted and made again.
var errTopicsChanged = errors.New("a topic was deleted")

// New prepares a sink whose topics exist.
func New(ctx context.Context, cfg Config) (*Sink, error) {
	client := cfg.Group.Client
	start, err := resolveStart(ctx, cfg)
	if err != nil {
		return nil, err
	}
	s := &Sink{
		cfg: cfg, client: client, start: start,
		letters:  dead.NewLetters(client, cfg.Group.Name, cfg.Log),
		progress: newProgress(),
	}
	s.Resize(cfg.WriterBytes, cfg.FetchBytes)
	return s, nil
}

// Resize changes each task's share of the memory budget, from its next commit on.
func (s *Sink) Resize(writerBytes int64, fetchBytes int32) {
	s.share.Store(&share{writerBytes, fetchBytes})
}

// Stats returns the sink's counts so far.
func (s *Sink) Stats() Stats { return s.progress.stats() }

// Run lands records until ctx ends, and then commits. It returns early only
// with an error that trying again cannot cure. It may be called again once it has returned.
func (s *Sink) Run(ctx context.Context) error {
	defer s.letters.Close()
	backoff := s.backoff()
	return backoff.Do(ctx, func() error { return s.serve(ctx, backoff) })
}

func (s *Sink) backoff() *retry.Backoff {
	return &retry.Backoff{Limit: s.cfg.RetryFor, Log: s.cfg.Log, Health: s.cfg.Health}
}

// serve joins the group and runs a task for each member.
func (s *Sink) serve(ctx context.Context, backoff *retry.Backoff) error {
	joinedAt, err := s.client.Snapshot(ctx, s.cfg.Topics...)
	if err != nil {
		return err
	}
	members, leave, err := s.cfg.Group.Join(ctx, s.cfg.Tasks, s.cfg.Topics, s.cfg.Log)
	if err != nil {
		return err
	}
	defer leave()
	// The first to join gets every partition. Were it to start at once, it would
	// commit a sliver of each when the others arrive.
	for _, m := range members {
		if err := m.AwaitJoined(ctx); err != nil {
			return err
		}
	}
	backoff.Succeeded()

	tasks, ctx := errgroup.WithContext(ctx)
	for _, m := range members {
		t := &task{Sink: s, member: m, joinedAt: joinedAt, backoff: s.backoff()}
		tasks.Go(func() error { return t.run(ctx) })
	}
	return tasks.Wait()
}

// Drain has the running sink commit as soon as it has read what its topics hold
// now, and returns once all of that has landed.
func (s *Sink) Drain(ctx context.Context) error {
	var goal map[sdk.Partition]sdk.Position
	backoff := s.backoff()
	err := backoff.Do(ctx, func() error {
		snapshot, err := s.client.Snapshot(ctx, s.cfg.Topics...)
		goal = snapshot.Latest()
		return err
	})
	if err != nil || ctx.Err() != nil {
		return err
	}
	backoff.Succeeded()
	s.progress.setGoal(goal)

	poll := time.NewTicker(500 * time.Millisecond)
	defer poll.Stop()
	for !s.progress.reachedGoal() {
		select {
		case <-s.progress.landedMore:
		case <-poll.C:
			if err := s.noteOthersProgress(ctx, goal); retry.UnlessStopped(err) != nil {
				s.cfg.Log.Warn("could not ask how far other workers are", "cause", err)
			}
		case <-ctx.Done():
			return nil
		}
	}
	return nil
}

// noteOthersProgress takes the group's word for the partitions that other
// workers hold, and for no others: the group's offsets can be ahead of a
// destination that was emptied.
func (s *Sink) noteOthersProgress(ctx context.Context, goal map[sdk.Partition]sdk.Position) error {
	held, err := s.cfg.Group.HeldElsewhere(ctx)
	if err != nil || len(held) == 0 {
		return err
	}
	offsets, err := s.cfg.Group.Offsets(ctx)
	if err != nil {
		return err
	}
	landed := map[sdk.Partition]sdk.Position{}
	for _, partition := range held {
		if committed, ok := offsets[partition]; ok && !committed.Moved {
			landed[partition] = sdk.Position{TopicID: goal[partition].TopicID, Offset: committed.Offset}
		}
	}
	s.progress.land(landed)
	return nil
}

// task is one member's work: a session for each lease, and another after each
// failure.
type task struct {
	*Sink
	member   *member.Member
	joinedAt logclient.Snapshot
	backoff  *retry.Backoff
}

func (t *task) run(ctx context.Context) error {
	defer t.cfg.Health.Mend(t.backoff) // If it ends with an error, the sink answers for that.
	for ctx.Err() == nil {
		var changed error
		err := t.backoff.Do(ctx, func() error {
			err := t.work(ctx)
			if errors.Is(err, errTopicsChanged) {
				changed, err = err, nil
			}
			return err
		})
		if err = errors.Join(err, changed); err != nil {
			return err
		}
	}
	return nil
}

// work lands records for the length of one lease.
func (t *task) work(ctx context.Context) error {
	lease, err := t.member.Acquire(ctx)
	if err != nil {
		return err
	}
	defer lease.Release()
	if len(lease.Partitions) == 0 {
		t.cfg.Health.Work()
		t.cfg.Health.Mend(t.backoff)
		<-lease.Context.Done()
		return nil
	}
	snapshot, err := t.currentLog(ctx)
	if err != nil {
		return err
	}
	grace, cancel := retry.Grace(lease.Context)
	defer cancel()
	s, err := t.open(lease.Context, lease.Partitions, snapshot)
	if err != nil {
		if lease.Context.Err() != nil {
			return retry.UnlessStopped(err)
		}
		return err
	}
	defer s.close()
	return retry.Unfinished(grace, s.run(lease.Context, grace))
}

func (t *task) currentLog(ctx context.Context) (logclient.Snapshot, error) {
	return t.checked(t.client.Snapshot(ctx, t.cfg.Topics...))
}

// checked fails a snapshot whose topics are not those that the task joined for.
func (t *task) checked(snapshot logclient.Snapshot, err error) (logclient.Snapshot, error) {
	if errors.Is(err, logclient.ErrNoTopic) {
		return snapshot, fmt.Errorf("%w: %w", errTopicsChanged, err)
	} else if err != nil {
		return snapshot, err
	}
	for partition, then := range t.joinedAt.Partitions {
		if snapshot.Partitions[partition].TopicID != then.TopicID {
			return snapshot, fmt.Errorf("%w and made again: %s", errTopicsChanged, partition.Topic)
		}
	}
	return snapshot, nil
}
