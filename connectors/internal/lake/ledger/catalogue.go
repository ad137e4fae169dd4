package ledger

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"time"

	"github.com/logchute/logchute/connectors/internal/column"
	"github.com/logchute/logchute/connectors/internal/lake/store"
)

// Summary is what a ledger says of its table as a whole.
type Summary struct {
	Owner          Owner
	Layout         Layout
	Schema         column.Schema
	PartitionTypes map[string][]string
	Positions      map[Partition]Position
}

func (s *state) summary() Summary {
	return Summary{s.Owner, s.Layout, s.Schema, s.PartitionTypes, maps.Clone(s.Positions)}
}

type noTableError struct{}

func (noTableError) Error() string { return "it has no ledger, so no sink has opened it yet" }
func (noTableError) Unwrap() error { return fs.ErrNotExist }

// Summarize reads no more than a starting writer does. If there is no ledger,
// its error wraps fs.ErrNotExist.
func Summarize(ctx context.Context, s store.Store) (Summary, error) {
	v := view{store: s}
	err := v.catchUp(ctx)
	if err == nil && v.state.Number == 0 {
		err = noTableError{}
	}
	return v.state.summary(), err
}

// Catalogue is every commit that a table holds. Reading one takes the whole of
// history, and checks each entry against those before it: so no two ranges
// overlap, and none leaves a hole.
type Catalogue struct {
	view
	// Start is each partition's first position.
	Start map[Partition]Position
	// Commits are in order, and leave out those that were dropped.
	Commits []Landed

	// rebuilt is the state that the entries read so far add up to.
	rebuilt state
	// removedBy gives the replace that deletes each file that is no longer current.
	removedBy map[string]Number
	// replaces gives the replace of each replay that came to one.
	replaces map[Number]Number
	// revivedBy gives the replace that added each file of dead letters to its commit.
	revivedBy map[string]Number
}

// Landed is a commit, as the latest replay of it left it.
type Landed struct {
	// Its Files and Rescued include those of Revivals, and its Ranges do not.
	Rewritten
	// Revivals are the dead letters that have been added to it since.
	Revivals []Revival
	// Time and Late are the original commit's.
	Time time.Time
	Late int64
	// Schema is the table's when the files were committed, and so has their columns.
	Schema column.Schema
	// entry is the commit or replace that publishes the files.
	entry Number
}

// Read returns a table's catalogue, or an error that wraps fs.ErrNotExist.
func Read(ctx context.Context, s store.Store) (*Catalogue, error) {
	c := newCatalogue(view{store: s})
	if err := c.Refresh(ctx); err != nil {
		return nil, err
	}
	if c.state.Number == 0 {
		return nil, noTableError{}
	}
	return c, nil
}

func newCatalogue(v view) *Catalogue {
	return &Catalogue{
		view: v, Start: map[Partition]Position{},
		removedBy: map[string]Number{}, replaces: map[Number]Number{}, revivedBy: map[string]Number{},
	}
}

// Summary is as of the latest refresh.
func (c *Catalogue) Summary() Summary { return c.state.summary() }

// Replaced reports whether a replay has taken a file out of the table.
func (c *Catalogue) Replaced(path string) bool { return c.removedBy[path] != 0 }

// Head returns the latest entry read.
func (c *Catalogue) Head() Number { return c.state.Number }

// Refresh reads what has been appended since.
func (c *Catalogue) Refresh(ctx context.Context) error {
	if err := c.catchUp(ctx); err != nil {
		return err
	}
	return c.absorb(ctx)
}

// absorb brings the catalogue level with its view.
func (c *Catalogue) absorb(ctx context.Context) error {
	fresh, err := c.entriesAfter(ctx, c.rebuilt.Number)
	if err != nil {
		return err
	}
	for _, e := range fresh {
		name := entries.name(c.rebuilt.Number + 1)
		if err := c.rebuilt.apply(e); err != nil {
			return damaged(name, err)
		}
		if err := c.add(e); err != nil {
			return damaged(name, err)
		}
	}
	rebuilt, rebuiltErr := encode(c.rebuilt.summary())
	stored, storedErr := encode(c.state.summary())
	if err := errors.Join(rebuiltErr, storedErr); err != nil || bytes.Equal(rebuilt, stored) {
		return err
	}
	return damaged(checkpoints.name(c.floor), errors.New("it is not what the entries before it add up to"))
}

// entriesAfter follows the history files down from the floor. They are never
// deleted, so a prune cannot disturb it.
func (v *view) entriesAfter(ctx context.Context, after Number) ([]entry, error) {
	var tail []entry
	for _, e := range v.tail {
		tail = append(tail, e.entry)
	}
	parts := [][]entry{tail}
	for last := v.floor; last > after; {
		name := histories.name(last)
		data, err := v.store.Read(ctx, name)
		if errors.Is(err, fs.ErrNotExist) {
			return nil, damaged(name, errMissing)
		} else if err != nil {
			return nil, err
		}
		var folded history
		if err := decode(name, data, &folded); err != nil {
			return nil, err
		}
		if len(folded.Entries) == 0 {
			return nil, damaged(name, errors.New("it has no entries"))
		}
		parts, last = append(parts, folded.Entries), last-Number(len(folded.Entries))
	}
	slices.Reverse(parts)
	return slices.DeleteFunc(slices.Concat(parts...), func(e entry) bool { return e.Number <= after }), nil
}

func (c *Catalogue) add(e entry) error {
	switch {
	case e.Claim != nil:
		maps.Copy(c.Start, e.Claim.Start)
	case e.Commit != nil && len(e.Commit.Ranges) > 0:
		c.Commits = append(c.Commits, Landed{
			Rewritten: Rewritten{Number: e.Number, Ranges: e.Commit.Ranges, Files: e.Commit.Files, Rescued: e.Commit.Rescued},
			Time:      e.Time, Late: e.Commit.Late, Schema: c.rebuilt.Schema, entry: e.Number,
		})
	case e.Replace != nil:
		for _, rewritten := range e.Replace.Commits {
			i, found := c.find(rewritten.Number)
			if !found || !slices.EqualFunc(c.Commits[i].Ranges, rewritten.Ranges, sameOffsets) {
				return fmt.Errorf("it replaces a commit %d that the table does not hold", rewritten.Number)
			}
			commit := &c.Commits[i]
			commit.Rewritten, commit.Revivals, commit.Schema, commit.entry = rewritten, nil, c.rebuilt.Schema, e.Number
		}
		for _, revived := range e.Replace.Revives {
			if err := c.revive(revived, e.Number); err != nil {
				return err
			}
		}
		c.Commits = slices.DeleteFunc(c.Commits, func(l Landed) bool { _, dropped := slices.BinarySearch(e.Replace.Drops, l.Number); return dropped })
		c.replaces[e.Replace.Replay] = e.Number
		for _, path := range e.Replace.Removes {
			c.removedBy[path] = e.Number
		}
	}
	return nil
}

func (c *Catalogue) find(n Number) (int, bool) {
	return slices.BinarySearchFunc(c.Commits, n, func(l Landed, n Number) int { return cmp.Compare(l.Number, n) })
}

func sameOffsets(a, b Range) bool {
	return a.Partition == b.Partition && a.From == b.From && a.To == b.To
}
