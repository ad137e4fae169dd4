package connect

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/logchute/logchute/connect/internal/retry"
	"github.com/logchute/logchute/connect/spec"
)

const (
	// trialTime is how long the new connectors of a reload have to get going. It
	// outlasts a probe of a store that hangs.
	trialTime = 10 * time.Second
	// steadyTime is how long they must all have run for the trial to end early.
	steadyTime = time.Second
)

// Pipelines returns those that are running, which the caller must not change.
func (r *Runtime) Pipelines() []*spec.Pipeline {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.plan.pipelines
}

// Reload runs pipelines in place of the current ones. A connector whose Digest is
// the same goes on untouched, with the Connector that it has, unless it had failed:
// then it is restarted. The others commit and stop, and their successors start.
//
// If one of those cannot get going, Reload puts the old pipelines back and says why.
// Topics and partitions that it has added stay. ctx bounds only the preparations.
func (r *Runtime) Reload(ctx context.Context, pipelines []*spec.Pipeline) error {
	r.reloading.Lock()
	defer r.reloading.Unlock()
	cfg := r.cfg
	cfg.Pipelines = pipelines
	if err := cfg.check(); err != nil {
		return fmt.Errorf("%w: %w", ErrConfig, err)
	} else if err := r.changeable(); err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(r.life, cancel)()

	r.setChanging(true)
	defer r.setChanging(false)
	old := r.plan // Only a reload changes it.
	next, err := r.prepare(ctx, cfg, old)
	if err == nil {
		candidates := r.candidates(next)
		r.install(next)
		if err = r.try(candidates); err == nil {
			r.restartFailed(next)
			return nil
		}
		r.install(old)
	}
	if ctx.Err() == nil {
		err = errors.Join(err, r.applyTopics(ctx, old.pipelines))
	}
	return err
}

func (r *Runtime) setChanging(changing bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.changing = changing
	r.settle()
}

// candidate is a connector that a reload gives a new job.
type candidate struct {
	*connector
	// excused is set if it was failing already, so that the new job may be no worse.
	excused bool
}

func (r *Runtime) candidates(next plan) (candidates []candidate) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, j := range next.jobs {
		if c := j.of; c.job != j {
			excused := c.job != nil && slices.Contains([]State{Retrying, Failed}, r.observe(c).State)
			candidates = append(candidates, candidate{c, excused})
		}
	}
	return candidates
}

// try watches connectors start, and returns the faults of those that cannot.
func (r *Runtime) try(candidates []candidate) error {
	began := time.Now()
	for unsteady := began; len(candidates) > 0 && time.Since(unsteady) < steadyTime; {
		if !retry.Sleep(r.life, 20*time.Millisecond) {
			return r.changeable()
		}
		over := time.Since(began) >= trialTime
		var faults []error
		r.mu.Lock()
		for _, c := range candidates {
			switch status := r.observe(c.connector); {
			case status.State == Failed, status.State == Retrying && over && !c.excused:
				faults = append(faults, c.blame(fmt.Errorf("cannot start: %s", status.LastError.Message)))
			case status.State == Starting, status.State == Retrying && !c.excused:
				unsteady = time.Now()
			}
		}
		r.mu.Unlock()
		if over || faults != nil {
			return errors.Join(faults...)
		}
	}
	return nil
}

// restartFailed gives another chance to connectors whose fault lay outside their entries.
func (r *Runtime) restartFailed(p plan) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, j := range p.jobs {
		if r.observe(j.of).State == Failed {
			j.of.log.Info("restarting")
			r.relaunch(j.of)
		}
	}
}
