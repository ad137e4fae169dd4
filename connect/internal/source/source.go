// Package source runs one source connector: it reads the connector's splits
// into a topic, and stores each position once the records before it are
// durable. It may import the runtime's other internal packages, connect/spec,
// logclient, recall and plugins/sdk.
package source

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"github.com/logchute/logchute/connect/internal/dead"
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
}

// Source is one source connector in one process.
type Source struct {
	cfg    Config
	client *logclient.Client
	splits *splits
}

// New prepares a source whose topic exists, and creates its positions topic.
func New(ctx context.Context, cfg Config) (*Source, error) {
	s := &Source{cfg: cfg, client: cfg.Group.Client, splits: newSplits(cfg)}
	return s, s.ensurePositionsTopic(ctx)
}

// Stats returns the source's counts so far.
func (s *Source) Stats() Stats { return s.splits.stats() }

// Run reads until ctx ends or, under Once, until there is no more, and then
// waits for what it has read to be durable. Its error names each split that it
// had to give up on.
func (s *Source) Run(ctx context.Context) error {
	backoff := &retry.Backoff{Limit: s.cfg.RetryFor, Log: s.cfg.Log}
	err := backoff.Do(ctx, func() error { return s.serve(ctx, backoff) })
	return errors.Join(err, s.splits.failures())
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
	positions, err := s.openPositions(ctx)
	if err != nil {
		return err
	}
	defer positions.close()
	if s.cfg.Local {
		// No other worker can read these splits, so no rebalance concerns them.
		if err := positions.load(ctx, positions.partitions); err != nil {
			return err
		}
		if connector, ok := s.cfg.Connector.(recall.Source); ok {
			connector.Recall(maps.Clone(positions.latest))
		}
	}
	// The shipper bounds what is in flight by bytes.
	producer, err := s.client.Producer(ctx, s.cfg.Topic, kgo.MaxBufferedRecords(1<<30))
	if err != nil {
		return err
	}
	defer producer.Close()
	letters := dead.NewLetters(s.client, s.cfg.Group.Name, s.cfg.Log)
	defer letters.Close()

	grace, cancel := retry.Grace(ctx)
	defer cancel()
	shipper := newShipper(s.cfg, producer, letters, positions, s.splits, backoff)
	share := newShare(s.cfg, m, positions, s.splits)
	group, ctx := errgroup.WithContext(ctx)
	ctx, finish := context.WithCancel(ctx)
	group.Go(func() error { return retry.Unfinished(grace, shipper.settle(grace)) })
	group.Go(func() error {
		defer finish()
		defer shipper.finish()
		return retry.UnlessStopped(retry.Guard(func() error { return s.readSplits(ctx, share, shipper) }))
	})
	if !s.cfg.Local {
		group.Go(func() error {
			return m.Follow(ctx, share.gain, func(partitions []sdk.Partition) { share.lose(partitions, shipper.failed) })
		})
	}
	err = group.Wait()
	shipper.abandon()
	return err
}
