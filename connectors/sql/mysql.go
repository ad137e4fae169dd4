package sql

import (
	"cmp"
	"context"
	stdsql "database/sql"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strings"

	"github.com/go-sql-driver/mysql"

	"github.com/logchute/logchute/connectors/internal/database"
	"github.com/logchute/logchute/plugins/sdk"
)

// mysqlSession fixes how values are spelled, and has the server wait out backpressure.
func mysqlSession() []string {
	return []string{
		"SET NAMES utf8mb4, time_zone = '+00:00', net_write_timeout = 86400, autocommit = 1",
		"SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED, READ ONLY",
	}
}

// mysqlConn is one connection, since the pool would replace it with one that lacks the session's settings.
type mysqlConn struct {
	pool *stdsql.DB
	conn *stdsql.Conn
}

func mysqlConfig(u *url.URL) (*mysql.Config, error) {
	parameters := u.Query()
	for name := range parameters {
		if name != "tls" && name != "timeout" && name != "socket" && name != "allowCleartextPasswords" {
			return nil, errors.New("of parameters, a mysql URL takes only tls, timeout, socket and allowCleartextPasswords")
		}
	}
	address := "tcp(" + net.JoinHostPort(cmp.Or(u.Hostname(), "localhost"), cmp.Or(u.Port(), "3306")) + ")"
	if socket := parameters.Get("socket"); socket != "" {
		address = "unix(" + socket + ")"
	}
	parameters.Del("socket")
	parameters.Set("tls", cmp.Or(parameters.Get("tls"), "preferred"))
	config, err := mysql.ParseDSN(address + "/?" + parameters.Encode())
	if err != nil {
		return nil, errors.New("tls must be true, skip-verify, preferred or false, timeout like 10s, and allowCleartextPasswords true or false")
	}
	config.User, config.DBName = u.User.Username(), strings.TrimPrefix(u.Path, "/")
	config.Passwd, _ = u.User.Password()
	config.Timeout = cmp.Or(config.Timeout, database.ConnectTimeout)
	config.Logger = &mysql.NopLogger{}
	return config, nil
}

func connectMySQL(ctx context.Context, u *url.URL) (conn, error) {
	config, err := mysqlConfig(u)
	if err != nil {
		return nil, err
	}
	connector, err := mysql.NewConnector(config)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, config.Timeout) // The driver's own covers only the dialling.
	defer cancel()
	c := &mysqlConn{pool: stdsql.OpenDB(connector)}
	c.conn, err = c.pool.Conn(ctx)
	for _, statement := range mysqlSession() {
		if err == nil {
			_, err = c.conn.ExecContext(ctx, statement)
		}
	}
	if err != nil {
		c.close()
		if err = explainMySQL(err); sdk.IsPermanent(err) {
			err = fmt.Errorf("%w; check the user, password and database in url", err)
		}
		return nil, fmt.Errorf("connect to MySQL at %s: %w", config.Addr, err)
	}
	return c, nil
}

// explainMySQL marks as permanent the errors that someone has to put right.
func explainMySQL(err error) error {
	const userLimit, tooManyForUser = 1226, 1203
	server, ok := errors.AsType[*mysql.MySQLError](err)
	if !ok || server.Number == userLimit || server.Number == tooManyForUser {
		return err
	}
	switch string(server.SQLState[:2]) {
	case "28", "3D", "42": // Authorization, no database, and bad SQL or no right to it.
		return sdk.Permanent(err)
	}
	return err
}

func (c *mysqlConn) describe(ctx context.Context, query string) ([]database.Column, error) {
	result, err := c.conn.QueryContext(ctx, query+" LIMIT 0")
	if err != nil {
		return nil, explainMySQL(err)
	}
	defer result.Close()
	types, err := result.ColumnTypes()
	var columns []database.Column
	for _, t := range types {
		columns = append(columns, database.NewColumn(t.Name(), database.Type{Kind: mysqlKind(t.DatabaseTypeName())}))
	}
	return columns, err
}

func mysqlKind(name string) database.Kind {
	switch strings.TrimPrefix(name, "UNSIGNED ") {
	case "TINYINT", "SMALLINT", "MEDIUMINT", "INT", "BIGINT", "YEAR":
		return database.Integer
	case "FLOAT", "DOUBLE":
		return database.Float
	case "DECIMAL":
		return database.Decimal
	case "BIT":
		return database.Bits
	case "JSON":
		return database.JSON
	case "TIMESTAMP":
		return database.Instant
	case "DATETIME":
		return database.LocalTime
	case "BINARY", "VARBINARY", "TINYBLOB", "BLOB", "MEDIUMBLOB", "LONGBLOB", "GEOMETRY", "VECTOR":
		return database.Bytes
	}
	return database.Text
}

func (c *mysqlConn) query(ctx context.Context, query string) (rows, error) {
	result, err := c.conn.QueryContext(ctx, query)
	if err != nil {
		return nil, explainMySQL(err)
	}
	names, err := result.Columns()
	r := &mysqlRows{Rows: result, raw: make([]stdsql.RawBytes, len(names)), cells: make([][]byte, len(names)), err: err}
	for i := range r.raw {
		r.targets = append(r.targets, &r.raw[i])
	}
	return r, nil
}

func (*mysqlConn) quote(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }

func (*mysqlConn) hash(columns []string) string {
	var cells []string
	for _, column := range columns {
		cells = append(cells, "IFNULL(HEX(CAST("+column+" AS BINARY)), 'null')")
	}
	return "CAST(CONV(LEFT(SHA2(CONCAT_WS(',', " + strings.Join(cells, ", ") + "), 256), 15), 16, 10) AS SIGNED)"
}

func (*mysqlConn) isDate(column string) string {
	return "MONTH(" + column + ") * DAY(" + column + ") > 0"
}

func (c *mysqlConn) close() {
	if c.conn != nil {
		c.conn.Close()
	}
	c.pool.Close()
}

type mysqlRows struct {
	*stdsql.Rows
	raw     []stdsql.RawBytes
	targets []any
	cells   [][]byte
	err     error
}

func (r *mysqlRows) next() [][]byte {
	if r.err != nil || !r.Next() {
		return nil
	}
	if r.err = r.Scan(r.targets...); r.err != nil {
		return nil
	}
	for i, cell := range r.raw {
		r.cells[i] = cell
	}
	return r.cells
}

func (r *mysqlRows) close() error { return explainMySQL(cmp.Or(r.err, r.Close(), r.Err())) }
