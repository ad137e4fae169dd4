package column

import (
	"cmp"
	"slices"

	"github.com/logchute/logchute/connectors/internal/parquetfile"
	"github.com/logchute/logchute/plugins/sdk"
)

// unranked is where a member with no rank sorts: after the others, and before
// the generated columns.
const unranked = 1 << 30

// inFolder is the kind of a node that stands for a partition field.
const inFolder = Map + 1

// node is a column, or a container of columns, in a converter's growing schema.
type node struct {
	kind Kind
	// id indexes a builder's buffers, and is never reused.
	id int
	// key is the field's name in records, once one has had it.
	key string
	// spelling is the key and its closing quote, as most records write them.
	spelling pattern
	// next is the member that last followed this one, and first is the member
	// that this struct last began with. Records mostly repeat their order, so
	// these guesses spare most look-ups.
	next, first *node
	// seen is the serial number of the last object that had this member.
	seen uint64

	// minute is that of a Timestamp's last value.
	minute minute

	// typed is false for a container with no leaf below it yet. Such a node
	// waits: it records its empty values, but is in no schema and no file.
	typed bool
	// frozen is set once the type is declared, committed or in a file.
	frozen bool
	// inexact is set once an Int64 has held a value that a double cannot.
	inexact bool

	name             string
	precision, scale int
	// rank orders a struct's members. It is zero for a declared column until a
	// value arrives, so that declaring a column does not move it.
	rank   int
	parent *node
	depth  int
	// rep and def are the levels of a leaf's values, or of the places that a
	// container has for its children's.
	rep, def uint8

	members []*node          // of a Struct
	byName  map[string]*node // members by folded name
	byKey   keyTable         // members and partition fields by key
	element *node            // of a List, once it is known, or of a Map
	keys    *node            // of a Map
	path    sdk.FieldPath    // of a partition field
}

// newNode adds a member to a struct, or sets the element of a list or map.
func (c *Converter) newNode(parent *node, name string, t Type) *node {
	n := new(node)
	c.initNode(n, parent, name, t)
	if parent.kind == Struct {
		parent.members = append(parent.members, n)
		parent.byName[fold(name)] = n
	} else {
		parent.element = n
	}
	return n
}

// replace gives a waiting node another type, and perhaps another case of its
// name. The new id orphans the empty values that builders hold for it.
func (c *Converter) replace(n *node, name string, t Type) {
	old := *n
	if c.initNode(n, n.parent, name, t); name == old.name {
		n.key, n.spelling, n.seen = old.key, old.spelling, old.seen
		return
	}
	// Until a record has the new name, no guess may lead to the node.
	n.parent.byKey.remove(n)
	n.parent.first = nil
}

func (c *Converter) initNode(n, parent *node, name string, t Type) {
	*n = node{
		kind: t.Kind, precision: t.Precision, scale: t.Scale, id: c.newID(), name: name,
		parent: parent, depth: parent.depth + 1, rep: parent.rep, def: parent.def + 1,
	}
	switch t.Kind {
	case Struct:
		c.initStruct(n)
	case List, Map:
		n.rep, n.def = n.rep+1, n.def+1
		if t.Kind == Map {
			n.keys = &node{kind: String, id: c.newID(), typed: true, parent: n, rep: n.rep, def: n.def}
		}
	}
	if t.Kind.nested() {
		c.waiting++
		return
	}
	c.columns++
	for n.typed = true; !parent.typed; parent = parent.parent {
		parent.typed = true
		c.waiting--
	}
}

func (c *Converter) initStruct(n *node) {
	n.byName = map[string]*node{}
	for _, path := range c.config.PartitionFields {
		if last := len(path) - 1; last >= 0 && c.isAt(n, path[:last]) {
			n.addKey(&node{kind: inFolder, path: path}, []byte(path[last]))
		}
	}
}

// addKey makes key lead to a member of n.
func (n *node) addKey(member *node, key []byte) {
	member.key, member.spelling = string(key), newPattern(append(appendEscaped(nil, key), '"'))
	n.byKey.add(member)
}

// isAt reports whether n holds the object at a path of records.
func (c *Converter) isAt(n *node, path sdk.FieldPath) bool {
	if len(path) == 0 || n.parent == nil {
		return len(path) == 0 && n.parent == nil
	}
	last := len(path) - 1
	name := c.appendName(nil, n.parent, []byte(path[last]))
	return n.parent.kind == Struct && n.name == string(name) && c.isAt(n.parent, path[:last])
}

// appendName appends the name under which a member of parent lands.
func (c *Converter) appendName(dst []byte, parent *node, key []byte) []byte {
	if dst = append(dst, key...); parent == c.root {
		dst = append(dst, c.reserved.suffix(key)...)
	}
	return dst
}

func (c *Converter) newID() int {
	c.ids++
	return c.ids
}

// place gives n the next rank, unless it has one.
func (c *Converter) place(n *node) {
	if n.rank == 0 {
		c.ranks++
		n.rank = c.ranks
	}
}

// children returns the typed children of n in the order of a file's columns.
func (n *node) children() []*node {
	children := slices.DeleteFunc(append([]*node{n.keys, n.element}, n.members...), func(child *node) bool {
		return child == nil || !child.typed
	})
	if n.kind == Struct {
		slices.SortStableFunc(children, func(a, b *node) int { return cmp.Compare(cmp.Or(a.rank, unranked), cmp.Or(b.rank, unranked)) })
	}
	return children
}

// ownType returns the type of n without what it contains.
func (n *node) ownType() Type { return Type{Kind: n.kind, Precision: n.precision, Scale: n.scale} }

// fullType returns the type of a typed node.
func (n *node) fullType() Type {
	t := n.ownType()
	if n.element != nil {
		t.Element = new(n.element.fullType())
	} else if n.kind == Struct {
		for _, member := range n.children() {
			t.Fields = append(t.Fields, Field{Name: member.name, Type: member.fullType()})
		}
	}
	return t
}

func (n *node) column() parquetfile.Column {
	return parquetfile.Column{Type: n.ownType().parquet(), MaxRep: n.rep, MaxDef: n.def}
}

// canWiden reports whether n may still turn from Int64 to Double.
func (n *node) canWiden() bool { return n.kind == Int64 && !n.frozen && !n.inexact }
