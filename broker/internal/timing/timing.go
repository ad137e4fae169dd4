// Package timing waits in a way that a context can end. It imports nothing of this module.
package timing

import (
	"context"
	"time"
)

// Sleep waits for d, and reports whether ctx is still live.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
