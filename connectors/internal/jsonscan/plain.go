package jsonscan

import (
	"encoding/binary"
	"math/bits"
)

const (
	// A record shorter than plainSize can be read with no bounds checks, since masking
	// an offset into it changes nothing and proves it in range.
	plainSize = 8 << 10
	plainMask = plainSize - 1
)

// plainText and plainStops are the starts of the scanner's buffers.
type (
	plainText  [plainSize + 8]byte
	plainStops [plainSize + 4]uint32
)

func (t *plainText) at(i uint) byte     { return t[i&plainMask] }
func (t *plainText) word(i uint) uint64 { return binary.LittleEndian.Uint64(t[i&plainMask:]) }

func (t *plainText) afterSpace(i uint) uint {
	if t.at(i) == ' ' {
		i++
	}
	return i
}

func (t *plainText) afterDigits(i uint) uint {
	for ; ; i += 8 {
		if others := nonDigits(t.word(i)); others != 0 {
			return i + uint(bits.TrailingZeros64(others))/8
		}
	}
}

// plain reads a short record whose only spaces follow a colon or a comma, as nearly all
// do. It refuses nothing: it gives up on any other, and on one with more tokens than
// there is room for. Being one loop, it keeps its state in registers.
func (s *Scanner) plain() bool {
	text, stops := (*plainText)(s.Text[:len(plainText{})]), (*plainStops)(s.stops[:len(plainStops{})])
	tokens := s.Tokens[:min(cap(s.Tokens), MaxDepth)] // So nothing nests too deep.
	var (
		i, passed uint
		// open counts the tokens up to the innermost open container. Until that closes,
		// its Next has the same for the one around it.
		open   uint32
		closer byte
	)
	for n := range tokens {
		t, next := &tokens[n], uint32(n+1)
		if t.KeyStart, t.KeyEnd, t.Flags, t.KeyFlags = 0, 0, 0, 0; closer == '}' {
			if text.at(i) != '"' {
				return false
			}
			t.KeyStart, i, passed = uint32(i+1), uint(stops[passed&plainMask+1]), passed+2
			if uint16(text.word(i)) != '"'|':'<<8 {
				if i, passed = s.awkwardString(i, passed, &t.KeyFlags); i == failed || text.at(i+1) != ':' {
					return false
				}
			}
			t.KeyEnd, i = uint32(i), text.afterSpace(i+2)
		}

		t.Start = uint32(i)
		switch c := text.at(i); {
		case c == '"':
			t.Kind, i, passed = String, uint(stops[passed&plainMask+1]), passed+2
			if text.at(i) != '"' {
				if i, passed = s.awkwardString(i, passed, &t.Flags); i == failed {
					return false
				}
			}
			i++
		case c-'1' < 9:
			if t.Kind, i = Number, text.afterDigits(i+1); text.at(i) == '.' && text.at(i+1)-'0' <= 9 {
				i, t.Flags = text.afterDigits(i+2), Fraction
			}
			if text.at(i)|0x20 == 'e' {
				if i = s.number(uint(t.Start), &t.Flags); i == failed {
					return false
				}
			}
		case c|0x20 == '{':
			t.Kind = Array + Kind(c>>5&1) // That bit makes a bracket a brace.
			if i++; text.at(i) != c+2 {
				t.Next, open, closer = open, next, c+2
				continue
			}
			i++
		case text.word(i)<<24>>24 == 'f'|'a'<<8|'l'<<16|'s'<<24|'e'<<32:
			t.Kind, i = Bool, i+5
		case uint32(text.word(i)) == 't'|'r'<<8|'u'<<16|'e'<<24:
			t.Kind, i = Bool, i+4
		case uint32(text.word(i)) == 'n'|'u'<<8|'l'<<16|'l'<<24:
			t.Kind, i = Null, i+4
		default:
			if t.Kind, i = Number, s.number(i, &t.Flags); i == failed {
				return false
			}
		}

		for t.End, t.Next = uint32(i), next; open > 0 && text.at(i) == closer; {
			t, i = &tokens[open-1], i+1
			if open, t.End, t.Next = t.Next, uint32(i), next; open > 0 {
				closer = text.at(uint(tokens[open-1].Start)) + 2
			}
		}
		if open == 0 {
			s.Tokens = tokens[:next]
			return skipSpace(text[:], i) == uint(len(s.Text))
		}
		if text.at(i) != ',' {
			return false
		}
		i = text.afterSpace(i + 1)
	}
	return false
}

// awkwardString is restOfString for a caller that counts the stops itself, and has
// counted the one at i.
func (s *Scanner) awkwardString(i, passed uint, flags *Flags) (end, passedThen uint) {
	s.passed = passed - 1
	end = s.restOfString(i, flags)
	return end, s.passed + 1
}
