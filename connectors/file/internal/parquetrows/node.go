package parquetrows

import (
	"bytes"
	"fmt"
	"time"

	"github.com/go-faster/jx"
	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"
)

// columns holds what is left of one row, by leaf column.
type columns [][]parquet.Value

// node is a field of the schema, and rebuilds its value from levels.
type node struct {
	key []byte
	// Its leaves are the columns from from up to to.
	from, to               int
	definition, repetition int
	repeated               bool

	shape    shape
	children []*node
	leaf     appender
	kind     parquet.Kind
}

// shape is what a group stands for. The zero value is an object.
type shape int

const (
	// A wrapper stands for its one child: lists and maps have levels of them.
	wrapper shape = iota + 1
	// An entry is a map's key and value. A run of them is an object.
	entry
)

func newNode(column *parquet.Column, zone *time.Location) (*node, error) {
	n := &node{
		key:        append(appendString(nil, []byte(column.Name())), ':'),
		definition: column.MaxDefinitionLevel(), repetition: column.MaxRepetitionLevel(), repeated: column.Repeated(),
	}
	if column.Leaf() {
		n.from, n.to, n.leaf = column.Index(), column.Index()+1, appenderOf(column.Type(), zone)
		n.kind = column.Type().Kind()
		return n, nil
	}
	for _, field := range column.Columns() {
		child, err := newNode(field, zone)
		if err != nil {
			return nil, err
		}
		n.children = append(n.children, child)
	}
	if len(n.children) == 0 {
		return nil, fmt.Errorf("its group %q has no columns", column.Name())
	}
	n.from, n.to = n.children[0].from, n.children[len(n.children)-1].to
	if only := n.children[0]; len(n.children) == 1 && only.repeated {
		switch logicalType(column.Type()).(type) {
		case *format.ListType:
			// In the old two-level form the repeated field is itself the element.
			name := column.Columns()[0].Name()
			if n.shape = wrapper; len(only.children) == 1 && name != "array" && name != column.Name()+"_tuple" {
				only.shape = wrapper
			}
		case *format.MapType:
			if n.shape = wrapper; len(only.children) == 2 {
				only.shape = entry
			}
		}
	}
	return n, nil
}

func logicalType(t parquet.Type) format.LogicalTypeValue {
	if logical := t.LogicalType(); logical != nil {
		return logical.Value
	}
	return nil
}

// append appends the field's value, which is null or empty where it is absent.
func (n *node) append(dst []byte, row columns) []byte {
	brackets := "[]"
	if n.shape == entry {
		brackets = "{}"
	}
	if row[n.from][0].DefinitionLevel() < n.definition {
		for i := n.from; i < n.to; i++ {
			row[i] = row[i][1:]
		}
		if n.repeated {
			return append(dst, brackets...)
		}
		return append(dst, "null"...)
	}
	if !n.repeated {
		return n.appendPresent(dst, row)
	}
	dst = n.appendPresent(append(dst, brackets[0]), row)
	for len(row[n.from]) > 0 && row[n.from][0].RepetitionLevel() == n.repetition {
		dst = n.appendPresent(append(dst, ','), row)
	}
	return append(dst, brackets[1])
}

// appendPresent appends one value of a field that has one.
func (n *node) appendPresent(dst []byte, row columns) []byte {
	switch {
	case n.leaf != nil:
		value := row[n.from][0]
		row[n.from] = row[n.from][1:]
		if value.Kind() != n.kind {
			// The library would take its bits for a pointer and a length.
			panic("a value is not of its column's type")
		}
		return n.leaf(dst, value)
	case n.shape == wrapper:
		return n.children[0].append(dst, row)
	case n.shape == entry:
		start := len(dst)
		if dst = n.children[0].append(dst, row); dst[start] != '"' {
			dst = appendString(dst[:start], bytes.Clone(dst[start:]))
		}
		return n.children[1].append(append(dst, ':'), row)
	}
	dst = append(dst, '{')
	for _, child := range n.children {
		dst = append(child.append(append(dst, child.key...), row), ',')
	}
	dst[len(dst)-1] = '}'
	return dst
}

func appendString(dst, text []byte) []byte {
	w := jx.Writer{Buf: dst}
	w.ByteStr(text)
	return w.Buf
}
