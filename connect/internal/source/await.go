package source

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/logchute/logchute/plugins/sdk"
)

const stallWarning = 10 * time.Second

// await lets a write wait out an outage, and says so meanwhile. Only a source that is
// to give up cuts it short, since sending again what may have been delivered would
// repeat records.
func (s *Source) await(ctx context.Context, write func(context.Context) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	done, began := make(chan error, 1), time.Now()
	go func() { done <- write(ctx) }()
	for {
		select {
		case err := <-done:
			return err
		case <-time.After(min(stallWarning, cmp.Or(s.cfg.RetryFor, stallWarning))):
		}
		waited := time.Since(began)
		if s.cfg.RetryFor > 0 && waited >= s.cfg.RetryFor {
			if cancel(); <-done == nil {
				return nil
			}
			return sdk.Permanent(fmt.Errorf("gave up after %s with no acknowledgement; the broker's log may say why", s.cfg.RetryFor))
		}
		s.cfg.Log.Warn("the log is not acknowledging records; the broker's log may say why", "waited", waited.Round(time.Second))
	}
}
