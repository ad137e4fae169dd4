package jsonscan

import (
	"encoding/binary"
	"fmt"
	"math/bits"
	"slices"
	"unicode/utf8"
)

const (
	// MaxDepth is how deep values may nest.
	MaxDepth = 1000
	// Padding is how many bytes may be read past the end of [Scanner.Text].
	Padding = 2 * blockSize
	// maxSize keeps offsets, and the sizes of Parquet pages, within 32 bits.
	maxSize = 256 << 20
	// failed is what the scanner's methods return, in place of the offset after
	// what they read, once they have set Scanner.err.
	failed = 0
)

// Scanner holds the last record scanned. The zero value is ready, and reusing it
// for record after record allocates nothing.
type Scanner struct {
	// Text is a copy of the record. Its capacity has [Padding] to spare, so that
	// any part of it can be read in whole words.
	Text []byte
	// Tokens has one token for each value, in the order in which they start.
	Tokens []Token
	// Surrogates is set if any string or key has a lone surrogate.
	Surrogates bool

	// stops has the offsets at which reading a string has to stop, of which the first
	// few have been passed.
	stops  []uint32
	passed uint
	err    *SyntaxError
}

// Scan reads data, which must be exactly one JSON value (RFC 8259). The error is
// a *SyntaxError, and leaves no tokens.
func (s *Scanner) Scan(data []byte) error {
	s.Tokens, s.Surrogates = s.Tokens[:0], false
	if len(data) > maxSize {
		return &SyntaxError{Offset: maxSize, Problem: "the record is larger than 256 MiB"}
	}
	if len(data)+Padding > cap(s.Text) {
		s.Text = slices.Grow(s.Text[:0], max(len(data), plainSize)+Padding)
	}
	// A zero is valid nowhere, so the one after the record spares every test for its end.
	text := s.Text[:len(data)&^(blockSize-1)+blockSize]
	text[copy(text, data)] = 0
	s.Text = text[:len(data)]
	s.listStops(text)
	if len(data) < plainSize && s.plain() {
		return nil
	}
	s.Tokens, s.passed = s.Tokens[:0], 0
	if s.values(0, endOfRecord, 0) == failed {
		s.Tokens = s.Tokens[:0]
		return s.err
	}
	return nil
}

// endOfRecord closes the outermost value.
const endOfRecord = 0

// values reads the contents of an object, an array or the record itself, and then
// its closer.
func (s *Scanner) values(i uint, closer byte, depth int) uint {
	text := s.Text[:cap(s.Text)]
	for ; ; i++ {
		if i = s.value(i, closer == '}', depth); i == failed {
			return failed
		}
		if i = skipSpace(text, i); text[i] == closer && closer != endOfRecord {
			return i + 1
		} else if text[i] != ',' || closer == endOfRecord {
			return s.end(i, closer)
		}
	}
}

// value reads any value, after its key if it has one.
func (s *Scanner) value(i uint, keyed bool, depth int) uint {
	text, self := s.Text[:cap(s.Text)], len(s.Tokens)
	s.Tokens = append(s.Tokens, Token{})
	t := &s.Tokens[self]
	if i = skipSpace(text, i); keyed {
		if text[i] != '"' {
			return s.expected(i, "a key in double quotes")
		}
		t.KeyStart = uint32(i + 1)
		if i = s.nextStop(i + 1); text[i] != '"' {
			if i = s.restOfString(i, &t.KeyFlags); i == failed {
				return failed
			}
		}
		t.KeyEnd = uint32(i)
		if i = skipSpace(text, i+1); text[i] != ':' {
			return s.expected(i, "':'")
		}
		i = skipSpace(text, i+1)
	}

	switch t.Start = uint32(i); text[i] {
	case '"':
		if i = s.nextStop(i + 1); text[i] != '"' {
			if i = s.restOfString(i, &t.Flags); i == failed {
				return failed
			}
		}
		t.Kind, i = String, i+1
	case '{', '[':
		i = s.container(t, i, depth+1)
		t = &s.Tokens[self]
	default:
		i = s.otherScalar(t, i)
	}
	t.End, t.Next = uint32(i), uint32(len(s.Tokens))
	return i
}

// container reads an object or an array from its opener.
func (s *Scanner) container(t *Token, i uint, depth int) uint {
	if depth > MaxDepth {
		return s.fail(i, fmt.Sprintf("values nest more than %d deep", MaxDepth))
	}
	text := s.Text[:cap(s.Text)]
	closer := text[i] + 2 // So it is for both, in ASCII.
	if t.Kind = Array; closer == '}' {
		t.Kind = Object
	}
	if i = skipSpace(text, i+1); text[i] == closer {
		return i + 1
	}
	return s.values(i, closer, depth)
}

// end is for values that neither go on nor close, which suits only the record's own.
func (s *Scanner) end(i uint, closer byte) uint {
	switch {
	case closer != endOfRecord:
		return s.expected(i, fmt.Sprintf("',' or '%c'", closer))
	case i < uint(len(s.Text)):
		return s.expected(i, "the end of the record")
	}
	return i
}

// otherScalar reads a word or a number.
func (s *Scanner) otherScalar(t *Token, i uint) uint {
	var word string
	switch c := s.at(i); {
	case c == 'n':
		word = "null"
	case c == 't':
		t.Kind, word = Bool, "true"
	case c == 'f':
		t.Kind, word = Bool, "false"
	case c == '-' || c-'0' <= 9:
		t.Kind = Number
		return s.number(i, &t.Flags)
	default:
		return s.expected(i, "a value")
	}
	for j := range uint(len(word)) {
		if s.at(i+j) != word[j] {
			return s.expected(i+j, "the rest of "+word)
		}
	}
	return i + uint(len(word))
}

func (s *Scanner) number(i uint, flags *Flags) uint {
	if s.at(i) == '-' {
		i++
	}
	end := s.digits(i)
	switch {
	case end == failed:
		return failed
	case end > i+1 && s.at(i) == '0':
		return s.fail(i, "a number cannot have a leading zero")
	}
	if i = end; s.at(i) == '.' {
		*flags = Fraction
		if i = s.digits(i + 1); i == failed {
			return failed
		}
	}
	if s.at(i)|0x20 != 'e' {
		return i
	}
	*flags |= Exponent
	if i++; s.at(i) == '+' || s.at(i) == '-' {
		i++
	}
	return s.digits(i)
}

// digits reads at least one.
func (s *Scanner) digits(i uint) uint {
	if end := skipDigits(s.Text[:cap(s.Text)], i); end > i {
		return end
	}
	return s.expected(i, "a digit")
}

func skipDigits(text []byte, i uint) uint {
	for ; ; i += 8 {
		if others := nonDigits(binary.LittleEndian.Uint64(text[i : i+8])); others != 0 {
			return i + uint(bits.TrailingZeros64(others))/8
		}
	}
}

// nonDigits has its lowest bit in the first byte of word that is no digit.
func nonDigits(word uint64) uint64 {
	const ones = 0x0101010101010101
	// A digit leaves a value below ten, which alone stays below 0x80 with 0x76 added.
	word ^= ones * '0'
	return (word + ones*0x76 | word) & (ones * 0x80)
}

func skipSpace(text []byte, i uint) uint {
	const spaces = uint64(1<<' ' | 1<<'\t' | 1<<'\n' | 1<<'\r')
	for text[i] <= ' ' && spaces>>text[i]&1 != 0 {
		i++
	}
	return i
}

// at returns a byte of the record, or the zero after it.
func (s *Scanner) at(i uint) byte { return s.Text[:cap(s.Text)][i] }

func (s *Scanner) expected(i uint, what string) uint {
	found := "the end of the record"
	if i < uint(len(s.Text)) {
		if c, size := utf8.DecodeRune(s.Text[i:]); c == utf8.RuneError && size == 1 {
			found = fmt.Sprintf("the byte %#02x", s.Text[i])
		} else {
			found = fmt.Sprintf("%q", c)
		}
	}
	return s.fail(i, "expected "+what+", found "+found)
}

func (s *Scanner) fail(i uint, problem string) uint {
	s.err = &SyntaxError{Offset: int(i), Problem: problem}
	return failed
}
