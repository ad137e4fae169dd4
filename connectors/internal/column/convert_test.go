package column

import (
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/logchute/logchute/plugins/sdk"
)

// Each line of a script is a record, and after "=>" its row if that differs.
// Every script runs in one row group, and with a row group for each record.
func TestRecordsLandInColumnsOrInRescued(t *testing.T) {
	for _, test := range []struct{ name, committed, declared, script, schema string }{
		{name: "a field changes type", schema: "v: double", script: `
			{"v":1}
			{"v":1.5}
			{"v":"x"} => {"_rescued":{"v":"x"}}
			{"v":[1]} => {"_rescued":{"v":[1]}}`},
		{name: "a committed struct grows", committed: "o: struct<a: int64>", schema: "o: struct<a: int64, b: int64>", script: `
			{"o":{"a":1}}
			{"o":{"a":1,"b":2}}`},
		{name: "large integers keep every digit", schema: "v: int64", script: `
			{"v":18446744073709551615} => {"_rescued":{"v":18446744073709551615}}
			{"v":9007199254740993}
			{"v":-9223372036854775808}
			{"v":9223372036854775807}
			{"v":9223372036854775808} => {"_rescued":{"v":9223372036854775808}}
			{"v":0.5} => {"_rescued":{"v":0.5}}
			{"v":2.0} => {"v":2}`},
		{name: "a committed integer takes whole numbers however spelled", committed: "v: int64", schema: "v: int64", script: `
			{"v":1.0} => {"v":1}
			{"v":1e3} => {"v":1000}
			{"v":-1200E-2} => {"v":-12}
			{"v":9007199254740993.0} => {"v":9007199254740993}
			{"v":-0} => {"v":0}
			{"v":1.5} => {"_rescued":{"v":1.5}}
			{"v":1e19} => {"_rescued":{"v":1e19}}
			{"v":1e99999999999} => {"_rescued":{"v":1e99999999999}}`},
		{name: "a double takes what loses no digit", schema: "v: double", script: `
			{"v":1e400} => {"_rescued":{"v":1e400}}
			{"v":1e-400} => {"_rescued":{"v":1e-400}}
			{"v":-0}
			{"v":-0.0} => {"v":-0}
			{"v":0.30000000000000004}
			{"v":0.10000000000000000555} => {"v":0.1}
			{"v":1e+23}
			{"v":5e-324}
			{"v":1.7976931348623157e+308}
			{"v":9007199254740992}
			{"v":18446744073709551616} => {"v":18446744073709552000}
			{"v":9007199254740993} => {"_rescued":{"v":9007199254740993}}
			{"v":9007199254740993.0} => {"_rescued":{"v":9007199254740993.0}}
			{"v":18446744073709551615} => {"_rescued":{"v":18446744073709551615}}
			{"v":3.14159265358979323846} => {"_rescued":{"v":3.14159265358979323846}}`},
		{name: "nested integers widen", schema: "l: list<struct<n: double>>", script: `
			{"l":[{"n":1},null,{},{"n":-4611686018427387904}]} => {"l":[{"n":1},null,{},{"n":-4611686018427388000}]}
			{"l":[{"n":2},{"n":2.5},{"n":3}]}`},
		{name: "timestamps and text", schema: "s: string, t: timestamp", script: `
			{"s":"2026-01-01T00:00:00","t":"2026-01-01T01:30:00.1234567+01:30"} => {"s":"2026-01-01T00:00:00","t":"2026-01-01T00:00:00.123456Z"}
			{"s":"2026-01-01T01:00:00+01:00","t":"soon"} => {"_rescued":{"t":"soon"},"s":"2026-01-01T01:00:00+01:00"}
			{"t":1700000000} => {"_rescued":{"t":1700000000}}`},
		{name: "escapes", schema: `s: string, "a\\n": int64`, script: `
			{"\u0073":"\"\\\/\b\f\n\r\t\u00e9\ud83d\ude00\u0000"} => {"s":"\"\\/\b\f\n\r\té😀\u0000"}
			{"s":"\ud800"} => {"_rescued":{"s":"\\ud800"}}
			{"s":"\udc00\ud800\u0041"} => {"_rescued":{"s":"\\udc00\\ud800\u0041"}}
			{"s":["\\ud800\ud83d\ude00"]} => {"_rescued":{"s":["\\ud800\ud83d\ude00"]}}
			{"\ud800":1} => {"_rescued":{"[\"\\ud800\"]":1}}
			{"a\\n":1}
			{"a\n":1} => {"_rescued":{"[\"a\\u000a\"]":1}}`},
		{name: "empty values wait for a type", schema: "l: list<int64>, o: struct<a: struct<b: boolean>>, ll: list<list<string>>", script: `
			{"l":[],"o":{},"ll":[[],null]} => {"l":[],"ll":[[],null],"o":{}}
			{"l":[null],"o":{"a":{}}}
			{"l":null,"o":{"a":null},"never":[],"nor":null} => {"o":{}}
			{"o":null} => {}
			{"l":[1],"ll":[["x"]],"o":{"a":{"b":true}}}`},
		{name: "a value overrules empty ones", schema: "a: int64, v: struct<x: int64>", script: `
			{"v":[],"A":{}} => {}
			{"v":{}} => {"_rescued":{"v":{}}}
			{"a":1,"v":{"x":1}} => {"a":1,"v":{"x":1}}
			{"v":[],"A":{}} => {"_rescued":{"v":[],"A":{}}}`},
		{name: "mixed lists", schema: "l: list<int64>, m: list<struct<p: list<boolean>>>", script: `
			{"l":[[],1,"x",null,[2],3]} => {"_rescued":{"l[0]":[],"l[2]":"x","l[4]":[2]},"l":[null,1,null,null,null,3]}
			{"m":[{"p":[true]},7,{"p":[false,0]}]} => {"_rescued":{"m[1]":7,"m[2].p[1]":0},"m":[{"p":[true]},null,{"p":[false,null]}]}`},
		{name: "duplicate keys", schema: "a: int64, o: struct<x: int64>", script: `
			{"a":1,"a":2,"a":null} => {"_rescued":{"a":2,"a#2":null},"a":1}
			{"o":{"x":1},"o":{"x":2}} => {"_rescued":{"o":{"x":2}},"o":{"x":1}}`},
		{name: "odd names", schema: `id: int64, "a.b": int64, "é ü": struct<"1": int64>`, script: `
			{"id":1,"ID":2,"":3} => {"_rescued":{"ID":2,"[\"\"]":3},"id":1}
			{"a.b":1,"é ü":{"1":1}}
			{"a.b":"x","É Ü":1,"é ü":{"1":"y"}} => {"_rescued":{"[\"a.b\"]":"x","[\"É Ü\"]":1,"[\"é ü\"][\"1\"]":"y"},"é ü":{}}`},
		{name: "values that are not objects", script: `
			[1, 2] => {"_rescued":{"$":[1,2]}}
			"x" => {"_rescued":{"$":"x"}}
			null => {"_rescued":{"$":null}}
			{}`},
		{name: "declared int32 and date", declared: "i: int32, d: date", schema: "d: date, i: int32", script: `
			{"d":"1969-12-31","i":-2147483648}
			{"d":"2026-02-29","i":2147483648} => {"_rescued":{"d":"2026-02-29","i":2147483648}}`},
		{name: "declared decimals", declared: "a: decimal(4,2), b: decimal(18,0), c: decimal(38,2)", schema: "a: decimal(4,2), b: decimal(18,0), c: decimal(38,2)", script: `
			{"a":-99.99,"b":999999999999999999,"c":-999999999999999999999999999999999999.99}
			{"a":"1.500","b":1e3,"c":18446744073709551615} => {"a":1.50,"b":1000,"c":18446744073709551615.00}
			{"a":100,"b":0.5,"c":"1."} => {"_rescued":{"a":100,"b":0.5,"c":"1."}}`},
		{name: "declared binary and json", declared: "b: binary, j: json, unseen: string", schema: "b: binary, j: json, unseen: string", script: `
			{"b":"/wA=","j":{"z":[1e400,null],"z":{}}}
			{"b":"","j":"\ud83d\ude00"}
			{"j":[{"\ud800":1}]} => {"_rescued":{"j":[{"\\ud800":1}]}}
			{"b":"%","j":null} => {"_rescued":{"b":"%"}}`},
		{name: "a declared map", declared: "m: map<string,list<int64>>", schema: "m: map<string,list<int64>>", script: `
			{"m":{}} => {"m":[]}
			{"m":{"":[1],"K":null,"k":[]}} => {"m":[{"key":"","value":[1]},{"key":"K"},{"key":"k","value":[]}]}
			{"m":{"a b":1,"a b":[2]}} => {"_rescued":{"m[\"a b\"]":1,"m[\"a b\"]#2":[2]},"m":[{"key":"a b"}]}
			{"m":[]} => {"_rescued":{"m":[]}}`},
		{name: "a declared integer does not widen", declared: "o: struct<n: int64>", schema: "x: int64, o: struct<m: int64, n: int64>", script: `
			{"x":1,"o":{"m":1}} => {"o":{"m":1},"x":1}
			{"o":{"n":1.5}} => {"_rescued":{"o.n":1.5},"o":{}}`},
	} {
		for _, sealEach := range []bool{false, true} {
			t.Run(fmt.Sprintf("%s/sealed=%t", test.name, sealEach), func(t *testing.T) {
				tb := newTable(t, Config{Committed: schemaOf(t, test.committed), Declared: schemaOf(t, test.declared)})
				b := tb.file()
				var rows []string
				for _, line := range lines(test.script) {
					record, row, differs := strings.Cut(line, " => ")
					if tb.add(b, record); sealEach {
						tb.add(b, seal)
					}
					if !differs {
						row = record
					}
					rows = append(rows, row)
				}
				wantRows(t, b, rows...)
				wantSchema(t, tb.Schema(), strings.TrimPrefix(test.schema+", _rescued: json", ", "))
			})
		}
	}
}

func TestFieldsStepAsideForGeneratedColumns(t *testing.T) {
	tb := newTable(t, Config{FolderColumns: []string{"dt", "hour"}, Declared: schemaOf(t, "hour: int32")})
	wantRows(t, tb.file(`{"dt_":1,"dt":2,"Hour":"x","hour":3,"_RESCUED":4,"_offset":5,"o":{"dt":6}}`, `{"dt":"x"}`),
		`{"_RESCUED_":4,"_offset":5,"_rescued":{"Hour_":"x"},"dt_":2,"dt__":1,"hour_":3,"o":{"dt":6}}`,
		`{"_rescued":{"dt_":"x"}}`)
}

func TestMetadataColumns(t *testing.T) {
	tb := newTable(t, Config{Metadata: true})
	b := tb.file()
	for i, key := range [][]byte{nil, {}, {0xff}} {
		must(t, tb.record.Parse([]byte(`{"_offset":"mine"}`)))
		from := Origin{sdk.Partition{Topic: "t", Index: 3}, sdk.Offset(i), time.UnixMilli(1500), key}
		rescued, err := b.Append(&tb.record, from)
		if must(t, err); rescued != (i == 2) {
			t.Errorf("key %q: rescued is %t", key, rescued)
		}
	}
	const rest = `"_timestamp":"1970-01-01T00:00:01.5Z","_topic":"t"}`
	wantRows(t, b,
		`{"_offset":0,"_offset_":"mine","_partition":3,`+rest,
		`{"_key":"","_offset":1,"_offset_":"mine","_partition":3,`+rest,
		`{"_offset":2,"_offset_":"mine","_partition":3,"_rescued":{"_key":"/w=="},`+rest)
	wantSchema(t, tb.Schema(), "_offset_: string, _topic: string, _partition: int32, _offset: int64, _timestamp: timestamp, _key: string, _rescued: json")
}

func TestPartitionFieldsAreLeftOutUnlessRescued(t *testing.T) {
	tb := newTable(t, Config{
		PartitionFields: []sdk.FieldPath{{"kind"}, {"geo", "country"}},
		FolderColumns:   []string{"kind", "country"},
		Declared:        schemaOf(t, "kind: string, geo: struct<country: string>"),
	})
	b := tb.file(
		`{"kind":"a","geo":{"country":"de","city":"x"},"country":"top","KIND":1}`,
		`{"kind":"a","kind":"b"}`,
		`{"kind":"\ud800"}`)
	must(t, tb.record.Parse([]byte(`{"kind":"","geo":{"country":{"a":1}}}`)))
	tb.record.Lookup(sdk.FieldPath{"kind"}).Rescue()
	tb.record.Lookup(sdk.FieldPath{"geo", "country"}).Rescue()
	_, err := b.Append(&tb.record, Origin{})
	must(t, err)
	wantRows(t, b,
		`{"KIND_":1,"country_":"top","geo":{"city":"x"}}`,
		`{"_rescued":{"kind":"b"}}`,
		`{"_rescued":{"kind":"\\ud800"}}`,
		`{"_rescued":{"kind":"","geo.country":{"a":1}},"geo":{}}`)
}

func TestPartitionFieldThatChoseNoFolderIsRescued(t *testing.T) {
	tb := newTable(t, Config{PartitionFields: []sdk.FieldPath{{"geo", "country"}}})
	wantRows(t, tb.file(`{"geo":null,"geo":{"country":"de"}}`), `{"_rescued":{"geo.country":"de"}}`)
}

func TestEachRescuedColumnIsCountedAndReportedOnce(t *testing.T) {
	var reported []string
	tb := newTable(t, Config{OnRescue: func(r Rescue) { reported = append(reported, r.Column+": "+r.Cause()) }})
	tb.file(`{"l":[{"n":1},{"n":"x"},{"n":"y"}],"L":1}`, `{"l":[{"n":true}]}`, `7`)
	want := []Rescue{{"l[].n", Misfit, "int64", 3}, {"L", CaseClash, "", 1}, {"$", NotAnObject, "", 1}}
	if got := tb.Rescues(); !reflect.DeepEqual(got, want) {
		t.Errorf("rescues: %v, want %v", got, want)
	}
	if len(reported) != 3 || reported[0] != "l[].n: a value does not fit the column's type, int64" {
		t.Errorf("reported: %q", reported)
	}
}

func TestFieldsPastTheColumnLimitAreRescued(t *testing.T) {
	tb := newTable(t, Config{})
	b := tb.file()
	for i := range 3 * maxColumns {
		tb.add(b, fmt.Sprintf(`{"c%d":%d}`, i, i))
	}
	if got := len(tb.Schema()); got != maxColumns+1 {
		t.Errorf("%d columns", got)
	}
	rescues := tb.Rescues()
	if last := rescues[len(rescues)-1]; len(rescues) != maxCounted+1 || last != (Rescue{otherColumns, TooManyColumns, "", maxColumns}) {
		t.Errorf("%d rescued columns, the last %v", len(rescues), last)
	}
	wantRows(t, tb.file(`{"c999":1,"c1000":{"a":1}}`), `{"_rescued":{"c1000":{"a":1}},"c999":1}`)
}

func TestEverChangingEmptyFieldsNeitherGrowNorBlockTheSchema(t *testing.T) {
	tb := newTable(t, Config{})
	b := tb.file()
	for i := range 5 * maxWaiting {
		tb.add(b, fmt.Sprintf(`{"null%d":null,"empty%d":[]}`, i, i))
	}
	if tb.ids > maxWaiting+1 {
		t.Errorf("%d nodes", tb.ids)
	}
	wantRows(t, tb.file(`{"o":{"a":1}}`), `{"o":{"a":1}}`)
}

func TestWhatLiesBelowTheDeepestColumnIsRescuedWhole(t *testing.T) {
	nest := func(depth int, value string) string {
		return strings.Repeat(`{"a":`, depth) + value + strings.Repeat("}", depth)
	}
	deepest := nest(maxColumnDepth, "1")
	wantRows(t, newTable(t, Config{}).file(deepest), deepest)
	path := strings.Repeat(".a", maxColumnDepth)[1:]
	wantRows(t, newTable(t, Config{}).file(nest(maxColumnDepth+5, "1")), `{"_rescued":{"`+path+`":`+nest(5, "1")+`}}`)
}

func TestRescuedNeverDwarfsItsRecord(t *testing.T) {
	name := strings.Repeat("n", maxNameSize)
	record := `{"` + name + `":[true` + strings.Repeat(",1", 10_000) + `]}`
	rows, _ := readBack(t, write(t, newTable(t, Config{}).file(record)))
	if got := fmt.Sprintf("%s", rows[0][RescuedColumn]); got != `{"$":`+record+`}` {
		t.Errorf("_rescued has %d bytes, and starts %.40s", len(got), got)
	}
}
