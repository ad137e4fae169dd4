package ledger

import (
	"context"
	"errors"
	"fmt"

	"github.com/logchute/logchute/connectors/internal/column"
	"github.com/logchute/logchute/connectors/internal/lake/store"
	"github.com/logchute/logchute/plugins/sdk"
)

// CheckSink says why a sink may not replay the table.
func (c *Catalogue) CheckSink(owner Owner, layout Layout) error {
	switch {
	case !c.state.Layout.equal(layout):
		return c.state.otherLayout(layout)
	case c.state.Owner != owner:
		return fmt.Errorf("it belongs to %s, not to %s, and its offsets are that log's", c.state.Owner, owner)
	}
	return nil
}

// Replay is a bid for a table's replay slot, and then its holder. It is used from
// one goroutine.
type Replay struct {
	*Catalogue
	id Number
	// planned is the last entry that the replay's plan took into account.
	planned Number
	// owner is the table's by then, and complete the latest period that was marked.
	owner    Owner
	complete string
}

// NewReplay returns the replay of a plan that is made from the catalogue as it stands.
func (c *Catalogue) NewReplay() *Replay {
	return &Replay{Catalogue: c, planned: c.Head(), owner: c.state.Owner, complete: c.state.Periods.Complete}
}

// Use puts another connection to the store in place of the catalogue's.
func (r *Replay) Use(s store.Store) { r.store = s }

// Claim takes the replay slot, and clears away what earlier replays staged. From
// then on only this replay can change the catalogue's commits.
func (r *Replay) Claim(ctx context.Context) error {
	e, err := r.append(ctx, func() (entry, error) {
		if r.state.Replaced > r.planned || r.state.Owner != r.owner {
			return entry{}, fmt.Errorf("%w: another replay or retry, or a new owner, has changed the table since the plan was made", sdk.ErrConflict)
		}
		return entry{Replay: &struct{}{}}, nil
	})
	if err != nil {
		return err
	}
	r.id = e.Number
	return r.clean(ctx)
}

// ID returns the owner to give to [store.Store.Stage].
func (r *Replay) ID() int64 { return int64(r.id) }

// Check refreshes the catalogue. Its error wraps [sdk.ErrConflict] if the slot
// has been lost, which spares the rest of a replay that could not commit.
func (r *Replay) Check(ctx context.Context) error {
	if err := r.Refresh(ctx); err != nil {
		return err
	}
	if err := r.state.checkReplace(&replace{Replay: r.id}); err != nil {
		return fmt.Errorf("%w: %w", sdk.ErrConflict, err)
	}
	return nil
}

// Replacement is what a replay has staged.
type Replacement struct {
	Commits []Rewritten
	Revives []Revived
	// Schema has every column of the new files.
	Schema         column.Schema
	PartitionTypes map[string][]string
	// Retype, if set, holds declarations that contradict the table. MayDrop is then
	// asked about each range committed since the plan, which is to land again.
	Retype  column.Schema
	MayDrop func(Range) error
}

// UnchangedError is a failure of [Replay.Replace] that is known to have left the
// table as it was.
type UnchangedError struct{ error }

func (e UnchangedError) Unwrap() error { return e.error }

// Replace appends the swap, which is its commit point, and then publishes the
// new files and deletes the old. After an error other than an [UnchangedError]
// the entry may be in the ledger, and then any writer finishes it.
func (r *Replay) Replace(ctx context.Context, staged Replacement) error {
	unknown := false
	e, err := r.append(ctx, func() (entry, error) {
		// Whether an earlier try went in is for history to say: it may have been
		// folded away, and its token with it.
		if err := r.absorb(ctx); err != nil {
			return entry{}, err
		}
		swap, err := r.describe(staged)
		unknown = err == nil
		return entry{Replace: swap}, err
	})
	_, invalid := errors.AsType[invalidError](err)
	switch {
	case err == nil:
		return r.finish(ctx, e.Number)
	case r.replaces[r.id] != 0:
		return r.finish(ctx, r.replaces[r.id])
	case invalid:
		return UnchangedError{fmt.Errorf("%w: %w", sdk.ErrConflict, err)}
	case !unknown:
		return UnchangedError{err}
	}
	return err
}

func (r *Replay) describe(staged Replacement) (*replace, error) {
	swap := &replace{
		Replay: r.id, Commits: staged.Commits, Revives: staged.Revives, Retype: staged.Retype, PartitionTypes: staged.PartitionTypes,
		Schema: staged.Schema.Since(r.state.Schema.Override(staged.Retype)),
	}
	if r.state.Replay.ID != r.id {
		return swap, nil // The entry is about to be found invalid, and its commits may be gone.
	}
	remove := func(commit Landed) {
		for _, file := range commit.Files {
			swap.Removes = append(swap.Removes, file.Path)
		}
	}
	for _, rewritten := range staged.Commits {
		i, _ := r.find(rewritten.Number)
		remove(r.Commits[i])
	}
	for _, revived := range staged.Revives {
		if err := r.checkRevived(revived); err != nil {
			return nil, sdk.Permanent(err)
		}
	}
	if staged.Retype == nil {
		return swap, nil
	}
	swap.Rewind = map[Partition]Position{}
	since, _ := r.find(r.planned + 1)
	for _, commit := range r.Commits[since:] {
		remove(commit)
		swap.Drops = append(swap.Drops, commit.Number)
		for _, span := range commit.Ranges {
			if err := staged.MayDrop(span); err != nil {
				return nil, err
			}
			if _, earlier := swap.Rewind[span.Partition]; !earlier {
				swap.Rewind[span.Partition] = span.From
			}
		}
	}
	if marked := r.state.markedSince(r.complete, r.Commits[since:]); len(marked) > 0 {
		swap.Reopen = &reopen{Periods: marked, Complete: r.complete}
		swap.Removes = append(successMarks(marked), swap.Removes...)
	}
	return swap, nil
}

// Discard removes the staged files of a replay that will not be committed.
func (r *Replay) Discard(ctx context.Context, staged Replacement) error {
	e := entry{Replace: &replace{Commits: staged.Commits, Revives: staged.Revives}}
	return r.store.Discard(ctx, handles(e.files()))
}

// Unfinished reports whether the latest replace has work left in the table.
func (c *Catalogue) Unfinished() bool { return c.unfinished(c.state.Replaced) != nil }
