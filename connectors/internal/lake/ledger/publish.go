package ledger

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/logchute/logchute/connectors/internal/lake/store"
	"github.com/logchute/logchute/plugins/sdk"
)

// unfinished returns entry n if it has files that may not have been published.
// Only finished entries are folded, so one that is below the floor has none.
func (v *view) unfinished(n Number) *tailEntry {
	if e := v.entry(n); e != nil && !e.done && len(e.files()) > 0 {
		return e
	}
	return nil
}

// finish publishes the files of entry n and marks it done. Anyone may, at any
// time, and any number of times.
func (v *view) finish(ctx context.Context, n Number) error {
	e := v.unfinished(n)
	if e == nil {
		return nil
	}
	files := make([]store.File, len(e.files()))
	for i, file := range e.files() {
		files[i] = store.File{Path: file.Path, Handle: file.Staged}
	}
	err := v.store.Publish(ctx, files)
	if missing, ok := errors.AsType[*store.MissingError](err); ok {
		// Another writer may have finished first, and the files are then the
		// user's to move or delete.
		if err := v.catchUp(ctx); err != nil || v.unfinished(n) == nil {
			return err
		}
		return sdk.Permanent(fmt.Errorf("commit %d cannot be finished: %w; put it back, or create an empty %s/%s to go on without its rows",
			n, missing, store.LedgerFolder, doneMarks.name(n)))
	} else if err != nil {
		return fmt.Errorf("publish commit %d: %w", n, err)
	}
	if err := v.store.Create(ctx, doneMarks.name(n), nil); err != nil && !errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("mark commit %d done: %w", n, err)
	}
	e.done = true
	return nil
}

// finishAll leaves no unfinished entry in the view, even if that grows.
func (v *view) finishAll(ctx context.Context) error {
	for n := v.floor + 1; n <= v.state.Number; n++ {
		if err := v.finish(ctx, n); err != nil {
			return err
		}
	}
	return nil
}

// clean discards the staged files that can never be published: those of dead
// writers that no entry names. A writer that is dead in this view has all its
// entries in it. A writer newer than the view may be alive, and is spared.
func (v *view) clean(ctx context.Context) error {
	staged, err := v.store.Staged(ctx)
	if err != nil || len(staged) == 0 {
		return err
	}
	named := map[store.Handle]bool{}
	for _, e := range v.tail {
		for _, file := range e.files() {
			named[file.Staged] = true
		}
	}
	var garbage []store.Handle
	for _, file := range staged {
		owner := Number(file.Owner)
		if owner <= v.state.Number && v.state.writer(owner) == nil && !named[file.Handle] {
			garbage = append(garbage, file.Handle)
		}
	}
	if garbage == nil {
		return nil
	}
	return v.store.Discard(ctx, garbage)
}
