package sql

import (
	"context"
	"net/url"

	"github.com/logchute/logchute/connectors/internal/database"
)

// conn is a read-only session in UTC, and what differs between the databases' SQL.
type conn interface {
	// describe returns the columns of a query.
	describe(ctx context.Context, query string) ([]database.Column, error)
	// query starts a query, whose rows come no faster than they are taken.
	query(ctx context.Context, query string) (rows, error)
	quote(name string) string
	// hash is an expression for a positive 64-bit hash of some columns.
	hash(columns []string) string
	// isDate is a condition that a timestamp has a month and a day.
	isDate(column string) string
	close()
}

// rows is a result. The connection is busy until it is closed.
type rows interface {
	// next returns nil after the last row. The cells are text, or nil for null,
	// and last until the next call.
	next() [][]byte
	// close returns why the rows ended early, if they did.
	close() error
}

func connect(ctx context.Context, u *url.URL) (conn, error) {
	if u.Scheme == "mysql" {
		return connectMySQL(ctx, u)
	}
	return connectPostgres(ctx, u)
}
