package logclient

import (
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	// faultPatience outlasts an election, or a coordinator's loading.
	faultPatience = 30 * time.Second
	// outagePatience is for a cluster of which no broker answers. It is short,
	// since a process that is told to stop waits for it too.
	outagePatience = 3 * time.Second
	// longestPause between tries is about how late a client learns of a new leader.
	longestPause = 160 * time.Millisecond
)

func pause(failures int) time.Duration {
	return min(10*time.Millisecond<<min(failures, 8), longestPause)
}

// Patiently calls try until it succeeds, fails in a way that will not pass, or
// has failed for longer than a cluster takes to get over the loss of a broker.
// try must be safe to repeat, and should return the broker's error codes too.
func (c *Client) Patiently(ctx context.Context, try func() error) error {
	answered := time.Now()
	return persist(ctx, faultPatience, func() (bool, error) {
		err := try()
		if !passing(err) {
			return false, err
		}
		if _, coded := errors.AsType[*kerr.Error](err); coded || !errors.Is(err, errOutage) && c.Reach(ctx) == nil {
			answered = time.Now()
		}
		return time.Since(answered) < outagePatience, err
	})
}

// persist calls try for as long as that asks for it, within a limit.
func persist(ctx context.Context, limit time.Duration, try func() (again bool, err error)) error {
	deadline := time.Now().Add(limit)
	for failures := 1; ; failures++ {
		again, err := try()
		if !again || time.Now().After(deadline) {
			return err
		}
		select {
		case <-time.After(pause(failures)):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// passing reports whether an error may be gone at the next try. An error with no
// code is one of the network's, unless it is known to be something else.
func passing(err error) bool {
	if code, ok := errors.AsType[*kerr.Error](err); ok {
		return code.Retriable && !errors.Is(code, kerr.CorruptMessage)
	}
	_, lostData := errors.AsType[*kgo.ErrDataLoss](err)
	return err != nil && !lostData && !errors.Is(err, errRecreated) && !errors.Is(err, ErrNoTopic) && !errors.Is(err, kgo.ErrClientClosed)
}
