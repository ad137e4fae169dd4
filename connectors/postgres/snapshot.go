package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/logchute/logchute/connectors/internal/database"
)

// intactSQL tells whether the name $1 is still the table $2, in the files that the
// snapshot knows. A table that was rewritten or truncated since looks empty in it.
const intactSQL = `
SELECT to_regclass($1)::oid = $2::oid AND NOT EXISTS (
	SELECT FROM pg_class WHERE oid IN (SELECT $2::oid UNION SELECT relid FROM pg_partition_tree($2::oid))
		AND relfilenode <> pg_relation_filenode(oid))`

// snapshot is a transaction on the reader's connection that sees just those
// transactions that committed before an LSN.
type snapshot struct {
	lsn  pglogrepl.LSN
	time time.Time
	// resumed is set if an earlier reader may have copied rows that no position tells of.
	resumed  bool
	uncopied []*table

	// The copy of uncopied[0], once it has begun.
	rows     *pgconn.ResultReader
	relation *relation
}

// awaits returns a table if it is yet to be copied, in whole or in part.
func (s *snapshot) awaits(oid uint32) *table {
	if s != nil {
		if i := slices.IndexFunc(s.uncopied, func(t *table) bool { return t.OID == oid }); i >= 0 {
			return s.uncopied[i]
		}
	}
	return nil
}

// copyRows copies the tables one after another, each in the order of its key.
func (r *reader) copyRows(ctx context.Context, batch *database.Batch) error {
	s := r.snapshot
	at := newPlace(s.lsn, 0, s.time)
	for len(s.uncopied) > 0 {
		t, step := s.uncopied[0], r.copyRow
		if s.rows == nil {
			step = r.beginCopy
		}
		if err := step(ctx, batch, t, at); err != nil {
			return fmt.Errorf("copy table %s: %w", t.Name, err)
		}
		if batch.Full() {
			return nil
		}
	}
	r.snapshot = nil
	return r.conn.Run(ctx, "COMMIT")
}

func (r *reader) beginCopy(ctx context.Context, batch *database.Batch, t *table, at place) (err error) {
	s := r.snapshot
	if err := r.lock(ctx, t); err != nil {
		return err
	}
	if s.relation, err = r.copiedRelation(ctx, t); err != nil {
		return err
	}
	var through []string
	if r.at.Partial != nil {
		through = r.at.Partial.Through
	} else if r.at.forget(t) || s.resumed && len(t.key) == 0 {
		at.seq = -1
		c := change{relation: s.relation, op: opTruncate}
		if err := c.write(batch, at); err != nil {
			return err
		}
	}
	r.log.Info("copying a table", "table", t.Name, "resumed", through != nil)
	s.rows = r.conn.Stream(ctx, t.copySQL(through != nil), through...)
	return nil
}

// lock keeps a table as it is until the snapshot ends.
func (r *reader) lock(ctx context.Context, t *table) error {
	// Unlike LOCK TABLE, this needs no right to the columns that are not published.
	if err := r.conn.Run(ctx, "SELECT FROM "+t.target()+" LIMIT 0"); err != nil {
		return unlessAltered(err)
	}
	intact, err := r.conn.Value(ctx, intactSQL, t.quoted(), fmt.Sprint(t.OID))
	if err == nil && (intact != "t" || !t.Published) {
		err = errAltered
	}
	return err
}

var errAltered = errors.New("it was altered or truncated after the snapshot was taken, so it needs a new one")

// unlessAltered tells the errors that a new snapshot cures.
func unlessAltered(err error) error {
	const undefinedTable, undefinedColumn = "42P01", "42703"
	if server, ok := errors.AsType[*pgconn.PgError](err); ok && (server.Code == undefinedTable || server.Code == undefinedColumn) {
		return errAltered
	}
	return err
}

func (t *table) copySQL(resumed bool) string {
	var columns []string
	for _, column := range t.Columns {
		columns = append(columns, database.QuotePostgres(column.Name))
	}
	sql := "SELECT " + strings.Join(columns, ", ") + " FROM " + t.target() + " WHERE true"
	if t.Filter != "" {
		sql += " AND (" + t.Filter + ")"
	}
	key := t.keySQL(func(_ int, column attribute) string { return database.QuotePostgres(column.Name) })
	if resumed {
		sql += " AND ROW(" + key + ") > " + t.keyParameters(1)
	}
	if key != "" {
		sql += " ORDER BY " + key
	}
	return sql
}

func (r *reader) copyRow(_ context.Context, batch *database.Batch, t *table, at place) error {
	s := r.snapshot
	if !s.rows.NextRow() {
		if _, err := s.rows.Close(); err != nil {
			return unlessAltered(database.ExplainPostgres(err))
		}
		r.at.Tables, r.at.Partial = append(r.at.Tables, t.tableID), nil
		s.uncopied, s.rows = s.uncopied[1:], nil
		r.log.Info("copied a table", "table", t.Name)
		return nil
	}
	c := change{relation: s.relation, op: opRead, after: s.rows.Values()}
	if err := c.write(batch, at); err != nil {
		return err
	}
	if r.at.Partial == nil {
		r.at.Partial = &partial{tableID: t.tableID, Order: t.order(), Through: make([]string, len(t.key))}
	}
	for n, i := range t.key {
		r.at.Partial.Through[n] = string(c.after[i])
	}
	return nil
}
