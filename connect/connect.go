// Package connect runs pipelines: it moves records from sources into topics,
// and from topics into sinks. It reaches the log only as a Kafka client, so it
// runs the same on an embedded broker and on any other cluster. It may import
// plugins, and never broker or connectors.
package connect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/logchute/logchute/connect/internal/health"
	"github.com/logchute/logchute/connect/internal/worker"
	"github.com/logchute/logchute/connect/spec"
	"github.com/logchute/logchute/internal/logclient"
)

// Config says what to run, and where.
type Config struct {
	Pipelines []*spec.Pipeline
	// Brokers are the addresses of one or more brokers of the cluster.
	Brokers []string
	// Access is how to get into the cluster.
	Access Access
	// DataDir holds the worker's id and spilled records. One runtime uses it at
	// a time. A broker may share it.
	DataDir string
	// Memory is the budget of the whole process in bytes, of which connectors
	// get a share. Zero means 1 GiB.
	Memory int64
	// Once reads what the sources hold now, lands what the topics then hold, and
	// ends the run.
	Once bool
	// RetryFor is how long a connector, or the cluster, may keep failing before
	// the runtime gives up on it. Zero means that it never does.
	RetryFor time.Duration
	// Logger may be nil.
	Logger *slog.Logger
}

// Access is how a client gets into a cluster: a TLS config, and a SASL User,
// Password and Mechanism (SCRAM-SHA-512 if empty, SCRAM-SHA-256 or PLAIN). The
// zero value is plaintext with no login. It never prints its password. For a broker
// in the same process, set Shortcut to its method of that name.
type Access = logclient.Access

// ErrConfig is wrapped by the errors of a [Config] that cannot work.
var ErrConfig = errors.New("cannot run")

// Runtime is a set of running pipelines.
type Runtime struct {
	cfg    Config
	worker *worker.Worker
	client *logclient.Client
	// cluster is whether the brokers answer.
	cluster health.Monitor

	// life ends when the connectors are to stop for good. working starts nothing after that.
	life    context.Context
	stop    context.CancelFunc
	working sync.WaitGroup
	done    chan struct{}
	finish  func()
	close   func() error

	// reloading is held for the length of a reload, and taken before mu.
	reloading sync.Mutex
	mu        sync.Mutex
	plan      plan
	// changing keeps done open while a reload has connectors stopped.
	changing bool
	// cause is why life ended, unless Close ended it.
	cause error
}

// Start creates the pipelines' topics and starts their connectors. ctx bounds
// only that: the run goes on until [Runtime.Close].
func Start(ctx context.Context, cfg Config) (*Runtime, error) {
	cfg.Memory = cmp.Or(cfg.Memory, defaultMemory)
	cfg.Logger = cmp.Or(cfg.Logger, slog.New(slog.DiscardHandler))
	if err := cfg.check(); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrConfig, err)
	}
	r := &Runtime{cfg: cfg, done: make(chan struct{})}
	var err error
	if r.worker, err = worker.Open(cfg.DataDir); err != nil {
		return nil, err
	}
	if r.client, err = logclient.Dial(ctx, cfg.Brokers, cfg.Access); err != nil {
		return nil, errors.Join(err, r.worker.Close())
	}
	first, err := r.prepare(ctx, cfg, plan{})
	if err != nil {
		r.client.Close()
		return nil, errors.Join(err, r.worker.Close())
	}

	r.life, r.stop = context.WithCancel(context.WithoutCancel(ctx))
	r.finish = sync.OnceFunc(func() { close(r.done) })
	r.install(first)
	r.setChanging(false)
	r.working.Go(r.watchCluster)
	r.working.Go(r.sample)
	r.close = sync.OnceValue(func() error {
		r.end(nil)
		r.reloading.Lock()
		defer r.reloading.Unlock()
		r.working.Wait()
		r.client.Close()
		return errors.Join(r.failures(), r.worker.Close())
	})
	return r, nil
}

// Done is closed when no connector is running or paused: under Once, when the work
// is finished, and otherwise when each has stopped with an error. It stays closed
// if one is then restarted.
func (r *Runtime) Done() <-chan struct{} { return r.done }

// Close has every connector commit what it holds, and waits for them. It
// returns the errors of those that failed, now or earlier, and were not restarted.
func (r *Runtime) Close() error { return r.close() }

func (cfg Config) check() error {
	switch {
	case len(cfg.Brokers) == 0:
		return errors.New("no broker address is given")
	case cfg.DataDir == "":
		return errors.New("no data directory is given")
	}
	files := map[string]string{}
	for _, pipeline := range cfg.Pipelines {
		if other, twice := files[pipeline.Name]; twice {
			return fmt.Errorf("%s and %s both name a pipeline %s, and would share its positions; rename one", other, pipeline.File, pipeline.Name)
		}
		files[pipeline.Name] = pipeline.File
	}
	_, err := declaredTopics(cfg.Pipelines)
	return errors.Join(err, newBudget(cfg).check())
}
