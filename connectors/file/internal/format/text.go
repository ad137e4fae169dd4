package format

import (
	"bytes"
	"errors"
	"slices"
	"unicode/utf8"

	"github.com/go-faster/jx"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
)

const byteOrderMark = "\uFEFF"

// LinePadding is the most that a line may have around its record: a byte order
// mark and a CRLF.
const LinePadding = len(byteOrderMark) + 2

// nextLine returns the first line of data and how many bytes it takes with its
// end, or all of data and zero if it has no end.
func nextLine(data []byte, cr bool) (line []byte, size int) {
	var length int
	if cr {
		length = bytes.IndexAny(data, "\r\n")
	} else {
		length = bytes.IndexByte(data, '\n')
	}
	if length < 0 {
		return TrimLine(data), 0
	}
	return TrimLine(data[:length]), length + 1
}

// TrimLine drops the CR of a CRLF, and a byte order mark. Files that were joined
// end to end have marks on later lines too.
func TrimLine(line []byte) []byte {
	if n := len(line); n > 0 && line[n-1] == '\r' {
		line = line[:n-1]
	}
	if n := len(byteOrderMark); len(line) >= n && string(line[:n]) == byteOrderMark {
		line = line[n:]
	}
	return slices.Clip(line)
}

func isBlank(text []byte) bool {
	for _, c := range text {
		if !isSpace(c) {
			return false
		}
	}
	return true
}

func isSpace(c byte) bool { return c == ' ' || c == '\t' || c == '\r' || c == '\n' }
func isDigit(c byte) bool { return '0' <= c && c <= '9' }

// countLines counts line ends of all three kinds.
func countLines(text []byte) int64 {
	n := bytes.Count(text, []byte{'\n'})
	if returns := bytes.Count(text, []byte{'\r'}); returns > 0 {
		n += returns - bytes.Count(text, []byte("\r\n"))
	}
	return int64(n)
}

func appendString(dst, text []byte) []byte {
	w := jx.Writer{Buf: dst}
	w.ByteStr(text)
	return w.Buf
}

// keyOf returns what comes before a field's value in a JSON object.
func keyOf(name string) []byte { return append(appendString(nil, []byte(name)), ':') }

var errNotUTF8 = errors.New("it is not UTF-8; set encoding to the one that it was saved in, such as windows-1251 or shift_jis")

// toUTF8 returns a record's text in UTF-8, or errNotUTF8.
func (f *File) toUTF8(text []byte, line int64) ([]byte, error) {
	// A one-byte encoding all but never spells valid UTF-8 by chance, so files of
	// both kinds can share a source. The others do, often enough to matter.
	_, oneByte := f.Encoding.(*charmap.Charmap)
	switch {
	case (f.Encoding == nil || f.Encoding == unicode.UTF8 || oneByte) && utf8.Valid(text):
		return text, nil
	case f.Encoding != nil:
		decoded, err := f.Encoding.NewDecoder().Bytes(text)
		if err != nil || bytes.Contains(decoded, []byte("\uFFFD")) {
			return nil, errors.New("it is not in the encoding that is set")
		}
		return decoded, nil
	case !isWestern(text):
		return nil, errNotUTF8
	}
	f.Warn("encoding", "the text is not UTF-8, and is read as Windows-1252; set encoding to confirm that, or to name another", "line", line)
	return charmap.Windows1252.NewDecoder().Bytes(text)
}

// isWestern reports whether text that is not UTF-8 could be Windows-1252, whose
// languages have accents here and there. Other scripts have whole words past
// ASCII, and damaged UTF-8 has characters that are intact.
func isWestern(text []byte) bool {
	const longestRun = 3
	run := 0
	for i, c := range text {
		if c < utf8.RuneSelf {
			run = 0
			continue
		}
		_, size := utf8.DecodeRune(text[i:])
		if run++; run > longestRun || size > 2 || size == 2 && c <= 0xC5 || charmap.Windows1252.DecodeByte(c) == utf8.RuneError {
			return false
		}
	}
	return true
}
