package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/logchute/logchute/connect"
)

func TestAFailedReplayCallsTheTableUnchangedOnlyWhenItIs(t *testing.T) {
	signalled, cancel := context.WithCancel(t.Context())
	cancel()
	orphaned, fail := context.WithCancelCause(t.Context())
	fail(errHolderGone)
	outage := errors.New("the store is away")
	unknown := fmt.Errorf("%w: %w", connect.ErrOutcomeUnknown, outage)
	for _, test := range []struct {
		ctx       context.Context
		err       error
		cause     string
		unchanged bool
	}{
		{t.Context(), outage, "the store is away", true},
		{signalled, context.Canceled, "stopped by a signal", true},
		{orphaned, context.Canceled, "held the data directory", true},
		{t.Context(), unknown, "run this replay again", false},
		{signalled, unknown, "the store is away", false},
		{orphaned, unknown, "the store is away", false},
	} {
		message := replayFailure(test.ctx, test.err, true).Error()
		if !strings.Contains(message, test.cause) || strings.Contains(message, "is unchanged") != test.unchanged {
			t.Errorf("for %v, got: %s", test.err, message)
		}
	}
}
