package format

import "bytes"

// shape describes how a number is written. Zero is no number at all.
type shape uint8

const (
	// numeric is set for what is a number without being declared one.
	numeric shape = 1 << iota
	// code is set instead for what would not survive as one: 00501, or more digits
	// than a column of numbers holds.
	code
	// fractional has a decimal sign, or a signed exponent.
	fractional
	scaled
	grouped
	// doubtful is a number only among fractions: 0E8, +4930, 123 456.
	doubtful
)

const (
	// A double keeps any exactDigits digits, and needs up to doubleDigits.
	exactDigits  = 15
	doubleDigits = 17
	maxInt64     = "9223372036854775807"
)

// appendNumber appends a cell as a JSON number, with its digits as they are.
// What it appends is of no use if the shape is zero.
func appendNumber(dst, cell []byte, decimal byte) ([]byte, shape) {
	var form shape
	switch {
	case len(cell) == 0:
		return dst, 0
	case cell[0] == '-':
		dst, cell = append(dst, '-'), cell[1:]
	case cell[0] == '+':
		cell, form = cell[1:], doubtful
	case cell[0] > '9':
		rest, isMinus := bytes.CutPrefix(cell, []byte("−"))
		if !isMinus {
			return dst, 0
		}
		dst, cell = append(dst, '-'), rest
	}

	start := len(dst)
	whole, cell := cutDigits(cell)
	padded := len(whole) > 1 && whole[0] == '0'
	if dst = append(dst, whole...); len(cell) > 0 && len(whole) > 0 && len(whole) <= 3 && whole[0] != '0' {
		var groups shape
		dst, cell, groups = appendGroups(dst, cell, decimal)
		form |= groups
	}
	if padded || len(whole) == 0 {
		if dst = append(dst[:start], bytes.TrimLeft(whole, "0")...); len(dst) == start {
			dst = append(dst, '0')
		}
	}
	digits := len(dst) - start
	exact := digits < len(maxInt64) || digits == len(maxInt64) && string(dst[start:]) <= maxInt64

	if len(cell) > 0 && cell[0] == decimal {
		var fraction []byte
		if fraction, cell = cutDigits(cell[1:]); len(fraction) == 0 {
			return dst, 0
		}
		dst, form = append(append(dst, '.'), fraction...), form|fractional
		exact = digits+len(fraction) <= doubleDigits || len(bytes.Trim(dst[start:], "0.")) <= doubleDigits+1
	} else if len(whole) == 0 {
		return dst, 0
	}
	if len(cell) > 1 && cell[0]|0x20 == 'e' {
		exponent := cell[1:]
		if exponent[0] == '+' || exponent[0] == '-' {
			exponent, form = exponent[1:], form|fractional
		}
		if power, rest := cutDigits(exponent); len(power) == 0 || len(power) > 3 || len(rest) > 0 {
			return dst, 0
		}
		dst, cell, form = append(dst, cell...), nil, form|scaled|doubtful
	}
	switch {
	case len(cell) > 0:
		return dst, 0
	case padded || !exact:
		return dst, form | code
	}
	return dst, form | numeric
}

// appendGroups appends the groups of three digits that cell starts with, each
// after the same mark.
func appendGroups(dst, cell []byte, decimal byte) (_, rest []byte, form shape) {
	if cell[0] == decimal {
		return dst, cell, 0
	}
	for _, mark := range [...]string{",", ".", "\u00A0", "\u202F", "'", "’", " "} {
		groups := 0
		for bytes.HasPrefix(cell, []byte(mark)) {
			group, rest := cutDigits(cell[len(mark):])
			if len(group) != 3 {
				break
			}
			dst, cell, groups = append(dst, group...), rest, groups+1
		}
		switch {
		case groups == 0:
		case mark == " ", mark == "." && groups == 3: // Telephones and IP addresses.
			return dst, cell, grouped | doubtful
		default:
			return dst, cell, grouped
		}
	}
	return dst, cell, 0
}

func cutDigits(text []byte) (digits, rest []byte) {
	i := 0
	for i < len(text) && isDigit(text[i]) {
		i++
	}
	return text[:i], text[i:]
}
