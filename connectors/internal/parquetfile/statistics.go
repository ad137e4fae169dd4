package parquetfile

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"
	"unicode/utf8"
)

// maxBoundSize keeps long values out of the footer.
const maxBoundSize = 64

// bounds enclose a chunk's values, in the order of its logical type. They are
// both nil when unknown.
type bounds struct{ min, max []byte }

func intBounds(words []uint64, size int) bounds {
	low, high := int64(math.MaxInt64), int64(math.MinInt64)
	for _, word := range words {
		low, high = min(low, int64(word)), max(high, int64(word))
	}
	return bounds{littleEndian(uint64(low))[:size], littleEndian(uint64(high))[:size]}
}

func doubleBounds(words []uint64) bounds {
	low, high := math.Inf(1), math.Inf(-1)
	for _, word := range words {
		value := math.Float64frombits(word)
		if value < low {
			low = value
		}
		if value > high {
			high = value
		}
	}
	// The two zeros compare equal, so a bound of zero has to cover both.
	if low == 0 {
		low = math.Copysign(0, -1)
	}
	if high == 0 {
		high = 0
	}
	return bounds{littleEndian(math.Float64bits(low)), littleEndian(math.Float64bits(high))}
}

func wideDecimalBounds(words []uint64) bounds {
	var low, high, value [wideDecimalSize]byte
	for i := 0; i < len(words); i += 2 {
		binary.LittleEndian.PutUint64(value[:], words[i])
		binary.LittleEndian.PutUint64(value[8:], words[i+1])
		value[0] ^= 0x80 // With the sign flipped, bytes sort as the numbers do.
		if i == 0 || bytes.Compare(value[:], low[:]) < 0 {
			low = value
		}
		if i == 0 || bytes.Compare(value[:], high[:]) > 0 {
			high = value
		}
	}
	low[0] ^= 0x80
	high[0] ^= 0x80
	return bounds{low[:], high[:]}
}

// arrayBounds takes PLAIN data. JSON gets no bounds: no query can use them.
func arrayBounds(data []byte, kind Kind) bounds {
	if kind == JSON {
		return bounds{}
	}
	low := firstArray(data)
	high := low
	for len(data) > 0 {
		value := firstArray(data)
		if bytes.Compare(value, low) < 0 {
			low = value
		} else if bytes.Compare(value, high) > 0 {
			high = value
		}
		data = data[4+len(value):]
	}
	b := bounds{prefix(low, kind), prefix(high, kind)}
	if len(b.max) < len(high) {
		if b.max = successor(b.max, kind); b.max == nil {
			return bounds{}
		}
	}
	return b
}

// prefix copies at most maxBoundSize bytes of value, and keeps a String valid.
func prefix(value []byte, kind Kind) []byte {
	size := min(len(value), maxBoundSize)
	for kind == String && size > 0 && size < len(value) && !utf8.RuneStart(value[size]) {
		size--
	}
	return slices.Clone(value[:size])
}

// successor returns a value above all that start with p, or nil if there is
// none. It overwrites p.
func successor(p []byte, kind Kind) []byte {
	for len(p) > 0 {
		if kind != String {
			if p[len(p)-1]++; p[len(p)-1] != 0 {
				return p
			}
			p = p[:len(p)-1]
			continue
		}
		last, size := utf8.DecodeLastRune(p)
		if p = p[:len(p)-size]; utf8.ValidRune(last + 1) {
			return utf8.AppendRune(p, last+1)
		}
	}
	return nil
}

func littleEndian(word uint64) []byte { return binary.LittleEndian.AppendUint64(nil, word) }
