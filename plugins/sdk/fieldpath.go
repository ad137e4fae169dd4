package sdk

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"unicode"
)

// FieldPath names a field of a JSON record by the keys that lead to it. Its
// text form joins plain names with dots and puts any other name, as a JSON
// string, in brackets: properties.time, a["b.c"], ["first name"].
type FieldPath []string

// ParseFieldPath reads the text form. Outside brackets it takes any name that
// has no dot, bracket or quote, and no space at either end.
func ParseFieldPath(text string) (FieldPath, error) {
	var path FieldPath
	for rest := text; rest != "" || path == nil; {
		name, after, err := cutName(rest, path == nil)
		if err != nil {
			return nil, fmt.Errorf(`%q is not a field: %w; write a.b for a nested field, and a["b.c"] for an awkward name`, text, err)
		}
		path, rest = append(path, name), after
	}
	return path, nil
}

func cutName(text string, first bool) (name, rest string, err error) {
	if quoted, ok := strings.CutPrefix(text, "["); ok {
		decoder := json.NewDecoder(strings.NewReader(quoted))
		if !strings.HasPrefix(quoted, `"`) || decoder.Decode(&name) != nil {
			return "", "", errors.New("a bracket must hold a name in double quotes")
		}
		if rest, ok = strings.CutPrefix(quoted[decoder.InputOffset():], "]"); !ok {
			return "", "", errors.New("a bracket is not closed")
		}
		return name, rest, nil
	}
	if !first {
		var ok bool
		if text, ok = strings.CutPrefix(text, "."); !ok {
			return "", "", fmt.Errorf("unexpected %q", text)
		}
	}
	end := strings.IndexAny(text, `.[]"`)
	if end < 0 {
		end = len(text)
	}
	switch name = text[:end]; {
	case name == "":
		return "", "", errors.New("a name is missing")
	case name != strings.TrimSpace(name):
		return "", "", errors.New("a name starts or ends with a space")
	}
	return name, text[end:], nil
}

// String returns the text form.
func (p FieldPath) String() string {
	var text bytes.Buffer
	for i, name := range p {
		if isPlain(name) {
			if i > 0 {
				text.WriteByte('.')
			}
			text.WriteString(name)
			continue
		}
		text.WriteByte('[')
		encoder := json.NewEncoder(&text)
		encoder.SetEscapeHTML(false)
		_ = encoder.Encode(name)      // A string always encodes.
		text.Truncate(text.Len() - 1) // Encode ends with a newline.
		text.WriteByte(']')
	}
	return text.String()
}

// isPlain reports whether name is an identifier, and so would also read as a
// field in an expression.
func isPlain(name string) bool {
	for i, r := range name {
		if r != '_' && !unicode.IsLetter(r) && (i == 0 || !unicode.IsDigit(r)) {
			return false
		}
	}
	return name != ""
}

// MarshalText implements encoding.TextMarshaler.
func (p FieldPath) MarshalText() ([]byte, error) { return []byte(p.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (p *FieldPath) UnmarshalText(text []byte) (err error) {
	*p, err = ParseFieldPath(string(text))
	return err
}
