package column

import (
	"bytes"
	"slices"
	"unicode"
	"unicode/utf8"

	"github.com/logchute/logchute/plugins/sdk"
)

const (
	maxNameSize = 255
	nameRule    = "a name has 1 to 255 bytes and no control characters"

	// anyElement stands in a column's path for the elements of a list or the
	// values of a map.
	anyElement = "[]"
)

// validName reports whether readers can be relied on to keep a column's name.
func validName(name []byte) bool {
	return len(name) > 0 && len(name) <= maxNameSize && !bytes.ContainsFunc(name, unicode.IsControl)
}

// fold returns the form under which Hive, Spark and DuckDB look a name up.
func fold(name string) string { return string(appendFolded(nil, []byte(name))) }

func appendFolded(dst, name []byte) []byte {
	for len(name) > 0 {
		c, size := utf8.DecodeRune(name)
		dst, name = utf8.AppendRune(dst, unicode.ToLower(c)), name[size:]
	}
	return dst
}

// joinPath extends the text of a path by a name.
func joinPath(parent, name string) string {
	step := sdk.FieldPath{name}.String()
	if parent == "" || step[0] == '[' {
		return parent + step
	}
	return parent + "." + step
}

// reservedNames are the folded names that no field of a record may take at the
// top level.
type reservedNames []string

// suffix returns what a top-level field's name gains as a column's. A reserved
// name gains an underscore, and so does one that is a reserved name followed by
// underscores. Thus no two fields meet in a column, and every task gives a
// field the same name whatever else it has seen.
func (r reservedNames) suffix(key []byte) string {
	var space [maxNameSize]byte
	folded := appendFolded(space[:0], key)
	for _, name := range r {
		if len(folded) >= len(name) && string(folded[:len(name)]) == name && len(bytes.Trim(folded[len(name):], "_")) == 0 {
			return "_"
		}
	}
	return ""
}

func (r reservedNames) has(name string) bool { return slices.Contains(r, fold(name)) }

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
