package parquetfile

import (
	"encoding/binary"
	"math"
	"math/bits"
)

// Values collects the values, nulls aside, of one column chunk. All must be
// added by the method that suits the column's type. The zero value is empty.
type Values struct {
	// words holds a value of fixed size in each element, or in each pair for a
	// decimal that needs 16 bytes.
	words  []uint64
	arrays byteArrays
}

// AddBool adds a Boolean.
func (v *Values) AddBool(value bool) {
	var word uint64
	if value {
		word = 1
	}
	v.words = push(v.words, word)
}

// AddInt adds an Int32, Int64, Timestamp or Date.
func (v *Values) AddInt(value int64) { v.words = push(v.words, uint64(value)) }

// AddDouble adds a Double, which must not be NaN.
func (v *Values) AddDouble(value float64) { v.words = push(v.words, math.Float64bits(value)) }

// AddDecimal adds a Decimal, given as its unscaled value in 128 bits of two's
// complement.
func (v *Values) AddDecimal(high, low uint64, precision int) {
	if precision <= maxInt64Precision {
		v.words = push(v.words, low)
		return
	}
	// Words are written little-endian, and these bytes must end up big-endian.
	v.words = push(push(v.words, bits.ReverseBytes64(high)), bits.ReverseBytes64(low))
}

// AddBytes adds a copy of a String, Binary or JSON.
func (v *Values) AddBytes(value []byte) { v.arrays.add(value) }

// Widen turns the Int64 values added so far into Double values.
func (v *Values) Widen() {
	for i, word := range v.words {
		v.words[i] = widen(word)
	}
}

func widen(word uint64) uint64 { return math.Float64bits(float64(int64(word))) }

// Size returns the bytes that the values fill.
func (v *Values) Size() int {
	return 8*len(v.words) + len(v.arrays.data) + 4*len(v.arrays.indices)
}

// Memory returns the bytes that are allocated for values.
func (v *Values) Memory() int {
	return 8*cap(v.words) + cap(v.arrays.data) + 4*cap(v.arrays.indices) + slotSize*cap(v.arrays.table)
}

// Reset forgets the values and keeps their memory.
func (v *Values) Reset() {
	v.words = v.words[:0]
	v.arrays.reset()
}

// push is append with doubling. Append grows a large slice by a quarter, which
// copies each value five times over.
func push[T any](s []T, value T) []T {
	if len(s) == cap(s) {
		s = grow(s, 1)
	}
	return append(s, value)
}

func grow[T any](s []T, extra int) []T {
	return append(make([]T, 0, max(2*cap(s), len(s)+extra, 4)), s...)
}

func appendWords(dst []byte, words []uint64, size int) []byte {
	start := len(dst)
	if cap(dst)-start < size*len(words) {
		dst = grow(dst, size*len(words))
	}
	dst = dst[:start+size*len(words)]
	out := dst[start:]
	if size == 4 {
		for i, word := range words {
			binary.LittleEndian.PutUint32(out[4*i:], uint32(word))
		}
		return dst
	}
	for i, word := range words {
		binary.LittleEndian.PutUint64(out[8*i:], word)
	}
	return dst
}

func appendBools(dst []byte, words []uint64) []byte {
	for i, word := range words {
		if i%8 == 0 {
			dst = append(dst, 0)
		}
		dst[len(dst)-1] |= byte(word) << (i % 8)
	}
	return dst
}
