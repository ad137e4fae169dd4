package column

import (
	"slices"
	"time"

	"github.com/logchute/logchute/plugins/sdk"
)

// ValueKind is the kind of a JSON value.
type ValueKind uint8

// The kinds of JSON value. A missing field is a NullValue.
const (
	NullValue ValueKind = iota
	BoolValue
	NumberValue
	StringValue
	ArrayValue
	ObjectValue
)

// Record is a parsed JSON value. The zero value is ready for Parse, and reusing
// it for record after record allocates nothing.
type Record struct {
	data []byte
	// tokens has one token for each value, in the order in which they start.
	tokens []token
	// text holds the strings that had to be unescaped.
	text []byte
	// surrogates is set if any string or key has a lone surrogate.
	surrogates bool
	err        *SyntaxError

	guesses guesses
}

// token locates one value in the record, with its key if it is in an object.
type token struct {
	// bits is a Boolean as 0 or 1, or a number flagged smallInt or smallFloat.
	bits             uint64
	keyStart, keyEnd uint32 // inside the quotes
	start, end       uint32 // a string's quotes included
	next             uint32 // the token after all that this value contains
	kind             ValueKind
	flags, keyFlags  flags
}

type flags uint8

const (
	escaped       flags = 1 << iota // a string with a backslash
	loneSurrogate                   // a string that UTF-8 cannot hold
	fractional                      // a number with a point or an exponent
	smallInt                        // a number whose bits are an int64
	smallFloat                      // a number whose bits are a float64
	keep                            // marked by Value.Rescue
)

// Value is a value within a Record, valid until the next Parse.
type Value struct {
	record *Record
	token  *token // nil if the field is missing
}

// Lookup finds a field by its path through objects. Of duplicate keys it takes
// the first, as Append does.
func (r *Record) Lookup(path sdk.FieldPath) Value {
	if len(r.tokens) == 0 {
		return Value{}
	}
	at := uint32(0)
	for _, name := range path {
		parent := &r.tokens[at]
		if parent.kind != ObjectValue {
			return Value{}
		}
		for at++; at < parent.next && !r.hasKey(&r.tokens[at], name); {
			at = r.tokens[at].next
		}
		if at == parent.next {
			return Value{}
		}
	}
	return Value{r, &r.tokens[at]}
}

// Kind returns the value's kind.
func (v Value) Kind() ValueKind {
	if v.token == nil {
		return NullValue
	}
	return v.token.kind
}

// Text returns a string's contents, any other value as the record spells it,
// and nil for null. It is valid until the next Parse.
func (v Value) Text() []byte {
	switch v.Kind() {
	case NullValue:
		return nil
	case StringValue:
		return v.record.contents(v.token)
	}
	return v.record.verbatim(v.token)
}

// Rescue has Append keep this partition field's value in _rescued. It is for a
// value that its folder's name does not preserve.
func (v Value) Rescue() {
	if v.token != nil {
		v.token.flags |= keep
	}
}

// Time returns the instant, in UTC, of a string that would land as a timestamp.
func (v Value) Time() (time.Time, bool) {
	if v.Kind() != StringValue {
		return time.Time{}, false
	}
	micros, ok := ParseTimestamp(v.Text())
	return time.UnixMicro(micros).UTC(), ok
}

func (r *Record) verbatim(t *token) []byte { return r.data[t.start:t.end] }

func (r *Record) contents(t *token) []byte {
	text := r.data[t.start+1 : t.end-1]
	if t.flags&escaped != 0 {
		return r.unescape(text)
	}
	return text
}

func (r *Record) key(t *token) []byte {
	text := r.data[t.keyStart:t.keyEnd]
	if t.keyFlags != 0 {
		return r.unescape(text)
	}
	return text
}

func (r *Record) hasKey(t *token, name string) bool {
	return string(r.key(t)) == name && t.keyFlags&loneSurrogate == 0
}

// hasLoneSurrogate reports whether a value has one in any string or inner key.
func (r *Record) hasLoneSurrogate(at uint32) bool {
	t := &r.tokens[at]
	return r.surrogates && (t.flags&loneSurrogate != 0 || slices.ContainsFunc(r.tokens[at+1:t.next], func(inner token) bool {
		return (inner.flags|inner.keyFlags)&loneSurrogate != 0
	}))
}

// hollow reports whether a value holds only nulls and empty containers, and so
// says nothing about a column's type.
func (r *Record) hollow(at uint32) bool {
	for _, t := range r.tokens[at:r.tokens[at].next] {
		if t.kind != NullValue && t.kind != ArrayValue && t.kind != ObjectValue {
			return false
		}
	}
	return true
}
