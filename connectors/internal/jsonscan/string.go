package jsonscan

import (
	"bytes"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// The letters that may follow a backslash, u aside, and what they stand for.
const (
	escapeLetters  = `"\/bfnrt`
	escapeMeanings = "\"\\/\b\f\n\r\t"
)

// restOfString returns the offset of a string's closing quote, given one within it.
func (s *Scanner) restOfString(i uint, flags *Flags) uint {
	for ; ; i = s.nextStop(i) {
		switch c := s.at(i); {
		case c == '"':
			return i
		case c >= utf8.RuneSelf:
			i = s.runes(i)
		case c == '\\':
			i = s.escape(i, flags)
		case i == uint(len(s.Text)):
			return s.expected(i, "a closing quote")
		case c < ' ':
			return s.fail(i, "a control character in a string must be escaped")
		}
		if i == failed {
			return failed
		}
	}
}

// runes reads a run of characters outside ASCII.
func (s *Scanner) runes(i uint) uint {
	for s.at(i) >= utf8.RuneSelf {
		_, size := utf8.DecodeRune(s.Text[i:])
		if size == 1 {
			return s.fail(i, "the text is not UTF-8")
		}
		i += uint(size)
	}
	return i
}

func (s *Scanner) escape(i uint, flags *Flags) uint {
	*flags |= Escaped
	if c := s.at(i + 1); c == '"' || strings.IndexByte(escapeLetters, c) >= 0 {
		return i + 2
	}
	c, size := unicodeEscape(s.Text[i:])
	if size == 0 {
		return s.fail(i, `a backslash must be followed by one of "\/bfnrt, or by u and four hex digits`)
	}
	if utf16.IsSurrogate(c) {
		*flags |= LoneSurrogate
		s.Surrogates = true
	}
	return i + uint(size)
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
		case c-'0' <= 9:
			unit = unit<<4 | rune(c-'0')
		case letter < 6:
			unit = unit<<4 | rune(letter+10)
		default:
			return 0, false
		}
	}
	return unit, true
}

// AppendUnescaped decodes the contents of a scanned string, with U+FFFD for a
// lone surrogate.
func AppendUnescaped(dst, text []byte) []byte {
	for {
		i := bytes.IndexByte(text, '\\')
		if i < 0 {
			return append(dst, text...)
		}
		dst = append(dst, text[:i]...)
		if c, size := unicodeEscape(text[i:]); size > 0 {
			dst, text = utf8.AppendRune(dst, c), text[i+size:]
		} else {
			dst, text = append(dst, escapeMeanings[strings.IndexByte(escapeLetters, text[i+1])]), text[i+2:]
		}
	}
}

// AppendDefused appends JSON with the backslash of each lone surrogate doubled,
// which turns the escape into plain text. DuckDB refuses to read a file that has
// such an escape in a JSON column.
func AppendDefused(dst, value []byte) []byte {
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
