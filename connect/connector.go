package connect

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/logchute/logchute/connect/internal/health"
	"github.com/logchute/logchute/connect/internal/member"
	"github.com/logchute/logchute/connect/internal/sink"
	"github.com/logchute/logchute/connect/internal/source"
	"github.com/logchute/logchute/connect/spec"
)

const (
	kindSource = "source"
	kindSink   = "sink"
)

// connector is a source or a sink for as long as a pipeline has one of its name. It
// outlasts pauses and restarts, each of which ends a run, and reloads, which may
// give it another job.
type connector struct {
	kind, pipeline, name string
	group                member.Group
	log                  *slog.Logger
	health               *health.Monitor

	// The runtime's lock guards the rest.

	job *job
	// run is the latest. It is nil only before the first.
	run    *run
	paused bool
	// idle is set while it has no job that may run, as in the midst of a reload.
	idle bool
	// dismiss ends the measuring of the job's lag.
	dismiss context.CancelFunc
	// earlier is what to add to the job's counts, for the jobs before it.
	earlier Counters
	// reread is how much of earlier.Read a sink took and did not commit.
	reread  int64
	backlog sink.Backlog
	// measured is when the backlog was.
	measured time.Time
	readings []reading
	// state is what was last seen, first at since.
	state State
	since time.Time
}

// job is one entry of a pipeline file, ready to run. It has a source or a sink.
type job struct {
	of *connector

	source     *source.Source
	sourceSpec spec.Source
	sink       *sink.Sink
	sinkSpec   spec.Sink
}

// run is one spell of a connector's work.
type run struct {
	stop context.CancelFunc
	// begun is set once the run before it has stopped.
	begun bool
	// err is set before stopped is closed.
	err     error
	stopped chan struct{}
}

func (r *run) ended() bool {
	if r == nil {
		return true
	}
	select {
	case <-r.stopped:
		return true
	default:
		return false
	}
}

// failure is why the connector's last run ended, if it has and for a fault.
func (c *connector) failure() error {
	if c.run == nil || !c.run.ended() {
		return nil
	}
	return c.run.err
}

func (c *connector) blame(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s %s: %w", c.kind, c.group.Name, err)
}

// plan is a set of pipelines, with a job for each of their entries in order.
type plan struct {
	pipelines []*spec.Pipeline
	jobs      []*job
	budget    budget
}

// prepare makes what some pipelines need in the log, and starts nothing. An entry
// that the current plan has unchanged keeps its job, and its place in the pipeline.
func (r *Runtime) prepare(ctx context.Context, cfg Config, current plan) (plan, error) {
	if err := r.applyTopics(ctx, cfg.Pipelines); err != nil {
		return plan{}, err
	}
	next := plan{budget: newBudget(cfg)}
	for _, declared := range cfg.Pipelines {
		pipeline := *declared
		pipeline.Sources, pipeline.Sinks = nil, nil
		for _, entry := range declared.Sources {
			j, err := r.sourceJob(ctx, r.succeed(current, kindSource, pipeline.Name, entry.Name), entry, next.budget)
			if err != nil {
				return plan{}, err
			}
			next.jobs, pipeline.Sources = append(next.jobs, j), append(pipeline.Sources, j.sourceSpec)
		}
		for _, entry := range declared.Sinks {
			j, err := r.sinkJob(ctx, r.succeed(current, kindSink, pipeline.Name, entry.Name), entry, next.budget)
			if err != nil {
				return plan{}, err
			}
			next.jobs, pipeline.Sinks = append(next.jobs, j), append(pipeline.Sinks, j.sinkSpec)
		}
		next.pipelines = append(next.pipelines, &pipeline)
	}
	return next, nil
}

// succeed returns the job that an entry would take over from. If the entry is new,
// that is an empty job of a new connector.
func (r *Runtime) succeed(current plan, kind, pipeline, name string) *job {
	for _, j := range current.jobs {
		if c := j.of; c.kind == kind && c.pipeline == pipeline && c.name == name {
			return j
		}
	}
	group := member.Group{Client: r.client, Name: pipeline + "." + name, Worker: r.worker.ID}
	return &job{of: &connector{
		kind: kind, pipeline: pipeline, name: name, idle: true,
		group: group, log: r.cfg.Logger.With(kind, group.Name), health: new(health.Monitor),
	}}
}

func (r *Runtime) sourceJob(ctx context.Context, before *job, entry spec.Source, budget budget) (*job, error) {
	if entry.Digest != "" && entry.Digest == before.sourceSpec.Digest {
		return before, nil
	}
	c := before.of
	s, err := source.New(ctx, source.Config{
		Source: entry, Group: c.group, Once: r.cfg.Once,
		InFlightBytes: budget.inFlightBytes(), RetryFor: r.cfg.RetryFor, Log: c.log, Health: c.health,
	})
	return &job{of: c, source: s, sourceSpec: entry}, c.blame(err)
}

func (r *Runtime) sinkJob(ctx context.Context, before *job, entry spec.Sink, budget budget) (*job, error) {
	if entry.Digest != "" && entry.Digest == before.sinkSpec.Digest {
		return before, nil
	}
	c := before.of
	s, err := sink.New(ctx, sink.Config{
		Sink: entry, Group: c.group, SpillDir: r.worker.SpillDir,
		WriterBytes: budget.writerBytes(), FetchBytes: budget.fetchBytes(), RetryFor: r.cfg.RetryFor, Log: c.log, Health: c.health,
	})
	return &job{of: c, sink: s, sinkSpec: entry}, c.blame(err)
}
