package column

const (
	// maxColumns is how many leaves a table may have before inference stops.
	maxColumns = 1000
	// maxWaiting bounds the containers that are kept for their empty values, so
	// that ever-changing keys cannot exhaust memory.
	maxWaiting = 1000
)

// member finds the node for an object's member, and adds it to the struct if it
// is new. It returns nil if the value needs no column or has been rescued.
func (b *Builder) member(parent *node, at uint32) *node {
	c, record := b.converter, b.converter.row.record
	t := &record.tokens[at]
	key := record.key(t)
	if t.keyFlags&loneSurrogate == 0 {
		if n := parent.byKey[string(key)]; n != nil {
			return n
		}
	}
	if t.kind == NullValue {
		return nil
	}
	if t.keyFlags&loneSurrogate != 0 || !validName(string(key)) {
		c.rescue(at, BadName, nil)
		return nil
	}
	name := c.columnName(parent, string(key))
	n := parent.byName[fold(name)]
	switch {
	case n == nil:
		n = c.infer(parent, nil, name, at)
	case n.name == name:
	case !n.typed && !record.hollow(at):
		n = c.infer(parent, n, name, at)
	default:
		c.rescue(at, CaseClash, nil)
		return nil
	}
	if n != nil {
		n.key = string(key)
		parent.byKey[n.key] = n
	}
	return n
}

// infer makes a node for a value that is not null, in place of waiting if that
// is not nil. Past a limit it rescues the value and returns nil.
func (c *Converter) infer(parent, waiting *node, name string, at uint32) *node {
	t := Type{Kind: c.row.record.inferKind(at)}
	switch {
	case parent.depth == maxColumnDepth:
		c.rescue(at, TooDeep, nil)
	case c.columns >= maxColumns,
		// A container with a value in it will be typed unless that value is
		// rescued, so it gets more room.
		t.Kind.nested() && c.waiting >= maxWaiting && (c.waiting >= 2*maxWaiting || c.row.record.hollow(at)):
		c.rescue(at, TooManyColumns, nil)
	case waiting != nil:
		c.replace(waiting, name, t)
		return waiting
	default:
		return c.newNode(parent, name, t)
	}
	return nil
}

func (r *Record) inferKind(at uint32) Kind {
	switch t := &r.tokens[at]; t.kind {
	case BoolValue:
		return Boolean
	case NumberValue:
		if t.flags&fractional != 0 {
			return Double
		}
		return Int64
	case ArrayValue:
		return List
	case ObjectValue:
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
	key, seen := n.key, n.seen
	if c.infer(n.parent, n, n.name, at) == nil {
		return
	}
	if n.key, n.seen = key, seen; n.parent.kind == Struct {
		n.parent.byKey[key] = n
	}
	b.appendValue(n, at, slot)
}
