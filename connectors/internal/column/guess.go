package column

import "encoding/binary"

const (
	maxPatternSize = 24
	leadCount      = 256 // as many as a uint8 can index
)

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

// lead is the text that came before a member's value in an earlier record: the
// brace or comma, the key, the colon and any spaces. Records mostly repeat
// their keys in order, so one comparison usually stands in for scanning all that.
type lead struct {
	pattern
	size, keyStart, keyEnd uint8
	// next indexes the guess for the member after this one. It is a hash of the
	// text, so guesses survive a missing member or a longer list.
	next uint8
}

// learn makes l the text from start to end, which holds the key of t.
func (l *lead) learn(data []byte, start, end int, t *token) {
	*l = lead{
		size: uint8(end - start), keyStart: uint8(int(t.keyStart) - start), keyEnd: uint8(int(t.keyEnd) - start),
		next: uint8(hashKey(data[start:end])),
	}
	if t.keyFlags == 0 {
		l.pattern = newPattern(data[start:end])
	}
}

// guesses is what the scanner remembers from one record to the next.
type guesses struct {
	leads *[leadCount]lead
	score int // right guesses less wrong ones, in this record
	pause int // records to scan before guessing again
}

// startRecord stops guessing for a while after a record in which most guesses
// were wrong, so that keys in random order do not pay for it.
func (g *guesses) startRecord() {
	if g.leads == nil {
		g.leads = new([leadCount]lead)
	}
	if g.pause = max(g.pause-1, 0); g.score < 0 {
		g.pause = 15
	}
	g.score = 0
}
