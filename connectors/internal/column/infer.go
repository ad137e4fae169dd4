package column

import "github.com/logchute/logchute/connectors/internal/jsonscan"

const (
	// maxColumns is how many leaves a table may have before inference stops.
	maxColumns = 1000
	// maxWaiting bounds the containers that are kept for their empty values, so
	// that ever-changing keys cannot exhaust memory.
	maxWaiting = 1000
)

// member finds the node for an object's member, and adds it to the struct if it
// is new. It returns nil if the value needs no column or has been rescued.
func (c *Converter) member(parent *node, at uint32) *node {
	record := c.row.record
	t := &record.Tokens[at]
	key := record.key(t)
	if t.KeyFlags&jsonscan.LoneSurrogate == 0 {
		if n := parent.byKey.find(key); n != nil {
			return n
		}
	}
	if t.Kind == jsonscan.Null {
		return nil
	}
	return c.newMember(parent, at, key)
}

func (c *Converter) newMember(parent *node, at uint32, key []byte) *node {
	record := c.row.record
	if record.Tokens[at].KeyFlags&jsonscan.LoneSurrogate != 0 || !validName(key) {
		c.rescue(at, BadName, nil)
		return nil
	}
	var space [2][maxNameSize + 1]byte
	name := c.appendName(space[0][:0], parent, key)
	n := parent.byName[string(appendFolded(space[1][:0], name))]
	switch {
	case n == nil:
		n = c.infer(parent, nil, name, at)
	case n.name == string(name):
	case !n.typed && !record.hollow(at):
		n = c.infer(parent, n, name, at)
	default:
		c.rescue(at, CaseClash, nil)
		return nil
	}
	if n != nil {
		parent.addKey(n, key)
	}
	return n
}

// infer makes a node for a value that is not null, in place of waiting if that
// is not nil. Past a limit it rescues the value and returns nil.
func (c *Converter) infer(parent, waiting *node, name []byte, at uint32) *node {
	t := Type{Kind: c.row.record.inferKind(at)}
	if reason := c.limit(parent, t.Kind, at); reason != 0 {
		c.rescue(at, reason, nil)
		return nil
	}
	if waiting == nil {
		return c.newNode(parent, string(name), t)
	}
	c.replace(waiting, string(name), t)
	return waiting
}

// limit returns the limit, if any, that forbids a node for a value.
func (c *Converter) limit(parent *node, kind Kind, at uint32) Reason {
	switch {
	case kind.nested() && parent.depth+1 == maxColumnDepth:
		return TooDeep
	case c.columns >= maxColumns:
		return TooManyColumns
	case kind.nested() && c.waiting >= maxWaiting && (c.waiting >= 2*maxWaiting || c.row.record.hollow(at)):
		// A container with a value in it gets more room: it waits only if that
		// value is rescued.
		return TooManyColumns
	}
	return 0
}

// inferElement lets the first element that is not hollow choose a list's type,
// so that the empty ones before it are rescued rather than overruled.
func (c *Converter) inferElement(list *node, at uint32) {
	record := c.row.record
	for i := at + 1; i < record.Tokens[at].Next; i = record.Tokens[i].Next {
		if record.hollow(i) {
			continue
		}
		kind := record.inferKind(i)
		if c.limit(list, kind, i) == 0 && (list.element == nil || list.element.kind != kind) {
			c.infer(list, list.element, nil, i)
		}
		return
	}
}

func (r *Record) inferKind(at uint32) Kind {
	switch t := &r.Tokens[at]; t.Kind {
	case jsonscan.Bool:
		return Boolean
	case jsonscan.Number:
		if t.Flags&fractional != 0 {
			return Double
		}
		return Int64
	case jsonscan.Array:
		return List
	case jsonscan.Object:
		return Struct
	default:
		if _, ok := ParseTimestamp(r.contents(t)); ok {
			return Timestamp
		}
		return String
	}
}

// misfit deals with a value that n cannot take. If n has seen only empty values
// then this one decides its type; otherwise it is rescued.
func (b *Builder) misfit(n *node, at, slot uint32) {
	c := b.converter
	if n.typed || c.row.record.hollow(at) {
		c.rescue(at, Misfit, n)
		return
	}
	if c.infer(n.parent, n, []byte(n.name), at) != nil {
		b.appendValue(n, &c.row.record.Tokens[at], at, slot)
	}
}
