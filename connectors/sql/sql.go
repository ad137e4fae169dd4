// Package sql is the source that polls a table or a query in PostgreSQL or MySQL.
//
// Rows are read in the order of an increasing column, a timestamp or both, but do
// not commit in that order. So the position has a floor, below which no row can
// still appear, and remembers which rows above it have been read. Each poll looks
// again at everything above the floor, and the floor rises as the look-back runs out.
//
// Of Logchute the package imports plugins/sdk and connectors/internal/database.
package sql

import (
	"cmp"
	"context"
	"errors"
	"net/url"
	"strings"
	"time"

	"github.com/logchute/logchute/connectors/internal/database"
	"github.com/logchute/logchute/plugins/sdk"
)

// Connector describes the `sql` source.
func Connector() sdk.SourceConnector {
	return sdk.SourceConnector{
		Spec: sdk.Spec{
			Name:    "sql",
			Summary: "Polls a table or query in PostgreSQL or MySQL by an increasing column, a timestamp, or both.",
			Options: []sdk.Option{
				{
					Name: "url", Type: sdk.String, Required: true, Secret: true,
					Doc: "The database, as postgres://user:password@host:5432/database or mysql://user:password@host:3306/database.",
				},
				{Name: "table", Type: sdk.String, Doc: "The table or view to poll, as SQL spells it."},
				{Name: "query", Type: sdk.String, Doc: "A SELECT to poll instead of a table."},
				{Name: "increasing", Type: sdk.String, Doc: "A unique integer column that is larger in each new row."},
				{Name: "timestamp", Type: sdk.String, Doc: "A column that is set to the time whenever its row is inserted or updated."},
				{Name: "every", Type: sdk.Duration, Default: "5s", Doc: "The pause between polls."},
				{
					Name: "look_back", Type: sdk.Duration, Default: "1m",
					Doc: "How long a row may take to commit after it got its number or timestamp. One that takes longer can be missed.",
				},
			},
		},
		New: newSource,
	}
}

type options struct {
	URL        string        `json:"url"`
	Table      string        `json:"table"`
	Query      string        `json:"query"`
	Increasing string        `json:"increasing"`
	Timestamp  string        `json:"timestamp"`
	Every      time.Duration `json:"every"`
	LookBack   time.Duration `json:"look_back"`
}

type source struct {
	options
	url                  *url.URL
	batchBytes, pageRows int
	// maxRuns bounds how much a position remembers.
	maxRuns int
}

func newSource(config sdk.Config) (sdk.Source, error) {
	s := &source{batchBytes: database.BatchBytes, pageRows: 50_000, maxRuns: 5000}
	if err := config.Decode(&s.options); err != nil {
		return nil, err
	}
	s.Table, s.Query = strings.TrimSpace(s.Table), strings.TrimRight(s.Query, "; \t\r\n")
	var mistakes []error
	blame := func(key string, err error) {
		mistakes = append(mistakes, &sdk.OptionError{Path: []string{key}, Err: err})
	}
	var err error
	if s.url, err = database.ParseURL(s.URL, "postgres", "postgresql", "mysql"); err == nil && s.url.Scheme == "mysql" {
		_, err = mysqlConfig(s.url)
	}
	if err != nil {
		blame("url", err)
	}
	switch {
	case s.Table == "" && s.Query == "":
		blame("table", errors.New("say what to poll, with table or query"))
	case s.Table != "" && s.Query != "":
		blame("query", errors.New("there is a table too; give only one of them"))
	}
	switch {
	case s.Increasing == "" && s.Timestamp == "":
		blame("increasing", errors.New("say how to tell new rows, with increasing, timestamp or both"))
	case s.Increasing == s.Timestamp:
		blame("increasing", errors.New("it is the same column as timestamp; give only one of them"))
	}
	if s.Every <= 0 {
		blame("every", errors.New("it must be more than zero"))
	}
	if s.LookBack < 0 {
		blame("look_back", errors.New("it cannot be negative"))
	}
	if mistakes != nil {
		return nil, errors.Join(mistakes...)
	}
	return s, nil
}

// Splits names the one split after what its position is a place in, so that the
// position of one table or column is never taken for another's.
func (s *source) Splits(context.Context) ([]sdk.Split, error) {
	id := s.subject()
	if s.Timestamp != "" {
		id += " timestamp " + s.Timestamp
	}
	if s.Increasing != "" {
		id += " increasing " + s.Increasing
	}
	return []sdk.Split{{ID: id, Endless: true}}, nil
}

func (s *source) subject() string { return cmp.Or(s.Table, "query") }
