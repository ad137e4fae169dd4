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

	// stops has a bit for each byte of Text and of its padding.
	stops []byte
	err   *SyntaxError
}

// Scan reads data, which must be exactly one JSON value (RFC 8259). The error is
// a *SyntaxError, and leaves no tokens.
func (s *Scanner) Scan(data []byte) error {
	s.Tokens, s.Surrogates = s.Tokens[:0], false
	if len(data) > maxSize {
		return &SyntaxError{Offset: maxSize, Problem: "the record is larger than 256 MiB"}
	}
	if len(data)+Padding > cap(s.Text) {
		s.Text = slices.Grow(s.Text[:0], len(data)+Padding)
		s.stops = make([]byte, cap(s.Text)/8+1)
	}
	// A zero is valid nowhere, so the one after the record spares every test for its end.
	text := s.Text[:len(data)&^(blockSize-1)+blockSize]
	text[copy(text, data)] = 0
	s.Text = text[:len(data)]
	markStops(s.stops, text)
	if s.values(0, endOfRecord, 0) == failed {
		s.Tokens = s.Tokens[:0]
		return s.err
	}
	return nil
}

// endOfRecord closes the outermost value.
const endOfRecord = 0

// values reads the contents of an object, an array or the record itself, and then
// its closer. What is common is written out here, as a call would cost more than it.
func (s *Scanner) values(i uint, closer byte, depth int) uint {
	text, stops := s.Text[:cap(s.Text)], s.stops
	for {
		s.Tokens = append(s.Tokens, Token{})
		t := &s.Tokens[len(s.Tokens)-1]
		t.Next = uint32(len(s.Tokens))

		if closer == '}' {
			if text[i] != '"' {
				if i = skipSpace(text, i); text[i] != '"' {
					return s.expected(i, "a key in double quotes")
				}
			}
			t.KeyStart = uint32(i + 1)
			if i = nextStop(stops, i+1); text[i] != '"' {
				if i = s.restOfString(i, &t.KeyFlags); i == failed {
					return failed
				}
			}
			t.KeyEnd = uint32(i)
			if i++; text[i] != ':' {
				if i = skipSpace(text, i); text[i] != ':' {
					return s.expected(i, "':'")
				}
			}
			i++
		}

		i = skipSpace(text, i)
		t.Start = uint32(i)
		switch c := text[i]; {
		case c == '"':
			t.Kind = String
			if i = nextStop(stops, i+1); text[i] != '"' {
				if i = s.restOfString(i, &t.Flags); i == failed {
					return failed
				}
			}
			i++
		case c-'1' < 9:
			t.Kind = Number
			if i = skipDigits(text, i+1); text[i] > ',' && text[i] != closer {
				i = s.restOfNumber(i, &t.Flags)
			}
		case c|0x20 == '{':
			self := len(s.Tokens) - 1
			i = s.container(t, i, depth+1)
			t = &s.Tokens[self]
			t.Next = uint32(len(s.Tokens))
		default:
			i = s.otherScalar(t, i)
		}
		if i == failed {
			return failed
		}
		t.End = uint32(i)

		if text[i] != ',' || closer == endOfRecord {
			if i = skipSpace(text, i); text[i] != ',' || closer == endOfRecord {
				return s.close(i, closer)
			}
		}
		i++
	}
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

func (s *Scanner) close(i uint, closer byte) uint {
	switch {
	case closer == endOfRecord && i < uint(len(s.Text)):
		return s.expected(i, "the end of the record")
	case s.at(i) != closer:
		return s.expected(i, fmt.Sprintf("',' or '%c'", closer))
	}
	return i + 1
}

// otherScalar reads a word, or a number that starts with a sign or a zero.
func (s *Scanner) otherScalar(t *Token, i uint) uint {
	text := s.Text[:cap(s.Text)]
	var word string
	switch text[i] {
	case 'n':
		if word = "null"; string(text[i:i+4]) == "null" {
			return i + 4
		}
	case 't':
		if t.Kind, word = Bool, "true"; string(text[i:i+4]) == "true" {
			return i + 4
		}
	case 'f':
		if t.Kind, word = Bool, "false"; string(text[i:i+5]) == "false" {
			return i + 5
		}
	case '-', '0':
		t.Kind = Number
		return s.number(i, &t.Flags)
	default:
		return s.expected(i, "a value")
	}
	for rest := word; text[i] == rest[0]; rest = rest[1:] {
		i++
	}
	return s.expected(i, "the rest of "+word)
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
	return s.restOfNumber(end, flags)
}

// restOfNumber reads any fraction and exponent.
func (s *Scanner) restOfNumber(i uint, flags *Flags) uint {
	if s.at(i) == '.' {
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
	const ones = 0x0101010101010101
	for ; ; i += 8 {
		// A digit leaves a value below ten, which alone stays below 0x80 with 0x76 added.
		word := binary.LittleEndian.Uint64(text[i:i+8]) ^ ones*'0'
		if others := (word + ones*0x76 | word) & (ones * 0x80); others != 0 {
			return i + uint(bits.TrailingZeros64(others))/8
		}
	}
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
