package column

import (
	"fmt"
	"unicode/utf8"
)

const (
	// maxRecordDepth bounds the scanner's recursion.
	maxRecordDepth = 1000
	// maxRecordSize keeps offsets, and the sizes of pages, within 32 bits.
	maxRecordSize = 256 << 20
	// failed is what the scanner's methods return, in place of the offset after
	// what they read, once they have set Record.err.
	failed = -1
)

// SyntaxError says why a record is not one JSON value in UTF-8.
type SyntaxError struct {
	// Offset counts the bytes before the fault.
	Offset  int
	Problem string
}

func (e *SyntaxError) Error() string {
	return fmt.Sprintf("invalid JSON at byte %d: %s", e.Offset, e.Problem)
}

// Parse reads data, which must be exactly one JSON value (RFC 8259), and which
// must not change while the record is in use. The error is a *SyntaxError.
func (r *Record) Parse(data []byte) error {
	r.guesses.startRecord()
	r.data, r.tokens, r.text, r.surrogates, r.err = data, r.tokens[:0], r.text[:0], false, nil
	if len(data) > maxRecordSize {
		r.fail(maxRecordSize, "the record is larger than 256 MiB")
	} else if i := r.scanValue(r.newToken(), 0, 0, 0); i != failed {
		if i = skipSpace(data, i); i == len(data) {
			return nil
		}
		r.expected(i, "the end of the record")
	}
	r.tokens = r.tokens[:0]
	return r.err
}

// newToken returns a pointer that is good until the next call.
func (r *Record) newToken() *token {
	r.tokens = append(r.tokens, token{})
	return &r.tokens[len(r.tokens)-1]
}

// scanValue reads the value at offset i, or after spaces there, into t, which
// is the newest token. If it has members, guess indexes the first one's lead.
func (r *Record) scanValue(t *token, i, depth int, guess uint8) int {
	data := r.data
	if i = skipSpace(data, i); i >= len(data) {
		return r.expected(i, "a value")
	}
	t.start, t.next = uint32(i), uint32(len(r.tokens))
	switch c := data[i]; {
	case c == '"':
		t.kind = StringValue
		i, t.flags = r.scanString(i + 1)
	case isDigit(c) || c == '-':
		t.kind = NumberValue
		i = r.scanNumber(t, i)
	case c == 't':
		t.kind, t.bits = BoolValue, 1
		i = r.scanWord(i, "true")
	case c == 'f':
		t.kind = BoolValue
		i = r.scanWord(i, "false")
	case c == 'n':
		i = r.scanWord(i, "null")
	case c == '{' || c == '[':
		if depth == maxRecordDepth {
			return r.fail(i, fmt.Sprintf("values nest more than %d deep", maxRecordDepth))
		}
		self := len(r.tokens) - 1
		if c == '{' {
			t.kind = ObjectValue
			i = r.scanObject(i, depth+1, guess)
		} else {
			t.kind = ArrayValue
			i = r.scanArray(i+1, depth+1, guess)
		}
		t = &r.tokens[self]
		t.next = uint32(len(r.tokens))
	default:
		return r.expected(i, "a value")
	}
	t.end = uint32(i)
	return i
}

// scanObject reads an object from its opening brace.
func (r *Record) scanObject(i, depth int, guess uint8) int {
	data := r.data
	if end := skipSpace(data, i+1); at(data, end, '}') {
		return end + 1
	}
	for {
		// Here i is at the brace or at a comma, and a lead starts with either.
		t, l := r.newToken(), &r.guesses.leads[guess]
		if r.guesses.pause == 0 && len(data)-i >= maxPatternSize && l.starts((*[maxPatternSize]byte)(data[i:])) {
			r.guesses.score++
			t.keyStart, t.keyEnd = uint32(i)+uint32(l.keyStart), uint32(i)+uint32(l.keyEnd)
			i += int(l.size)
		} else if i = r.scanLead(t, i, l); i == failed {
			return failed
		}
		guess = l.next
		if i = r.scanValue(t, i, depth, ^guess); i == failed {
			return failed
		}
		if at(data, i, ',') {
			continue
		}
		if i = skipSpace(data, i); at(data, i, '}') {
			return i + 1
		}
		if !at(data, i, ',') {
			return r.expected(i, "',' or '}'")
		}
	}
}

// scanLead reads from a brace or comma to the next value, and has l remember it.
func (r *Record) scanLead(t *token, start int, l *lead) int {
	data := r.data
	i := skipSpace(data, start+1)
	if !at(data, i, '"') {
		return r.expected(i, "a key in double quotes")
	}
	t.keyStart = uint32(i + 1)
	if i, t.keyFlags = r.scanString(i + 1); i == failed {
		return failed
	}
	t.keyEnd = uint32(i - 1)
	if i = skipSpace(data, i); !at(data, i, ':') {
		return r.expected(i, "':'")
	}
	if i = skipSpace(data, i+1); r.guesses.pause == 0 {
		r.guesses.score--
		l.learn(data, start, i, t)
	}
	return i
}

func (r *Record) scanArray(i, depth int, guess uint8) int {
	data := r.data
	if i = skipSpace(data, i); at(data, i, ']') {
		return i + 1
	}
	for {
		if i = r.scanValue(r.newToken(), i, depth, guess); i == failed {
			return failed
		}
		switch i = skipSpace(data, i); {
		case at(data, i, ','):
			i++
		case at(data, i, ']'):
			return i + 1
		default:
			return r.expected(i, "',' or ']'")
		}
	}
}

func (r *Record) scanWord(i int, word string) int {
	for n := range len(word) {
		if !at(r.data, i+n, word[n]) {
			return r.expected(i+n, "the rest of "+word)
		}
	}
	return i + len(word)
}

func at(data []byte, i int, c byte) bool { return uint(i) < uint(len(data)) && data[i] == c }

func isDigit(c byte) bool { return c-'0' <= 9 }

func skipSpace(data []byte, i int) int {
	const spaces = uint64(1<<' ' | 1<<'\t' | 1<<'\n' | 1<<'\r')
	for uint(i) < uint(len(data)) && data[i] <= ' ' && spaces>>data[i]&1 != 0 {
		i++
	}
	return i
}

func (r *Record) expected(i int, what string) int {
	found := "the end of the record"
	if i < len(r.data) {
		if c, size := utf8.DecodeRune(r.data[i:]); c == utf8.RuneError && size == 1 {
			found = fmt.Sprintf("the byte %#02x", r.data[i])
		} else {
			found = fmt.Sprintf("%q", c)
		}
	}
	return r.fail(i, "expected "+what+", found "+found)
}

func (r *Record) fail(i int, problem string) int {
	r.err = &SyntaxError{Offset: i, Problem: problem}
	return failed
}
