package column

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/bits"
	"strconv"

	"github.com/logchute/logchute/connectors/internal/jsonscan"
)

const (
	// exactDigits is how many decimal digits always survive a double.
	exactDigits = 15
	// printedDigits is how many a program prints to identify a double.
	printedDigits = 17
	// maxExactInt bounds the range in which a double holds every integer.
	maxExactInt = 1 << 53
)

// fractional marks a number that is not written as an integer.
const fractional = jsonscan.Fraction | jsonscan.Exponent

// smallInt returns a number that is written as an integer of at most 18 digits.
func smallInt(text []byte, t *jsonscan.Token) (value int64, ok bool) {
	start, sign := t.Start, int64(1)
	if text[start] == '-' {
		start, sign = start+1, -1
	}
	if t.Flags&fractional != 0 || t.End-start > 18 {
		return 0, false
	}
	return sign * int64(digitsValue(text, start, t.End)), true
}

// smallFloat returns a number with a point, no exponent and few digits.
func smallFloat(text []byte, t *jsonscan.Token) (value float64, ok bool) {
	start, sign := t.Start, 1.0
	if text[start] == '-' {
		start, sign = start+1, -1
	}
	if t.Flags&fractional != jsonscan.Fraction || t.End-start > exactDigits+1 {
		return 0, false
	}
	// Of the digits and the point, only the point lacks this bit.
	point := start
	for text[point]&0x10 != 0 {
		skip := bits.TrailingZeros64(^binary.LittleEndian.Uint64(text[point:]) & 0x1010101010101010)
		point += uint32(skip / 8)
	}
	// Every term is exact, so the quotient is correctly rounded.
	scale := math.Pow10(int(t.End - point - 1))
	return sign * (float64(int64(digitsValue(text, start, point)))*scale + float64(int64(digitsValue(text, point+1, t.End)))) / scale, true
}

// digitsValue reads one or more digits of a padded text, eight at a time.
func digitsValue(text []byte, start, end uint32) uint64 {
	odd := (end-start-1)%8 + 1
	value := eightDigits(binary.LittleEndian.Uint64(text[start:]) << ((64 - 8*odd) & 63))
	for start += odd; start < end; start += 8 {
		value = value*1e8 + eightDigits(binary.LittleEndian.Uint64(text[start:]))
	}
	return value
}

// eightDigits joins neighbouring digits into pairs, then fours, then all eight.
func eightDigits(word uint64) uint64 {
	word = word & 0x0f0f0f0f0f0f0f0f * (10<<8 + 1) >> 8
	word = word & 0x00ff00ff00ff00ff * (100<<16 + 1) >> 16
	return word & 0x0000ffff0000ffff * (10000<<32 + 1) >> 32
}

func isDigit(c byte) bool { return c-'0' <= 9 }

// exactAsDouble reports whether a double holds n.
func exactAsDouble(n int64) bool {
	magnitude := uint64(max(n, -n))
	return bits.Len64(magnitude)-bits.TrailingZeros64(magnitude) <= 53
}

// integer returns a number that is whole and within an int64, however spelled.
func (r *Record) integer(t *jsonscan.Token) (int64, bool) {
	if n, ok := smallInt(r.padded(), t); ok {
		return n, true
	}
	if t.Flags&fractional == 0 {
		n, err := strconv.ParseInt(string(r.verbatim(t)), 10, 64)
		return n, err == nil
	}
	high, low, ok := unscaled(r.verbatim(t), 19, 0)
	return int64(low), ok && int64(high) == int64(low)>>63
}

// double returns a number as a double, unless that would lose digits.
func (r *Record) double(t *jsonscan.Token) (float64, bool) {
	if f, ok := smallFloat(r.padded(), t); ok {
		return f, true
	}
	if n, ok := smallInt(r.padded(), t); ok {
		if n == 0 && r.Text[t.Start] == '-' {
			return math.Copysign(0, -1), true
		}
		return float64(n), exactAsDouble(n)
	}
	text := r.verbatim(t)
	f, err := strconv.ParseFloat(string(text), 64)
	if err != nil {
		return 0, false
	}
	var printed [maxDigits + 8]byte
	if t.Flags&fractional == 0 {
		return f, bytes.Equal(text, strconv.AppendFloat(printed[:0], f, 'f', 0, 64))
	}
	var given numeral
	if !given.parse(text) {
		return 0, false
	}
	const smallestNormal = 0x1p-1022
	if size := math.Abs(f); given.count == 0 ||
		size >= smallestNormal && (given.count <= exactDigits || given.count <= printedDigits && size < maxExactInt) {
		return f, true
	}
	// What remains fits only if it is a way to print f: the shortest, or rounded
	// to as many digits as were given.
	for _, precision := range [...]int{-1, given.count - 1} {
		var back numeral
		if back.parse(strconv.AppendFloat(printed[:0], f, 'e', precision, 64)) && back == given {
			return f, true
		}
	}
	return 0, false
}

// maxDigits is the most significant digits that a numeral holds.
const maxDigits = 64

// numeral is a decimal number in one form for all of its spellings: its digits,
// without zeros at either end, times a power of ten.
type numeral struct {
	digits   [maxDigits]byte
	count    int
	exponent int
	negative bool
}

// parse fills a zero numeral. It takes what JSON calls a number, and also
// leading zeros.
func (n *numeral) parse(text []byte) bool {
	text, n.negative = bytes.CutPrefix(text, []byte("-"))
	i, zeros, point := 0, 0, -1
	for ; i < len(text) && text[i]|0x20 != 'e'; i++ {
		switch c := text[i]; {
		case c == '.' && point < 0 && i > 0:
			point = i
		case c == '0':
			zeros += min(n.count, 1)
		case isDigit(c) && n.count+zeros < maxDigits:
			n.digits[n.count+zeros] = c - '0'
			n.count, zeros = n.count+zeros+1, 0
		default:
			return false
		}
	}
	if i == 0 || point == i-1 {
		return false
	}
	if n.exponent = zeros; point >= 0 {
		n.exponent -= i - point - 1
	}
	if i < len(text) {
		exponent, err := strconv.ParseInt(string(text[i+1:]), 10, 31)
		if err != nil {
			return false
		}
		n.exponent += int(exponent)
	}
	return true
}

// unscaled returns a number times ten to the scale, in 128 bits of two's
// complement, if that is whole and has at most precision digits.
func unscaled(text []byte, precision, scale int) (high, low uint64, ok bool) {
	var n numeral
	if ok = n.parse(text); !ok || n.count == 0 {
		return 0, 0, ok
	}
	zeros := n.exponent + scale
	if zeros < 0 || n.count+zeros > precision {
		return 0, 0, false
	}
	for _, digit := range n.digits[:n.count+zeros] {
		over, product := bits.Mul64(low, 10)
		sum, carry := bits.Add64(product, uint64(digit), 0)
		high, low = high*10+over+carry, sum
	}
	if n.negative {
		var borrow uint64
		low, borrow = bits.Sub64(0, low, 0)
		high = -high - borrow
	}
	return high, low, true
}
