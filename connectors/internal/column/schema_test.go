package column

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"
)

func TestStoredFormIsStable(t *testing.T) {
	const stored = `[{"name":"d","type":"decimal","precision":10,"scale":2},` +
		`{"name":"l","type":"list","element":{"type":"struct","fields":[{"name":"a.b","type":"timestamp"}]}},` +
		`{"name":"m","type":"map","element":{"type":"json"}}]`
	schema := schemaOf(t, `d: decimal(10,2), l: list<struct<"a.b": timestamp>>, m: map<string,json>`)
	if text, err := json.Marshal(schema); err != nil || string(text) != stored {
		t.Errorf("stored as %s (%v)", text, err)
	}
	var loaded Schema
	if must(t, json.Unmarshal([]byte(stored), &loaded)); !reflect.DeepEqual(loaded, schema) {
		t.Errorf("loaded as %s", loaded)
	}
}

func TestAMalformedStoredSchemaIsRefused(t *testing.T) {
	for stored, want := range map[string]string{
		`[{"name":"a","type":"uuid"}]`:                            "if a newer Logchute wrote this table, upgrade",
		`[{"name":"a"}]`:                                          `column "a": the type is missing`,
		`[{"name":"a","type":"list"}]`:                            "must have an element type",
		`[{"name":"a","type":"struct"}]`:                          "must have fields",
		`[{"name":"a","type":"decimal"}]`:                         "needs a precision",
		`[{"name":"a","type":"json"},{"name":"A","type":"json"}]`: "names a column twice",
	} {
		wantError(t, json.Unmarshal([]byte(stored), new(Schema)), want)
	}
}

func TestMergeOnlyAppends(t *testing.T) {
	const before = "b: int64, l: list<struct<y: string>>, o: struct<p: date>"
	base := schemaOf(t, before)
	other := schemaOf(t, "a: double, o: struct<p: date>, l: list<struct<x: int32, y: string>>")
	wantSchema(t, other.Since(base), "a: double, l: list<struct<x: int32>>")
	for _, addition := range []Schema{other, other.Since(base)} {
		merged, err := base.Merge(addition)
		must(t, err)
		wantSchema(t, merged, "b: int64, l: list<struct<y: string, x: int32>>, o: struct<p: date>, a: double")
		wantSchema(t, addition.Since(merged), "")
	}
	wantSchema(t, base, before)
}

func TestSchemasThatDisagreeDoNotMerge(t *testing.T) {
	base := schemaOf(t, "l: list<struct<n: int64>>, d: decimal(9,2)")
	for other, want := range map[string]string{
		"l: list<struct<n: double>>": "column l[].n is int64, not double",
		"l: list<struct<N: int64>>":  `column l[].n and "N" differ only by case`,
		"l: map<string,int64>":       "column l is list<struct<n: int64>>, not map<string,int64>",
		"d: decimal(9,3)":            "column d is decimal(9,2), not decimal(9,3)",
	} {
		_, err := base.Merge(schemaOf(t, other))
		wantError(t, err, want)
		_, err = base.Merge(schemaOf(t, other).Since(base))
		wantError(t, err, want)
	}
}

func TestParseColumns(t *testing.T) {
	schema, err := ParseColumns(map[string]string{
		"a.b": "BIGINT", `a["c.d"]`: " array < Numeric( 5 ) > ", "m": "map", "n": "map<text, bool>",
	})
	must(t, err)
	wantSchema(t, schema, `a: struct<b: int64, "c.d": list<decimal(5,0)>>, m: map<string,string>, n: map<string,boolean>`)

	_, err = ParseColumns(map[string]string{"a": "json", "a.b": "int64", "c..": "int64", `[""]`: "int64"})
	wantError(t, err, "a.b: column a is json, not struct<b: int64>")
	wantError(t, err, `"c.." is not a field`)
	wantError(t, err, `"" cannot name a column`)
}

func TestParseTypeExplainsMistakes(t *testing.T) {
	for text, want := range map[string]string{
		"dubble":                      "did you mean double?",
		"":                            "use one of boolean, int32, int64,",
		"decimal":                     "write decimal(precision,scale)",
		"decimal(39,2)":               "a precision from 1 to 38",
		"decimal(2,3)":                "a scale from 0 to the precision",
		"list":                        "write list<type>",
		"list<int64":                  "write list<type>",
		"map<int64,string>":           "a map's keys are strings",
		"struct<a: json, A: json>":    `"A" appears twice`,
		"string(10)":                  `unexpected "(10)"`,
		strings.Repeat("list<", 1000): "nest at most 32 deep",
	} {
		_, err := ParseType(text)
		wantError(t, err, want)
	}
}
