package parquetfile

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"math/rand/v2"
)

// windowSize is how much of a value is hashed or compared at once. Reading a whole
// window and masking off the excess is cheaper than to branch on sizes, which vary
// too much to be predicted.
const windowSize = 48

// window is a value's next bytes, and whatever follows them in memory.
type window = [windowSize]byte

const (
	ones16  = "\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff"
	zeros16 = "\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00"
	masks   = ones16 + ones16 + ones16 + zeros16 + zeros16 + zeros16
)

// mask keeps the first bytes of a window.
type mask string

func maskOf(size int) mask { return mask(masks[windowSize-size:][:windowSize]) }

func (m mask) word(i int) uint64 {
	m = m[8*i : 8*i+8]
	return uint64(m[0]) | uint64(m[1])<<8 | uint64(m[2])<<16 | uint64(m[3])<<24 |
		uint64(m[4])<<32 | uint64(m[5])<<40 | uint64(m[6])<<48 | uint64(m[7])<<56
}

func word(w *window, i int) uint64 { return binary.LittleEndian.Uint64(w[8*i:]) }

func fold(a, b uint64) uint64 {
	high, low := bits.Mul64(a, b)
	return high ^ low
}

// seeds keep a sender from choosing values that collide.
var seeds = [...]uint64{rand.Uint64(), rand.Uint64(), rand.Uint64(), rand.Uint64(), rand.Uint64(), rand.Uint64()}

// hashBytes needs a value with a window's capacity, as does sameBytes.
func hashBytes(value []byte) uint32 {
	hash := uint64(len(value))
	for rest := value; ; {
		w, m := (*window)(rest[:windowSize]), maskOf(min(len(rest), windowSize))
		hash = fold(word(w, 0)&m.word(0)^seeds[0], word(w, 1)&m.word(1)^seeds[1]^hash) ^
			fold(word(w, 2)&m.word(2)^seeds[2], word(w, 3)&m.word(3)^seeds[3]) ^
			fold(word(w, 4)&m.word(4)^seeds[4], word(w, 5)&m.word(5)^seeds[5])
		if len(rest) <= windowSize {
			return uint32(hash ^ hash>>32)
		}
		rest = rest[min(windowSize, len(rest)-windowSize):] // The last window overlaps.
	}
}

func sameBytes(a, b []byte) bool {
	if len(a) != len(b) || len(a) > windowSize {
		return bytes.Equal(a, b)
	}
	v, w, m := (*window)(a[:windowSize]), (*window)(b[:windowSize]), maskOf(len(a))
	return (word(v, 0)^word(w, 0))&m.word(0)|(word(v, 1)^word(w, 1))&m.word(1)|
		(word(v, 2)^word(w, 2))&m.word(2)|(word(v, 3)^word(w, 3))&m.word(3)|
		(word(v, 4)^word(w, 4))&m.word(4)|(word(v, 5)^word(w, 5))&m.word(5) == 0
}
