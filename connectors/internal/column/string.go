package column

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// The letters that may follow a backslash, u aside, and what they stand for.
const (
	escapeLetters  = `"\/bfnrt`
	escapeMeanings = "\"\\/\b\f\n\r\t"
)

// specialBytes looks at eight bytes at once. The lowest bit of its result is in
// the first that is a quote, a backslash, a control character or not ASCII.
func specialBytes(word uint64) uint64 {
	const ones = 0x0101010101010101
	// Flipping bit 1 maps the quote to 0x20 and keeps the control characters
	// below it, so one subtraction finds both.
	return (((word ^ ones*0x02) - ones*0x21) | ((word ^ ones*'\\') - ones) | word) & (ones * 0x80)
}

// scanString reads a string from after its opening quote.
func (r *Record) scanString(i int) (int, flags) {
	data := r.data
	var found flags
	for {
		for ; i+8 <= len(data); i += 8 {
			if special := specialBytes(binary.LittleEndian.Uint64(data[i : i+8])); special != 0 {
				i += bits.TrailingZeros64(special) / 8
				break
			}
		}
		if at(data, i, '"') {
			return i + 1, found
		}
		var more flags
		if i, more = r.scanCharacter(i); i == failed {
			return failed, 0
		}
		found |= more
	}
}

// scanCharacter reads one escape, or one character that is not a quote, or a
// run of characters outside ASCII.
func (r *Record) scanCharacter(i int) (int, flags) {
	data := r.data
	switch {
	case i == len(data):
		return r.expected(i, "a closing quote"), 0
	case data[i] == '\\':
		return r.scanEscape(i)
	case data[i] < ' ':
		return r.fail(i, "a control character in a string must be escaped"), 0
	case data[i] < utf8.RuneSelf:
		return i + 1, 0
	}
	for i < len(data) && data[i] >= utf8.RuneSelf {
		_, size := utf8.DecodeRune(data[i:])
		if size == 1 {
			return r.fail(i, "the text is not UTF-8"), 0
		}
		i += size
	}
	return i, 0
}

func (r *Record) scanEscape(i int) (int, flags) {
	if i+1 < len(r.data) && strings.IndexByte(escapeLetters, r.data[i+1]) >= 0 {
		return i + 2, escaped
	}
	switch c, size := unicodeEscape(r.data[i:]); {
	case size == 0:
		return r.fail(i, `a backslash must be followed by one of "\/bfnrt, or by u and four hex digits`), 0
	case utf16.IsSurrogate(c):
		r.surrogates = true
		return i + size, escaped | loneSurrogate
	default:
		return i + size, escaped
	}
}

// unicodeEscape reads the \uXXXX, or the surrogate pair of them, that text
// starts with. The size is zero if there is none.
func unicodeEscape(text []byte) (c rune, size int) {
	first, ok := codeUnit(text)
	if !ok {
		return 0, 0
	}
	if utf16.IsSurrogate(first) {
		second, _ := codeUnit(text[6:])
		if c := utf16.DecodeRune(first, second); c != utf8.RuneError {
			return c, 12
		}
	}
	return first, 6
}

func codeUnit(text []byte) (unit rune, ok bool) {
	if len(text) < 6 || text[0] != '\\' || text[1] != 'u' {
		return 0, false
	}
	for _, c := range text[2:6] {
		switch letter := (c | 0x20) - 'a'; {
		case isDigit(c):
			unit = unit<<4 | rune(c-'0')
		case letter < 6:
			unit = unit<<4 | rune(letter+10)
		default:
			return 0, false
		}
	}
	return unit, true
}

// unescape decodes the contents of a scanned string, with U+FFFD for a lone
// surrogate. The result is valid until the next Parse.
func (r *Record) unescape(text []byte) []byte {
	out, start := r.text, len(r.text)
	for {
		i := bytes.IndexByte(text, '\\')
		if i < 0 {
			out = append(out, text...)
			r.text = out
			return out[start:]
		}
		out = append(out, text[:i]...)
		if c, size := unicodeEscape(text[i:]); size > 0 {
			out, text = utf8.AppendRune(out, c), text[i+size:]
		} else {
			out, text = append(out, escapeMeanings[strings.IndexByte(escapeLetters, text[i+1])]), text[i+2:]
		}
	}
}

// appendDefused appends JSON with the backslash of each lone surrogate doubled,
// which turns the escape into plain text. DuckDB refuses to read a file that has
// such an escape in a JSON column.
func appendDefused(dst, value []byte) []byte {
	for {
		i := bytes.IndexByte(value, '\\')
		if i < 0 {
			return append(dst, value...)
		}
		dst = append(dst, value[:i]...)
		c, size := unicodeEscape(value[i:])
		if utf16.IsSurrogate(c) {
			dst = append(dst, '\\')
		}
		end := i + max(size, 2)
		dst, value = append(dst, value[i:end]...), value[end:]
	}
}

// appendEscaped appends text as the contents of a JSON string.
func appendEscaped(dst, text []byte) []byte {
	const hex = "0123456789abcdef"
	for _, c := range text {
		switch {
		case c == '"' || c == '\\':
			dst = append(dst, '\\', c)
		case c < ' ':
			dst = append(dst, '\\', 'u', '0', '0', hex[c>>4], hex[c&15])
		default:
			dst = append(dst, c)
		}
	}
	return dst
}
