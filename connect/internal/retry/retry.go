// Package retry decides when failed work is tried again, and how long work may
// go on after it is told to stop. It may import health and plugins/sdk.
package retry

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"runtime/debug"
	"time"

	"github.com/logchute/logchute/connect/internal/health"
	"github.com/logchute/logchute/plugins/sdk"
)

const (
	firstPause   = 50 * time.Millisecond
	longestPause = 5 * time.Second
	// gracePeriod bounds the last commit of work that is told to stop. Cutting
	// it short loses nothing: the records are read again.
	gracePeriod = time.Minute
)

// Backoff follows one run of failures.
type Backoff struct {
	// Limit is how long failures may go on. Zero is for ever.
	Limit time.Duration
	Log   *slog.Logger
	// Health, unless nil, hears of each failure and of the end of the run, with the
	// Backoff for the part.
	Health *health.Monitor

	since    time.Time
	failures int
}

// Succeeded ends the run of failures.
func (b *Backoff) Succeeded() {
	if b.failures > 1 {
		b.Log.Info("working again", "after", time.Since(b.since).Round(time.Millisecond))
	}
	b.failures = 0
	b.Health.Mend(b)
}

// Failing reports whether the last try failed.
func (b *Backoff) Failing() bool { return b.failures > 0 }

// Failed logs err and returns how long to pause before the next try, or else
// the permanent error to give up with.
func (b *Backoff) Failed(err error) (time.Duration, error) {
	if sdk.IsPermanent(err) {
		return 0, err
	}
	if b.failures == 0 {
		b.since = time.Now()
	}
	if b.Limit > 0 && time.Since(b.since) >= b.Limit {
		return 0, sdk.Permanent(fmt.Errorf("gave up after %s: %w", b.Limit, err))
	}
	pause := min(firstPause<<min(b.failures, 10), longestPause)
	pause = (pause/2 + rand.N(pause/2)).Round(time.Millisecond) // So that rivals fall out of step.
	b.failures++
	level := slog.LevelWarn
	if errors.Is(err, sdk.ErrConflict) {
		level = slog.LevelInfo
	}
	// Losing to a rival is what a rebalance looks like, unless it goes on.
	if level == slog.LevelWarn || b.failures > 2 {
		b.Health.Fail(b, err)
	}
	b.Log.Log(context.Background(), level, "will try again", "in", pause, "cause", err)
	return pause, nil
}

// Do calls try until it returns nil or there is no point in another call. Once
// ctx is done, it returns what try did, or nil if that was only to stop.
func (b *Backoff) Do(ctx context.Context, try func() error) error {
	for {
		err := Guard(try)
		if err == nil || ctx.Err() != nil {
			return UnlessStopped(err)
		}
		pause, err := b.Failed(err)
		if err != nil {
			return err
		}
		if !Sleep(ctx, pause) {
			return nil
		}
	}
}

// UnlessStopped returns err, or nil if err only says that work was cancelled.
func UnlessStopped(err error) error {
	if errors.Is(err, context.Canceled) {
		return nil
	}
	return err
}

// Guard calls a connector's code and turns a panic into a permanent error, so
// that one faulty connector does not take the process with it.
func Guard(call func() error) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = sdk.Permanent(fmt.Errorf("panic: %v\n%s", value, debug.Stack()))
		}
	}()
	return call()
}

// Sleep waits for d, and returns false if ctx ends first.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

// Grace returns a context that outlives ctx by the grace period, for the work
// that must finish once ctx has ended the reading.
func Grace(ctx context.Context) (context.Context, context.CancelFunc) {
	grace, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() {
		Sleep(grace, gracePeriod)
		cancel()
	})
	return grace, func() { stop(); cancel() }
}

// Unfinished says, of an error from work under [Grace], that the grace period
// ran out if that is what happened. The result does not pass for a clean stop.
func Unfinished(grace context.Context, err error) error {
	if err != nil && grace.Err() != nil {
		return fmt.Errorf("the last commit did not finish within %s, so its records will be read again: %s", gracePeriod, err.Error())
	}
	return err
}
