package column

import "encoding/binary"

const maxPatternSize = 24

// pattern is a short text that can be looked for without a loop or a call. The
// zero value matches nothing.
type pattern struct {
	words, masks [maxPatternSize / 8]uint64
}

// newPattern returns the zero pattern for a text that is too long.
func newPattern(text []byte) (p pattern) {
	if len(text) > maxPatternSize {
		return p
	}
	var padded [maxPatternSize]byte
	copy(padded[:], text)
	for i := range p.words {
		p.words[i] = binary.LittleEndian.Uint64(padded[8*i:])
		p.masks[i] = 1<<uint(8*max(len(text)-8*i, 0)) - 1
	}
	return p
}

func (p *pattern) starts(text *[maxPatternSize]byte) bool {
	return (binary.LittleEndian.Uint64(text[0:])&p.masks[0]^p.words[0])|
		(binary.LittleEndian.Uint64(text[8:])&p.masks[1]^p.words[1])|
		(binary.LittleEndian.Uint64(text[16:])&p.masks[2]^p.words[2]) == 0 && p.masks[0] != 0
}
