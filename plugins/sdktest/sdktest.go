// Package sdktest is the conformance suite of connectors, built in or plugins.
// It drives a connector as the runtime does, with no broker, and stops it at
// the moments when a crash could lose or repeat a record.
//
// A Go test calls [TestSource] or [TestSink]. `logchute plugin test` runs the
// same checks across the process boundary.
//
// Of Logchute the package imports only plugins/sdk and internal/units.
package sdktest

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"testing"
	"time"
)

// Check is one test of a connector against a fixture F: an [Upstream] or a
// [Destination].
type Check[F any] struct {
	// Name says what a connector that passes does.
	Name string
	// Run returns why the connector fails. It needs a fixture of its own.
	Run func(ctx context.Context, fixture F) error
}

// ErrNotApplicable is wrapped by the error of a check that does not concern
// the connector, or that the fixture has no means for. It is no failure.
var ErrNotApplicable = errors.New("not applicable")

func notApplicable(why string) error { return fmt.Errorf("%w: %s", ErrNotApplicable, why) }

func runChecks[F any](t *testing.T, checks []Check[F], setup func(*testing.T) F) {
	t.Helper()
	for _, check := range checks {
		t.Run(check.Name, func(t *testing.T) {
			if err := check.Run(t.Context(), setup(t)); errors.Is(err, ErrNotApplicable) {
				t.Log(err)
			} else if err != nil {
				t.Error(err)
			}
		})
	}
}

const (
	// patience is how long a check may take, unless its context ends sooner, and
	// stopPatience how long a connector then has to return.
	patience     = 2 * time.Minute
	stopPatience = 10 * time.Second
)

// bounded runs a check. One that is stuck in the connector is left behind, since
// nothing can stop it.
func bounded(ctx context.Context, check func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	done := spawn(func() error { return check(ctx) })
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return awaitStop(done, "a method of the connector")
	}
}

// awaitStop waits for a call whose context has ended.
func awaitStop(done <-chan error, call string) error {
	select {
	case err := <-done:
		return err
	case <-time.After(stopPatience):
		return stuckError(call)
	}
}

type stuckError string

func (e stuckError) Error() string {
	return fmt.Sprintf("%s had not returned %s after its context ended; it must return soon, or the pipeline cannot stop", string(e), stopPatience)
}

// spawn makes a call on a goroutine of its own.
func spawn(call func() error) <-chan error {
	done := make(chan error, 1)
	go func() { done <- guard(call) }()
	return done
}

var errPanic = errors.New("the connector panicked")

func guard(call func() error) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = fmt.Errorf("%w: %v\n%s", errPanic, value, debug.Stack())
		}
	}()
	return call()
}

// during says what a check was doing when err came about.
func during(step string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", step, err)
}
