package spec

import (
	"encoding/json"
	"iter"
	"maps"
	"slices"
	"strconv"
)

// value is a node that fits its option. One that is absent, or does not fit, is
// nil, and nil reads as empty: a mistake is reported once, and the checks that
// follow pass over it.
type value struct {
	at place
	// label is the keys that lead here from the connector: flush.every.
	label string
	// data is a string, bool, int64, []*value or map[string]*value.
	data any

	// Of a single value: what the file says, and what variables made of it.
	typed, text   string
	substitutions []substitution
	secret        bool
}

func as[T any](v *value) (data T) {
	if v != nil {
		data, _ = v.data.(T)
	}
	return data
}

func (v *value) string() string            { return as[string](v) }
func (v *value) int() int64                { return as[int64](v) }
func (v *value) items() []*value           { return as[[]*value](v) }
func (v *value) fields() map[string]*value { return as[map[string]*value](v) }
func (v *value) field(key string) *value   { return v.fields()[key] }

// find follows keys and list indexes as far as they lead, and reports whether
// that was all the way.
func (v *value) find(path []string) (*value, bool) {
	for _, step := range path {
		next := v.field(step)
		if i, err := strconv.Atoi(step); err == nil && 0 <= i && i < len(v.items()) {
			next = v.items()[i]
		}
		if next == nil {
			return v, false
		}
		v = next
	}
	return v, true
}

// all yields v and every value inside it, in a fixed order.
func (v *value) all() iter.Seq[*value] {
	return func(yield func(*value) bool) {
		for queue := []*value{v}; len(queue) > 0 && yield(queue[0]); queue = queue[1:] {
			queue = append(queue, queue[0].items()...)
			for _, key := range slices.Sorted(maps.Keys(queue[0].fields())) {
				queue = append(queue, queue[0].field(key))
			}
		}
	}
}

// MarshalJSON writes the form that a connector decodes.
func (v *value) MarshalJSON() ([]byte, error) { return json.Marshal(v.data) }
