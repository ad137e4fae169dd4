package sql

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"sort"
)

const positionVersion = 1

// position says which rows have been read.
type position struct {
	Version int `json:"version"`
	// Every row up to Floor has been read, and of those above it the ones in runs.
	Floor cursor `json:"floor"`
	runs  []run
	// Mark is what the floor can rise to next.
	Mark *mark `json:"mark,omitempty"`
	// Shape is a digest of the columns, where a cursor's ID is a hash of them.
	Shape uint64 `json:"shape,omitempty"`
}

// run is rows that have been read, with no room for another between them.
type run struct {
	first, last cursor
	// digest is set in a run of one row that can change and keep its cursor.
	digest uint64
}

// mark notes how far the rows went at a time by the database's clock. Any row
// before that place had got its own by then, so it commits within the look-back.
type mark struct {
	Top  cursor `json:"top"`
	Time int64  `json:"time"`
}

// storedPosition has the runs as varints, each counted from the one before.
type storedPosition struct {
	position
	Runs []byte `json:"runs,omitempty"`
}

func newPosition() position {
	return position{Version: positionVersion, Floor: cursor{Time: earliest, ID: math.MinInt64}}
}

func (p *position) encode() []byte {
	stored := storedPosition{position: *p}
	var previous cursor
	for _, r := range p.runs {
		for _, n := range [...]int64{
			r.first.Time - previous.Time, r.first.ID - previous.ID, r.first.Nth,
			r.last.ID - r.first.ID, r.last.Nth, int64(r.digest),
		} {
			stored.Runs = binary.AppendVarint(stored.Runs, n)
		}
		previous = r.last
	}
	encoded, _ := json.Marshal(stored) // Numbers and bytes always encode.
	return encoded
}

var errForeignPosition = errors.New("its stored position is not that of a sql source; rename the source to read from the start")

func decodePosition(encoded []byte) (position, error) {
	var stored storedPosition
	// A field whose type has changed fails alone, and the version is still read.
	err := json.Unmarshal(encoded, &stored)
	p := stored.position
	switch {
	case p.Version > positionVersion:
		return p, fmt.Errorf("its position is in format %d, and this Logchute reads up to %d; use a newer one", p.Version, positionVersion)
	case err != nil, p.Version < 1, p.Floor.Time < earliest, p.Floor == cursor{}:
		return p, errForeignPosition
	}
	var previous cursor
	for rest := stored.Runs; len(rest) > 0; {
		var n [6]int64
		for i := range n {
			var size int
			if n[i], size = binary.Varint(rest); size <= 0 {
				return p, errForeignPosition
			}
			rest = rest[size:]
		}
		first := cursor{previous.Time + n[0], previous.ID + n[1], n[2]}
		last := cursor{first.Time, first.ID + n[3], n[4]}
		if first.after(last) || len(p.runs) > 0 && !first.after(previous) {
			return p, errForeignPosition
		}
		p.runs, previous = append(p.runs, run{first, last, uint64(n[5])}), last
	}
	return p, nil
}

// find returns the index of the first run that does not end before c, and whether c is in it.
func (p *position) find(c cursor) (i int, within bool) {
	i = sort.Search(len(p.runs), func(i int) bool { return !c.after(p.runs[i].last) })
	return i, i < len(p.runs) && !p.runs[i].first.after(c)
}

// has reports whether a row has been read as it is now.
func (p *position) has(c cursor, digest uint64) bool {
	i, within := p.find(c)
	return !c.after(p.Floor) || within && p.runs[i].digest == digest
}

// fits reports whether a row can be remembered in no more than so many runs.
func (p *position) fits(c cursor, digest uint64, maxRuns int) bool {
	i, within := p.find(c)
	return len(p.runs) < maxRuns || within || p.extends(i-1, c, digest)
}

func (p *position) extends(i int, c cursor, digest uint64) bool {
	return i >= 0 && digest == 0 && p.runs[i].digest == 0 && c.follows(p.runs[i].last)
}

// remember notes that a row above the floor has been read.
func (p *position) remember(c cursor, digest uint64) {
	switch i, within := p.find(c); {
	case within:
		p.runs[i].digest = digest
	case p.extends(i-1, c, digest):
		p.runs[i-1].last = c
	default:
		p.runs = slices.Insert(p.runs, i, run{c, c, digest})
	}
}

// raise moves the floor up, and forgets the runs that it covers.
func (p *position) raise(floor cursor) {
	p.Floor = later(p.Floor, floor)
	for len(p.runs) > 0 && !p.runs[0].last.after(p.Floor) {
		p.runs = p.runs[1:]
	}
}

// reshape allows for a change of columns, which changes every row's hash. The
// rows that only their hashes told from the unread ones are read again.
func (p *position) reshape(shape uint64) {
	if p.Shape == shape {
		return
	}
	if p.Shape, p.runs = shape, nil; p.Floor != endOfTime(p.Floor.Time) {
		p.Floor = cursor{Time: p.Floor.Time, ID: math.MinInt64}
	}
}
