package format

import (
	"encoding/binary"
	"math/bits"
	"unicode/utf8"
)

// isJSON reports whether text is one JSON value in UTF-8, nested no more than
// maxDepth deep. It runs on every line of JSON Lines, where the validators of the
// libraries cost a fifth of a whole pipeline's CPU.
func isJSON(text []byte) bool {
	return skipSpace(text, skipValue(text, skipSpace(text, 0), 0)) == len(text)
}

// invalid is what each skip function returns at a fault, and passes on. Otherwise
// it returns the index after what it skipped.
const invalid = 1 << 30

func at(text []byte, i int) byte {
	if uint(i) < uint(len(text)) {
		return text[i]
	}
	return 0
}

func skipSpace(text []byte, i int) int {
	for uint(i) < uint(len(text)) && text[i] <= ' ' && isSpace(text[i]) {
		i++
	}
	return i
}

func skipValue(text []byte, i, depth int) int {
	switch c := at(text, i); c {
	case '"':
		return skipString(text, i+1)
	case '{', '[':
		return skipMembers(text, skipSpace(text, i+1), c+2, depth+1) // Each closer is two past its opener.
	case 't':
		return skipWord(text, i, "true")
	case 'f':
		return skipWord(text, i, "false")
	case 'n':
		return skipWord(text, i, "null")
	}
	return skipNumber(text, i)
}

func skipMembers(text []byte, i int, closer byte, depth int) int {
	switch {
	case depth > maxDepth:
		return invalid
	case at(text, i) == closer:
		return i + 1
	}
	for {
		if closer == '}' {
			if at(text, i) != '"' {
				return invalid
			}
			if i = skipSpace(text, skipString(text, i+1)); at(text, i) != ':' {
				return invalid
			}
			i = skipSpace(text, i+1)
		}
		switch i = skipSpace(text, skipValue(text, i, depth)); at(text, i) {
		case ',':
			i = skipSpace(text, i+1)
		case closer:
			return i + 1
		default:
			return invalid
		}
	}
}

// skipString starts after the opening quote.
func skipString(text []byte, i int) int {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	for {
		// Eight bytes at a time, up to a quote, a backslash, a control or a byte past ASCII.
		for i+8 <= len(text) {
			word := binary.LittleEndian.Uint64(text[i:])
			if special := (word | (word - ones*' ') | ((word ^ ones*'"') - ones) | ((word ^ ones*'\\') - ones)) & highs; special != 0 {
				i += bits.TrailingZeros64(special) / 8
				break
			}
			i += 8
		}
		switch c := at(text, i); {
		case c == '"':
			return i + 1
		case c < ' ':
			return invalid
		case c == '\\':
			i = skipEscape(text, i+1)
		case c < utf8.RuneSelf:
			i++
		default:
			_, size := utf8.DecodeRune(text[i:])
			if size == 1 {
				return invalid
			}
			i += size
		}
	}
}

func skipEscape(text []byte, i int) int {
	switch at(text, i) {
	case '"', '\\', '/', 'b', 'f', 'n', 'r', 't':
		return i + 1
	case 'u':
		for j := range 4 {
			if c := at(text, i+1+j); !isDigit(c) && (c|0x20 < 'a' || c|0x20 > 'f') {
				return invalid
			}
		}
		return i + 5
	}
	return invalid
}

func skipWord(text []byte, i int, word string) int {
	if string(text[i:min(i+len(word), len(text))]) != word {
		return invalid
	}
	return i + len(word)
}

func skipNumber(text []byte, i int) int {
	if at(text, i) == '-' {
		i++
	}
	if at(text, i) == '0' {
		i++
	} else {
		i = skipDigits(text, i)
	}
	if at(text, i) == '.' {
		i = skipDigits(text, i+1)
	}
	if at(text, i)|0x20 == 'e' {
		if i++; at(text, i) == '+' || at(text, i) == '-' {
			i++
		}
		i = skipDigits(text, i)
	}
	return i
}

// skipDigits needs at least one.
func skipDigits(text []byte, i int) int {
	start := i
	for uint(i) < uint(len(text)) && isDigit(text[i]) {
		i++
	}
	if i == start {
		return invalid
	}
	return i
}
