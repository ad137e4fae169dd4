package ledger

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/logchute/logchute/connectors/internal/lake/store"
	"github.com/logchute/logchute/plugins/sdk"
)

// unfinished returns entry n if it has work in the table that may not be done.
// Only finished entries are folded, so one that is below the floor has none.
func (v *view) unfinished(n Number) *tailEntry {
	if e := v.entry(n); e != nil && !e.done && (len(e.files()) > 0 || e.followsAll()) {
		return e
	}
	return nil
}

// finish does the work of entry n in the table, and marks it done. Anyone may,
// at any time, and any number of times.
func (v *view) finish(ctx context.Context, n Number) error {
	found := v.unfinished(n)
	if found == nil {
		return nil
	}
	e := found.entry // The tail may move under the calls below.
	if e.followsAll() {
		for earlier := v.floor + 1; earlier < n; earlier++ {
			if err := v.finish(ctx, earlier); err != nil {
				return err
			}
		}
	}
	if err := v.publish(ctx, e); err != nil || v.unfinished(n) == nil {
		return err
	}
	if paths := e.removes(); len(paths) > 0 {
		if err := v.store.Remove(ctx, paths); err != nil {
			return fmt.Errorf("delete the files that entry %d replaces: %w", n, err)
		}
	}
	if periods := e.completes(); len(periods) > 0 {
		if err := v.store.Mark(ctx, successMarks(periods)); err != nil {
			return fmt.Errorf("mark %s complete: %w", periods[0], err)
		}
	}
	if err := v.store.Create(ctx, doneMarks.name(n), nil); err != nil && !errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("mark commit %d done: %w", n, err)
	}
	v.entry(n).done = true
	return nil
}

func (v *view) publish(ctx context.Context, e entry) error {
	var files []store.File
	for _, file := range e.files() {
		files = append(files, store.File{Path: file.Path, Handle: file.Staged})
	}
	if files == nil {
		return nil
	}
	err := v.store.Publish(ctx, files)
	missing, ok := errors.AsType[*store.MissingError](err)
	if !ok {
		if err != nil {
			return fmt.Errorf("publish commit %d: %w", e.Number, err)
		}
		return nil
	}
	// Another writer may have finished first, and the files are then the user's to
	// move or delete. Or a replay has made good their loss.
	if err := v.catchUp(ctx); err != nil || v.unfinished(e.Number) == nil {
		return err
	}
	replaced := map[string]bool{}
	for _, later := range v.tail {
		for _, path := range later.removes() {
			replaced[path] = true
		}
	}
	if missing.Files = slices.DeleteFunc(missing.Files, func(f store.File) bool { return replaced[f.Path] }); len(missing.Files) == 0 {
		return nil
	}
	if e.Replace != nil && len(e.Replace.Revives) == 0 { // A done mark would leave the old files beside the new.
		return sdk.Permanent(fmt.Errorf("the replay in entry %d cannot be finished: %w; put it back, or run `logchute verify` for the replay that restores it",
			e.Number, missing))
	}
	return sdk.Permanent(fmt.Errorf("commit %d cannot be finished: %w; put it back, run `logchute verify` for the replay that restores it, "+
		"or create an empty %s/%s to go on without its rows", e.Number, missing, store.LedgerFolder, doneMarks.name(e.Number)))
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
// writers and replays that no entry names. A writer that is dead in this view has all its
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
		if owner <= v.state.Number && !v.state.alive(owner) && !named[file.Handle] {
			garbage = append(garbage, file.Handle)
		}
	}
	if garbage == nil {
		return nil
	}
	return v.store.Discard(ctx, garbage)
}
