package spec

import (
	"strings"

	"go.yaml.in/yaml/v4"
)

// These bound what aliases can make of a small file.
const (
	maxDepth         = 64
	maxExpandedBytes = 4 * maxFileBytes
	nodeBytes        = 32 // what a node counts for, besides its text
)

// node is YAML with its aliases and merge keys resolved. A scalar is its text,
// whatever type YAML would give it: only the option knows whether 007 is a number.
type node struct {
	at      place
	kind    kind
	text    string
	items   []*node
	entries []entry // in file order, each key once
}

// kind is the shape of a node, as a message names it.
type kind string

const (
	null     kind = "nothing"
	scalar   kind = "a single value"
	sequence kind = "a list"
	mapping  kind = "keys with values"
	refused  kind = "a mistake" // already reported
)

// entry is a key of a mapping, and its value.
type entry struct {
	at   place
	key  string
	node *node
}

// lookup returns the entry for key. An absent one has a null node at n's place.
func (n *node) lookup(key string) (entry, bool) {
	for _, e := range n.entries {
		if e.key == key {
			return e, true
		}
	}
	return entry{at: n.at, key: key, node: &node{at: n.at, kind: null}}, false
}

// resolve turns a parsed document into nodes. It returns nil if they pass the
// bounds.
func resolve(root *yaml.Node, mistakes *report) *node {
	r := resolver{report: mistakes, room: maxExpandedBytes}
	n := r.node(root, 0)
	if r.overflowed {
		return nil
	}
	return n
}

type resolver struct {
	*report
	room       int
	overflowed bool
}

func (r *resolver) node(y *yaml.Node, depth int) *node {
	n := &node{at: placeOf(y), kind: refused}
	r.room -= nodeBytes + len(y.Value)
	switch {
	case r.overflowed:
	case depth > maxDepth:
		r.overflowed = true
		r.add(n.at, "this is nested more than %d deep, or is an alias inside its own anchor", maxDepth)
	case r.room < 0:
		r.overflowed = true
		r.add(n.at, "the file holds too many values once its aliases are expanded")
	case y.Kind == yaml.AliasNode:
		return r.node(y.Alias, depth+1)
	case y.Style&yaml.TaggedStyle != 0 && !strings.HasPrefix(y.Tag, "!!"), y.Tag == "!!binary":
		r.add(n.at, "YAML tags have no meaning here; put a value that starts with ! in quotes")
	case y.Kind == yaml.MappingNode:
		n.kind, n.entries = mapping, r.entries(y, depth+1)
	case y.Kind == yaml.SequenceNode:
		n.kind = sequence
		for _, item := range y.Content {
			n.items = append(n.items, r.node(item, depth+1))
		}
	case isNull(y):
		n.kind, n.text = null, y.Value
	case y.Value == "" && y.Style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0:
		r.add(n.at, `YAML takes | and > for the start of a block of text, and none follows; for the character itself, write "|" or ">"`)
	case y.Style == 0 && strings.IndexAny(y.Value, "“”„‘’") == 0:
		r.add(n.at, `YAML takes a curly quote as part of the value; use " instead`)
	default:
		n.kind, n.text = scalar, y.Value
	}
	return n
}

// entries returns a mapping's own entries, then those merged in with << whose
// keys are still free.
func (r *resolver) entries(y *yaml.Node, depth int) []entry {
	var entries, merged []entry
	seen := map[string]place{}
	for i := 0; i+1 < len(y.Content); i += 2 {
		key, value := r.node(y.Content[i], depth), r.node(y.Content[i+1], depth)
		switch first, repeated := seen[key.text]; {
		case key.kind == refused:
		case key.kind == sequence || key.kind == mapping:
			r.add(key.at, "a key must be a name, not %s", key.kind)
		case y.Content[i].Tag == "!!merge":
			merged = append(merged, r.merge(value)...)
		case repeated:
			r.add(key.at, "the key %s is already on line %d; keep one", quote(key.text), first.line)
		default:
			seen[key.text] = key.at
			entries = append(entries, entry{key.at, key.text, value})
		}
	}
	for _, e := range merged {
		if _, taken := seen[e.key]; !taken {
			seen[e.key] = e.at
			entries = append(entries, e)
		}
	}
	return entries
}

func (r *resolver) merge(from *node) []entry {
	var entries []entry
	for _, n := range from.asList() {
		if n.kind != mapping && n.kind != refused {
			r.add(n.at, "<< merges keys with values, not %s", n.kind)
		}
		entries = append(entries, n.entries...)
	}
	return entries
}

// asList takes anything but a list as a list of one.
func (n *node) asList() []*node {
	if n.kind == sequence {
		return n.items
	}
	return []*node{n}
}

func isNull(y *yaml.Node) bool { return y.Kind == yaml.ScalarNode && y.ShortTag() == "!!null" }

func placeOf(y *yaml.Node) place { return place{y.Line, y.Column} }
