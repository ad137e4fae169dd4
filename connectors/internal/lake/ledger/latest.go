package ledger

import (
	"context"
	"slices"

	"github.com/logchute/logchute/connectors/internal/lake/store"
)

// Latest returns a table's last commits, up to limit, in order and without their
// Schema. Unlike [Read] it goes back no further than they do, and so checks little.
// If there is no ledger, its error wraps fs.ErrNotExist.
func Latest(ctx context.Context, s store.Store, limit int) ([]Landed, error) {
	v := view{store: s}
	if err := v.catchUp(ctx); err != nil {
		return nil, err
	} else if v.state.Number == 0 {
		return nil, noTableError{}
	}
	limit = max(limit, 0)
	for reach := min(Number(limit), v.state.Number); ; reach *= 4 {
		after := max(v.state.Number-reach, 0)
		recent, err := v.entriesAfter(ctx, after)
		if err != nil {
			return nil, err
		}
		c := newCatalogue(v)
		for _, e := range recent {
			if e.Replace != nil {
				swap := *e.Replace
				swap.Commits = slices.DeleteFunc(slices.Clone(swap.Commits), func(r Rewritten) bool { return r.Number <= after })
				swap.Revives = slices.DeleteFunc(slices.Clone(swap.Revives), func(r Revived) bool { return r.Number <= after })
				e.Replace = &swap
			}
			if err := c.add(e); err != nil {
				return nil, damaged(entries.name(e.Number), err)
			}
		}
		if len(c.Commits) >= limit || after == 0 {
			return c.Commits[max(len(c.Commits)-limit, 0):], nil
		}
	}
}
