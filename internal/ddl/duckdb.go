package ddl

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/logchute/logchute/internal/table"
)

func duckDBTypes() dialect {
	return dialect{
		scalar: func(kind string) string {
			switch kind {
			case "int32":
				return "INTEGER"
			case "int64":
				return "BIGINT"
			case "string":
				return "VARCHAR"
			case "timestamp":
				return "TIMESTAMPTZ"
			case "binary":
				return "BLOB"
			default:
				return strings.ToUpper(kind)
			}
		},
		quote:   doubleQuote,
		decimal: "DECIMAL(%d,%d)", member: "%s %s", structOf: "STRUCT(%s)", listOf: "%s[]", mapOf: "MAP(VARCHAR, %s)",
	}
}

func doubleQuote(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

func duckDBString(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }

func (s *script) duckDB(d table.Description) error {
	if err := checkDuckDBLocation(d); err != nil {
		return err
	}
	s.note("DuckDB 2.0 or later: query the view %s. Run this again for new columns.", s.view)
	if strings.HasPrefix(d.Location, "s3://") {
		s.note("It needs the httpfs extension, and a secret for the bucket (CREATE SECRET).")
	} else if strings.HasPrefix(d.Location, "hdfs://") {
		s.note("DuckDB has no HDFS client of its own. Register a file system for hdfs:// first.")
	}
	selected := each(slices.Concat(d.Columns, d.Partitions), func(c table.Column) string { return doubleQuote(c.Name) })
	reader, arguments := "read_parquet", []string{duckDBString(glob(d))}
	if d.Format == jsonLines {
		read := make([]table.Column, len(d.Columns))
		for i, column := range d.Columns {
			read[i], selected[i] = s.duckDBField(column)
		}
		reader = "read_json"
		arguments = append(arguments, "format = 'newline_delimited'", "ignore_errors = true",
			"columns = {\n"+lines("    ", each(read, duckDBEntry))+"\n  }")
	} else {
		// Unlike union_by_name, a schema does not open every file in advance, and
		// reads a struct that has gained a struct.
		arguments = append(arguments, "schema = MAP {\n"+lines("    ", each(d.Columns, duckDBSchemaEntry))+"\n  }")
	}
	arguments = append(arguments, fmt.Sprintf("hive_partitioning = %t", len(d.Partitions) > 0))
	if len(d.Partitions) > 0 {
		arguments = append(arguments, "hive_types = {"+strings.Join(each(d.Partitions, duckDBEntry), ", ")+"}")
	}
	s.add("CREATE OR REPLACE VIEW %s AS SELECT\n%s\nFROM %s(\n%s\n)", doubleQuote(s.view), lines("  ", selected), reader, lines("  ", arguments))
	return nil
}

func duckDBEntry(c table.Column) string {
	return duckDBString(c.Name) + ": " + duckDBString(duckDBTypes().spell(c.Type))
}

func duckDBSchemaEntry(c table.Column) string {
	return fmt.Sprintf("%s: {name: %[1]s, type: %s, default_value: NULL}", duckDBString(c.Name), duckDBString(duckDBTypes().spell(c.Type)))
}

// duckDBField returns what read_json should take a field for, and the expression
// that makes its column from that. Left to itself, it would round 1.5 to fit an
// integer, and take the letters of base64 for the bytes.
func (s *script) duckDBField(c table.Column) (read table.Column, selected string) {
	name, text := doubleQuote(c.Name), table.Column{Name: c.Name, Type: table.Type{Kind: "string"}}
	switch c.Kind {
	case "int32", "int64":
		return text, wholeNumber("TRY_CAST", name, duckDBTypes().spell(c.Type)) + " AS " + name
	case "binary":
		return text, fmt.Sprintf("TRY(from_base64(%s)) AS %[1]s", name)
	}
	if contains(c.Type, "binary") {
		s.note("Binary values within %s are still in base64.", inComment(c.Name))
	}
	return c, name
}

// glob spells out each level of folders, because ** would look in _logchute too.
// It passes over the files that Hadoop does, such as the .crc beside each copy.
func glob(d table.Description) string {
	literal := strings.NewReplacer("*", "[*]", "?", "[?]", "[", "[[]").Replace
	folders := each(d.Partitions, func(c table.Column) string { return "/" + literal(c.Name) + "=*" })
	files := "/[!._]*.parquet"
	if d.Format == jsonLines {
		files = "/[!._]*.jsonl*"
	}
	return literal(strings.TrimSuffix(d.Location, "/")) + strings.Join(folders, "") + files
}

func checkDuckDBLocation(d table.Description) error {
	if strings.Contains(d.Location, `\`) {
		return errors.New("DuckDB takes the backslash in the table's path for a slash; move the table")
	}
	if len(d.Partitions) == 0 {
		return nil
	}
	for folder := range strings.SplitSeq(d.Location, "/") {
		key, _, ok := strings.Cut(folder, "=")
		named := func(c table.Column) bool { return strings.EqualFold(c.Name, key) }
		if ok && slices.ContainsFunc(slices.Concat(d.Columns, d.Partitions), named) {
			return fmt.Errorf("DuckDB would take the column %s from the folder %s in the table's path; move the table", key, folder)
		}
	}
	return nil
}
