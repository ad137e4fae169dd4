package postgres

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgtype"
)

// narrow decides on a change that came before the snapshot, to a table that is not
// wholly copied. What it does to the copied rows is wanted. What it does to the
// others is not, since the copy will have the outcome.
//
// That a row was removed is always wanted: a reader that crashed may have copied
// further than its position says, and the new copy would not take that row back.
func (r *reader) narrow(ctx context.Context, t *table, c *change) (wanted bool, err error) {
	if len(t.key) == 0 {
		return false, nil // Its copy starts with a truncate.
	}
	oldKey, newKey := c.keyOf(t, c.before), c.keyOf(t, c.after)
	switch {
	case c.before != nil && oldKey == nil, c.after != nil && newKey == nil:
		r.at.abandon(t.tableID) // It had another key then.
		return false, nil
	case c.op == opDelete:
		return true, nil
	}
	arrives, err := r.copied(ctx, t, newKey)
	if moved := oldKey != nil && !slices.Equal(oldKey, newKey); err != nil || !moved {
		return arrives, err
	}
	if !arrives {
		c.op, c.after, c.unchanged = opDelete, nil, nil
		return true, nil
	}
	if len(c.unchanged) == 0 {
		return true, nil
	}
	known, err := r.copied(ctx, t, oldKey)
	if err == nil && !known {
		r.at.abandon(t.tableID) // No record has the unchanged values, and the copy is past their row.
	}
	return known, err
}

// keyOf returns a row's value of a table's key, or nil if the change cannot be
// relied on to tell it.
func (c *change) keyOf(t *table, row [][]byte) (key []string) {
	for _, i := range indexes(t.KeyNames, c.columns, columnName) {
		if row == nil || row[i] == nil || len(c.identity) > 0 && !slices.Contains(c.identity, i) {
			return nil
		}
		key = append(key, string(row[i]))
	}
	return key
}

// copied reports whether the copy has passed a key.
func (r *reader) copied(ctx context.Context, t *table, key []string) (bool, error) {
	if r.at.Partial == nil || r.at.Partial.OID != t.OID {
		return false, nil
	}
	through := r.at.Partial.Through
	if order, known := t.compare(key, through); known {
		return order <= 0, nil
	}
	answer, err := r.conn.Value(ctx, "SELECT "+t.keyParameters(1)+" <= "+t.keyParameters(1+len(key)), slices.Concat(key, through)...)
	return answer == "t", err
}

// compare orders the commonest keys without a round trip. Only the server knows
// its collations and its other types.
func (t *table) compare(a, b []string) (order int, known bool) {
	for n, i := range t.key {
		switch t.Columns[i].Type {
		case pgtype.Int2OID, pgtype.Int4OID, pgtype.Int8OID:
			x, errX := strconv.ParseInt(a[n], 10, 64)
			y, errY := strconv.ParseInt(b[n], 10, 64)
			order, known = cmp.Compare(x, y), errX == nil && errY == nil
		case pgtype.UUIDOID:
			order, known = strings.Compare(a[n], b[n]), true
		default:
			known = false
		}
		if order != 0 || !known {
			break
		}
	}
	return order, known
}
