package column

import (
	"slices"
	"strings"
	"unicode"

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
func validName(name string) bool {
	return name != "" && len(name) <= maxNameSize && !strings.ContainsFunc(name, unicode.IsControl)
}

// fold returns the form under which Hive, Spark and DuckDB look a name up.
func fold(name string) string { return strings.ToLower(name) }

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

// columnName returns the name under which a top-level field lands. A reserved
// name gains an underscore, and so does one that is a reserved name followed by
// underscores. Thus no two fields meet in a column, and every task gives a
// field the same name whatever else it has seen.
func (r reservedNames) columnName(key string) string {
	folded := fold(key)
	for _, name := range r {
		if rest, ok := strings.CutPrefix(folded, name); ok && strings.Trim(rest, "_") == "" {
			return key + "_"
		}
	}
	return key
}

func (r reservedNames) has(name string) bool { return slices.Contains(r, fold(name)) }
