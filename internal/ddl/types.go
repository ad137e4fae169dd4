package ddl

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/logchute/logchute/internal/table"
)

// dialect is a way to spell types.
type dialect struct {
	// scalar takes a kind other than decimal, struct, list and map.
	scalar func(kind string) string
	quote  func(name string) string
	// These are formats for fmt.
	decimal, member, structOf, listOf, mapOf string
}

func (d dialect) spell(t table.Type) string {
	switch t.Kind {
	case "decimal":
		return fmt.Sprintf(d.decimal, t.Precision, t.Scale)
	case "struct":
		members := each(t.Fields, func(c table.Column) string { return fmt.Sprintf(d.member, d.quote(c.Name), d.spell(c.Type)) })
		return fmt.Sprintf(d.structOf, strings.Join(members, ", "))
	case "list":
		return fmt.Sprintf(d.listOf, d.spell(*t.Element))
	case "map":
		return fmt.Sprintf(d.mapOf, d.spell(*t.Element))
	default:
		return d.scalar(t.Kind)
	}
}

func (d dialect) define(c table.Column) string { return d.quote(c.Name) + " " + d.spell(c.Type) }

// TypeName spells a type as a pipeline file does.
func TypeName(t table.Type) string {
	return dialect{
		scalar: func(kind string) string { return kind },
		quote: func(name string) string {
			if isWord(name) {
				return name
			}
			return strconv.Quote(name)
		},
		decimal: "decimal(%d,%d)", member: "%s: %s", structOf: "struct<%s>", listOf: "list<%s>", mapOf: "map<string,%s>",
	}.spell(t)
}

func isWord(name string) bool {
	return !strings.ContainsFunc(name, func(r rune) bool { return !isWordCharacter(r) })
}

func contains(t table.Type, kind string) bool {
	return t.Kind == kind || t.Element != nil && contains(*t.Element, kind) ||
		slices.ContainsFunc(t.Fields, func(c table.Column) bool { return contains(c.Type, kind) })
}

// wholeNumber casts text to an integer type, and gives null for a fraction.
func wholeNumber(cast, text, integer string) string {
	return fmt.Sprintf("CASE WHEN %[1]s(%[2]s AS DOUBLE) %% 1 = 0 THEN %[1]s(%[2]s AS %[3]s) END", cast, text, integer)
}

// An objection says why an engine cannot have a column or a member, or is empty.
type objection func(name string, nested bool) string

// expressible returns the columns without those, at any depth, that meet an
// objection, and notes each. A struct with no member left goes too.
func (s *script) expressible(columns []table.Column, parent string, object objection) []table.Column {
	var kept []table.Column
	for _, column := range columns {
		path := parent + column.Name
		if why := object(column.Name, parent != ""); why != "" {
			s.note("Left out: %s, as %s.", inComment(path), why)
		} else if t, ok := s.expressibleType(column.Type, path, object); ok {
			kept = append(kept, table.Column{Name: column.Name, Type: t})
		}
	}
	return kept
}

func (s *script) expressibleType(t table.Type, path string, object objection) (table.Type, bool) {
	switch t.Kind {
	case "struct":
		t.Fields = s.expressible(t.Fields, path+".", object)
		return t, len(t.Fields) > 0
	case "list", "map":
		element, ok := s.expressibleType(*t.Element, path+"[]", object)
		t.Element = &element
		return t, ok
	default:
		return t, true
	}
}
