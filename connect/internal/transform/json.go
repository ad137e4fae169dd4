package transform

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"
)

// decode turns valid JSON into what expressions work on: nil, bool, string, int,
// bigInt, float64, []any or map[string]any.
func decode(text []byte) any {
	s := scanner{text: text}
	return s.decode()
}

func (s *scanner) decode() any {
	first, start := s.next(), s.at
	switch first {
	case '{':
		fields := map[string]any{}
		for s.at++; !s.take('}'); s.take(',') {
			name := s.decode().(string)
			s.take(':')
			value := s.decode()
			if _, repeated := fields[name]; !repeated {
				fields[name] = value
			}
		}
		return fields
	case '[':
		items := []any{}
		for s.at++; !s.take(']'); s.take(',') {
			items = append(items, s.decode())
		}
		return items
	}
	s.value()
	switch text := s.text[start:s.at]; first {
	case '"':
		return decodeString(text)
	case 't', 'f':
		return first == 't'
	case 'n':
		return nil
	default:
		return decodeNumber(text)
	}
}

func decodeString(quoted []byte) string {
	if bytes.IndexByte(quoted, '\\') < 0 {
		return string(quoted[1 : len(quoted)-1])
	}
	var text string
	_ = json.Unmarshal(quoted, &text) // The scanner has checked it.
	return text
}

func decodeNumber(text []byte) any {
	if bytes.ContainsAny(text, ".eE") {
		double, _ := strconv.ParseFloat(string(text), 64) // Out of range is infinite, which cannot be written back.
		return double
	}
	if integer, err := strconv.Atoi(string(text)); err == nil {
		return integer
	}
	return bigInt{string(text)}
}

// appendJSON writes the result of an expression.
func appendJSON(text []byte, value any) ([]byte, error) {
	switch value := value.(type) {
	case nil:
		return append(text, "null"...), nil
	case bool:
		return strconv.AppendBool(text, value), nil
	case int:
		return strconv.AppendInt(text, int64(value), 10), nil
	case bigInt:
		return append(text, value.digits...), nil
	case float64:
		return appendDouble(text, value)
	case string:
		if !utf8.ValidString(value) {
			return nil, errors.New("JSON cannot hold text that is not UTF-8")
		}
		return appendString(text, value), nil
	case time.Time:
		text, err := value.AppendText(append(text, '"'))
		if err != nil {
			return nil, fmt.Errorf("RFC 3339 cannot hold the time %s", value)
		}
		return append(text, '"'), nil
	case time.Duration:
		return nil, errors.New("JSON cannot hold a duration; take its .Seconds() or its string()")
	case []byte:
		return nil, errors.New("JSON cannot hold bytes")
	}
	// Built-ins return lists and maps of many types.
	switch collection := reflect.ValueOf(value); collection.Kind() {
	case reflect.Slice, reflect.Array:
		return appendList(text, collection)
	case reflect.Map:
		return appendMap(text, collection)
	}
	return nil, fmt.Errorf("JSON cannot hold %s", kindOf(value))
}

// appendDouble always writes a point or an exponent, so that a whole double is
// not taken for an integer.
func appendDouble(text []byte, double float64) ([]byte, error) {
	size := math.Abs(double)
	switch {
	case math.IsNaN(double) || math.IsInf(double, 0):
		return nil, fmt.Errorf("JSON cannot hold the number %v", double)
	case size >= maxExact || size < 1e-6 && size != 0:
		return strconv.AppendFloat(text, double, 'e', -1, 64), nil
	case double == math.Trunc(double):
		return strconv.AppendFloat(text, double, 'f', 1, 64), nil
	}
	return strconv.AppendFloat(text, double, 'f', -1, 64), nil
}

func appendString(text []byte, value string) []byte {
	text = append(text, '"')
	for _, c := range []byte(value) {
		switch {
		case c == '"' || c == '\\':
			text = append(text, '\\', c)
		case c == '\n':
			text = append(text, `\n`...)
		case c < ' ':
			text = fmt.Appendf(text, `\u%04x`, c)
		default:
			text = append(text, c)
		}
	}
	return append(text, '"')
}

func appendList(text []byte, list reflect.Value) (_ []byte, err error) {
	text = append(text, '[')
	for i := range list.Len() {
		if i > 0 {
			text = append(text, ',')
		}
		if text, err = appendJSON(text, list.Index(i).Interface()); err != nil {
			return nil, err
		}
	}
	return append(text, ']'), nil
}

// appendMap sorts the keys, so that a replay writes the same bytes.
func appendMap(text []byte, fields reflect.Value) (_ []byte, err error) {
	type field struct {
		name  string
		value any
	}
	sorted := make([]field, 0, fields.Len())
	for key, value := range fields.Seq2() {
		sorted = append(sorted, field{toText(key.Interface()), value.Interface()})
	}
	slices.SortFunc(sorted, func(a, b field) int { return strings.Compare(a.name, b.name) })
	text = append(text, '{')
	for i, f := range sorted {
		if i > 0 {
			text = append(text, ',')
		}
		if text, err = appendJSON(text, f.name); err != nil {
			return nil, err
		}
		if text, err = appendJSON(append(text, ':'), f.value); err != nil {
			return nil, err
		}
	}
	return append(text, '}'), nil
}

// toText is string(): what JSON makes of a value, without quotes.
func toText(value any) string {
	if text, ok := value.(string); ok {
		return text
	}
	if text, err := appendJSON(nil, value); err == nil {
		return strings.Trim(string(text), `"`)
	}
	return fmt.Sprint(value)
}

// kindOf names a value's type in a message.
func kindOf(value any) string {
	switch value.(type) {
	case nil:
		return "null"
	case bool:
		return "a boolean"
	case string:
		return "a string"
	case int, bigInt:
		return "an integer"
	case float64:
		return "a double"
	case time.Time:
		return "a time"
	case time.Duration:
		return "a duration"
	}
	switch reflect.TypeOf(value).Kind() {
	case reflect.Slice, reflect.Array:
		return "a list"
	case reflect.Map:
		return "an object"
	}
	return fmt.Sprintf("a %T", value)
}
