// Command logchute-sqlite is a sink that lands JSON records in a SQLite table
// exactly once, by keeping its positions in the same transaction as its rows.
package main

import (
	"context"
	"database/sql"
	"errors"
	"net/url"
	"os"
	"path/filepath"
	"regexp"

	_ "modernc.org/sqlite"

	"github.com/logchute/logchute/plugins/sdk"
	"github.com/logchute/logchute/plugins/serve"
)

func main() { serve.Sink(connector) }

var connector = sdk.SinkConnector{
	Spec: sdk.Spec{
		Name:    "sqlite",
		Summary: "Lands JSON records exactly once as the rows of a SQLite table.",
		Options: []sdk.Option{
			{Name: "path", Type: sdk.String, Required: true, Doc: "The database file. It is made if it does not exist."},
			{Name: "table", Type: sdk.String, Default: "records", Doc: "The table. It is made if it does not exist."},
		},
	},
	Delivery: sdk.ExactlyOnce,
	New:      newSink,
}

// tableName admits only what can stand in SQL between quotes. SQLite ignores
// case, so with capitals one table could have two sets of positions.
var tableName = regexp.MustCompile(`^[a-z_][a-z0-9_]*$`)

type sink struct{ Path, Table string }

func newSink(config sdk.Config) (sdk.Sink, error) {
	var s sink
	if err := config.Decode(&s); err != nil {
		return nil, err
	}
	if !tableName.MatchString(s.Table) {
		return nil, &sdk.OptionError{Path: []string{"table"}, Err: errors.New("use a-z, 0-9 and _, and begin with no digit")}
	}
	s.Path = config.Path(s.Path)
	return s, nil
}

func (s sink) Open(ctx context.Context, task sdk.SinkTask) (sdk.Writer, error) {
	if err := os.MkdirAll(filepath.Dir(s.Path), 0o777); err != nil {
		return nil, err
	}
	// Readers do not block a writer, a commit is fsynced, and writers take turns.
	const settings = "_txlock=immediate&_pragma=busy_timeout(30000)&_pragma=journal_mode(WAL)&_pragma=synchronous(FULL)"
	db, err := sql.Open("sqlite", (&url.URL{Scheme: "file", Path: s.Path, RawQuery: settings}).String())
	if err != nil {
		return nil, err
	}
	w := &writer{db: db, table: s.Table, task: task, resume: positions{}, written: positions{}}
	if err := w.transact(ctx, w.claim); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return w, nil
}
