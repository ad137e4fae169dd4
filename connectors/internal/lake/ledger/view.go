package ledger

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"time"

	"github.com/logchute/logchute/connectors/internal/lake/store"
)

// view is a prefix of the ledger, and the only way to read or extend it.
//
// Pruning deletes entries, which opens their numbers again to a writer that was
// paused. So an entry, or the lack of one, means something only if its number
// is still above the floor, the highest checkpoint, after it was read. A view
// holds nothing that has not passed that test.
type view struct {
	store store.Store
	state state
	floor Number
	// tail holds the entries above floor, up to state.Number.
	tail []tailEntry
}

type tailEntry struct {
	entry
	bytes int
	// done is set once the entry's files are known to have been published.
	done bool
}

// catchUp extends the view to the end of the ledger.
func (v *view) catchUp(ctx context.Context) error {
	var vanished Number
	for {
		listed, fresh, readErr := v.readOn(ctx)
		listing, err := v.store.List(ctx, checkpoints.folder())
		if err != nil {
			return err
		}
		floor := checkpoints.highest(listing)
		switch {
		case floor < v.floor:
			return damaged(checkpoints.name(v.floor), errMissing)
		case floor <= v.state.Number && readErr != nil:
			return readErr
		case floor <= v.state.Number:
			return v.extend(floor, listed, fresh)
		case floor == vanished:
			return damaged(checkpoints.name(floor), errMissing)
		}
		// Whatever readOn found, or missed, is not to be trusted.
		if err := v.load(ctx, floor); errors.Is(err, fs.ErrNotExist) {
			vanished = floor // A newer checkpoint should have replaced it.
		} else if err != nil {
			return err
		}
	}
}

// readOn lists the folder of entries, and reads those past the view. Neither
// they nor its error mean anything until the floor has been read.
func (v *view) readOn(ctx context.Context) (listing []string, fresh []tailEntry, err error) {
	listing, err = v.store.List(ctx, entries.folder())
	if err != nil {
		return nil, nil, err
	}
	last := max(entries.highest(listing), doneMarks.highest(listing))
	if last == 0 && v.state.Number == 0 {
		// A ledger that has lost its checkpoint must not pass for a new one.
		folded, err := v.store.List(ctx, histories.folder())
		if err != nil {
			return nil, nil, err
		}
		last = histories.highest(folded)
	}
	for n := v.state.Number + 1; n <= last; n++ {
		name := entries.name(n)
		data, err := v.store.Read(ctx, name)
		if errors.Is(err, fs.ErrNotExist) {
			return nil, nil, damaged(name, fmt.Errorf("%w, no checkpoint covers it, and the ledger goes on to entry %d", errMissing, last))
		} else if err != nil {
			return nil, nil, err
		}
		e := tailEntry{bytes: len(data)}
		if err := decode(name, data, &e.entry); err != nil {
			return nil, nil, err
		}
		fresh = append(fresh, e)
	}
	return listing, fresh, nil
}

// extend takes in what readOn found, given a floor that is not past the view.
func (v *view) extend(floor Number, listing []string, fresh []tailEntry) error {
	v.raiseFloor(floor)
	present := entries.numbers(listing)
	for _, e := range v.tail {
		if !slices.Contains(present, e.Number) {
			return damaged(entries.name(e.Number), errMissing)
		}
	}
	for _, e := range fresh {
		name := entries.name(v.state.Number + 1)
		if err := v.state.apply(e.entry); err != nil {
			return damaged(name, err)
		}
		v.tail = append(v.tail, e)
	}
	for _, n := range doneMarks.numbers(listing) {
		if e := v.entry(n); e != nil {
			e.done = true
		}
	}
	return nil
}

func (v *view) raiseFloor(floor Number) {
	v.floor = floor
	v.tail = slices.DeleteFunc(v.tail, func(e tailEntry) bool { return e.Number <= floor })
}

// entry returns nil unless n is in the tail.
func (v *view) entry(n Number) *tailEntry {
	if n <= v.floor || n > v.state.Number {
		return nil
	}
	return &v.tail[n-v.floor-1]
}

// load starts the view again from a checkpoint.
func (v *view) load(ctx context.Context, floor Number) error {
	name := checkpoints.name(floor)
	data, err := v.store.Read(ctx, name)
	if err != nil {
		return err
	}
	var loaded state
	if err := decode(name, data, &loaded); err != nil {
		return err
	}
	if loaded.Number != floor {
		return damaged(name, fmt.Errorf("it calls itself checkpoint %d", loaded.Number))
	}
	v.state, v.floor, v.tail = loaded, floor, nil
	return nil
}

// invalidError says why an entry cannot be appended. No copy of the entry is
// waiting to be published, and none can still arrive.
type invalidError struct{ error }

// append adds the entry that propose makes for the ledger as it then stands,
// and returns it. After an error other than an [invalidError] or propose's own,
// the entry may be in the ledger, or may yet arrive.
//
// The store's reply never decides the outcome. A success may be a number that
// pruning had opened again, and a failure a lost reply: append reads back.
func (v *view) append(ctx context.Context, propose func() (entry, error)) (entry, error) {
	if err := v.catchUp(ctx); err != nil {
		return entry{}, err
	}
	for {
		e, err := propose()
		if err != nil {
			return entry{}, err
		}
		e.Number, e.Token, e.Time = v.state.Number+1, rand.Text(), time.Now().UTC().Truncate(time.Millisecond)
		if err := v.state.check(e); err != nil {
			return entry{}, invalidError{err}
		}
		data, err := encode(e)
		if err != nil {
			return entry{}, err
		}
		name := entries.name(e.Number)
		createErr := v.store.Create(ctx, name, data)
		if err := v.catchUp(ctx); err != nil {
			return entry{}, errors.Join(createErr, err)
		}
		switch {
		case v.holds(e):
			return e, nil
		case v.state.Number >= e.Number:
			// The number went to a rival. Or else the entry has been folded away and
			// its writer fenced: then it is published, and the next check fails.
		case createErr != nil:
			return entry{}, createErr
		default:
			return entry{}, damaged(name, errMissing)
		}
	}
}

// holds reports whether e is known to be part of the ledger.
func (v *view) holds(e entry) bool {
	if stored := v.entry(e.Number); stored != nil {
		return stored.Token == e.Token
	}
	return v.state.Replay.Token == e.Token ||
		slices.ContainsFunc(v.state.Writers, func(w liveWriter) bool { return w.Token == e.Token })
}
