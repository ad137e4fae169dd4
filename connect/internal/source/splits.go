package source

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/logchute/logchute/connect/internal/retry"
	"github.com/logchute/logchute/connect/internal/transform"
	"github.com/logchute/logchute/plugins/sdk"
)

// Stats counts a source's records in this process.
type Stats struct {
	// Read counts the records that a durable position has passed. All are in the
	// topic but those that were Filtered, and the Dead letters.
	Read, Filtered, Dead int64
	// Progress is how much of Size, the splits' total, they cover.
	Progress, Size int64
	// Splits counts those that are this worker's to read.
	Splits int
}

// splits keeps track of which splits need reading. A split that fails is tried
// again by itself, so that it holds up no other.
type splits struct {
	cfg       Config
	endedMore chan struct{}

	mu     sync.Mutex
	states map[string]*splitState
	totals Stats // but for Progress, Size and Splits
}

type splitState struct {
	size, progress int64
	// While the split is open, stop ends its reading, and closed is yet to be closed.
	open   bool
	stop   context.CancelFunc
	closed chan struct{}
	// ended is set when the split was read to its end, or given up on with err,
	// at version. It stays so until the version changes.
	ended   bool
	version string
	err     error
	backoff retry.Backoff
	retryAt time.Time
}

func newSplits(cfg Config) *splits {
	return &splits{cfg: cfg, endedMore: make(chan struct{}, 1), states: map[string]*splitState{}}
}

// list takes in the splits that exist now. With afresh set it forgets which
// had ended, since their positions have been loaded again.
func (s *splits) list(listed []sdk.Split, afresh bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	states := make(map[string]*splitState, len(listed))
	for id, state := range s.states {
		if state.open {
			states[id] = state
		}
	}
	for _, split := range listed {
		state := s.states[split.ID]
		if state == nil || afresh {
			state = &splitState{backoff: retry.Backoff{Limit: s.cfg.RetryFor, Log: s.cfg.Log, Health: s.cfg.Health}}
		}
		state.size, states[split.ID] = split.Size, state
	}
	for id, state := range s.states {
		if states[id] != state {
			s.cfg.Health.Mend(&state.backoff)
		}
	}
	s.states = states
}

// begin reports whether a split should be opened now. If so it marks it open, and
// returns the context to read it under.
func (s *splits) begin(ctx context.Context, split sdk.Split) (context.Context, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	state := s.states[split.ID]
	if state.open || state.ended && state.version == split.Version || time.Now().Before(state.retryAt) {
		return nil, false
	}
	state.open, state.ended, state.version, state.closed = true, false, split.Version, make(chan struct{})
	ctx, state.stop = context.WithCancel(ctx)
	return ctx, true
}

// opened notes that a split has a reader, which may now have nothing to say for long.
func (s *splits) opened(id string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if state := s.states[id]; state != nil {
		s.cfg.Health.Hope(&state.backoff)
	}
}

// interrupt ends the reading of the open splits that match, and returns a channel
// for each that is closed with its reader.
func (s *splits) interrupt(match func(id string) bool) (closing []<-chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for id, state := range s.states {
		if state.open && match(id) {
			state.stop()
			closing = append(closing, state.closed)
		}
	}
	return closing
}

// advance counts a batch that has become durable.
func (s *splits) advance(id string, batch *transform.Result, progress int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	state := s.states[id]
	s.totals.Read += int64(len(batch.Records)+len(batch.Failed)) + batch.Filtered
	s.totals.Filtered += batch.Filtered
	s.totals.Dead += int64(len(batch.Failed))
	state.progress = progress
	s.cfg.Health.Commit()
	state.backoff.Succeeded()
}

// end records why a split's reader was closed.
func (s *splits) end(id string, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	state := s.states[id]
	state.open = false
	state.stop()
	close(state.closed)
	switch {
	case errors.Is(err, context.Canceled):
	case err == nil:
		state.ended, state.err, state.progress = true, nil, state.size
		state.backoff.Succeeded()
	default:
		pause, final := state.backoff.Failed(err)
		if final == nil {
			state.retryAt = time.Now().Add(pause)
			break
		}
		// Under Once the run's own error says so. Otherwise a file that keeps
		// growing behind a fault would say so at each change.
		if !s.cfg.Once && (state.err == nil || state.err.Error() != final.Error()) {
			s.cfg.Log.Error("stopped reading", "split", id, "cause", final)
		}
		state.ended, state.err = true, final
		s.cfg.Health.Abandon(&state.backoff, final)
	}
	select {
	case s.endedMore <- struct{}{}:
	default:
	}
}

func (s *splits) allEnded() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, state := range s.states {
		if !state.ended {
			return false
		}
	}
	return true
}

func (s *splits) failures() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	var errs []error
	for _, id := range slices.Sorted(maps.Keys(s.states)) {
		errs = append(errs, s.states[id].err)
	}
	return errors.Join(errs...)
}

func (s *splits) stats() Stats {
	s.mu.Lock()
	defer s.mu.Unlock()
	stats := s.totals
	stats.Splits = len(s.states)
	for _, state := range s.states {
		stats.Progress += min(state.progress, state.size)
		stats.Size += state.size
	}
	return stats
}
