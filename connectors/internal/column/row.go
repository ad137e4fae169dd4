package column

import (
	"encoding/base64"
	"hash/maphash"
	"strconv"
	"unicode"
	"unicode/utf8"

	"github.com/logchute/logchute/connectors/internal/jsonscan"
)

// row is the state of the record being appended: where in it the builder is,
// and the _rescued value so far.
type row struct {
	record *Record
	steps  [maxColumnDepth + 1]step
	depth  int

	// rescued is a JSON object without its closing brace, or empty.
	rescued []byte
	// overflowed is set when rescued gave way to the whole record.
	overflowed bool
	// keyEnd is the length of rescued after the record's key, if that is in it.
	keyEnd         int
	paths, mapKeys tally

	path, column, bytes []byte // scratch
}

// step is the child of a container that the builder is at: a member's token, or
// an element's index.
type step struct {
	container    *node
	token, index uint32
}

func (r *row) start(record *Record) {
	r.record, r.rescued, r.overflowed, r.keyEnd = record, r.rescued[:0], false, 0
	r.paths.reset()
	r.mapKeys.reset()
}

func (r *row) enter(container *node) *step {
	s := &r.steps[r.depth]
	*s = step{container: container}
	r.depth++
	return s
}

func (r *row) leave() { r.depth-- }

// rescue adds the value that the builder is at to _rescued, under its path. For
// a Misfit, n is its column.
func (c *Converter) rescue(at uint32, reason Reason, n *node) {
	r := &c.row
	if r.overflowed {
		return
	}
	c.locate()
	r.add(r.path, r.record.verbatim(&r.record.Tokens[at]))
	c.count(r.column, reason, n)
	// Paths repeat their prefixes, so a record could make this value thousands
	// of times its own size.
	if len(r.rescued)-r.keyEnd > 1<<20+2*len(r.record.Text) {
		r.rescued, r.overflowed = r.rescued[:r.keyEnd], true
		r.add(append(r.path[:0], wholeRecord...), r.record.verbatim(&r.record.Tokens[0]))
	}
}

// rescueKey must come before any other rescue of the row.
func (c *Converter) rescueKey(column string, key []byte) {
	r := &c.row
	r.bytes = append(base64.StdEncoding.AppendEncode(append(r.bytes[:0], '"'), key), '"')
	r.column = append(r.column[:0], column...)
	r.add(r.column, r.bytes)
	r.keyEnd = len(r.rescued)
	c.count(r.column, BinaryKey, nil)
}

// add gives a path that duplicate keys repeat the suffix #2, #3 and so on,
// because readers of JSON keep only one value for a key.
func (r *row) add(path, value []byte) {
	separator := byte(',')
	if len(r.rescued) == 0 {
		separator = '{'
	}
	out := appendEscaped(append(r.rescued, separator, '"'), path)
	if n := r.paths.add(0, path); n > 1 {
		out = strconv.AppendInt(append(out, '#'), int64(n), 10)
	}
	r.rescued = jsonscan.AppendDefused(append(out, '"', ':'), value)
}

// locate sets the row's path to where the builder is, and its column to the
// same without list indices and map keys.
func (c *Converter) locate() {
	r := &c.row
	path, column := r.path[:0], r.column[:0]
	if r.depth == 0 {
		path, column = append(path, wholeRecord...), append(column, wholeRecord...)
	}
	for _, s := range r.steps[:r.depth] {
		start := len(path)
		if s.container.kind == List {
			path = append(strconv.AppendUint(append(path, '['), uint64(s.index), 10), ']')
		} else {
			path = c.appendMember(path, s)
		}
		if s.container.kind == Struct {
			column = append(column, path[start:]...)
		} else {
			column = append(column, anyElement...)
		}
	}
	r.path, r.column = path, column
}

// appendMember extends a path by a member's name, as sdk.FieldPath would.
func (c *Converter) appendMember(path []byte, s step) []byte {
	record := c.row.record
	t := &record.Tokens[s.token]
	if t.KeyFlags&jsonscan.LoneSurrogate != 0 {
		return append(append(append(path, `["`...), record.Text[t.KeyStart:t.KeyEnd]...), `"]`...)
	}
	mark := len(record.unescaped)
	name := record.key(t)
	record.unescaped = record.unescaped[:mark] // The name is needed only here.
	if n := s.container.byKey.find(name); n == nil || n.kind != inFolder {
		c.row.bytes = c.appendName(c.row.bytes[:0], s.container, name)
		name = c.row.bytes
	}
	if !isIdentifier(name) {
		return append(appendEscaped(append(path, `["`...), name), `"]`...)
	}
	if len(path) > 0 {
		path = append(path, '.')
	}
	return append(path, name...)
}

func isIdentifier(name []byte) bool {
	for i := 0; i < len(name); {
		c, size := utf8.DecodeRune(name[i:])
		if c != '_' && !unicode.IsLetter(c) && (i == 0 || !unicode.IsDigit(c)) {
			return false
		}
		i += size
	}
	return len(name) > 0
}

// tally counts texts by their hashes, so as not to allocate for each. Taking
// two texts for one would only rescue a value, or number a path, needlessly.
type tally struct {
	seed   maphash.Seed
	counts map[[2]uint64]int
}

// add returns how often text has now been seen in a scope.
func (t *tally) add(scope uint64, text []byte) int {
	if t.counts == nil {
		t.seed, t.counts = maphash.MakeSeed(), map[[2]uint64]int{}
	}
	key := [2]uint64{scope, maphash.Bytes(t.seed, text)}
	t.counts[key]++
	return t.counts[key]
}

func (t *tally) reset() {
	// Clearing a map costs as much as the most that it ever held.
	if len(t.counts) > 1024 {
		t.counts = nil
	} else if len(t.counts) > 0 {
		clear(t.counts)
	}
}
