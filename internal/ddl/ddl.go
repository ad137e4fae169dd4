// Package ddl writes the SQL that makes a table known to a query engine. Every
// script ends in a view, can be run again, and has no statement that could delete
// a file. The package does no I/O, and imports only internal/table.
package ddl

import (
	"errors"
	"fmt"
	"strings"

	"github.com/logchute/logchute/internal/table"
)

// Engine is a query engine.
type Engine string

// The engines that there is DDL for.
const (
	Hive   Engine = "hive"
	Spark  Engine = "spark"
	DuckDB Engine = "duckdb"
)

const (
	parquet   = "parquet"
	jsonLines = "jsonl"
)

// Script returns the statements that define a view of the table. The view is
// called name, in lower case and with an underscore for anything but a letter or
// a digit. A column that the engine cannot express is left out, with a comment.
func Script(engine Engine, name string, d table.Description) (string, error) {
	if d.Format != parquet && d.Format != jsonLines {
		return "", fmt.Errorf("there is no DDL for the format %q", d.Format)
	}
	if len(d.Columns) == 0 {
		return "", errors.New("the table has no columns yet; ask again once records have landed")
	}
	s := &script{view: plainName(name)}
	var err error
	switch engine {
	case Hive:
		err = s.hive(d)
	case Spark:
		err = s.spark(d)
	case DuckDB:
		err = s.duckDB(d)
	default:
		err = fmt.Errorf("there is no DDL for the engine %q", engine)
	}
	if err != nil {
		return "", err
	}
	return s.String(), nil
}

// script collects statements, and the comments that go above them.
type script struct {
	view              string
	notes, statements []string
}

// note adds a line of comment. Its text goes through [inComment] if it comes
// from the table.
func (s *script) note(format string, args ...any) {
	s.notes = append(s.notes, "-- "+fmt.Sprintf(format, args...)+"\n")
}

func (s *script) add(format string, args ...any) {
	s.statements = append(s.statements, fmt.Sprintf(format, args...)+";\n")
}

func (s *script) String() string {
	return strings.Join(append([]string{strings.Join(s.notes, "")}, s.statements...), "\n")
}

// inComment escapes what could end a comment or be read within one: shells for
// Hive and Spark look for quotes, semicolons and variables before they parse.
func inComment(text string) string {
	var b strings.Builder
	for _, r := range text {
		if r < ' ' || strings.ContainsRune("'\"`;$\\", r) {
			fmt.Fprintf(&b, `\x%02x`, r)
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}

func plainName(name string) string {
	return strings.Map(func(r rune) rune {
		if isWordCharacter(r) {
			return r
		}
		return '_'
	}, strings.ToLower(name))
}

func isWordCharacter(r rune) bool {
	return r == '_' || '0' <= r && r <= '9' || 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z'
}

// each spells every column.
func each(columns []table.Column, spell func(table.Column) string) []string {
	spelled := make([]string, len(columns))
	for i, column := range columns {
		spelled[i] = spell(column)
	}
	return spelled
}

// lines puts each item of a list on a line of its own.
func lines(indent string, items []string) string {
	return indent + strings.Join(items, ",\n"+indent)
}
