package column

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/big"
	"reflect"
	"strconv"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/logchute/logchute/plugins/sdk"
)

// drawValue favours one shape for each name, so that most values fit a column.
func drawValue(t *rapid.T, name string, depth int) any {
	shape := int(name[0]) % 6
	if rapid.IntRange(0, 5).Draw(t, "stray") == 5 {
		shape = rapid.IntRange(0, 7).Draw(t, "shape")
	}
	switch {
	case shape == 0 && depth < 4:
		return drawObject(t, depth+1)
	case shape == 1 && depth < 4:
		list := make([]any, rapid.IntRange(0, 3).Draw(t, "length"))
		for i := range list {
			list[i] = drawValue(t, name[1:]+name[:1], depth+1)
		}
		return list
	case shape == 2:
		return rapid.OneOf(rapid.Int64Range(-9, 9).AsAny(), rapid.Int64().AsAny(), rapid.Uint64().AsAny(), rapid.Float64().AsAny()).Draw(t, "number")
	case shape == 3:
		return rapid.String().Draw(t, "string")
	case shape == 4:
		return time.UnixMicro(rapid.Int64Range(-1e15, 1e16).Draw(t, "time")).UTC()
	case shape == 5:
		return rapid.Bool().Draw(t, "bool")
	}
	return nil
}

func drawObject(t *rapid.T, depth int) map[string]any {
	names := rapid.SampledFrom([]string{"f", "af", "b", "aab", "l", "c", "d", "e", "B", "c.d", "gc"})
	object := map[string]any{}
	for range rapid.IntRange(0, 4).Draw(t, "members") {
		name := names.Draw(t, "name")
		object[name] = drawValue(t, name, depth)
	}
	return object
}

func TestColumnsAndRescuedRebuildEveryRecord(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		tb := newTable(t, Config{})
		var ledger Schema
		for range rapid.IntRange(1, 3).Draw(t, "commits") {
			builders, records := []*Builder{tb.file(), tb.file()}, make([][]string, 2)
			for range rapid.IntRange(1, 40).Draw(t, "records") {
				record, err := json.Marshal(drawObject(t, 0))
				must(t, err)
				i := rapid.IntRange(0, 1).Draw(t, "file")
				records[i] = append(records[i], string(record))
				if tb.add(builders[i], string(record)); rapid.IntRange(0, 4).Draw(t, "seal") == 4 {
					tb.add(builders[i], seal)
				}
			}
			var err error
			ledger, err = ledger.Merge(tb.Schema().Since(ledger))
			must(t, err)
			for i, b := range builders {
				if b.Rows() == 0 {
					continue
				}
				rows, _ := readBack(t, write(t, b))
				if len(rows) != len(records[i]) {
					t.Fatalf("%d rows for %d records", len(rows), len(records[i]))
				}
				for n, row := range rows {
					checkRow(t, records[i][n], row, ledger)
				}
			}
			if must(t, tb.Adopt(ledger)); rapid.Bool().Draw(t, "restart") {
				tb = newTable(t, Config{Committed: ledger})
			}
		}
	})
}

func decode(t tester, text []byte) (value map[string]any) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	must(t, decoder.Decode(&value))
	return value
}

func checkRow(t tester, record string, row map[string]any, schema Schema) {
	var rescued map[string]any
	if text, ok := row[RescuedColumn].(json.RawMessage); ok {
		rescued = decode(t, text)
		delete(row, RescuedColumn)
	}
	if problem := compare("", decode(t, []byte(record)), row, Type{Kind: Struct, Fields: schema}, rescued); problem != "" || len(rescued) > 0 {
		t.Fatalf("%s\nrecord: %s\nrow: %v\nleft in _rescued: %v\nschema: %s", problem, record, row, rescued, schema)
	}
}

// compare describes how got, with what it takes out of rescued, falls short of
// want. Empty values may be missing only where no column could hold them.
func compare(path string, want, got any, t Type, rescued map[string]any) string {
	if value, ok := rescued[path]; ok {
		delete(rescued, path)
		if got != nil || !reflect.DeepEqual(value, want) {
			return path + " is rescued wrongly"
		}
		return ""
	}
	same := false
	switch want := want.(type) {
	case map[string]any:
		object, ok := got.(map[string]any)
		same = ok == (t.Kind == Struct) && (ok || got == nil)
		for name := range object {
			same = same && want[name] != nil
		}
		for name, member := range want {
			var memberType Type
			if i, ok := t.Fields.index()[fold(name)]; ok && t.Fields[i].Name == name {
				memberType = t.Fields[i].Type
			}
			step := sdk.FieldPath{name}.String()
			if path != "" && !strings.HasPrefix(step, "[") {
				step = "." + step
			}
			if problem := compare(path+step, member, object[name], memberType, rescued); problem != "" {
				return problem
			}
		}
	case []any:
		list, element := make([]any, len(want)), Type{}
		if same = got == nil; t.Kind == List {
			list, same = got.([]any)
			element, same = *t.Element, same && len(list) == len(want)
		}
		for i := 0; same && i < len(want); i++ {
			if problem := compare(fmt.Sprintf("%s[%d]", path, i), want[i], list[i], element, rescued); problem != "" {
				return problem
			}
		}
	case json.Number:
		if f, ok := got.(float64); ok && t.Kind == Double {
			parsed, _ := want.Float64()
			exact, _ := new(big.Rat).SetString(want.String())
			same = f == parsed && (strings.ContainsAny(want.String(), ".e") || exact.Cmp(number(f)) == 0)
		} else if n, ok := got.(int64); ok && t.Kind == Int64 {
			same = strconv.FormatInt(n, 10) == want.String() || n == 0 && want == "-0"
		}
	default:
		if instant, ok := got.(time.Time); ok {
			got = instant.Format(time.RFC3339Nano)
		}
		same = got == want
	}
	if !same {
		return fmt.Sprintf("%s is %v, not %v", path, got, want)
	}
	return ""
}
