package jsonscan

import (
	"encoding/binary"
	"math/bits"
)

// blockSize is how many bytes of text give one word of stops.
const blockSize = 64

// markStopsPortably sets a bit in stops for each quote, backslash, control
// character and byte past ASCII in text, which is a whole number of blocks.
func markStopsPortably(stops, text []byte) {
	const ones, lows = 0x0101010101010101, 0x7f7f7f7f7f7f7f7f
	for i := range stops[:len(text)/8] {
		word := binary.LittleEndian.Uint64(text[8*i:])
		// Flipping bit 1 maps the quote to 0x20 and keeps the control characters below
		// it. Each sum then carries into the top bit of the bytes that it lets pass.
		passes := (word&lows ^ ones*0x02 + ones*(0x80-0x21)) & (word&lows ^ ones*'\\' + lows) &^ word
		stops[i] = byte((^passes &^ lows) * 0x0002040810204081 >> 56) // This gathers the top bits.
	}
}

// nextStop returns the first stop from offset i on, or else an offset far enough
// ahead to look again from.
func nextStop(stops []byte, i uint) uint {
	return i + uint(bits.TrailingZeros64(binary.LittleEndian.Uint64(stops[i/8:i/8+8])>>(i%8)|1<<56))
}
