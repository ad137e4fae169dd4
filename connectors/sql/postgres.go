package sql

import (
	"context"
	"net/url"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/logchute/logchute/connectors/internal/database"
)

type postgresConn struct{ *database.Postgres }

func connectPostgres(ctx context.Context, u *url.URL) (conn, error) {
	c, err := database.ConnectPostgres(ctx, u, nil)
	if err != nil {
		return nil, err
	}
	if err := c.Run(ctx, "SET default_transaction_read_only = on"); err != nil {
		c.Close()
		return nil, err
	}
	return postgresConn{c}, nil
}

func (c postgresConn) describe(ctx context.Context, query string) ([]database.Column, error) {
	statement, err := c.Prepare(ctx, "", query, nil)
	if err != nil {
		return nil, database.ExplainPostgres(err)
	}
	var columns []database.Column
	for _, field := range statement.Fields {
		t, err := c.Type(ctx, field.DataTypeOID)
		if err != nil {
			return nil, err
		}
		columns = append(columns, database.NewColumn(field.Name, t))
	}
	return columns, nil
}

func (c postgresConn) query(ctx context.Context, query string) (rows, error) {
	return postgresRows{c.Stream(ctx, query)}, nil
}

func (postgresConn) quote(name string) string { return database.QuotePostgres(name) }

func (postgresConn) hash(columns []string) string {
	return "('x' || left(encode(sha256(convert_to(ROW(" + strings.Join(columns, ", ") + ")::text, 'UTF8')), 'hex'), 15))::bit(60)::bigint"
}

func (postgresConn) isDate(string) string { return "true" }

func (c postgresConn) close() { c.Close() }

type postgresRows struct{ *pgconn.ResultReader }

func (r postgresRows) next() [][]byte {
	if !r.NextRow() {
		return nil
	}
	return r.Values()
}

func (r postgresRows) close() error {
	_, err := r.Close()
	return database.ExplainPostgres(err)
}
