package connect

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/logchute/logchute/connect/internal/member"
	"github.com/logchute/logchute/connect/internal/retry"
	"github.com/logchute/logchute/connect/internal/sink"
	"github.com/logchute/logchute/connect/internal/source"
	"github.com/logchute/logchute/connect/spec"
)

// connector is what the runtime keeps of a source or a sink alike.
type connector struct {
	kind  string
	group member.Group
	log   *slog.Logger
	// err is set before stopped is closed.
	err     error
	stopped chan struct{}
}

type runningSource struct {
	connector
	spec spec.Source
	*source.Source
}

type runningSink struct {
	connector
	spec spec.Sink
	*sink.Sink
}

func (r *Runtime) newConnector(kind, pipeline, name string) connector {
	group := member.Group{Client: r.client, Name: pipeline + "." + name, Worker: r.worker.ID}
	return connector{kind: kind, group: group, log: r.cfg.Logger.With(kind, group.Name), stopped: make(chan struct{})}
}

func (c *connector) blame(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s %s: %w", c.kind, c.group.Name, err)
}

func (r *Runtime) prepare(ctx context.Context) (err error) {
	if err := r.applyTopics(ctx); err != nil {
		return err
	}
	budget := newBudget(r.cfg)
	for _, pipeline := range r.cfg.Pipelines {
		for _, declared := range pipeline.Sources {
			s := &runningSource{connector: r.newConnector("source", pipeline.Name, declared.Name), spec: declared}
			if s.Source, err = source.New(ctx, source.Config{
				Source: declared, Group: s.group, Once: r.cfg.Once,
				InFlightBytes: budget.inFlightBytes(), RetryFor: r.cfg.RetryFor, Log: s.log,
			}); err != nil {
				return s.blame(err)
			}
			r.sources = append(r.sources, s)
		}
		for _, declared := range pipeline.Sinks {
			s := &runningSink{connector: r.newConnector("sink", pipeline.Name, declared.Name), spec: declared}
			if s.Sink, err = sink.New(ctx, sink.Config{
				Sink: declared, Group: s.group, SpillDir: r.worker.SpillDir,
				WriterBytes: budget.writerBytes(), FetchBytes: budget.fetchBytes(), RetryFor: r.cfg.RetryFor, Log: s.log,
			}); err != nil {
				return s.blame(err)
			}
			r.sinks = append(r.sinks, s)
		}
	}
	return nil
}

// run runs every connector to its end. One that fails stops no other.
func (r *Runtime) run(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	unreachable := make(chan error, 1)
	go func() {
		unreachable <- r.watchCluster(ctx)
		cancel()
	}()

	var all []*connector
	var running sync.WaitGroup
	launch := func(c *connector, run func() error) {
		all = append(all, c)
		running.Go(func() {
			defer close(c.stopped)
			// Under Once the caller is about to hear of it from Close.
			if c.err = run(); c.err != nil && !r.cfg.Once && ctx.Err() == nil {
				c.log.Error("stopped", "cause", c.err)
			}
		})
	}
	for _, s := range r.sources {
		launch(&s.connector, func() error { return s.Run(ctx) })
	}
	for _, s := range r.sinks {
		launch(&s.connector, func() error { return r.runSink(ctx, s) })
	}
	running.Wait()
	cancel()

	errs := []error{<-unreachable}
	for _, c := range all {
		errs = append(errs, c.blame(c.err))
	}
	return errors.Join(errs...)
}

// runSink runs a sink. Under Once, it stops the sink when the sources have
// finished and it has landed what they left.
func (r *Runtime) runSink(ctx context.Context, s *runningSink) error {
	if !r.cfg.Once {
		return s.Run(ctx)
	}
	ctx, cancel := context.WithCancel(ctx)
	drained := make(chan error, 1)
	go func() {
		defer cancel()
		for _, source := range r.sources {
			select {
			case <-source.stopped:
			case <-ctx.Done():
			}
		}
		drained <- s.Drain(ctx)
	}()
	err := s.Run(ctx)
	cancel()
	return errors.Join(err, <-drained)
}

// watchCluster reports an outage, which the clients wait out in silence. It
// returns an error if one outlasts RetryFor.
func (r *Runtime) watchCluster(ctx context.Context) error {
	backoff := retry.Backoff{Limit: r.cfg.RetryFor, Log: r.cfg.Logger}
	for retry.Sleep(ctx, time.Second) {
		if err := backoff.Do(ctx, func() error { return r.client.Reach(ctx) }); ctx.Err() == nil && err != nil {
			return err
		}
		backoff.Succeeded()
	}
	return nil
}
