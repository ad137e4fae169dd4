package format

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
)

// Type is what the cells of a column are.
type Type string

// The types, as the pipeline file and stored positions name them.
const (
	String    Type = "string"
	Integer   Type = "integer"
	Number    Type = "number"
	Boolean   Type = "boolean"
	Date      Type = "date"
	Timestamp Type = "timestamp"
)

// Column is how the cells of a column are read. It is part of the stored position.
type Column struct {
	Name string `json:"name"`
	// Unnamed is set when the header's cell is empty.
	Unnamed bool `json:"unnamed,omitempty"`
	// Type is empty until the column has had a value. Open is set when it has a
	// type, but no value has yet shown how it is spelt.
	Type Type `json:"type,omitempty"`
	Open bool `json:"open,omitempty"`
	// Comma is set when that is the decimal sign.
	Comma bool  `json:"comma,omitempty"`
	Order Order `json:"order,omitempty"`
}

type column struct {
	Column
	key []byte
	// declared is set when the user gave the type.
	declared bool
}

// appendValue appends a cell as JSON, or nothing if it does not fit its column.
func (o *Options) appendValue(dst []byte, c *column, cell []byte) (_ []byte, fits bool) {
	if o.isNull(cell) {
		return append(dst, "null"...), true
	}
	switch c.Type {
	case Integer, Number:
		decimal := byte('.')
		if c.Comma {
			decimal = ','
		}
		text, form := appendNumber(dst, cell, decimal)
		switch {
		case form&numeric == 0 && (form&code == 0 || !c.declared):
		case form&fractional != 0 && c.Type == Integer && c.declared && !bytes.HasSuffix(text, []byte(".0")):
		case form&(fractional|scaled) == 0 && c.Type == Number && len(text)-len(dst) <= exactDigits:
			// A sink that saw only whole numbers first would make a column for no others.
			return append(text, ".0"...), true
		default:
			return text, true
		}
	case Boolean:
		if value, ok := parseBoolean(cell); ok {
			return strconv.AppendBool(dst, value), true
		} else if value, ok := parseYesOrNo(cell); ok && c.declared {
			return strconv.AppendBool(dst, value), true
		}
	case Date, Timestamp:
		m, ok := parseMoment(cell)
		if !ok && c.declared {
			m, ok = parseSerial(cell)
		}
		if ok {
			if text, ok := m.append(dst, c.Order, c.Type == Timestamp, o.Zone); ok {
				return text, true
			}
		}
	default:
		return appendString(dst, cell), true
	}
	if isNullWord(cell) {
		return append(dst, "null"...), true
	}
	return dst, false
}

// misfit says why appendValue refused a cell.
func (c *column) misfit(cell []byte) string {
	if m, ok := parseMoment(cell); ok && (c.Type == Date || c.Type == Timestamp) && c.Order == "" {
		if _, unclear := m.readings(asDate); unclear {
			return quote(cell) + " could have the day or the month first; set date_order"
		}
	}
	return fmt.Sprintf("%s is no %s", quote(cell), c.Type)
}

func quote(cell []byte) string { return fmt.Sprintf("%.60q", cell) }

func (o *Options) isNull(cell []byte) bool {
	return len(cell) == 0 || len(o.Nulls) > 0 && slices.Contains(o.Nulls, string(cell))
}

// isNullWord reports whether a cell means "no value" among numbers, dates or
// booleans. Among text it does not: NA is also Namibia.
func isNullWord(cell []byte) bool {
	switch string(cell) {
	case "NA", "N/A", "n/a", "#N/A", "NULL", "null", "NaN", "nan", "None", `\N`, "-":
		return true
	}
	return false
}

func parseBoolean(cell []byte) (value, ok bool) {
	value = bytes.EqualFold(cell, []byte("true"))
	return value, value || bytes.EqualFold(cell, []byte("false"))
}

func parseYesOrNo(cell []byte) (value, ok bool) {
	switch string(bytes.ToLower(cell)) {
	case "yes", "y", "t", "1":
		return true, true
	case "no", "n", "f", "0":
		return false, true
	}
	return false, false
}
