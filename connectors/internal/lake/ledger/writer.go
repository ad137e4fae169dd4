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
	// sighted is kept until every partition has passed it.
	sighted sighting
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
		return nil, s.otherLayout(r.Layout)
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

func (s *state) otherLayout(asked Layout) error {
	return sdk.Permanent(fmt.Errorf("it holds %s, but the sink asks for %s: change the sink back, or land into a new `path`", s.Layout, asked))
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
		if err := w.store.Discard(ctx, handles(c.Files)); err != nil {
			w.log.Debug("staged files are left for the next claim to clean", "error", err)
		}
		return fmt.Errorf("%w: %w", sdk.ErrConflict, invalid.error)
	} else if err != nil {
		return err
	}
	return w.settle(ctx, e.Number)
}

// settle finishes the writer's own entry, and tidies up. It finishes the latest
// replace too: until someone does, readers see the rows of a killed replay twice.
func (w *Writer) settle(ctx context.Context, own Number) error {
	for _, n := range []Number{own, w.state.Replaced} {
		if err := w.finish(ctx, n); err != nil {
			return err
		}
	}
	return w.tolerate(ctx, w.foldIfDue(ctx))
}

// Check is for a writer that has not committed for a while. Its error wraps
// [sdk.ErrConflict] if it has been ended, as by a replay that rewinds it.
func (w *Writer) Check(ctx context.Context) error {
	if err := w.catchUp(ctx); err != nil {
		return err
	}
	if err := w.state.checkCommit(&Commit{Writer: w.id}); err != nil {
		return fmt.Errorf("%w: %w", sdk.ErrConflict, err)
	}
	return w.finish(ctx, w.state.Replaced)
}

func handles(files []File) []store.Handle {
	staged := make([]store.Handle, len(files))
	for i, file := range files {
		staged[i] = file.Staged
	}
	return staged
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
