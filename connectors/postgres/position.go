package postgres

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pglogrepl"
)

const positionVersion = 1

// position says what the records so far amount to.
type position struct {
	Version int `json:"version"`
	// System identifies the server, with its physical replicas.
	System string `json:"system"`
	// Every transaction that committed before LSN has been read, and so have the
	// first Changes of the one that commits at it. The server sends a transaction
	// the same way each time, so the count includes changes that gave no record.
	LSN     pglogrepl.LSN `json:"lsn"`
	Changes int64         `json:"changes,omitempty"`
	// Tables are those that have been copied, and Partial the one being copied.
	Tables  []tableID `json:"tables,omitempty"`
	Partial *partial  `json:"partial,omitempty"`
}

// tableID tells a table from an earlier one of its name, and from itself before
// a time when it was out of the publication.
type tableID struct {
	// Name is as the pipeline file has it.
	Name string `json:"name"`
	OID  uint32 `json:"oid"`
	// Member is the table's row in pg_publication_rel, if it needs one.
	Member uint32 `json:"member,omitempty"`
	// Stale marks a table whose records have fallen behind for good. To follow it
	// again takes a truncate and a new copy.
	Stale bool `json:"stale,omitempty"`
}

type partial struct {
	tableID
	// Order is the key that the copy is sorted by, and Through its value in the last row copied.
	Order   string   `json:"order"`
	Through []string `json:"through"`
}

func decodePosition(stored []byte) (position, error) {
	var p position
	// A field whose type has changed fails alone, and the version is still read.
	err := json.Unmarshal(stored, &p)
	switch {
	case p.Version > positionVersion:
		return p, fmt.Errorf("its position is in format %d, and this Logchute reads up to %d; use a newer one", p.Version, positionVersion)
	case err != nil, p.Version < 1, p.System == "", p.LSN == 0, p.Changes < 0:
		return p, errors.New("its stored position is not that of a postgres source; rename the source to start again")
	}
	return p, nil
}

func (p *position) encode() []byte {
	stored, _ := json.Marshal(p) // Numbers and text always encode.
	return stored
}

// follows reports whether every change to a table is to become a record.
func (p *position) follows(oid uint32) bool {
	return slices.ContainsFunc(p.Tables, func(id tableID) bool { return id.OID == oid && !id.Stale })
}

// has reports whether a table has been copied.
func (p *position) has(t *table) bool { return slices.Contains(p.Tables, t.tableID) }

// forget takes out the table and its forerunners, and reports whether there were any.
func (p *position) forget(t *table) bool {
	before := len(p.Tables)
	p.Tables = slices.DeleteFunc(p.Tables, func(id tableID) bool { return id.Name == t.Name || id.OID == t.OID })
	return len(p.Tables) < before
}

// abandon gives up on whatever has been copied of a table.
func (p *position) abandon(id tableID) {
	if p.Partial != nil && p.Partial.OID == id.OID {
		p.Partial = nil
	}
	if id.Stale = true; !slices.Contains(p.Tables, id) {
		p.Tables = append(p.Tables, id)
	}
}

// reconcile allows for what has become of the pipeline file's list of names, and
// of the tables that they stand for. It returns those to copy, in order.
func (p *position) reconcile(names []string, tables []*table) (uncopied []*table) {
	respell := func(id *tableID) *table {
		i := slices.IndexFunc(tables, func(t *table) bool { return t.OID == id.OID })
		if i < 0 {
			return nil
		}
		id.Name = tables[i].Name
		return tables[i]
	}
	for i := range p.Tables {
		if id := &p.Tables[i]; respell(id) == nil && !slices.Contains(names, id.Name) {
			id.Stale = true
		}
	}
	if part := p.Partial; part != nil {
		t := respell(&part.tableID)
		if t != nil && t.tableID == part.tableID && len(t.key) > 0 && t.order() == part.Order && len(part.Through) == len(t.key) {
			uncopied = append(uncopied, t)
		} else {
			p.abandon(part.tableID)
		}
	}
	for _, t := range tables {
		if !p.has(t) && !slices.Contains(uncopied, t) {
			uncopied = append(uncopied, t)
		}
	}
	return uncopied
}
