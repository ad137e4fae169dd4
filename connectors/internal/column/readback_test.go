package column

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"math"
	"math/big"
	"slices"
	"strings"
	"time"

	"github.com/xitongsys/parquet-go/parquet"
	"github.com/xitongsys/parquet-go/reader"
	"github.com/xitongsys/parquet-go/source"
)

// tester is what testing.T and rapid.T have in common.
type tester interface {
	Helper()
	Fatalf(format string, args ...any)
}

func must(t tester, err error) {
	if err != nil {
		t.Helper()
		t.Fatalf("%v", err)
	}
}

type memoryFile struct {
	source.ParquetFile
	data []byte
	at   *bytes.Reader
}

func (f *memoryFile) Read(p []byte) (int, error)          { return f.at.Read(p) }
func (f *memoryFile) Seek(to int64, w int) (int64, error) { return f.at.Seek(to, w) }
func (f *memoryFile) Open(string) (source.ParquetFile, error) {
	return &memoryFile{data: f.data, at: bytes.NewReader(f.data)}, nil
}

// leafPath is the schema's elements from below the root down to a leaf.
type leafPath []*parquet.SchemaElement

// readBack reads a file with xitongsys's reader, checks its statistics against
// its values, and assembles its rows without their null members. A map comes
// back as a list of keys and values.
func readBack(t tester, data []byte) (rows []map[string]any, rowGroups int) {
	t.Helper()
	file, _ := (&memoryFile{data: data}).Open("")
	r, err := reader.NewParquetColumnReader(file, 1)
	must(t, err)
	var leaves []leafPath
	next := 1
	var walk func(path leafPath, children int32)
	walk = func(path leafPath, children int32) {
		for range children {
			e := *r.Footer.Schema[next]
			e.Name = r.SchemaHandler.Infos[next].ExName
			next++
			path := append(slices.Clip(path), &e)
			if e.Type != nil {
				leaves = append(leaves, path)
			}
			walk(path, e.GetNumChildren())
		}
	}
	walk(nil, r.Footer.Schema[0].GetNumChildren())

	assembled := make([]any, r.GetNumRows())
	for i, path := range leaves {
		row, indices := -1, make([]int, len(path)+1)
		for _, group := range r.Footer.RowGroups {
			values, reps, defs, err := r.ReadColumnByIndex(int64(i), group.NumRows)
			must(t, err)
			checkStatistics(t, path[len(path)-1], group.Columns[i].MetaData, values)
			for n, value := range values {
				indices[reps[n]]++
				clear(indices[reps[n]+1:])
				if reps[n] == 0 {
					row++
				}
				assembled[row] = insert(assembled[row], path, int(defs[n]), indices[1:], value)
			}
		}
		if row+1 != len(assembled) {
			t.Fatalf("column %d has %d rows of %d", i, row+1, len(assembled))
		}
	}
	for _, row := range assembled {
		rows = append(rows, row.(map[string]any))
	}
	return rows, len(r.Footer.RowGroups)
}

// insert puts one entry of a leaf into the object that holds path[0].
func insert(into any, path leafPath, def int, indices []int, value any) any {
	object, _ := into.(map[string]any)
	if object == nil {
		object = map[string]any{}
	}
	e := path[0]
	if e.GetRepetitionType() == parquet.FieldRepetitionType_OPTIONAL {
		if def--; def < 0 {
			return object
		}
	}
	switch {
	case e.Type != nil:
		object[e.Name] = logicalValue(e, value)
	case path[1].GetRepetitionType() != parquet.FieldRepetitionType_REPEATED:
		object[e.Name] = insert(object[e.Name], path[1:], def, indices, value)
	default:
		list, _ := object[e.Name].([]any)
		if list == nil {
			list = []any{}
		}
		if def > 0 {
			if indices[0] == len(list) {
				list = append(list, nil)
			}
			if entry := &list[indices[0]]; e.LogicalType.IsSetMAP() {
				*entry = insert(*entry, path[2:], def-1, indices[1:], value)
			} else {
				*entry = insert(map[string]any{"element": *entry}, path[2:], def-1, indices[1:], value).(map[string]any)["element"]
			}
		}
		object[e.Name] = list
	}
	return object
}

func logicalValue(e *parquet.SchemaElement, value any) any {
	switch logical := e.LogicalType; {
	case logical == nil && e.GetType() == parquet.Type_BYTE_ARRAY:
		return []byte(value.(string))
	case logical == nil:
	case logical.IsSetTIMESTAMP():
		return time.UnixMicro(value.(int64)).UTC()
	case logical.IsSetDATE():
		return time.Unix(int64(value.(int32))*86400, 0).UTC().Format(time.DateOnly)
	case logical.IsSetJSON():
		return json.RawMessage(value.(string))
	case logical.IsSetDECIMAL():
		scale := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(e.GetScale())), nil)
		return json.Number(new(big.Rat).Quo(number(value), new(big.Rat).SetInt(scale)).FloatString(int(e.GetScale())))
	}
	return value
}

// number takes a string for a big-endian integer in two's complement.
func number(value any) *big.Rat {
	switch v := value.(type) {
	case bool:
		return big.NewRat(map[bool]int64{true: 1}[v], 1)
	case int32:
		return big.NewRat(int64(v), 1)
	case int64:
		return big.NewRat(v, 1)
	case float64:
		return new(big.Rat).SetFloat64(v)
	}
	raw := []byte(value.(string))
	n := new(big.Int).SetBytes(raw)
	if raw[0] >= 0x80 {
		n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(raw))))
	}
	return new(big.Rat).SetInt(n)
}

func checkStatistics(t tester, e *parquet.SchemaElement, meta *parquet.ColumnMetaData, values []any) {
	t.Helper()
	compare := func(value any, bound []byte) int {
		var decoded any = string(bound)
		switch e.GetType() {
		case parquet.Type_BYTE_ARRAY:
			return strings.Compare(value.(string), string(bound))
		case parquet.Type_BOOLEAN:
			decoded = bound[0] == 1
		case parquet.Type_INT32:
			decoded = int32(binary.LittleEndian.Uint32(bound))
		case parquet.Type_INT64:
			decoded = int64(binary.LittleEndian.Uint64(bound))
		case parquet.Type_DOUBLE:
			decoded = math.Float64frombits(binary.LittleEndian.Uint64(bound))
		}
		if value == decoded {
			return 0
		}
		return number(value).Cmp(number(decoded))
	}
	stats, nulls := meta.Statistics, int64(0)
	for _, value := range values {
		switch {
		case value == nil:
			nulls++
		case e.LogicalType != nil && e.LogicalType.IsSetJSON():
		case stats.MinValue == nil || stats.MaxValue == nil:
			t.Fatalf("%s has values and no bounds", e.Name)
		case compare(value, stats.MinValue) < 0 || compare(value, stats.MaxValue) > 0:
			t.Fatalf("%s: %v is outside %q to %q", e.Name, value, stats.MinValue, stats.MaxValue)
		}
	}
	if stats.GetNullCount() != nulls || meta.NumValues != int64(len(values)) {
		t.Fatalf("%s: the footer has %d nulls in %d, the pages %d in %d", e.Name, stats.GetNullCount(), meta.NumValues, nulls, len(values))
	}
}
