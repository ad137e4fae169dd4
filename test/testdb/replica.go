package testdb

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
)

// Row is the cells of a record, as their JSON.
type Row map[string]json.RawMessage

// String returns the row as JSON with sorted keys.
func (r Row) String() string {
	text, _ := json.Marshal(r) // It came from JSON.
	return string(text)
}

// Change is a record of the postgres source.
type Change struct {
	Op, Table     string
	LSN           uint64
	Seq           int64
	Before, After Row
	Unchanged     []string
}

// Compare orders changes as the database made them.
func (c Change) Compare(d Change) int {
	return cmp.Or(cmp.Compare(c.LSN, d.LSN), cmp.Compare(c.Seq, d.Seq))
}

// Replica applies one table's changes as docs/connectors/postgres-source.md says to.
type Replica struct {
	// Key names columns whose values no two rows share.
	Key  []string
	rows map[string]Row
}

func (r *Replica) keyOf(row Row) (key string) {
	for _, name := range r.Key {
		key += string(row[name]) + ","
	}
	return key
}

// Apply makes a change. It reports one that shows a record to have been repeated
// or skipped, and makes that too.
func (r *Replica) Apply(c Change) (err error) {
	if r.rows == nil || c.Op == "truncate" {
		r.rows = map[string]Row{}
	}
	old, existed := r.rows[r.keyOf(c.After)]
	moved := c.Before != nil && r.keyOf(c.Before) != r.keyOf(c.After)
	if c.After != nil && existed != (c.Op == "update" && !moved) {
		err = fmt.Errorf("the %s at %d/%d is of row %s, and that the row exists is %t", c.Op, c.LSN, c.Seq, r.keyOf(c.After), existed)
	}
	if before, ok := r.rows[r.keyOf(c.Before)]; ok {
		old = before
		delete(r.rows, r.keyOf(c.Before))
	}
	if c.After != nil {
		row := maps.Clone(c.After)
		for _, name := range c.Unchanged {
			row[name] = old[name]
		}
		r.rows[r.keyOf(row)] = row
	}
	return err
}

// Differs says how the replica is unlike a PostgreSQL table, or returns nil.
func (r *Replica) Differs(db *DB, table string) error {
	left := maps.Clone(r.rows)
	for _, text := range db.Column("SELECT to_json(whole) FROM " + table + " whole") {
		var want Row
		if err := json.Unmarshal([]byte(text), &want); err != nil {
			return err
		}
		if got := left[r.keyOf(want)]; got.String() != want.String() {
			return fmt.Errorf("%s has %.200s, and the records give %.200s", table, want, got)
		}
		delete(left, r.keyOf(want))
	}
	if len(left) > 0 {
		return fmt.Errorf("the records give rows that %s lacks: %.200s", table, fmt.Sprint(slices.Sorted(maps.Keys(left))))
	}
	return nil
}
