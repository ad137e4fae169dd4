package jsonscan

import (
	"encoding/binary"
	"math/bits"
	"slices"
)

// Text is searched in whole blocks, and a stretch of them at a time.
const (
	blockSize   = 64
	stretchSize = plainSize
	// overshoot is how many stops findStops may write beyond those that it finds.
	overshoot = 12
)

// listStops finds each quote, backslash, control character and byte past ASCII in
// text, which is a whole number of blocks.
func (s *Scanner) listStops(text []byte) {
	s.stops = s.stops[:0]
	for base := 0; base < len(text); base += stretchSize {
		if cap(s.stops)-len(s.stops) < stretchSize+overshoot {
			s.stops = slices.Grow(s.stops, stretchSize+overshoot)
		}
		found := findStops(s.stops[len(s.stops):cap(s.stops)], text[base:min(base+stretchSize, len(text))], uint32(base))
		s.stops = s.stops[:len(s.stops)+found]
	}
}

// findStopsPortably writes the offsets of stops, plus base, and returns how many.
func findStopsPortably(stops []uint32, text []byte, base uint32) (found int) {
	const ones, lows = 0x0101010101010101, 0x7f7f7f7f7f7f7f7f
	for ; len(text) >= blockSize; text, base = text[blockSize:], base+blockSize {
		var marks uint64
		for i := 0; i < blockSize; i += 8 {
			word := binary.LittleEndian.Uint64(text[i:])
			// Flipping bit 1 maps the quote to 0x20 and keeps the control characters below
			// it. Each sum then carries into the top bit of the bytes that it lets pass.
			passes := (word&lows ^ ones*0x02 + ones*(0x80-0x21)) & (word&lows ^ ones*'\\' + lows) &^ word
			marks |= (^passes &^ lows) * 0x0002040810204081 >> 56 << i // This gathers the top bits.
		}
		for ; marks != 0; marks &= marks - 1 {
			stops[found] = base + uint32(bits.TrailingZeros64(marks))
			found++
		}
	}
	return found
}

// nextStop returns the first stop from offset i on. Offsets are asked for in order, and
// the zero after the record is a stop.
func (s *Scanner) nextStop(i uint) uint {
	passed := s.passed
	for uint(s.stops[passed]) < i {
		passed++
	}
	s.passed = passed
	return uint(s.stops[passed])
}
