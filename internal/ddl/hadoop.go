package ddl

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/logchute/logchute/internal/table"
)

const defaultPartition = "__HIVE_DEFAULT_PARTITION__"

// hadoopTypes is the dialect that Hive and Spark share.
func hadoopTypes() dialect {
	return dialect{
		scalar: func(kind string) string {
			switch kind {
			case "int32":
				return "INT"
			case "int64":
				return "BIGINT"
			case "json":
				return "STRING"
			default:
				return strings.ToUpper(kind)
			}
		},
		quote:   backquote,
		decimal: "DECIMAL(%d,%d)", member: "%s: %s", structOf: "STRUCT<%s>", listOf: "ARRAY<%s>", mapOf: "MAP<STRING, %s>",
	}
}

func backquote(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }

func backquotedName(c table.Column) string { return backquote(c.Name) }

// hadoopString writes a literal. Octal escapes hide semicolons from the shells
// that split a script at them, and ${ from the substitution of variables.
func hadoopString(text string) string {
	return "'" + strings.NewReplacer(`\`, `\\`, `'`, `\'`, ";", `\073`, "${", `\044{`, "\n", `\n`, "\r", `\r`).Replace(text) + "'"
}

// hadoopLocation names the file system always, since a bare path is on the
// cluster's default one.
func hadoopLocation(location string) string {
	if rest, ok := strings.CutPrefix(location, "s3://"); ok {
		return "s3a://" + rest
	}
	if strings.HasPrefix(location, "/") {
		return "file://" + location
	}
	return location
}

// checkNoPattern refuses a path that Hadoop would expand. No escape helps, since
// other statements take the same path as it is written.
func checkNoPattern(location string) error {
	const special = `*?[]{}\`
	if strings.ContainsAny(location, special) {
		return fmt.Errorf("the path %s would be taken for a pattern; move the table to one without any of %s", location, special)
	}
	return nil
}

// externalTable creates a table over the files, and returns its quoted name.
//
// The name comes from the definition, so a schema that has grown makes a new
// table, and the view moves to it once it has its partitions. To drop and create
// one table instead would show readers an empty one meanwhile, and would delete
// the data of a managed table that happened to have the name.
func (s *script) externalTable(d table.Description, definition string) string {
	definition += "\nLOCATION " + hadoopString(hadoopLocation(d.Location))
	sum := sha256.Sum256([]byte(definition))
	name := backquote(fmt.Sprintf("%s_%x", s.view, sum[:4]))
	s.add("CREATE EXTERNAL TABLE IF NOT EXISTS %s %s", name, definition)
	if len(d.Partitions) > 0 {
		s.add("MSCK REPAIR TABLE %s SYNC PARTITIONS", name)
	}
	return name
}

func (s *script) hadoopView(d table.Description, columns []string, from string) {
	selected := slices.Concat(columns, each(d.Partitions, selectPartition))
	s.add("CREATE OR REPLACE VIEW %s AS SELECT\n%s\nFROM %s", backquote(s.view), lines("  ", selected), from)
}

// selectPartition wraps the columns that fields name. Spark hands a filter on a
// bare string or integer to the metastore, which cannot parse every name, and
// applies any other to the list of partitions itself.
func selectPartition(c table.Column) string {
	switch name := backquote(c.Name); c.Kind {
	case "string":
		// Hive would show the name of the folder of nulls.
		return fmt.Sprintf("NULLIF(%s, '%s') AS %[1]s", name, defaultPartition)
	case "int64":
		return fmt.Sprintf("GREATEST(%s, %[1]s) AS %[1]s", name)
	default:
		return name
	}
}

// columnsFor returns the columns that an engine can have. It cannot do without a
// partition column.
func (s *script) columnsFor(d table.Description, object objection) ([]table.Column, error) {
	for _, partition := range d.Partitions {
		if why := object(partition.Name, false); why != "" {
			return nil, fmt.Errorf("the partition column %q cannot be declared, as %s; read the table by its path", partition.Name, why)
		}
	}
	columns := s.expressible(d.Columns, "", object)
	if len(columns) == 0 {
		return nil, fmt.Errorf("none of the names of the columns, such as %q, can be declared; rename the fields with a transform", d.Columns[0].Name)
	}
	return columns, nil
}
