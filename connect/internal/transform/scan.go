package transform

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math/bits"
	"strings"
	"unicode/utf8"
)

// maxDepth keeps recursion within the stack. It is encoding/json's limit too.
const maxDepth = 10_000

// scanner checks JSON text and finds where its values are. A method that
// returns false has stopped at the byte that is wrong.
type scanner struct {
	text  []byte
	at    int
	depth int
}

// scan checks that text is one JSON value. If that is an object, its members are
// appended to into.
func scan(text []byte, into object) (object, error) {
	s := scanner{text: text}
	var ok bool
	if s.next() == '{' {
		ok = s.object(&into)
	} else {
		ok = s.value()
	}
	if ok {
		s.next()
	}
	switch {
	case s.depth > maxDepth:
		return into, fmt.Errorf("nested more than %d deep", maxDepth)
	case s.at < len(text):
		return into, fmt.Errorf("not valid JSON: unexpected %q at byte %d", text[s.at:s.at+1], s.at+1)
	case !ok:
		return into, fmt.Errorf("not valid JSON: it ends early, after %d bytes", len(text))
	}
	return into, nil
}

// peek returns the byte at hand, or zero at the end.
func (s *scanner) peek() byte {
	if s.at < len(s.text) {
		return s.text[s.at]
	}
	return 0
}

// next is peek after any white space.
func (s *scanner) next() byte {
	for ; s.at < len(s.text); s.at++ {
		if c := s.text[s.at]; c > ' ' || c != ' ' && c != '\n' && c != '\t' && c != '\r' {
			return c
		}
	}
	return 0
}

// take passes over white space, and then c if it is there.
func (s *scanner) take(c byte) bool {
	if s.next() != c {
		return false
	}
	s.at++
	return true
}

// takeAny passes over the byte at hand if it is one of set.
func (s *scanner) takeAny(set string) bool {
	if strings.IndexByte(set, s.peek()) < 0 {
		return false
	}
	s.at++
	return true
}

func (s *scanner) value() bool {
	switch s.next() {
	case '"':
		_, ok := s.string()
		return ok
	case '{':
		return s.object(nil)
	case '[':
		return s.array()
	case 't':
		return s.word("true")
	case 'f':
		return s.word("false")
	case 'n':
		return s.word("null")
	default:
		return s.number()
	}
}

func (s *scanner) object(members *object) bool {
	if !s.enter() {
		return false
	}
	for more := s.next() != '}'; more; more = s.take(',') {
		if s.next() != '"' {
			return false
		}
		start := s.at
		escaped, ok := s.string()
		key := s.text[start:s.at]
		if !ok || !s.take(':') {
			return false
		}
		s.next()
		start = s.at
		if !s.value() {
			return false
		}
		if members != nil {
			*members = append(*members, member{key: key, value: s.text[start:s.at], escaped: escaped})
		}
	}
	return s.leave('}')
}

func (s *scanner) array() bool {
	if !s.enter() {
		return false
	}
	for more := s.next() != ']'; more; more = s.take(',') {
		if !s.value() {
			return false
		}
	}
	return s.leave(']')
}

func (s *scanner) enter() bool {
	s.at++
	s.depth++
	return s.depth <= maxDepth
}

func (s *scanner) leave(bracket byte) bool {
	s.depth--
	return s.take(bracket)
}

func (s *scanner) string() (escaped, ok bool) {
	for s.at++; ; {
		s.at = skipPlain(s.text, s.at)
		switch c := s.peek(); {
		case c == '"':
			s.at++
			return escaped, true
		case c == '\\':
			if escaped = true; !s.escape() {
				return escaped, false
			}
		case c < ' ':
			return escaped, false
		default:
			r, size := utf8.DecodeRune(s.text[s.at:])
			if r == utf8.RuneError && size == 1 {
				return escaped, false
			}
			s.at += size
		}
	}
}

// skipPlain passes over a string's ASCII eight bytes at a time, up to a quote, a
// backslash or a control character. It leaves the text's last few bytes.
func skipPlain(text []byte, at int) int {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	for ; at+8 <= len(text); at += 8 {
		word := binary.LittleEndian.Uint64(text[at:])
		// A borrow can mark a byte wrongly only after one that is marked rightly.
		if marks := (word | (word - ' '*ones) | ((word ^ '"'*ones) - ones) | ((word ^ '\\'*ones) - ones)) & highs; marks != 0 {
			return at + bits.TrailingZeros64(marks)/8
		}
	}
	return at
}

func (s *scanner) escape() bool {
	s.at++
	if !s.takeAny("u") {
		return s.takeAny(`"\/bfnrt`)
	}
	for range 4 {
		if !s.takeAny("0123456789abcdefABCDEF") {
			return false
		}
	}
	return true
}

func (s *scanner) number() bool {
	if s.peek() == '-' {
		s.at++
	}
	if s.peek() == '0' {
		s.at++
	} else if !s.digits() {
		return false
	}
	if s.peek() == '.' {
		if s.at++; !s.digits() {
			return false
		}
	}
	if c := s.peek(); c == 'e' || c == 'E' {
		s.at++
		s.takeAny("+-")
		return s.digits()
	}
	return true
}

func (s *scanner) digits() bool {
	start, end := s.at, s.at
	for end < len(s.text) && s.text[end]-'0' <= 9 {
		end++
	}
	s.at = end
	return end > start
}

func (s *scanner) word(word string) bool {
	if !bytes.HasPrefix(s.text[s.at:], []byte(word)) {
		return false
	}
	s.at += len(word)
	return true
}
