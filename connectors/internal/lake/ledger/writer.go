package ledger

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/logchute/logchute/connectors/internal/column"
	"github.com/logchute/logchute/connectors/internal/lake/store"
	"github.com/logchute/logchute/plugins/sdk"
)

// Request asks for a task's partitions of a table.
type Request struct {
	Task   sdk.SinkTask
	Layout Layout
	// Adopt takes the table over if it has another owner.
	Adopt bool
	// TailEntries is how many entries may gather above the latest checkpoint.
	TailEntries int
}

// Writer holds a claim. It is used from one goroutine, and not after an error.
type Writer struct {
	view
	id          Number
	tailEntries int
	log         *slog.Logger
}

// Claim fences every writer that has one of the task's partitions, finishes
// what earlier writers committed, and clears away what they did not.
func Claim(ctx context.Context, s store.Store, request Request) (*Writer, error) {
	w := &Writer{view: view{store: s}, tailEntries: request.TailEntries, log: request.Task.Log}
	var previous Owner
	e, err := w.append(ctx, func() (entry, error) {
		previous = w.state.Owner
		c, err := request.claim(&w.state)
		return entry{Claim: c}, err
	})
	if err != nil {
		return nil, err
	}
	w.id = e.Number
	if e.Number > 1 && e.Claim.Owner != nil {
		w.log.Warn("adopted the table; `adopt: true` can now be removed", "previous_owner", previous.String())
	}
	if err := w.finishAll(ctx); err != nil {
		return nil, err
	}
	if err := w.tolerate(ctx, w.clean(ctx)); err != nil {
		return nil, err
	}
	if err := w.tolerate(ctx, w.foldIfDue(ctx)); err != nil {
		return nil, err
	}
	return w, nil
}

// claim returns the claim to append to s.
func (r Request) claim(s *state) (*claim, error) {
	owner := Owner{Cluster: r.Task.ClusterID, Group: r.Task.Group}
	c := &claim{Start: map[Partition]Position{}}
	switch {
	case s.Number == 0:
		c.Owner, c.Layout = &owner, &r.Layout
		for p, position := range r.Task.Start {
			c.Start[Partition(p)] = Position(position)
		}
	case !s.Layout.equal(r.Layout):
		return nil, sdk.Permanent(fmt.Errorf("it holds %s, but the sink asks for %s: change the sink back, or land into a new `path`", s.Layout, r.Layout))
	case s.Owner != owner && !r.Adopt:
		return nil, sdk.Permanent(fmt.Errorf("it belongs to %s, not to %s: land into a new `path`, or set `adopt: true` to take it over", s.Owner, owner))
	case s.Owner != owner:
		c.Owner = &owner
	}
	for _, partition := range r.Task.Partitions {
		p := Partition(partition)
		c.Partitions = append(c.Partitions, p)
		_, known := s.Positions[p]
		_, starts := c.Start[p]
		if earliest, ok := r.Task.Earliest[partition]; ok && !known && !starts {
			c.Start[p] = Position(earliest)
		}
	}
	return c, nil
}

// ID returns the owner to give to [store.Store.Stage].
func (w *Writer) ID() int64 { return int64(w.id) }

// Head returns the latest entry that the writer has seen. It rises with each of
// its commits.
func (w *Writer) Head() Number { return w.state.Number }

// Position returns where a claimed partition stands.
func (w *Writer) Position(p sdk.Partition) sdk.Position {
	return sdk.Position(w.state.Positions[Partition(p)])
}

// Schema returns the committed columns, of all writers.
func (w *Writer) Schema() column.Schema { return w.state.Schema }

// Refresh reads what other writers have appended.
func (w *Writer) Refresh(ctx context.Context) error { return w.catchUp(ctx) }

// Commit appends c, whose files are staged, and then publishes them. If c is no
// longer valid it discards them, and its error wraps [sdk.ErrConflict]. After
// any other error the outcome is unknown, and the next claim settles it.
func (w *Writer) Commit(ctx context.Context, c Commit) error {
	c.Writer = w.id
	e, err := w.append(ctx, func() (entry, error) { return entry{Commit: &c}, nil })
	if invalid, ok := errors.AsType[invalidError](err); ok {
		handles := make([]store.Handle, len(c.Files))
		for i, file := range c.Files {
			handles[i] = file.Staged
		}
		if err := w.store.Discard(ctx, handles); err != nil {
			w.log.Debug("staged files are left for the next claim to clean", "error", err)
		}
		return fmt.Errorf("%w: %w", sdk.ErrConflict, invalid.error)
	} else if err != nil {
		return err
	}
	if err := w.finish(ctx, e.Number); err != nil {
		return err
	}
	return w.tolerate(ctx, w.foldIfDue(ctx))
}

// tolerate keeps a failure to tidy up from undoing work that has succeeded.
// The next claim or commit tries again.
func (w *Writer) tolerate(ctx context.Context, err error) error {
	if err == nil || sdk.IsPermanent(err) {
		return err
	}
	if ctx.Err() == nil {
		w.log.Warn("could not tidy the table's ledger; will try again", "error", err)
	}
	return nil
}
