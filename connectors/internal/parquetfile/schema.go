package parquetfile

import (
	"slices"

	"github.com/xitongsys/parquet-go/parquet"
)

// Kind is a logical type.
type Kind uint8

// The kinds. A Timestamp counts microseconds and a Date days, both from the
// Unix epoch in UTC.
const (
	Boolean Kind = iota + 1
	Int32
	Int64
	Double
	String
	Timestamp
	Date
	Decimal
	Binary
	JSON
	Struct
	List
	Map
)

// Type is a kind with its parameters, which only a Decimal has.
type Type struct {
	Kind             Kind
	Precision, Scale int
}

// Field is a nullable node of a file's schema. A Struct has one child or more.
// The only child of a List is its element, and that of a Map is its value; a
// Map's keys are strings, and their column comes before the value's.
type Field struct {
	Name string
	Type
	Children []Field
}

// Column is what the encoding of a leaf depends on. Each field on the way to
// it adds a definition level; each List or Map adds a second one, and a
// repetition level. A Map's key is required, and adds none.
type Column struct {
	Type
	MaxRep, MaxDef uint8
}

const (
	maxInt32Precision = 9
	maxInt64Precision = 18
	wideDecimalSize   = 16
)

func (t Type) physical() parquet.Type {
	switch t.Kind {
	case Boolean:
		return parquet.Type_BOOLEAN
	case Int32, Date:
		return parquet.Type_INT32
	case Int64, Timestamp:
		return parquet.Type_INT64
	case Double:
		return parquet.Type_DOUBLE
	case Decimal:
		switch {
		case t.Precision <= maxInt32Precision:
			return parquet.Type_INT32
		case t.Precision <= maxInt64Precision:
			return parquet.Type_INT64
		}
		return parquet.Type_FIXED_LEN_BYTE_ARRAY
	default:
		return parquet.Type_BYTE_ARRAY
	}
}

// annotate sets both the logical type and the converted type that preceded it,
// which is all that older Hive reads.
func (t Type) annotate(e *parquet.SchemaElement) {
	var (
		logical   parquet.LogicalType
		converted parquet.ConvertedType
	)
	switch t.Kind {
	case String:
		logical.STRING, converted = &parquet.StringType{}, parquet.ConvertedType_UTF8
	case JSON:
		logical.JSON, converted = &parquet.JsonType{}, parquet.ConvertedType_JSON
	case Date:
		logical.DATE, converted = &parquet.DateType{}, parquet.ConvertedType_DATE
	case Timestamp:
		micros := &parquet.TimeUnit{MICROS: &parquet.MicroSeconds{}}
		logical.TIMESTAMP = &parquet.TimestampType{IsAdjustedToUTC: true, Unit: micros}
		converted = parquet.ConvertedType_TIMESTAMP_MICROS
	case Decimal:
		e.Precision, e.Scale = new(int32(t.Precision)), new(int32(t.Scale))
		logical.DECIMAL = &parquet.DecimalType{Precision: *e.Precision, Scale: *e.Scale}
		converted = parquet.ConvertedType_DECIMAL
	case List:
		logical.LIST, converted = &parquet.ListType{}, parquet.ConvertedType_LIST
	case Map:
		logical.MAP, converted = &parquet.MapType{}, parquet.ConvertedType_MAP
	default:
		return
	}
	e.LogicalType, e.ConvertedType = &logical, &converted
}

// flatSchema is a schema as the footer holds it: depth first.
type flatSchema struct {
	elements []*parquet.SchemaElement
	leaves   []leaf
}

type leaf struct {
	path     []string
	physical parquet.Type
}

func flatten(fields []Field) flatSchema {
	s := flatSchema{elements: []*parquet.SchemaElement{{Name: "schema", NumChildren: new(int32(len(fields)))}}}
	for _, f := range fields {
		s.add(nil, f.Name, f, parquet.FieldRepetitionType_OPTIONAL)
	}
	return s
}

func (s *flatSchema) add(parent []string, name string, f Field, repetition parquet.FieldRepetitionType) {
	const optional = parquet.FieldRepetitionType_OPTIONAL
	e, path := s.element(parent, name, repetition)
	f.annotate(e)
	repeated := func(name string, children int32) []string {
		e.NumChildren = new(int32(1))
		group, path := s.element(path, name, parquet.FieldRepetitionType_REPEATED)
		group.NumChildren = &children
		return path
	}
	switch f.Kind {
	case Struct:
		e.NumChildren = new(int32(len(f.Children)))
		for _, child := range f.Children {
			s.add(path, child.Name, child, optional)
		}
	case List:
		s.add(repeated("list", 1), "element", f.Children[0], optional)
	case Map:
		entry := repeated("key_value", 2)
		s.add(entry, "key", Field{Type: Type{Kind: String}}, parquet.FieldRepetitionType_REQUIRED)
		s.add(entry, "value", f.Children[0], optional)
	default:
		e.Type = new(f.physical())
		if *e.Type == parquet.Type_FIXED_LEN_BYTE_ARRAY {
			e.TypeLength = new(int32(wideDecimalSize))
		}
		s.leaves = append(s.leaves, leaf{path, *e.Type})
	}
}

func (s *flatSchema) element(parent []string, name string, repetition parquet.FieldRepetitionType) (*parquet.SchemaElement, []string) {
	e := &parquet.SchemaElement{Name: name, RepetitionType: &repetition}
	s.elements = append(s.elements, e)
	return e, append(slices.Clip(parent), name)
}
