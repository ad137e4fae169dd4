package cluster

import (
	"context"
	"sync/atomic"

	"github.com/logchute/logchute/broker/internal/meta"
)

// News hands each new state of the metadata from one goroutine to any number.
type News struct{ latest atomic.Pointer[edition] }

type edition struct {
	state    *meta.State
	outdated chan struct{}
}

// NewNews starts with first.
func NewNews(first *meta.State) *News {
	n := &News{}
	n.latest.Store(&edition{first, make(chan struct{})})
	return n
}

// Publish replaces the latest state.
func (n *News) Publish(s *meta.State) {
	close(n.latest.Swap(&edition{s, make(chan struct{})}).outdated)
}

// Latest returns the last state published.
func (n *News) Latest() *meta.State { return n.latest.Load().state }

// Watch returns the latest state, and a channel that is closed when there is another.
func (n *News) Watch() (*meta.State, <-chan struct{}) {
	e := n.latest.Load()
	return e.state, e.outdated
}

// Await returns once the latest state satisfies done, or ctx ends.
func (n *News) Await(ctx context.Context, done func(*meta.State) bool) error {
	for {
		state, outdated := n.Watch()
		if done(state) {
			return nil
		}
		select {
		case <-outdated:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}
