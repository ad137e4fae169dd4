// Package testdb gives a test an empty database of its own, on the servers that
// test/services/postgres and test/services/mysql run, and a rig that reads it with a source.
package testdb

import (
	"context"
	"crypto/rand"
	"database/sql"
	"fmt"
	"net/url"
	"os"
	"strings"
	"testing"
	"time"

	_ "github.com/go-sql-driver/mysql" // The driver "mysql".
	_ "github.com/jackc/pgx/v5/stdlib" // The driver "pgx".
)

// DB is a database that is dropped when its test ends.
type DB struct {
	*sql.DB
	// Name is unique on the server, so it also serves to name a slot or a role.
	Name string
	// URL is an administrator's, as a source takes it.
	URL url.URL
	t   testing.TB
}

// Postgres returns a new PostgreSQL database.
func Postgres(t testing.TB) *DB {
	server, db := create(t, "postgres", func(u url.URL) (*sql.DB, error) { return sql.Open("pgx", u.String()) })
	t.Cleanup(func() {
		db.Close()
		server.Await("SELECT count(pg_terminate_backend(active_pid)) FROM pg_replication_slots WHERE active AND database = '"+db.Name+"'", "0")
		server.Run("DROP DATABASE " + db.Name + " WITH (FORCE)")
	})
	return db
}

// MySQL returns a new MySQL database.
func MySQL(t testing.TB) *DB {
	server, db := create(t, "mysql", func(u url.URL) (*sql.DB, error) {
		return sql.Open("mysql", fmt.Sprintf("%s@tcp(%s)%s?multiStatements=true&time_zone=%%27%%2B00:00%%27", u.User, u.Host, u.Path))
	})
	t.Cleanup(func() {
		db.Close()
		server.Run("DROP DATABASE " + db.Name)
	})
	return db
}

// Each runs a test on a database of each kind.
func Each(t *testing.T, test func(*testing.T, *DB)) {
	t.Run("postgres", func(t *testing.T) { test(t, Postgres(t)) })
	t.Run("mysql", func(t *testing.T) { test(t, MySQL(t)) })
}

func create(t testing.TB, service string, open func(url.URL) (*sql.DB, error)) (server, db *DB) {
	t.Helper()
	variable := strings.ToUpper(service) + "_URL"
	u, err := url.Parse(os.Getenv(variable))
	if err != nil || u.Host == "" {
		t.Fatalf("%s is not set to a URL; run the test under `test/services/with %s --`", variable, service)
	}
	server = &DB{URL: *u, t: t}
	db = &DB{Name: "test_" + strings.ToLower(rand.Text()), URL: *u, t: t}
	db.URL.Path = "/" + db.Name
	for _, each := range []*DB{server, db} {
		if each.DB, err = open(each.URL); err != nil {
			t.Fatal(err)
		}
	}
	t.Cleanup(func() { server.Close() })
	server.Run("CREATE DATABASE " + db.Name)
	return server, db
}

// Either returns the text that is meant for this kind of database.
func (db *DB) Either(postgres, mysql string) string {
	if db.URL.Scheme == "mysql" {
		return mysql
	}
	return postgres
}

// Run executes statements that must succeed.
func (db *DB) Run(statements string) {
	db.t.Helper()
	if _, err := db.Exec(statements); err != nil {
		db.t.Fatalf("%.300s: %v", statements, err)
	}
}

// Hold executes statements in a transaction, which stays open until commit is called.
func (db *DB) Hold(statements string) (commit func()) {
	db.t.Helper()
	tx, err := db.BeginTx(db.t.Context(), nil)
	if err == nil {
		_, err = tx.Exec(statements)
	}
	if err != nil {
		db.t.Fatalf("%.300s: %v", statements, err)
	}
	return func() {
		db.t.Helper()
		if err := tx.Commit(); err != nil {
			db.t.Fatal(err)
		}
	}
}

// Column returns the result of a query for one column.
func (db *DB) Column(query string) (values []string) {
	db.t.Helper()
	rows, err := db.Query(query)
	for err == nil && rows.Next() {
		var value sql.NullString
		err = rows.Scan(&value)
		values = append(values, value.String)
	}
	if err == nil {
		err = rows.Err()
	}
	if err != nil {
		db.t.Fatalf("%.300s: %v", query, err)
	}
	return values
}

// Value returns the result of a query for one value.
func (db *DB) Value(query string) string {
	db.t.Helper()
	return strings.Join(db.Column(query), "\n")
}

// Await returns once a query gives a value.
func (db *DB) Await(query, want string) {
	db.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	defer cancel()
	for got := db.Value(query); got != want; got = db.Value(query) {
		select {
		case <-time.After(20 * time.Millisecond):
		case <-ctx.Done():
			db.t.Fatalf("%s still gives %q; want %q", query, got, want)
		}
	}
}
