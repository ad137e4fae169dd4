package connect

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/logchute/logchute/connect/internal/retry"
)

// install makes a plan the current one. The jobs that it lacks commit and stop before
// any of its own start, since one may need another's port or table.
func (r *Runtime) install(next plan) {
	var stopping []*run
	r.mu.Lock()
	for _, j := range r.plan.jobs {
		if c := j.of; !slices.Contains(next.jobs, j) && !c.idle {
			c.idle = true
			c.dismiss()
			if c.run != nil {
				c.run.stop()
				stopping = append(stopping, c.run)
			}
		}
	}
	r.mu.Unlock()
	for _, run := range stopping {
		<-run.stopped
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	r.plan = next
	for _, j := range next.jobs {
		if j.sink != nil {
			j.sink.Resize(next.budget.writerBytes(), next.budget.fetchBytes())
		}
		if j.of.idle {
			r.assign(j)
		}
	}
}

// assign gives an idle connector a job. The caller holds the lock.
func (r *Runtime) assign(j *job) {
	c := j.of
	if c.job != nil {
		// The job has counts already if a reload is being undone.
		c.earlier = c.earlier.plus(c.job.counters(), 1).plus(j.counters(), -1)
		c.reread += c.job.reread() - j.reread()
	}
	ctx, dismiss := context.WithCancel(r.life)
	c.job, c.idle, c.dismiss, c.measured = j, false, dismiss, time.Time{}
	if j.sink != nil && ctx.Err() == nil {
		r.working.Go(func() { r.measure(ctx, j) })
	}
	r.launch(c)
}

// launch runs a connector as soon as its last run has stopped, unless it is not to
// run. The caller holds the lock.
func (r *Runtime) launch(c *connector) {
	if c.paused || c.idle || r.life.Err() != nil {
		return
	}
	ctx, stop := context.WithCancel(r.life)
	j, last, this := c.job, c.run, &run{stop: stop, stopped: make(chan struct{})}
	c.run = this
	r.working.Go(func() {
		defer stop()
		if last != nil {
			<-last.stopped
		}
		r.mu.Lock()
		this.begun = true
		r.mu.Unlock()

		err := r.work(ctx, j)
		// Under Once, or at the end, the caller is about to hear of it from Close.
		if err != nil && !r.cfg.Once && r.life.Err() == nil {
			c.log.Error("stopped", "cause", err)
		}
		r.mu.Lock()
		defer r.mu.Unlock()
		c.health.Stop(err)
		this.err = err
		close(this.stopped)
		r.settle()
	})
}

// settle closes done if no connector runs or waits to. The caller holds the lock.
func (r *Runtime) settle() {
	alive := r.life.Err() == nil
	if alive && r.changing {
		return
	}
	for _, j := range r.plan.jobs {
		if c := j.of; !c.run.ended() || alive && c.paused {
			return
		}
	}
	r.finish()
}

// work runs a job to its end. One that fails stops no other.
func (r *Runtime) work(ctx context.Context, j *job) error {
	switch {
	case ctx.Err() != nil:
		return nil
	case j.source != nil:
		return j.source.Run(ctx)
	case r.cfg.Once:
		return r.drain(ctx, j)
	}
	var probing sync.WaitGroup
	defer probing.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	probing.Go(func() { j.sink.Probe(ctx) })
	return j.sink.Run(ctx)
}

// drain runs a sink until the sources have finished and it has landed what they left.
func (r *Runtime) drain(ctx context.Context, j *job) error {
	var sources []*run
	r.mu.Lock()
	for _, other := range r.plan.jobs {
		if other.source != nil {
			sources = append(sources, other.of.run)
		}
	}
	r.mu.Unlock()

	ctx, cancel := context.WithCancel(ctx)
	drained := make(chan error, 1)
	go func() {
		defer cancel()
		for _, source := range sources {
			select {
			case <-source.stopped:
			case <-ctx.Done():
			}
		}
		drained <- j.sink.Drain(ctx)
	}()
	err := j.sink.Run(ctx)
	cancel()
	return errors.Join(err, <-drained)
}

// watchCluster reports an outage, which the clients wait out in silence. It ends
// the run if one outlasts RetryFor.
func (r *Runtime) watchCluster() {
	backoff := retry.Backoff{Limit: r.cfg.RetryFor, Log: r.cfg.Logger, Health: &r.cluster}
	for retry.Sleep(r.life, time.Second) {
		if err := backoff.Do(r.life, func() error { return r.client.Reach(r.life) }); r.life.Err() == nil && err != nil {
			r.end(err)
			return
		}
		backoff.Succeeded()
	}
}

// end has every connector commit and stop, for good.
func (r *Runtime) end(cause error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.life.Err() == nil {
		r.cause = cause
		r.stop()
	}
	r.settle()
}

// failures returns why the run ended, and the error of each connector that has one.
func (r *Runtime) failures() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	errs := []error{r.cause}
	for _, j := range r.plan.jobs {
		errs = append(errs, j.of.blame(j.of.failure()))
	}
	return errors.Join(errs...)
}
