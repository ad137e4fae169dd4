package column

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Schema lists the columns of a table's files, the generated ones included.
// Its JSON form is stored in ledgers. A schema is never changed in place, so
// schemas may share their parts.
type Schema []Field

// Field is a nullable column, or a member of a struct.
type Field struct {
	Name string `json:"name"`
	Type
}

// ConflictError reports two schemas that cannot describe one table.
type ConflictError struct {
	// Column is the path of the column in the first schema.
	Column string
	// Have and Want are that column in the first schema and in the second.
	// Either their types differ, or the case of their names does.
	Have, Want Field
}

func (e *ConflictError) Error() string {
	if e.Have.Name != e.Want.Name {
		return fmt.Sprintf("column %s and %q differ only by case", e.Column, e.Want.Name)
	}
	return fmt.Sprintf("column %s is %s, not %s", e.Column, e.Have.Type, e.Want.Type)
}

// Merge returns s followed, at each level, by what only other has. The error is
// a *ConflictError if a column has two types, or two names differ only by case.
func (s Schema) Merge(other Schema) (Schema, error) { return s.merge(other, "") }

func (s Schema) merge(other Schema, parent string) (Schema, error) {
	merged, index := slices.Clone(s), s.index()
	for _, want := range other {
		i, ok := index[fold(want.Name)]
		if !ok {
			index[fold(want.Name)] = len(merged)
			merged = append(merged, want)
			continue
		}
		var err error
		if merged[i], err = merged[i].merge(want, joinPath(parent, merged[i].Name)); err != nil {
			return nil, err
		}
	}
	return merged, nil
}

func (f Field) merge(want Field, path string) (_ Field, err error) {
	if f.Name != want.Name || !f.sameKind(want.Type) {
		return Field{}, &ConflictError{Column: path, Have: f, Want: want}
	}
	switch f.Kind {
	case Struct:
		f.Fields, err = f.Fields.merge(want.Fields, path)
	case List, Map:
		var element Field
		element, err = Field{Type: *f.Element}.merge(Field{Type: *want.Element}, path+anyElement)
		f.Element = &element.Type
	}
	return f, err
}

// Override returns s with each column that contradicts one of declared replaced
// by that one. It adds no other.
func (s Schema) Override(declared Schema) Schema {
	return s.override(declared, "", func(*ConflictError) {})
}

// Overrides lists what Override would replace.
func (s Schema) Overrides(declared Schema) (conflicts []*ConflictError) {
	s.override(declared, "", func(conflict *ConflictError) { conflicts = append(conflicts, conflict) })
	return conflicts
}

func (s Schema) override(declared Schema, parent string, report func(*ConflictError)) Schema {
	if len(declared) == 0 {
		return s
	}
	result, index := slices.Clone(s), s.index()
	for _, want := range declared {
		if i, ok := index[fold(want.Name)]; ok {
			result[i] = result[i].override(want, joinPath(parent, result[i].Name), report)
		}
	}
	return result
}

func (f Field) override(want Field, path string, report func(*ConflictError)) Field {
	switch {
	case f.Name != want.Name || !f.sameKind(want.Type):
		report(&ConflictError{Column: path, Have: f, Want: want})
		return want
	case f.Kind == Struct:
		f.Fields = f.Fields.override(want.Fields, path, report)
	case f.Element != nil:
		f.Element = new(Field{Type: *f.Element}.override(Field{Type: *want.Element}, path+anyElement, report).Type)
	}
	return f
}

// Since returns what s adds to base: the new columns, inside the structs and
// lists that lead to them. Merging it into base does what merging s does, a
// conflict included. It is empty if s adds nothing.
func (s Schema) Since(base Schema) Schema {
	var added Schema
	index := base.index()
	for _, f := range s {
		if i, ok := index[fold(f.Name)]; ok && base[i].Name == f.Name {
			if f.Type, ok = f.since(base[i].Type); !ok {
				continue
			}
		}
		added = append(added, f)
	}
	return added
}

func (t Type) since(base Type) (_ Type, adds bool) {
	switch {
	case !t.sameKind(base):
		return t, true
	case t.Kind == Struct:
		t.Fields = t.Fields.Since(base.Fields)
		return t, len(t.Fields) > 0
	case t.Element != nil:
		element, adds := t.Element.since(*base.Element)
		t.Element = &element
		return t, adds
	}
	return t, false
}

func (s Schema) index() map[string]int {
	index := make(map[string]int, len(s))
	for i, f := range s {
		index[fold(f.Name)] = i
	}
	return index
}

// String returns the columns as "a: int64, b: list<string>".
func (s Schema) String() string {
	fields := make([]string, len(s))
	for i, f := range s {
		fields[i] = f.String()
	}
	return strings.Join(fields, ", ")
}

// String returns the field as "name: type".
func (f Field) String() string {
	return strings.Trim(joinPath("", f.Name), "[]") + ": " + f.Type.String()
}

// UnmarshalJSON reads a stored schema, and refuses one that is not well formed.
func (s *Schema) UnmarshalJSON(data []byte) error {
	var fields []Field
	if err := json.Unmarshal(data, &fields); err != nil {
		return err
	}
	if len(Schema(fields).index()) < len(fields) {
		return errors.New("the schema names a column twice")
	}
	for _, f := range fields {
		if err := f.check(1); err != nil {
			return fmt.Errorf("column %q: %w", f.Name, err)
		}
	}
	*s = fields
	return nil
}
