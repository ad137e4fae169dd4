package transform

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/big"
	"reflect"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/logchute/logchute/plugins/sdk"
)

func valid(text []byte) bool { return json.Valid(text) && utf8.Valid(text) }

// parse keeps numbers as they are written.
func parse(text []byte) (value any) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	err := decoder.Decode(&value)
	return must(value, err)
}

func FuzzTheScannerAgreesWithTheStandardLibrary(f *testing.F) {
	for _, seed := range []string{
		event, fields, `{"a":[1,-0.5e+3,{}],"b":"\u00e9\\"} `, `{"a":01}`, `[1,]`, `{"a" 1}`, `{,}`, "\"long enough\x01 for a word\"", `"\u12g4"`,
		"\"é long enough \xc3\"", `1.`, `-`, `1e`, `nul`, `{}{}`, "{}\x00", `"\`, "\ufeff{}",
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		members, err := scan(text, nil)
		if (err == nil) != valid(text) {
			t.Fatalf("scan(%q) = %v", text, err)
		} else if err != nil {
			return
		}
		if len(members) > 0 && !reflect.DeepEqual(parse(members.appendTo(nil)), parse(text)) {
			t.Fatalf("%q was joined as %q", text, members.appendTo(nil))
		}
		if again, err := appendJSON(nil, decode(text)); err == nil && !valid(again) {
			t.Fatalf("%q was written as %q", text, again)
		}
	})
}

// model is a decoded record, edited the obvious way.
type model map[string]any

func (m model) get(path sdk.FieldPath) (any, bool) {
	value, found := m[path[0]]
	if len(path) == 1 {
		return parse(must(json.Marshal(value))), found
	}
	inner, _ := value.(map[string]any)
	return model(inner).get(path[1:])
}

func (m model) put(path sdk.FieldPath, value any) bool {
	if len(path) == 1 {
		m[path[0]] = value
		return true
	}
	if m[path[0]] == nil {
		m[path[0]] = map[string]any{}
	}
	inner, ok := m[path[0]].(map[string]any)
	return ok && model(inner).put(path[1:], value)
}

func (m model) remove(path sdk.FieldPath) {
	if len(path) == 1 {
		delete(m, path[0])
	} else if inner, ok := m[path[0]].(map[string]any); ok {
		model(inner).remove(path[1:])
	}
}

// move is a set of plain fields, or else a rename. It reports whether it could.
func (m model) move(moves []Move, renaming bool) bool {
	values, found := make([]any, len(moves)), make([]bool, len(moves))
	for i, move := range moves {
		values[i], found[i] = m.get(move.From)
	}
	for _, move := range moves {
		if renaming {
			m.remove(move.From)
		}
	}
	for i, move := range moves {
		if (found[i] || !renaming) && !m.put(move.To, values[i]) {
			return false
		}
	}
	return true
}

func names() []string { return []string{"a", "b", "c.d", `é"`} }

func drawObject(t *rapid.T, depth int) string {
	var members []string
	for _, name := range rapid.SliceOfDistinct(rapid.SampledFrom(names()), rapid.ID).Draw(t, "names") {
		key := strings.Replace(string(must(json.Marshal(name))), "a", rapid.SampledFrom([]string{"a", `\u0061`}).Draw(t, "a"), 1)
		value := rapid.SampledFrom([]string{"{}", "{}", "{}", "null", "true", "1.10", "18446744073709551615", `"}\"\u00e9"`, `[{"a": 1e2}]`}).Draw(t, "value")
		if value == "{}" && depth < 3 {
			value = drawObject(t, depth+1)
		}
		space := rapid.SampledFrom([]string{"", " ", "\r\n\t"}).Draw(t, "space")
		members = append(members, space+key+space+":"+space+value+space)
	}
	return "{" + strings.Join(members, ",") + "}"
}

// drawStep returns a step and its model, which says "filtered" or "dead" if the
// record ends there.
func drawStep(t *rapid.T) (Step, func(model) string) {
	var moves []Move
	for _, name := range rapid.SliceOfNDistinct(rapid.SampledFrom(names()), 1, 3, rapid.ID).Draw(t, "targets") {
		moves = append(moves, Move{
			From: rapid.SliceOfN(rapid.SampledFrom(names()), 1, 3).Draw(t, "from"),
			To:   slices.Concat([]string{name}, rapid.SliceOfN(rapid.SampledFrom(names()), 0, 2).Draw(t, "to")),
		})
	}
	read := func(path sdk.FieldPath) string { return strings.Replace("$env."+path.String(), ".[", "[", 1) }
	unless := func(ok bool, end string) string { return map[bool]string{false: end}[ok] }
	switch rapid.SampledFrom([]string{"set", "rename", "drop", "filter"}).Draw(t, "kind") {
	case "set":
		var pairs []string
		for _, move := range moves {
			pairs = append(pairs, move.To.String(), read(move.From))
		}
		return set(pairs...), func(m model) string { return unless(m.move(moves, false), "dead") }
	case "rename":
		return Rename(moves), func(m model) string { return unless(m.move(moves, true), "dead") }
	case "drop":
		return Drop{moves[0].From}, func(m model) string { m.remove(moves[0].From); return "" }
	}
	return filter(read(moves[0].From) + " == nil"), func(m model) string {
		value, _ := m.get(moves[0].From)
		return unless(value == nil, "filtered")
	}
}

func TestSplicingAgreesWithDecodingAndEncoding(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var steps []Step
		var models []func(model) string
		for range rapid.IntRange(1, 5).Draw(t, "steps") {
			step, modelled := drawStep(t)
			steps, models = append(steps, step), append(models, modelled)
		}
		batch := records(drawObject(t, 0), drawObject(t, 0), drawObject(t, 0))
		var result Result
		NewChain(steps...).NewRunner().Apply(batch, &result)
		got := slices.Repeat([]string{"filtered"}, len(batch))
		for _, failed := range result.Failed {
			got[failed.Index] = "dead"
		}
		for i, record := range result.Records {
			got[result.Origin(i)] = string(must(json.Marshal(parse(record.Value))))
		}
		for i, record := range batch {
			m, want := model(parse(record.Value).(map[string]any)), ""
			for step := 0; step < len(models) && want == ""; step++ {
				want = models[step](m)
			}
			if want == "" {
				want = string(must(json.Marshal(m)))
			}
			if got[i] != want {
				t.Fatalf("%s\ngot  %s\nwant %s", record.Value, got[i], want)
			}
		}
	})
}

func TestIntegerArithmeticAgreesWithBigIntegers(t *testing.T) {
	step := set("a", "[a + b, a - b, a * b, a < b, a == b]")
	rapid.Check(t, func(t *rapid.T) {
		draw := func(label string) *big.Int {
			n := big.NewInt(rapid.Int64Range(-1, 1).Draw(t, label+" sign"))
			n.Lsh(n, rapid.SampledFrom([]uint{0, 31, 32, 53, 62, 63, 64}).Draw(t, label+" bits"))
			return n.Add(n, big.NewInt(rapid.Int64().Draw(t, label)))
		}
		a, b := draw("a"), draw("b")
		want := fmt.Sprintf(`{"a":[%d,%d,%d,%t,%t],"b":%d}`, new(big.Int).Add(a, b), new(big.Int).Sub(a, b), new(big.Int).Mul(a, b), a.Cmp(b) < 0, a.Cmp(b) == 0, b)
		if got := outcome(fmt.Sprintf(`{"a":%d,"b":%d}`, a, b), step); got != want {
			t.Fatalf("got  %s\nwant %s", got, want)
		}
	})
}
