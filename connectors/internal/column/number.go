package column

import (
	"bytes"
	"math"
	"math/bits"
	"strconv"
)

const (
	// exactDigits is how many decimal digits always survive a double.
	exactDigits = 15
	// printedDigits is how many a program prints to identify a double.
	printedDigits = 17
	// maxExactInt bounds the range in which a double holds every integer.
	maxExactInt = 1 << 53
)

// scanNumber reads a number, and works out its value in the two common cases:
// an integer that fits an int64, and a short fraction with no exponent.
func (r *Record) scanNumber(t *token, i int) int {
	data := r.data
	negative := data[i] == '-'
	if negative {
		i++
	}
	start := i
	i, value := scanDigits(data, i, 0)
	digits := i - start
	if digits == 0 {
		return r.expected(i, "a digit")
	}
	if digits > 1 && data[start] == '0' {
		return r.fail(start, "a number cannot have a leading zero")
	}
	if at(data, i, '.') {
		start = i + 1
		if i, value = scanDigits(data, start, value); i == start {
			return r.expected(i, "a digit")
		}
		t.flags = fractional
		if digits+i-start <= exactDigits {
			// Both operands are exact, so the quotient is correctly rounded.
			f := float64(int64(value)) / math.Pow10(i-start)
			if negative {
				f = -f
			}
			t.flags, t.bits = fractional|smallFloat, math.Float64bits(f)
		}
	} else if digits <= 19 && value <= math.MaxInt64 {
		if negative {
			value = -value
		}
		t.flags, t.bits = smallInt, value
	}
	if i < len(data) && data[i]|0x20 == 'e' {
		if start = i + 1; at(data, start, '+') || at(data, start, '-') {
			start++
		}
		if i, _ = scanDigits(data, start, 0); i == start {
			return r.expected(i, "a digit")
		}
		t.flags = fractional
	}
	return i
}

// scanDigits shifts the digits at offset i into value, which may overflow.
func scanDigits(data []byte, i int, value uint64) (int, uint64) {
	for ; uint(i) < uint(len(data)) && isDigit(data[i]); i++ {
		value = value*10 + uint64(data[i]-'0')
	}
	return i, value
}

// exactAsDouble reports whether a double holds n.
func exactAsDouble(n int64) bool {
	magnitude := uint64(max(n, -n))
	return bits.Len64(magnitude)-bits.TrailingZeros64(magnitude) <= 53
}

// integer returns a number that is whole and within an int64, however spelled.
func (r *Record) integer(t *token) (int64, bool) {
	if t.flags&smallInt != 0 {
		return int64(t.bits), true
	}
	high, low, ok := unscaled(r.verbatim(t), 19, 0)
	return int64(low), ok && int64(high) == int64(low)>>63
}

// double returns a number as a double, unless that would lose digits.
func (r *Record) double(t *token) (float64, bool) {
	switch {
	case t.flags&smallFloat != 0:
		return math.Float64frombits(t.bits), true
	case t.flags&smallInt != 0:
		n := int64(t.bits)
		if n == 0 && r.data[t.start] == '-' {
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
	if t.flags&fractional == 0 {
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
