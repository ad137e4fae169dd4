package host

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/logchute/logchute/plugins/internal/pb"
	"github.com/logchute/logchute/plugins/internal/wire"
	"github.com/logchute/logchute/plugins/sdk"
)

// The runtime pauses between tries too, but for each task and split apart. These
// pauses are what keeps many of those from restarting one program without rest.
const (
	firstPause   = 100 * time.Millisecond
	longestPause = 5 * time.Second
	// A process that has run for steadyAfter ends a run of failures.
	steadyAfter = 30 * time.Second
)

// connector is a configured source or sink, and keeps a process running for it.
type connector struct {
	plugin   *Plugin
	config   sdk.Config
	output   *output
	location string

	// turn is a lock whose wait can be cancelled. It guards the rest.
	turn      chan struct{}
	current   *process
	startedAt time.Time
	pause     time.Duration
}

func (p *Plugin) configure(config sdk.Config) (_ *connector, err error) {
	p.mu.Lock()
	process := p.spare
	p.spare = nil
	p.mu.Unlock()
	if process == nil || !process.alive() {
		if process, err = p.start(p.life, newOutput(p.cfg)); err != nil {
			return nil, err
		}
	}
	process.output.hide(secrets(p.Spec().Options, config.Values))
	c := &connector{plugin: p, config: config, output: process.output, turn: make(chan struct{}, 1), current: process, startedAt: time.Now()}
	if c.location, err = c.configure(p.life, process); err == nil {
		return c, nil
	}
	p.mu.Lock()
	process, p.spare = p.spare, process
	p.mu.Unlock()
	if process != nil {
		process.stop()
	}
	return nil, err
}

func (c *connector) configure(ctx context.Context, p *process) (location string, err error) {
	request := &pb.ConfigureRequest{Dir: []byte(c.config.Dir), Values: c.config.Values}
	response, err := call(ctx, p, "New", p.timeout, pb.NewPluginClient(p.conn).Configure, request)
	if err != nil {
		return "", err
	}
	return response.Location, errors.Join(wire.Each(response.Errors, wire.DecodeError)...)
}

// process returns a process that is configured, and was alive a moment ago. From
// now on its output goes to log, unless that is nil.
func (c *connector) process(ctx context.Context, log *slog.Logger) (*process, error) {
	c.output.sendTo(log)
	select {
	case c.turn <- struct{}{}:
		defer func() { <-c.turn }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if c.current.alive() {
		return c.current, nil
	}
	<-c.current.gone
	if time.Since(c.startedAt) > steadyAfter {
		c.pause = 0
	}
	c.pause = min(max(2*c.pause, firstPause), longestPause)
	select {
	case <-time.After(time.Until(c.startedAt.Add(c.pause))):
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	c.output.logger().Warn("restarting the plugin", "cause", c.current.cause())
	c.startedAt = time.Now()
	return c.restart(ctx)
}

func (c *connector) restart(ctx context.Context) (*process, error) {
	c.output.forgetLastWords()
	p, err := c.plugin.start(ctx, c.output)
	if err != nil {
		return nil, err
	}
	if _, err := c.configure(ctx, p); err != nil {
		p.stop()
		return nil, c.output.redactError(err)
	}
	c.current = p
	return p, nil
}
