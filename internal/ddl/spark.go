package ddl

import (
	"slices"
	"strings"

	"github.com/logchute/logchute/internal/table"
)

func (s *script) spark(d table.Description) error {
	// Spark lists the folders of partitions without expanding their paths.
	if err := checkNoPattern(d.Location); err != nil && len(d.Partitions) == 0 {
		return err
	}
	s.note("Spark SQL: query the view %s. Run this again for new columns and partitions.", s.view)
	columns, err := s.columnsFor(d, sparkObjection)
	if err != nil {
		return err
	}
	source := "parquet"
	if d.Format == jsonLines {
		source = "json"
	}
	definition := "(\n" + lines("  ", each(slices.Concat(columns, d.Partitions), hadoopTypes().define)) + "\n)\nUSING " + source
	if len(d.Partitions) > 0 {
		definition += "\nPARTITIONED BY (" + strings.Join(each(d.Partitions, backquotedName), ", ") + ")"
	}
	name := s.externalTable(d, definition)
	// A session remembers the files that it has listed.
	s.add("REFRESH TABLE %s", name)
	s.hadoopView(d, each(columns, backquotedName), name)
	return nil
}

func sparkObjection(name string, _ bool) string {
	if strings.Contains(name, "${") {
		return "part of its name would be taken for a variable"
	}
	return ""
}
