package database

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"

	"github.com/go-faster/jx"
)

// Kind is a way that a database spells values, and says what they become in JSON.
type Kind uint8

// The kinds.
const (
	Text      Kind = iota // a string
	Decimal               // a string too, since most readers of JSON round numbers
	Integer               // a number
	Float                 // a number with a point or an exponent, so that a sink infers a double
	Boolean               // t or f
	JSON                  // itself
	Bytes                 // base64
	Hex                   // \x00ff, which becomes base64
	Bits                  // up to eight bytes, which become a number
	Instant               // a time in UTC, which becomes RFC 3339
	LocalTime             // the same with no zone
	Array                 // {1,2}
)

// Type says how to write the values of a column.
type Type struct {
	Kind Kind
	// Element and Delimiter are those of an Array.
	Element   *Type
	Delimiter byte
}

// Write writes a cell, which is nil for null. A value that JSON has no form for,
// such as NaN or a time of infinity, is written as a string.
func (t Type) Write(w *jx.Writer, cell []byte) {
	if cell == nil {
		w.Null()
	} else if start := len(w.Buf); !t.convert(w, cell) {
		w.Buf = w.Buf[:start]
		w.ByteStr(cell)
	}
}

func (t Type) convert(w *jx.Writer, cell []byte) bool {
	switch t.Kind {
	case Integer:
		w.Raw(cell)
		return isInteger(cell)
	case Float:
		w.Raw(cell)
		if isInteger(cell) {
			w.RawStr(".0")
			return true
		}
		return len(cell) > 0 && isDigit(cell[len(cell)-1]) && (cell[0] == '-' || isDigit(cell[0])) && jx.Valid(cell)
	case Boolean:
		w.Bool(string(cell) == "t")
		return string(cell) == "t" || string(cell) == "f"
	case JSON:
		writeOnOneLine(w, cell)
		return jx.Valid(cell)
	case Bytes:
		w.Base64(cell)
		return true
	case Hex:
		digits, prefixed := bytes.CutPrefix(cell, []byte(`\x`))
		decoded, err := hex.AppendDecode([]byte{}, digits)
		w.Base64(decoded)
		return prefixed && err == nil
	case Bits:
		var padded [8]byte
		copy(padded[max(8-len(cell), 0):], cell)
		w.UInt64(binary.BigEndian.Uint64(padded[:]))
		return len(cell) <= 8
	case Instant:
		return writeTime(w, bytes.TrimSuffix(cell, []byte("+00")), `Z"`)
	case LocalTime:
		return writeTime(w, cell, `"`)
	case Array:
		return t.writeArray(w, cell)
	}
	return false
}

func isInteger(text []byte) bool {
	digits := bytes.TrimPrefix(text, []byte("-"))
	for _, c := range digits {
		if !isDigit(c) {
			return false
		}
	}
	return len(digits) == 1 || len(digits) > 1 && digits[0] != '0'
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

// writeOnOneLine relies on JSON having line ends only between its tokens.
func writeOnOneLine(w *jx.Writer, json []byte) {
	start := len(w.Buf)
	w.Raw(json)
	for i, c := range json {
		if c == '\n' || c == '\r' {
			w.Buf[start+i] = ' '
		}
	}
}

func writeTime(w *jx.Writer, cell []byte, ending string) bool {
	const shape, dateBytes, wholeBytes = "0000-00-00 00:00:00.000000", 10, 19
	if len(cell) < wholeBytes || len(cell) > len(shape) || string(cell[5:7]) == "00" { // MySQL has a month zero.
		return false
	}
	for i, c := range cell {
		if c != shape[i] && (shape[i] != '0' || !isDigit(c)) {
			return false
		}
	}
	w.RawStr(`"`)
	w.Raw(cell[:dateBytes])
	w.RawStr("T")
	w.Raw(cell[dateBytes+1:])
	w.RawStr(ending)
	return true
}

// Column is a named [Type].
type Column struct {
	Name string
	Type
	label []byte
}

// NewColumn returns a column.
func NewColumn(name string, t Type) Column {
	var label jx.Writer
	label.FieldStart(name)
	return Column{Name: name, Type: t, label: label.Buf}
}

// WriteField adds the column's cell to the object that is being written.
func (c *Column) WriteField(w *jx.Writer, cell []byte) {
	if w.Buf[len(w.Buf)-1] != '{' {
		w.Comma()
	}
	w.Raw(c.label)
	c.Write(w, cell)
}
