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
	s.note("DuckDB: query the view %s. Run this again for new columns.", s.view)
	if strings.HasPrefix(d.Location, "s3://") {
		s.note("It needs the httpfs extension, and a secret for the bucket (CREATE SECRET).")
	} else if strings.HasPrefix(d.Location, "hdfs://") {
		s.note("DuckDB has no HDFS client of its own. Register a file system for hdfs:// first.")
	}
	typeOf := func(c table.Column) string { return duckDBString(duckDBTypes().spell(c.Type)) }
	typed := func(c table.Column) string { return duckDBString(c.Name) + ": " + typeOf(c) }

	reader, arguments := "read_parquet", []string{duckDBString(glob(d))}
	if d.Format == jsonLines {
		reader = "read_json"
		arguments = append(arguments, "format = 'newline_delimited'", "ignore_errors = true",
			"columns = {\n"+lines("    ", each(d.Columns, typed))+"\n  }")
	} else {
		// Unlike union_by_name, a schema opens no file in advance, and reads a
		// struct that has gained a struct.
		arguments = append(arguments, "schema = MAP {\n"+lines("    ", each(d.Columns, func(c table.Column) string {
			return fmt.Sprintf("%s: {name: %[1]s, type: %s, default_value: NULL}", duckDBString(c.Name), typeOf(c))
		}))+"\n  }")
	}
	arguments = append(arguments, fmt.Sprintf("hive_partitioning = %t", len(d.Partitions) > 0))
	if len(d.Partitions) > 0 {
		arguments = append(arguments, "hive_types = {"+strings.Join(each(d.Partitions, typed), ", ")+"}")
	}
	selected := each(slices.Concat(d.Columns, d.Partitions), func(c table.Column) string { return doubleQuote(c.Name) })
	s.add("CREATE OR REPLACE VIEW %s AS SELECT\n%s\nFROM %s(\n%s\n)", doubleQuote(s.view), lines("  ", selected), reader, lines("  ", arguments))
	return nil
}

// glob spells out each level of folders, because ** would look in _logchute too.
func glob(d table.Description) string {
	literal := strings.NewReplacer("*", "[*]", "?", "[?]", "[", "[[]").Replace
	pattern := literal(strings.TrimSuffix(d.Location, "/"))
	for _, partition := range d.Partitions {
		pattern += "/" + literal(partition.Name) + "=*"
	}
	if d.Format == jsonLines {
		return pattern + "/*.jsonl*"
	}
	return pattern + "/*.parquet"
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
