package node

import (
	"context"
	"time"

	"github.com/logchute/logchute/broker/internal/timing"
)

// nudge brings forward the next round of a loop. Many before a round count as one.
type nudge chan struct{}

func newNudge() nudge { return make(nudge, 1) }

func (n nudge) send() {
	select {
	case n <- struct{}{}:
	default:
	}
}

// wait returns true at a nudge or after d, and false once ctx has ended.
func (n nudge) wait(ctx context.Context, d time.Duration) bool {
	select {
	case <-n:
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

func every(ctx context.Context, interval time.Duration, work func()) {
	for timing.Sleep(ctx, interval) {
		work()
	}
}
