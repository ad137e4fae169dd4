package jsonscan

import (
	"encoding/binary"
	"math/bits"
	"slices"
)

const (
	// A record shorter than plainSize can be read with no bounds checks, since masking
	// an offset into it changes nothing and proves it in range.
	plainSize = 8 << 10
	plainMask = plainSize - 1
	plainRun  = 64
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

// plainMembers reads an object's members for as long as they are of the commonest
// forms, and refuses nothing: it stops before any other member, or else after a value
// that no comma follows. Having no calls, it keeps its state in registers.
func (s *Scanner) plainMembers(i uint) (_ uint, afterValue bool) {
	if cap(s.Tokens)-len(s.Tokens) < plainRun {
		s.Tokens = slices.Grow(s.Tokens, plainRun)
	}
	s.nextStop(i)
	count, passed := len(s.Tokens), s.passed
	text, stops := (*plainText)(s.Text[:len(plainText{})]), (*plainStops)(s.stops[:len(plainStops{})])
	tokens := (*[plainRun]Token)(s.Tokens[count : count+plainRun])
members:
	for n := range tokens {
		// The next stops are the quotes of the key, and of the value if it is a string.
		t, quotes := &tokens[n], (*[4]uint32)(stops[passed&plainMask:])
		if text.at(text.afterSpace(i)) != '"' || uint16(text.word(uint(quotes[1]))) != '"'|':'<<8 {
			break
		}
		t.KeyStart, t.KeyEnd = quotes[0]+1, quotes[1]
		at := text.afterSpace(uint(quotes[1]) + 2)
		t.Start, t.Flags, t.KeyFlags = uint32(at), 0, 0

		switch c := text.at(at); {
		case c == '"':
			if at = uint(quotes[3]) + 1; text.at(at-1) != '"' {
				break members
			}
			t.Kind, passed = String, passed+2
		case c-'1' < 9:
			if at = text.afterDigits(at + 1); text.at(at) == '.' && text.at(at+1)-'0' <= 9 {
				at, t.Flags = text.afterDigits(at+2), Fraction
			}
			if text.at(at)|0x20 == 'e' || text.at(at) == '.' {
				break members
			}
			t.Kind = Number
		case text.word(at)<<24>>24 == 'f'|'a'<<8|'l'<<16|'s'<<24|'e'<<32:
			at, t.Kind = at+5, Bool
		case uint32(text.word(at)) == 't'|'r'<<8|'u'<<16|'e'<<24:
			at, t.Kind = at+4, Bool
		case uint32(text.word(at)) == 'n'|'u'<<8|'l'<<16|'l'<<24:
			at, t.Kind = at+4, Null
		default:
			break members
		}
		count, passed = count+1, passed+2
		t.End, t.Next = uint32(at), uint32(count)
		if text.at(at) != ',' {
			i, afterValue = at, true
			break
		}
		i = at + 1
	}
	s.Tokens, s.passed = s.Tokens[:count], passed
	return i, afterValue
}
