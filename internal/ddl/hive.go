package ddl

import (
	"fmt"
	"slices"
	"strings"

	"github.com/logchute/logchute/internal/table"
)

// lineColumn holds a whole record. No partition column's name starts as it does.
const lineColumn = "`_line`"

func (s *script) hive(d table.Description) error {
	if err := checkNoPattern(d.Location); err != nil {
		return err
	}
	s.note("Hive: query the view %s. Run this again for new columns and partitions.", s.view)
	if d.Format == jsonLines {
		return s.hiveJSONLines(d)
	}
	columns, err := s.columnsFor(d, hiveObjection)
	if err != nil {
		return err
	}
	if contains(table.Type{Fields: columns}, "timestamp") {
		s.note("Timestamps are 64-bit, and a query that selects one fails in older versions, such as 2.3.")
	}
	name := s.hiveTable(d, each(columns, hadoopTypes().define), "PARQUET")
	s.hadoopView(d, each(columns, backquotedName), name)
	return nil
}

// hiveJSONLines reads lines of text and takes them apart in the view. Hive's JSON
// SerDes are in different jars from one version to the next, and fail a whole
// query at the first value that is not of its column's type.
func (s *script) hiveJSONLines(d table.Description) error {
	s.note("Timestamps, structs, lists and maps are text, which get_json_object can look into.")
	s.note("Files that end in .zst need the native Hadoop library, built with zstd.")
	d.Columns = slices.Clone(d.Columns)
	for i, column := range d.Columns {
		if slices.Contains([]string{"timestamp", "struct", "list", "map", "json"}, column.Kind) {
			d.Columns[i].Type = table.Type{Kind: "string"}
		}
	}
	columns, err := s.columnsFor(d, hiveObjection)
	if err != nil {
		return err
	}
	var keys, aliases, selected []string
	for i, column := range columns {
		alias := fmt.Sprintf("`_%d`", i)
		keys, aliases = append(keys, hadoopString(column.Name)), append(aliases, alias)
		selected = append(selected, fromText(alias, column.Type)+" AS "+backquote(column.Name))
	}
	name := s.hiveTable(d, []string{lineColumn + " STRING"}, "TEXTFILE")
	s.hadoopView(d, selected, fmt.Sprintf("%s\nLATERAL VIEW json_tuple(%s, %s) fields\n  AS %s",
		name, lineColumn, strings.Join(keys, ", "), strings.Join(aliases, ", ")))
	return nil
}

func fromText(value string, t table.Type) string {
	switch t.Kind {
	case "string":
		return value
	case "binary":
		return "unbase64(" + value + ")"
	case "int32", "int64":
		return wholeNumber("CAST", value, hadoopTypes().spell(t))
	case "boolean":
		// Older versions cast any text but the empty one to true.
		return "CASE " + value + " WHEN 'true' THEN true WHEN 'false' THEN false END"
	default:
		return "CAST(" + value + " AS " + hadoopTypes().spell(t) + ")"
	}
}

func (s *script) hiveTable(d table.Description, columns []string, format string) string {
	definition := "(\n" + lines("  ", columns) + "\n)"
	if len(d.Partitions) > 0 {
		definition += "\nPARTITIONED BY (" + strings.Join(each(d.Partitions, hadoopTypes().define), ", ") + ")"
	}
	return s.externalTable(d, definition+"\nSTORED AS "+format)
}

// hiveObjection follows from how the metastore keeps a table's names and types:
// in lists of its own, with no quoting.
func hiveObjection(name string, nested bool) string {
	switch {
	case nested && !isWord(name):
		return "a struct member in Hive has only ASCII letters, digits and underscores"
	case strings.ContainsAny(name, ".,:;"):
		return "a name in Hive has no dot, comma, colon or semicolon"
	case strings.TrimSpace(name) != name:
		return "a name in Hive has no space at either end"
	default:
		return sparkObjection(name, nested)
	}
}
