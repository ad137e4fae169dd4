package lake

import (
	"context"

	"github.com/logchute/logchute/connectors/internal/lake/ledger"
	"github.com/logchute/logchute/connectors/internal/lake/store"
	"github.com/logchute/logchute/internal/table"
)

var _ table.Prober = (*Sink)(nil)

// NewProbe implements [table.Prober].
func (s *Sink) NewProbe() table.Probe { return &probe{sink: s} }

type probe struct {
	sink *Sink
	// store is nil until the first check, and after one that failed.
	store store.Store
	// entry is what the last check read.
	entry string
}

func (p *probe) Check(ctx context.Context) error {
	// A connection may have been dropped by a store that is well, as in a failover.
	if p.store != nil && p.read(ctx) == nil {
		return nil
	}
	connection, err := p.sink.table.Inspect(ctx)
	if err == nil {
		p.store = connection
		err = p.read(ctx)
	}
	return p.sink.blame(err)
}

func (p *probe) read(ctx context.Context) (err error) {
	if p.entry, err = ledger.Touch(ctx, p.store, p.entry); err != nil {
		p.Close()
	}
	return err
}

func (p *probe) Close() {
	if p.store != nil {
		_ = p.store.Close() // It wrote nothing.
		p.store = nil
	}
}
