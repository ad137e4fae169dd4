package postgres

import (
	"fmt"
	"slices"
	"time"

	"github.com/go-faster/jx"
	"github.com/jackc/pglogrepl"

	"github.com/logchute/logchute/connectors/internal/database"
)

type operation string

const (
	opRead     operation = "read"
	opInsert   operation = "insert"
	opUpdate   operation = "update"
	opDelete   operation = "delete"
	opTruncate operation = "truncate"
)

// unchangedMarker stands in for a value that the server did not send.
const unchangedMarker = "__unchanged__"

// place is where a change comes in the database's history.
type place struct {
	// lsn is that of the transaction's commit, or of the snapshot.
	lsn pglogrepl.LSN
	// seq counts a transaction's changes from 1. A snapshot comes before a
	// transaction at its LSN, so its rows have 0, and its truncates -1.
	seq  int64
	xid  uint32
	time string
}

func newPlace(lsn pglogrepl.LSN, xid uint32, t time.Time) place {
	return place{lsn: lsn, xid: xid, time: t.UTC().Format(time.RFC3339Nano)}
}

// change is what one record says.
type change struct {
	*relation
	op operation
	// before and after have a cell for each column, or are nil.
	before, after [][]byte
	// unchanged has the indexes of the cells that after lacks.
	unchanged []int
}

func (c *change) write(batch *database.Batch, at place) error {
	c.writeKey(&batch.Writer)
	key := batch.Pending()
	c.writeValue(&batch.Writer, at)
	return batch.Add(len(key), func() string { return fmt.Sprintf("the %s of %.200s at LSN %s", c.op, key, at.lsn) })
}

// writeKey names the row, or else the table.
func (c *change) writeKey(w *jx.Writer) {
	w.RawStr(c.name)
	row := c.after
	if row == nil {
		row = c.before
	}
	if row != nil && len(c.key) > 0 {
		c.writeColumns(w, row, c.key)
	}
}

func (c *change) writeValue(w *jx.Writer, at place) {
	w.RawStr(`{"op":`)
	w.Str(string(c.op))
	w.RawStr(`,"table":`)
	w.Str(c.name)
	w.RawStr(`,"lsn":`)
	w.UInt64(uint64(at.lsn))
	w.RawStr(`,"seq":`)
	w.Int64(at.seq)
	if at.xid != 0 {
		w.RawStr(`,"xid":`)
		w.UInt32(at.xid)
	}
	w.RawStr(`,"time":`)
	w.Str(at.time)
	if c.before != nil {
		w.RawStr(`,"before":`)
		c.writeColumns(w, c.before, c.identity)
	}
	if c.after != nil {
		w.RawStr(`,"after":`)
		c.writeAfter(w)
	}
	if len(c.unchanged) > 0 {
		w.RawStr(`,"unchanged":[`)
		for n, i := range c.unchanged {
			if n > 0 {
				w.Comma()
			}
			w.Str(c.columns[i].Name)
		}
		w.ArrEnd()
	}
	w.ObjEnd()
}

func (c *change) writeColumns(w *jx.Writer, row [][]byte, which []int) {
	w.ObjStart()
	for _, i := range which {
		c.columns[i].WriteField(w, row[i])
	}
	w.ObjEnd()
}

func (c *change) writeAfter(w *jx.Writer) {
	w.ObjStart()
	for i, cell := range c.after {
		column := &c.columns[i]
		if cell == nil && slices.Contains(c.unchanged, i) {
			if column.Kind == database.JSON || column.Kind == database.Array {
				continue // From the marker, a sink might infer that the column holds strings.
			}
			cell = []byte(unchangedMarker)
		}
		column.WriteField(w, cell)
	}
	w.ObjEnd()
}
