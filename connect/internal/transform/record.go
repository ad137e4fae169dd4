package transform

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/logchute/logchute/plugins/sdk"
)

// member is a key, with its quotes, and a value, as they are written. Neither's
// bytes ever change, so a value that was read survives later edits.
type member struct {
	key, value []byte
	// escaped is set if the key has a backslash.
	escaped bool
}

func (m *member) is(name string) bool {
	if m.escaped {
		return decodeString(m.key) == name
	}
	return string(m.key[1:len(m.key)-1]) == name
}

// object is members in their order. Of those with one name the first counts, as
// it does for a source's key and a table's columns.
type object []member

func (o object) find(name string) int {
	for i := range o {
		if o[i].is(name) {
			return i
		}
	}
	return -1
}

func (o object) appendTo(text []byte) []byte {
	text = append(text, '{')
	for i := range o {
		if i > 0 {
			text = append(text, ',')
		}
		text = append(append(append(text, o[i].key...), ':'), o[i].value...)
	}
	return append(text, '}')
}

// record is a JSON value that is being edited. One that is not an object has no
// members.
type record struct {
	original []byte
	members  object
	changed  bool

	// scratch holds new keys and values until the next reset, and nested the
	// members of the object that is open at each depth.
	scratch []byte
	nested  []*object
}

func (r *record) reset(value []byte) (err error) {
	r.original, r.changed, r.scratch = bytes.TrimSpace(value), false, r.scratch[:0]
	r.members, err = scan(value, r.members[:0])
	return err
}

// keep takes scratch back after something was appended, and returns that.
func (r *record) keep(grown []byte) []byte {
	added := grown[len(r.scratch):]
	r.scratch = grown
	return added
}

// open returns the members of a nested value, which last until another is opened
// at that depth.
func (r *record) open(value []byte, depth int) *object {
	if depth == len(r.nested) {
		r.nested = append(r.nested, new(object))
	}
	members := r.nested[depth]
	*members = (*members)[:0]
	if value[0] == '{' {
		s := scanner{text: value}
		s.object(members)
	}
	return members
}

// get returns a field's value, or nil if it is missing. The empty path is the
// whole record.
func (r *record) get(path sdk.FieldPath) (value []byte) {
	if len(path) == 0 {
		if r.changed {
			return r.keep(r.members.appendTo(r.scratch))
		}
		return r.original
	}
	members := r.members
	for depth, name := range path {
		if depth > 0 {
			members = *r.open(value, 0)
		}
		i := members.find(name)
		if i < 0 {
			return nil
		}
		value = members[i].value
	}
	return value
}

// put sets a field, in its place if it has one and otherwise last, and removes
// its duplicates. It creates the parents that are missing or null.
func (r *record) put(path sdk.FieldPath, value []byte) error {
	if r.original[0] != '{' {
		return fmt.Errorf("the record is %s, not an object", kindOf(decode(r.original)))
	}
	changed, err := r.putIn(&r.members, path, 0, value)
	r.changed = r.changed || changed
	return err
}

func (r *record) putIn(members *object, path sdk.FieldPath, depth int, value []byte) (changed bool, err error) {
	name := path[depth]
	i := members.find(name)
	if i < 0 {
		key := r.keep(appendString(r.scratch, name))
		i, changed = len(*members), true
		*members = append(*members, member{key: key, value: r.null(), escaped: len(key) > len(name)+len(`""`)})
	}
	target := &(*members)[i]
	if depth == len(path)-1 {
		changed = changed || !bytes.Equal(target.value, value)
		target.value = value
		return members.removeAll(name, i+1) || changed, nil
	}
	if target.value[0] != '{' && target.value[0] != 'n' {
		return false, fmt.Errorf("%s is %s, not an object", path[:depth+1], kindOf(decode(target.value)))
	}
	inner := r.open(target.value, depth)
	if changed, err = r.putIn(inner, path, depth+1, value); changed {
		target.value = r.keep(inner.appendTo(r.scratch))
	}
	return changed, err
}

func (r *record) null() []byte { return r.keep(append(r.scratch, "null"...)) }

// remove takes out every copy of a field, under every copy of its parents: what
// is dropped for privacy must not survive as a duplicate.
func (r *record) remove(path sdk.FieldPath) {
	r.changed = r.removeIn(&r.members, path, 0) || r.changed
}

func (r *record) removeIn(members *object, path sdk.FieldPath, depth int) (changed bool) {
	if depth == len(path)-1 {
		return members.removeAll(path[depth], 0)
	}
	for i := range *members {
		if parent := &(*members)[i]; parent.is(path[depth]) {
			if inner := r.open(parent.value, depth); r.removeIn(inner, path, depth+1) {
				parent.value, changed = r.keep(inner.appendTo(r.scratch)), true
			}
		}
	}
	return changed
}

// removeAll removes the members of that name from an index on.
func (o *object) removeAll(name string, from int) (removed bool) {
	first := (*o)[from:].find(name)
	if first < 0 {
		return false
	}
	from += first
	rest := slices.DeleteFunc((*o)[from:], func(m member) bool { return m.is(name) })
	*o = (*o)[:from+len(rest)]
	return true
}
