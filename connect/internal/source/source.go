// Package source runs one source connector: it reads the connector's splits into
// a topic, and stores their positions in the same transactions, or after or before
// their records, as the source's delivery says. It may import the runtime's other
// internal packages, connect/spec, logclient, recall and plugins/sdk.
package source

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"maps"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/logchute/logchute/connect/internal/health"
	"github.com/logchute/logchute/connect/internal/member"
	"github.com/logchute/logchute/connect/internal/retry"
	"github.com/logchute/logchute/connect/spec"
	"github.com/logchute/logchute/internal/logclient"
	"github.com/logchute/logchute/internal/recall"
	"github.com/logchute/logchute/plugins/sdk"
)

// Config is what a source needs from the runtime.
type Config struct {
	spec.Source
	Group member.Group
	// Once ends the run when the splits that exist now have been read.
	Once bool
	// InFlightBytes bounds the records that are read but not yet durable.
	InFlightBytes int64
	// RetryFor is how long failures may go on. Zero is for ever.
	RetryFor time.Duration
	Log      *slog.Logger
	// Health may be nil.
	Health *health.Monitor
}

// Source is one source connector in one process.
type Source struct {
	cfg      Config
	client   *logclient.Client
	splits   *splits
	overruns overruns
	// backoff is that of the current run.
	backoff *retry.Backoff
}

// New prepares a source whose topic exists, and creates its positions topic.
func New(ctx context.Context, cfg Config) (*Source, error) {
	cfg.Delivery = cmp.Or(cfg.Delivery, spec.DefaultSourceDelivery)
	s := &Source{cfg: cfg, client: cfg.Group.Client, splits: newSplits(cfg)}
	return s, s.ensurePositionsTopic(ctx)
}

// transactional reports whether records and positions commit together. A source
// that keeps notes of what it has taken needs that, whatever it promises.
func (s *Source) transactional() bool {
	keeper, ok := s.cfg.Connector.(recall.Keeper)
	return s.cfg.Delivery == sdk.ExactlyOnce || ok && keeper.KeepsNotes() && s.cfg.Delivery == sdk.AtLeastOnce
}

// Stats returns the source's counts so far.
func (s *Source) Stats() Stats { return s.splits.stats() }

// Run reads until ctx ends or, under Once, until there is no more, and then
// waits for what it has read to be durable. Its error names each split that it
// had to give up on. It may be called again once it has returned.
func (s *Source) Run(ctx context.Context) error {
	backoff := &retry.Backoff{Limit: s.cfg.RetryFor, Log: s.cfg.Log, Health: s.cfg.Health}
	s.backoff = backoff
	err := backoff.Do(ctx, func() error { return s.serve(ctx, backoff) })
	if err == nil && s.cfg.Once && s.transactional() {
		err = backoff.Do(ctx, func() error { return s.awaitReadable(ctx) })
	}
	return errors.Join(err, s.splits.failures())
}

// listed notes that the source has found its splits and reached the log. It may have
// nothing to read, and so no round to show that it is well.
func (s *Source) listed() {
	s.cfg.Health.Work()
	s.cfg.Health.Hope(s.backoff)
}

func (s *Source) serve(ctx context.Context, backoff *retry.Backoff) error {
	members, leave, err := s.cfg.Group.Join(ctx, 1, []string{s.positionsTopic()}, s.cfg.Log)
	if err != nil {
		return err
	}
	defer leave()
	return s.work(ctx, members[0], backoff)
}

// work reads the member's share of the splits, or all of a local source's.
func (s *Source) work(ctx context.Context, m *member.Member, backoff *retry.Backoff) error {
	snapshot, err := s.client.Snapshot(ctx, s.positionsTopic())
	if err != nil {
		return err
	}
	grace, cancel := retry.Grace(ctx)
	defer cancel()
	group, ctx := errgroup.WithContext(ctx)
	ctx, finish := context.WithCancel(ctx)

	var mu sync.Mutex // for failed and backoff
	var failed []*shipper
	room := semaphore.NewWeighted(s.cfg.InFlightBytes)
	share := &share{Source: s, member: m, partitions: snapshot.Sorted(), grew: make(chan struct{}, 1), held: map[sdk.Partition]*tenure{}}
	share.launch = func(lane *lane) *shipper {
		shipper := s.newShipper(lane, room, func() {
			mu.Lock()
			defer mu.Unlock()
			backoff.Succeeded()
		})
		group.Go(func() error {
			err := shipper.settle(grace)
			if err != nil {
				mu.Lock()
				defer mu.Unlock()
				failed = append(failed, shipper)
			}
			return retry.Unfinished(grace, err)
		})
		return shipper
	}
	group.Go(func() error {
		defer finish()
		return retry.UnlessStopped(retry.Guard(func() error {
			if s.cfg.Local {
				return s.readLocal(ctx, share)
			}
			return s.readSplits(ctx, share)
		}))
	})
	if !s.cfg.Local {
		group.Go(func() error { return m.Follow(ctx, share.gain, share.lose) })
	}
	err = group.Wait()
	for _, shipper := range failed {
		shipper.abandon()
	}
	return err
}

// readLocal reads splits that no other worker can, so that no rebalance concerns them.
func (s *Source) readLocal(ctx context.Context, share *share) error {
	lane, err := s.openLane(ctx, share.partitions[0])
	if err != nil {
		return err
	}
	shipper := share.launch(lane)
	defer shipper.finish()
	share.held[share.partitions[0]] = &tenure{shipper}
	if connector, ok := s.cfg.Connector.(recall.Source); ok {
		connector.Recall(maps.Clone(lane.positions.latest))
	}
	return s.readSplits(ctx, share)
}
