package ledger

import (
	"context"
	"errors"
	"io/fs"
)

// tailBytes keeps start-up short when commits name thousands of files each.
const tailBytes = 1 << 20

// foldIfDue keeps the tail short. It also cleans, because a fenced writer can
// stage files after the claim that fenced it.
func (w *Writer) foldIfDue(ctx context.Context) error {
	bytes := 0
	for _, e := range w.tail {
		bytes += e.bytes
	}
	if len(w.tail) < w.tailEntries && bytes < tailBytes {
		return nil
	}
	if err := w.fold(ctx); err != nil {
		return err
	}
	return w.clean(ctx)
}

// fold replaces the tail with a history file and a checkpoint. Each step is
// durable before the next makes anything depend on it.
func (v *view) fold(ctx context.Context) error {
	if err := v.finishAll(ctx); err != nil || len(v.tail) == 0 {
		return err
	}
	var folded history
	for _, e := range v.tail {
		folded.Entries = append(folded.Entries, e.entry)
	}
	if err := ensure(ctx, v, histories.name(v.state.Number), folded); err != nil {
		return err
	}
	if err := ensure(ctx, v, checkpoints.name(v.state.Number), v.state); err != nil {
		return err
	}
	v.raiseFloor(v.state.Number)
	return v.prune(ctx)
}

// ensure creates an object unless a rival has. The rival's is as good, being
// made from the same entries, but must be sound before they are deleted.
func ensure[T any](ctx context.Context, v *view, name string, value T) error {
	data, err := encode(value)
	if err != nil {
		return err
	}
	if err := v.store.Create(ctx, name, data); !errors.Is(err, fs.ErrExist) {
		return err
	}
	if data, err = v.store.Read(ctx, name); err != nil {
		return err
	}
	return decode(name, data, new(T))
}

// prune deletes what the floor has made needless. It goes by listing, and so
// also takes what an earlier prune left, or a paused writer made since.
func (v *view) prune(ctx context.Context) error {
	tail, err := v.store.List(ctx, entries.folder())
	if err != nil {
		return err
	}
	floors, err := v.store.List(ctx, checkpoints.folder())
	if err != nil {
		return err
	}
	var names []string
	upTo := func(last Number, s series, listing []string) {
		for _, n := range s.numbers(listing) {
			if n <= last {
				names = append(names, s.name(n))
			}
		}
	}
	upTo(v.floor-1, checkpoints, floors)
	upTo(v.floor, entries, tail)
	upTo(v.floor, doneMarks, tail)
	return v.store.Delete(ctx, names)
}
