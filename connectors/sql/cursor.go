package sql

import (
	"cmp"
	"math"
	"time"
)

// cursor is a row's place in the order in which rows are read.
type cursor struct {
	// Time is the timestamp in microseconds, or 0 if the source has none.
	Time int64 `json:"time"`
	// ID is the increasing column, or if there is none a hash of the row.
	ID int64 `json:"id"`
	// Nth counts, from 1, the rows that are alike in both.
	Nth int64 `json:"nth"`
}

// earliest is before any time that a row is read at, and yet one that SQL can spell.
const earliest = -62135596800 * 1e6 // The year 1.

func (c cursor) compare(d cursor) int {
	return cmp.Or(cmp.Compare(c.Time, d.Time), cmp.Compare(c.ID, d.ID), cmp.Compare(c.Nth, d.Nth))
}

func (c cursor) after(d cursor) bool { return c.compare(d) > 0 }

func later(c, d cursor) cursor {
	if c.after(d) {
		return c
	}
	return d
}

// follows reports whether no row is expected between d and c.
func (c cursor) follows(d cursor) bool {
	return c.Time == d.Time && (c.ID == d.ID && c.Nth-1 == d.Nth || c.ID > d.ID && c.ID-1 == d.ID && c.Nth == 1)
}

// endOfTime is the place after every row of a timestamp.
func endOfTime(micros int64) cursor { return cursor{micros, math.MaxInt64, math.MaxInt64} }

// endOfID is the place after every row of an id, where there is no timestamp.
func endOfID(id int64) cursor { return cursor{0, id, math.MaxInt64} }

// parseTime reads a time as either database prints it. One with no zone passes for UTC.
func parseTime(text []byte) (micros int64, err error) {
	layout := time.DateTime
	if len(text) > 3 && text[len(text)-3] == '+' {
		layout += "Z07"
	}
	t, err := time.Parse(layout, string(text))
	return t.UnixMicro(), err
}

func timeLiteral(micros int64) string {
	return time.UnixMicro(micros).UTC().Format("'2006-01-02 15:04:05.000000'")
}
