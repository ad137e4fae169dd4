package column

import (
	"slices"
	"time"

	"github.com/logchute/logchute/connectors/internal/jsonscan"
	"github.com/logchute/logchute/plugins/sdk"
)

// Record is a parsed JSON value. The zero value is ready for Parse, and reusing
// it for record after record allocates nothing.
type Record struct {
	jsonscan.Scanner
	// unescaped holds the strings that had to be decoded.
	unescaped []byte
}

// Parse reads data, which must be exactly one JSON value, and keeps no reference
// to it. The error is a *[jsonscan.SyntaxError].
func (r *Record) Parse(data []byte) error {
	r.unescaped = r.unescaped[:0]
	return r.Scan(data)
}

// Value is a value within a Record, valid until the next Parse.
type Value struct {
	record *Record
	token  *jsonscan.Token // nil if the field is missing
}

// Lookup finds a field by its path through objects. Of duplicate keys it takes
// the first, as Append does.
func (r *Record) Lookup(path sdk.FieldPath) Value {
	if len(r.Tokens) == 0 {
		return Value{}
	}
	at := uint32(0)
	for _, name := range path {
		parent := &r.Tokens[at]
		if parent.Kind != jsonscan.Object {
			return Value{}
		}
		for at++; at < parent.Next && !r.hasKey(&r.Tokens[at], name); {
			at = r.Tokens[at].Next
		}
		if at == parent.Next {
			return Value{}
		}
	}
	return Value{r, &r.Tokens[at]}
}

// Kind returns the value's kind. A missing field is null.
func (v Value) Kind() jsonscan.Kind {
	if v.token == nil {
		return jsonscan.Null
	}
	return v.token.Kind
}

// Text returns a string's contents, any other value as the record spells it,
// and nil for null. It is valid until the next Parse.
func (v Value) Text() []byte {
	switch v.Kind() {
	case jsonscan.Null:
		return nil
	case jsonscan.String:
		return v.record.contents(v.token)
	}
	return v.record.verbatim(v.token)
}

// Rescue has Append keep this partition field's value in _rescued. It is for a
// value that its folder's name does not preserve.
func (v Value) Rescue() {
	if v.token != nil {
		v.token.Flags |= jsonscan.Marked
	}
}

// Time returns the instant, in UTC, of a string that would land as a timestamp.
func (v Value) Time() (time.Time, bool) {
	if v.Kind() != jsonscan.String {
		return time.Time{}, false
	}
	micros, ok := ParseTimestamp(v.Text())
	return time.UnixMicro(micros).UTC(), ok
}

// padded returns the record's text with the room after it.
func (r *Record) padded() []byte { return r.Text[:cap(r.Text)] }

func (r *Record) verbatim(t *jsonscan.Token) []byte { return r.Text[t.Start:t.End] }

func (r *Record) contents(t *jsonscan.Token) []byte {
	text := r.Text[t.Start+1 : t.End-1]
	if t.Flags&jsonscan.Escaped != 0 {
		return r.unescape(text)
	}
	return text
}

func (r *Record) key(t *jsonscan.Token) []byte {
	text := r.Text[t.KeyStart:t.KeyEnd]
	if t.KeyFlags != 0 {
		return r.unescape(text)
	}
	return text
}

// unescape returns a result that is valid until the next Parse.
func (r *Record) unescape(text []byte) []byte {
	start := len(r.unescaped)
	r.unescaped = jsonscan.AppendUnescaped(r.unescaped, text)
	return r.unescaped[start:]
}

func (r *Record) hasKey(t *jsonscan.Token, name string) bool {
	return string(r.key(t)) == name && t.KeyFlags&jsonscan.LoneSurrogate == 0
}

// hasLoneSurrogate reports whether a value has one in any string or inner key.
func (r *Record) hasLoneSurrogate(at uint32) bool {
	t := &r.Tokens[at]
	return r.Surrogates && (t.Flags&jsonscan.LoneSurrogate != 0 || slices.ContainsFunc(r.Tokens[at+1:t.Next], func(inner jsonscan.Token) bool {
		return (inner.Flags|inner.KeyFlags)&jsonscan.LoneSurrogate != 0
	}))
}

// hollow reports whether a value holds only nulls and empty containers, and so
// says nothing about a column's type.
func (r *Record) hollow(at uint32) bool {
	for _, t := range r.Tokens[at:r.Tokens[at].Next] {
		if t.Kind != jsonscan.Null && t.Kind != jsonscan.Array && t.Kind != jsonscan.Object {
			return false
		}
	}
	return true
}
