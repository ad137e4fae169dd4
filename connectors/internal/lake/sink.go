// Package lake lands records exactly once in a table: a folder of
// Hive-partitioned Parquet or JSON Lines files, with a ledger beside them. It is the whole of
// a table sink but for the store, which each connector supplies.
//
// The package itself owns the options, what a task holds between commits, and
// the planning of replays and of retries of dead letters.
// Its parts are [partition], which names folders, [ledger], which decides what
// has landed, and [store], which keeps the bytes. Beyond those it imports only
// column, parquetfile, internal/offsets, internal/table and plugins/sdk.
package lake

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/logchute/logchute/connectors/internal/column"
	"github.com/logchute/logchute/connectors/internal/lake/ledger"
	"github.com/logchute/logchute/connectors/internal/lake/partition"
	"github.com/logchute/logchute/connectors/internal/lake/store"
	"github.com/logchute/logchute/internal/table"
	"github.com/logchute/logchute/plugins/sdk"
)

const (
	// tailEntries trades the entries that start-up reads against the number of
	// history files.
	tailEntries = 32
	// maxWarnings bounds what ever-changing field names can put in the log.
	maxWarnings = 1024
)

const (
	formatParquet    = "parquet"
	formatLines      = "jsonl"
	parquetExtension = ".parquet"
)

var (
	_ table.Sink      = (*Sink)(nil)
	_ table.Completer = (*writer)(nil)
	_ table.DeadNoter = (*writer)(nil)
)

// Table says where a sink writes.
type Table struct {
	// Location is a path or URL that holds no secret.
	Location string
	// Open returns a connection for one task.
	Open func(context.Context) (store.Store, error)
	// Inspect returns a connection that will only be read from. It creates
	// nothing, not even the table's folder, and needs no right to write.
	Inspect func(context.Context) (store.Store, error)
}

// Sink is an [sdk.Sink] whose writers are [sdk.ExactlyOnceWriter]s.
type Sink struct {
	table   Table
	scheme  *partition.Scheme
	columns column.Config
	// lines is nil if the files are Parquet.
	lines       *lineFormat
	adopt       bool
	tailEntries int

	mu     sync.Mutex
	warned map[string]bool
}

// Location implements [sdk.Locator].
func (s *Sink) Location() string { return s.table.Location }

// Open implements [sdk.Sink].
func (s *Sink) Open(ctx context.Context, task sdk.SinkTask) (sdk.Writer, error) {
	connection, err := s.table.Open(ctx)
	if err != nil {
		return nil, s.blame(err)
	}
	w, err := s.claim(ctx, connection, task)
	if err != nil {
		return nil, s.blame(errors.Join(err, connection.Close()))
	}
	return w, nil
}

func (s *Sink) claim(ctx context.Context, connection store.Store, task sdk.SinkTask) (*writer, error) {
	claim, err := ledger.Claim(ctx, connection, ledger.Request{Task: task, Layout: s.layout(), Adopt: s.adopt, TailEntries: s.tailEntries})
	if err != nil {
		return nil, err
	}
	draft, err := s.newDraft(claim.Schema(), task.Memory, task.SpillDir, task.Log)
	if err != nil {
		return nil, err
	}
	w := &writer{draft: draft, store: connection, ledger: claim, resume: map[sdk.Partition]sdk.Position{}, refreshed: time.Now()}
	for _, p := range task.Partitions {
		w.resume[p] = claim.Position(p)
	}
	return w, nil
}

// layout leaves out partition.time and partition.unit. They change no folder's
// form, and correcting them is the cure for records in the default partition.
func (s *Sink) layout() ledger.Layout {
	layout := ledger.Layout{Format: formatParquet, By: s.scheme.By, Zone: s.scheme.Zone}
	if s.lines != nil {
		layout.Format = formatLines
	}
	for _, field := range s.scheme.Fields {
		layout.Fields = append(layout.Fields, field.String())
	}
	return layout
}

func (s *Sink) extension() string {
	if s.lines != nil {
		return s.lines.extension
	}
	return parquetExtension
}

// warnOnce logs one warning for each subject, however many tasks meet it and
// however often they are opened again.
func (s *Sink) warnOnce(log *slog.Logger, subject, message string, args ...any) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.warned[subject] && len(s.warned) < maxWarnings {
		s.warned[subject] = true
		log.Warn(message, args...)
	}
}

func (s *Sink) blame(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("table %s: %w", s.table.Location, err)
}
