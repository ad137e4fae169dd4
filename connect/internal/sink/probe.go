package sink

import (
	"context"
	"fmt"
	"time"

	"github.com/logchute/logchute/connect/internal/retry"
	"github.com/logchute/logchute/internal/table"
)

// Together these bound how long a store can be away unnoticed.
const (
	probeInterval = 2 * time.Second
	probePatience = 5 * time.Second
)

// Probe keeps asking a table's store whether it is there, until ctx ends. A task
// may not touch its store for a whole flush.every, and then waits out a long timeout
// if that hangs. The answers change the sink's health, and nothing that it does.
func (s *Sink) Probe(ctx context.Context) {
	prober, ok := s.cfg.Connector.(table.Prober)
	if !ok {
		return
	}
	probe := prober.NewProbe()
	defer probe.Close()
	defer s.cfg.Health.Mend(probe)

	away := false
	note := func(err error) {
		switch {
		case ctx.Err() != nil:
			return
		case err == nil && away:
			s.cfg.Log.Info("the table's store answers again")
		case err != nil && !away:
			s.cfg.Log.Warn("cannot reach the table's store", "cause", err)
		}
		if away = err != nil; away {
			s.cfg.Health.Fail(probe, err)
		} else {
			s.cfg.Health.Mend(probe)
		}
	}
	for retry.Sleep(ctx, probeInterval) {
		answer := make(chan error, 1)
		go func() { answer <- retry.Guard(func() error { return probe.Check(ctx) }) }()
		select {
		case err := <-answer:
			note(err)
		case <-time.After(probePatience):
			// It is left to the store's own timeout, after which it may try another server.
			note(fmt.Errorf("table %s: the store has not answered for %s; landing goes on once it does", prober.Location(), probePatience))
			note(<-answer)
		}
	}
}
