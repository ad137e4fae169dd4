package database

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/url"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/logchute/logchute/plugins/sdk"
)

// sessionSQL fixes how values are spelled, whatever the server's or the role's
// settings, and lifts the time limits that a reader under backpressure would run
// into. The join passes over settings that an older server lacks.
const sessionSQL = `
SELECT pg_catalog.set_config(name, wanted, false) FROM pg_catalog.pg_settings JOIN (VALUES
	('TimeZone', 'UTC'), ('DateStyle', 'ISO'), ('IntervalStyle', 'iso_8601'), ('bytea_output', 'hex'),
	('extra_float_digits', '3'), ('statement_timeout', '0'), ('transaction_timeout', '0'),
	('idle_in_transaction_session_timeout', '0'), ('idle_session_timeout', '0'), ('wal_sender_timeout', '60s')
) AS session (name, wanted) USING (name)`

// Postgres is a connection to PostgreSQL on which every value is text.
type Postgres struct {
	*pgconn.PgConn
	types map[uint32]Type
}

// ConnectPostgres opens a connection, with further start-up parameters.
func ConnectPostgres(ctx context.Context, u *url.URL, parameters map[string]string) (*Postgres, error) {
	config, err := pgconn.ParseConfig(u.String())
	if err != nil {
		cause := "check its parameters"
		if parse, ok := errors.AsType[*pgconn.ParseConfigError](err); ok {
			parse.ConnString = "" // The driver hides only the passwords that it recognizes.
			cause = strings.TrimPrefix(parse.Error(), "cannot parse ``: ")
		}
		return nil, sdk.Permanent(fmt.Errorf("the url cannot be used: %s", cause))
	}
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, ConnectTimeout)
	config.DialFunc = new(net.Dialer).DialContext // Its keep-alives notice a server that has vanished.
	config.RuntimeParams["application_name"] = cmp.Or(config.RuntimeParams["application_name"], "logchute")
	config.RuntimeParams["client_encoding"] = "UTF8"
	delete(config.RuntimeParams, "replication")
	maps.Copy(config.RuntimeParams, parameters)
	conn, err := pgconn.ConnectConfig(ctx, config)
	if err != nil {
		return nil, ExplainPostgres(err)
	}
	p := &Postgres{PgConn: conn, types: map[uint32]Type{}}
	if err := p.Run(ctx, sessionSQL); err != nil {
		p.Close()
		return nil, err
	}
	return p, nil
}

// Run executes statements that have no parameters.
func (p *Postgres) Run(ctx context.Context, sql string) error {
	return ExplainPostgres(p.Exec(ctx, sql).Close())
}

// Query returns all of a small result. Null is the empty string.
func (p *Postgres) Query(ctx context.Context, sql string, arguments ...string) ([][]string, error) {
	var rows [][]string
	result := p.Stream(ctx, sql, arguments...)
	for result.NextRow() {
		var row []string
		for _, cell := range result.Values() {
			row = append(row, string(cell))
		}
		rows = append(rows, row)
	}
	_, err := result.Close()
	return rows, ExplainPostgres(err)
}

// Value returns the result of a query for one row of one column.
func (p *Postgres) Value(ctx context.Context, sql string, arguments ...string) (string, error) {
	rows, err := p.Query(ctx, sql, arguments...)
	if err != nil || len(rows) == 0 {
		return "", err
	}
	return rows[0][0], nil
}

// Stream starts a query. The server sends rows no faster than they are taken,
// and the connection is busy until the result is closed.
func (p *Postgres) Stream(ctx context.Context, sql string, arguments ...string) *pgconn.ResultReader {
	values := make([][]byte, len(arguments))
	for i, argument := range arguments {
		values[i] = []byte(argument)
	}
	return p.ExecParams(ctx, sql, values, nil, nil, nil)
}

// Close ends the connection, in whatever state it is.
func (p *Postgres) Close() {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	_ = p.PgConn.Close(ctx) // The socket is closed either way.
	select {
	case <-p.CleanupDone():
	case <-ctx.Done():
	}
}

// ExplainPostgres adds the server's detail and hint to its error, and marks as
// permanent those that someone has to put right.
func ExplainPostgres(err error) error {
	server, ok := errors.AsType[*pgconn.PgError](err)
	if !ok {
		return err
	}
	if more := strings.TrimSpace(server.Detail + " " + server.Hint); more != "" {
		err = fmt.Errorf("%w: %s", err, more)
	}
	switch class := server.Code[:min(2, len(server.Code))]; {
	case server.Code == "42710": // Someone else has just created it.
	case class == "28", class == "3D": // Authorization, and no such database.
		return sdk.Permanent(fmt.Errorf("%w; check the user, password and database in url, and the server's pg_hba.conf", err))
	case class == "0A", class == "22", class == "42", server.Code == "25006", server.Code == "55000":
		// Not supported, bad data, bad SQL or no right to it, read-only, and an
		// object in the wrong state. A server that is starting says 57P03 instead.
		return sdk.Permanent(err)
	}
	return err
}

// QuotePostgres makes an identifier of a name.
func QuotePostgres(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }
