package table

import (
	"context"

	"github.com/logchute/logchute/plugins/sdk"
)

// Prober is an [sdk.Sink] that can tell cheaply whether its store answers.
type Prober interface {
	sdk.Locator
	NewProbe() Probe
}

// Probe keeps a connection of its own to a table's store. It serves one goroutine.
type Probe interface {
	// Check reads a little and writes nothing. A table that is yet to be made passes.
	Check(ctx context.Context) error
	Close()
}
