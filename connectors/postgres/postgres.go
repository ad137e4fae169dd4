// Package postgres is the source that copies PostgreSQL tables, and then follows
// their changes by logical replication.
//
// One invariant holds at every batch's position: the records so far give, as of
// the position's LSN, the tables that have been copied and the rows of one more up
// to some key. A snapshot dies with its connection, so a reader that has more to
// copy takes a new one, follows the changes to what it has until it reaches that
// snapshot's LSN, and copies on from there.
//
// Of Logchute the package imports plugins/sdk and connectors/internal/database.
package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/logchute/logchute/connectors/internal/database"
	"github.com/logchute/logchute/plugins/sdk"
)

// Connector describes the `postgres` source.
func Connector() sdk.SourceConnector {
	return sdk.SourceConnector{
		Spec: sdk.Spec{
			Name:    "postgres",
			Summary: "Copies PostgreSQL tables, and then follows their changes by logical replication.",
			Options: []sdk.Option{
				{
					Name: "url", Type: sdk.String, Required: true, Secret: true,
					Doc: "The database, as postgres://user:password@host:5432/database, with libpq's parameters such as sslmode.",
				},
				{
					Name: "tables", Type: sdk.String, List: true, Required: true,
					Doc: "The tables to follow, as SQL spells them.",
				},
				{
					Name: "slot", Type: sdk.String, Required: true,
					Doc: "The replication slot, which is created if need be. It must be this source's alone, and the server keeps WAL for it until it is dropped.",
				},
				{
					Name: "publication", Type: sdk.String,
					Doc: "The publication, which is created and given the tables if need be. By default it has the slot's name.",
				},
				{
					Name: "snapshot", Type: sdk.Bool, Default: "true",
					Doc: "Whether to copy the rows that a table already has.",
				},
			},
		},
		New: newSource,
	}
}

type options struct {
	URL         string   `json:"url"`
	Tables      []string `json:"tables"`
	Slot        string   `json:"slot"`
	Publication string   `json:"publication"`
	Snapshot    bool     `json:"snapshot"`
}

type source struct {
	options
	url        *url.URL
	batchBytes int
	// checkEvery is how often a reader makes sure that the tables' names still
	// stand for the tables that it follows.
	checkEvery time.Duration
}

// maxNameBytes is the length at which the server cuts a name short.
const maxNameBytes = 63

var slotName = regexp.MustCompile(`^[a-z0-9_]{1,63}$`)

func newSource(config sdk.Config) (sdk.Source, error) {
	s := &source{batchBytes: database.BatchBytes, checkEvery: 10 * time.Second}
	if err := config.Decode(&s.options); err != nil {
		return nil, err
	}
	var mistakes []error
	blame := func(err error, path ...string) { mistakes = append(mistakes, &sdk.OptionError{Path: path, Err: err}) }
	var err error
	if s.url, err = database.ParseURL(s.URL, "postgres", "postgresql"); err != nil {
		blame(err, "url")
	}
	if len(s.Tables) == 0 {
		blame(errors.New("name at least one table"), "tables")
	}
	for i, name := range s.Tables {
		if strings.TrimSpace(name) == "" || strings.ContainsAny(name, "*,") && !strings.Contains(name, `"`) {
			blame(fmt.Errorf("%q is not one table's name; list each, like [orders, sales.refunds]", name), "tables", strconv.Itoa(i))
		}
	}
	if !slotName.MatchString(s.Slot) {
		blame(fmt.Errorf("%q cannot name a slot; use up to %d of a-z, 0-9 and _", s.Slot, maxNameBytes), "slot")
	}
	if len(s.Publication) > maxNameBytes {
		blame(fmt.Errorf("%q is too long for a publication's name; use up to %d bytes", s.Publication, maxNameBytes), "publication")
	}
	if mistakes != nil {
		return nil, errors.Join(mistakes...)
	}
	s.Publication = cmp.Or(s.Publication, s.Slot)
	return s, nil
}

// Splits lists the slot, which puts the changes of all the tables in one order.
func (s *source) Splits(context.Context) ([]sdk.Split, error) {
	return []sdk.Split{{ID: "slot " + s.Slot, Endless: true}}, nil
}
