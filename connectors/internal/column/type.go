package column

import (
	"errors"
	"fmt"

	"github.com/logchute/logchute/connectors/internal/parquetfile"
)

// Kind is a type without its parameters.
type Kind uint8

// The kinds. Only a declaration makes an Int32, Date, Decimal, Binary, JSON or
// Map; the others are also inferred.
const (
	Boolean   = Kind(parquetfile.Boolean)
	Int32     = Kind(parquetfile.Int32)
	Int64     = Kind(parquetfile.Int64)
	Double    = Kind(parquetfile.Double)
	String    = Kind(parquetfile.String)
	Timestamp = Kind(parquetfile.Timestamp)
	Date      = Kind(parquetfile.Date)
	Decimal   = Kind(parquetfile.Decimal)
	Binary    = Kind(parquetfile.Binary)
	JSON      = Kind(parquetfile.JSON)
	Struct    = Kind(parquetfile.Struct)
	List      = Kind(parquetfile.List)
	Map       = Kind(parquetfile.Map)
)

const (
	// maxPrecision is the most digits that Hive, Spark and DuckDB give a decimal.
	maxPrecision = 38
	// maxColumnDepth is the most steps in a column's path.
	maxColumnDepth = 32
)

// String returns the name that declarations and ledgers use.
func (k Kind) String() string {
	if k < Boolean || k > Map {
		return fmt.Sprintf("kind(%d)", uint8(k))
	}
	return [...]string{
		Boolean: "boolean", Int32: "int32", Int64: "int64", Double: "double", String: "string",
		Timestamp: "timestamp", Date: "date", Decimal: "decimal", Binary: "binary", JSON: "json",
		Struct: "struct", List: "list", Map: "map",
	}[k]
}

// MarshalText implements encoding.TextMarshaler.
func (k Kind) MarshalText() ([]byte, error) { return []byte(k.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (k *Kind) UnmarshalText(text []byte) error {
	for kind := Boolean; kind <= Map; kind++ {
		if kind.String() == string(text) {
			*k = kind
			return nil
		}
	}
	return fmt.Errorf("unknown column type %q: if a newer Logchute wrote this table, upgrade", text)
}

func (k Kind) nested() bool { return k == Struct || k == List || k == Map }

// Type is the type of a column.
type Type struct {
	Kind Kind `json:"type"`
	// Precision and Scale count a Decimal's digits: all, and after the point.
	Precision int `json:"precision,omitempty"`
	Scale     int `json:"scale,omitempty"`
	// Fields are the members of a Struct, which has at least one.
	Fields Schema `json:"fields,omitempty"`
	// Element is the type of a List's elements, or of a Map's values. A Map's
	// keys are strings.
	Element *Type `json:"element,omitempty"`
}

// String returns the type as ParseType reads it.
func (t Type) String() string {
	switch t.Kind {
	case Decimal:
		return fmt.Sprintf("decimal(%d,%d)", t.Precision, t.Scale)
	case Struct:
		return "struct<" + t.Fields.String() + ">"
	case List:
		return "list<" + t.Element.String() + ">"
	case Map:
		return "map<string," + t.Element.String() + ">"
	}
	return t.Kind.String()
}

// sameKind reports whether the types are equal, what they contain aside.
func (t Type) sameKind(u Type) bool {
	return t.Kind == u.Kind && t.Precision == u.Precision && t.Scale == u.Scale
}

// check reports what keeps t from being the type of a column at the given
// depth, which is 1 at the top.
func (t Type) check(depth int) error {
	switch {
	case depth > maxColumnDepth:
		return fmt.Errorf("columns nest at most %d deep: use json for what lies below", maxColumnDepth)
	case t.Kind == 0:
		return errors.New("the type is missing")
	case t.Kind == Decimal && (t.Precision < 1 || t.Precision > maxPrecision || t.Scale < 0 || t.Scale > t.Precision):
		return fmt.Errorf("%s needs a precision from 1 to %d, and a scale from 0 to the precision", t, maxPrecision)
	case (t.Kind == Struct) != (len(t.Fields) > 0):
		return errors.New("a struct must have fields, and no other type can")
	case (t.Kind == List || t.Kind == Map) != (t.Element != nil):
		return errors.New("a list or map must have an element type, and no other type can")
	case t.Element != nil:
		return t.Element.check(depth + 1)
	}
	for _, f := range t.Fields {
		if !validName([]byte(f.Name)) {
			return fmt.Errorf("%q cannot name a column: %s", f.Name, nameRule)
		}
		if err := f.check(depth + 1); err != nil {
			return err
		}
	}
	return nil
}

func (t Type) parquet() parquetfile.Type {
	return parquetfile.Type{Kind: parquetfile.Kind(t.Kind), Precision: t.Precision, Scale: t.Scale}
}

func (s Schema) parquet() []parquetfile.Field {
	fields := make([]parquetfile.Field, len(s))
	for i, f := range s {
		children := f.Fields
		if f.Element != nil {
			children = Schema{{Type: *f.Element}}
		}
		fields[i] = parquetfile.Field{Name: f.Name, Type: f.parquet(), Children: children.parquet()}
	}
	return fields
}
