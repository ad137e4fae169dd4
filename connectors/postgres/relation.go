package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pglogrepl"

	"github.com/logchute/logchute/connectors/internal/database"
)

// relation is the shape of a table's rows at one time.
type relation struct {
	name    string
	columns []database.Column
	// key has the indexes of the columns that tell rows apart, and identity of those
	// that a change gives the old values of. Both are in the columns' order.
	key, identity []int
}

func columnName(c database.Column) string { return c.Name }

func (r *reader) addColumn(ctx context.Context, rel *relation, name string, typeOID uint32) error {
	t, err := r.conn.Type(ctx, typeOID)
	rel.columns = append(rel.columns, database.NewColumn(name, t))
	return err
}

// copiedRelation is a table's shape in the snapshot.
func (r *reader) copiedRelation(ctx context.Context, t *table) (*relation, error) {
	rel := &relation{name: t.Schema + "." + t.Relation, key: slices.Sorted(slices.Values(t.key))}
	for _, column := range t.Columns {
		if err := r.addColumn(ctx, rel, column.Name, column.Type); err != nil {
			return nil, err
		}
	}
	return rel, nil
}

// streamedRelation is a table's shape from here on in the stream, which describes
// it before its first change and again whenever it has been altered.
func (r *reader) streamedRelation(ctx context.Context, m *pglogrepl.RelationMessage) (*relation, error) {
	const inIdentity, fullIdentity = 1, 'f'
	rel := &relation{name: m.Namespace + "." + m.RelationName}
	for i, column := range m.Columns {
		if err := r.addColumn(ctx, rel, column.Name, column.DataType); err != nil {
			return nil, err
		}
		if column.Flags&inIdentity != 0 {
			rel.identity = append(rel.identity, i)
		}
	}
	if m.ReplicaIdentity != fullIdentity {
		rel.key = rel.identity
	} else if i := slices.IndexFunc(r.tables, func(t *table) bool { return t.OID == m.RelationID }); i >= 0 {
		rel.key = indexes(r.tables[i].KeyNames, rel.columns, columnName)
		slices.Sort(rel.key)
	}
	return rel, nil
}

// change reads a change from the stream. Either tuple may be nil.
func (rel *relation) change(op operation, before, after *pglogrepl.TupleData) (c change, err error) {
	if rel == nil {
		return c, errors.New("the server has not described its table")
	}
	c = change{relation: rel, op: op}
	if c.before, _, err = rel.cells(before); err != nil {
		return c, err
	}
	if c.after, c.unchanged, err = rel.cells(after); err != nil {
		return c, err
	}
	// The server leaves out a large value that an update did not touch, but the old row may have it.
	c.unchanged = slices.DeleteFunc(c.unchanged, func(i int) bool {
		if c.before != nil {
			c.after[i] = c.before[i]
		}
		return c.after[i] != nil
	})
	return c, nil
}

func (rel *relation) cells(tuple *pglogrepl.TupleData) (cells [][]byte, unchanged []int, err error) {
	if tuple == nil {
		return nil, nil, nil
	}
	if len(tuple.Columns) != len(rel.columns) {
		return nil, nil, fmt.Errorf("the server sent %d values for the %d columns of %s", len(tuple.Columns), len(rel.columns), rel.name)
	}
	cells = make([][]byte, len(tuple.Columns))
	for i, column := range tuple.Columns {
		if cells[i] = column.Data; column.DataType == pglogrepl.TupleDataTypeToast {
			unchanged = append(unchanged, i)
		}
	}
	return cells, unchanged, nil
}
