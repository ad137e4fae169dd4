package connect

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/logchute/logchute/internal/suggest"
)

// ErrNoConnector is wrapped by the error for a name that no connector has.
var ErrNoConnector = errors.New("there is no connector")

// Pause has a connector commit what it holds and stop, and waits for that or for
// ctx; if ctx ends first, the connector still stops. It leaves its group, so other
// workers take over its share. It stays paused through a reload. Here and in
// [Runtime.Resume] and [Runtime.Restart], name is <pipeline>.<connector>.
func (r *Runtime) Pause(ctx context.Context, name string) error {
	return r.control(ctx, name, func(c *connector) *run {
		if !c.paused {
			c.log.Info("pausing")
		}
		c.paused = true
		c.run.stop()
		return c.run
	})
}

// Resume starts a connector that is paused or has failed, and leaves any other be.
func (r *Runtime) Resume(ctx context.Context, name string) error {
	return r.control(ctx, name, func(c *connector) *run {
		if c.paused || r.observe(c).State == Failed {
			c.log.Info("resuming")
			r.relaunch(c)
		}
		return nil
	})
}

// Restart is [Runtime.Pause] and then [Runtime.Resume], whatever the connector's state.
func (r *Runtime) Restart(ctx context.Context, name string) error {
	return r.control(ctx, name, func(c *connector) *run {
		if !c.paused && !c.run.begun {
			return nil // One is under way.
		}
		c.log.Info("restarting")
		last := c.run
		r.relaunch(c)
		return last
	})
}

// relaunch ends a connector's run and starts another. The caller holds the lock.
func (r *Runtime) relaunch(c *connector) {
	c.paused = false
	c.run.stop()
	r.launch(c)
}

// control calls act under the lock, and waits for the run that it returns to stop.
func (r *Runtime) control(ctx context.Context, name string, act func(*connector) *run) error {
	var stopping *run
	r.mu.Lock()
	c, err := r.find(name)
	if err == nil {
		err = r.changeable()
	}
	if err == nil {
		stopping = act(c)
		r.observe(c)
	}
	r.mu.Unlock()
	if stopping == nil {
		return err
	}
	select {
	case <-stopping.stopped:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (r *Runtime) changeable() error {
	switch {
	case r.cfg.Once:
		return errors.New("a run with --once takes no orders; stop it with a signal, and run it again")
	case r.life.Err() != nil:
		return errors.New("the pipelines have been stopped; start the process again")
	}
	return nil
}

func (r *Runtime) find(name string) (*connector, error) {
	var names []string
	for _, j := range r.plan.jobs {
		names = append(names, j.of.group.Name)
	}
	if i := slices.Index(names, name); i >= 0 {
		return r.plan.jobs[i].of, nil
	}
	if nearest, ok := suggest.Nearest(name, names); ok {
		return nil, fmt.Errorf("%w %q; did you mean %s?", ErrNoConnector, name, nearest)
	}
	return nil, fmt.Errorf("%w %q; there are %s", ErrNoConnector, name, strings.Join(names, ", "))
}
