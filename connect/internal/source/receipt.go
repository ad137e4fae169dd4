package source

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/logchute/logchute/plugins/sdk"
)

const stallWarning = 10 * time.Second

// receipt collects the outcome of some produced records.
type receipt struct {
	waiting int
	err     error
	done    chan struct{}
}

func newReceipt(records int) *receipt {
	r := &receipt{waiting: records, done: make(chan struct{})}
	if records == 0 {
		close(r.done)
	}
	return r
}

// delivered needs no lock: a producer makes one such call at a time.
func (r *receipt) delivered(_ *kgo.Record, err error) {
	if r.err == nil {
		r.err = err
	}
	if r.waiting--; r.waiting == 0 {
		close(r.done)
	}
}

// await waits out an outage. The producer is never told to time out, since
// sending again what it may have delivered would repeat records.
func (r *receipt) await(ctx context.Context, cfg Config) error {
	began := time.Now()
	for {
		select {
		case <-r.done:
			return r.err
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(min(stallWarning, cmp.Or(cfg.RetryFor, stallWarning))):
		}
		waited := time.Since(began)
		if cfg.RetryFor > 0 && waited >= cfg.RetryFor {
			return sdk.Permanent(fmt.Errorf("gave up after %s with no acknowledgement; the broker's log may say why", cfg.RetryFor))
		}
		cfg.Log.Warn("the log is not acknowledging records; the broker's log may say why", "waited", waited.Round(time.Second))
	}
}
