package transform

import (
	"slices"
	"strings"
	"testing"

	"github.com/logchute/logchute/plugins/sdk"
)

const event = `{"id":9007199254740993,"ts":"2026-01-01T00:00:00.000Z","user_id":1149554,"session":"d72836d7-42d8-4845-822d-2469f6ded2d2",` +
	`"event":"purchase","url":"/food/502","referrer":"https://search.example/","country":"DE","device":"mobile",` +
	`"user_agent":"Mozilla/5.0 (Win64) Chrome/126","status":200,"latency_ms":88.47,"bytes":3455,"is_bot":false}`

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func path(text string) sdk.FieldPath { return must(sdk.ParseFieldPath(text)) }

func filter(text string) Step { return Filter{must(CompileCondition(text, error.Error))} }

func set(pairs ...string) Step {
	var step Set
	for pair := range slices.Chunk(pairs, 2) {
		step = append(step, Assignment{path(pair[0]), must(Compile(pair[1], error.Error))})
	}
	return step
}

func rename(pairs ...string) Step {
	var step Rename
	for pair := range slices.Chunk(pairs, 2) {
		step = append(step, Move{path(pair[0]), path(pair[1])})
	}
	return step
}

func drop(fields ...string) Step {
	var step Drop
	for _, field := range fields {
		step = append(step, path(field))
	}
	return step
}

func records(values ...string) (batch []sdk.Record) {
	for _, value := range values {
		batch = append(batch, sdk.Record{Value: []byte(value)})
	}
	return batch
}

// outcome returns the transformed record, "filtered", or "dead: " and the reason.
func outcome(value string, steps ...Step) string {
	var result Result
	NewChain(steps...).NewRunner().Apply(records(value), &result)
	switch {
	case len(result.Failed) > 0:
		return "dead: " + result.Failed[0].Reason
	case result.Filtered > 0:
		return "filtered"
	}
	return string(result.Records[0].Value)
}

func TestStepsEditOnlyWhatTheyName(t *testing.T) {
	const awkward = `"n":9007199254740993,"u":18446744073709551615,"d":1.10,"e":1E400,"\u0073":"\u00e9\/\ud800","d":-0,"o":{ "b" : [1, 2] }`
	test := func(name, in, want string, steps ...Step) {
		t.Run(name, func(t *testing.T) {
			if got := outcome(in, steps...); got != want {
				t.Errorf("got  %s\nwant %s", got, want)
			}
		})
	}
	test("other fields keep their bytes", `{"a":"X",`+awkward+`,"z":1}`, `{"a":"x",`+awkward+`}`, set("a", "lower(a)"), drop("z"))
	test("an unchanged record keeps its spaces", ` { "a" : 1 } `, ` { "a" : 1 } `, drop("b", "a.b"), rename("c", "d"), set("a", "1"))
	test("a field is copied verbatim", `{"a":{"b":1.10},"c":"\u00e9"}`, `{"a":{"b":1.10},"c":"\u00e9","x":1.10,"y":"\u00e9","z":null}`,
		set("x", "a?.b", "y", `$env["c"]`, "z", "missing"))
	test("a rename is verbatim", `{"a":{"z": 1.10,"z":2},"b":1}`, `{"b":1,"c":{"z": 1.10,"z":2}}`, rename("a", "c"))
	test("a rename moves a null", `{"a":null}`, `{"b":null}`, rename("a", "b"))
	test("a rename replaces its target", `{"b":1,"a":2,"c":3}`, `{"b":2,"c":3}`, rename("a", "b"))
	test("a missing field leaves the target", `{"b":1}`, `{"b":1}`, rename("a", "b"))
	test("renames swap", `{"a":1,"b":2}`, `{"b":1,"a":2}`, rename("a", "b", "b", "a"))
	test("a rename nests", `{"a":1}`, `{"a":{"b":1}}`, rename("a", "a.b"))
	test("a rename unnests", `{"a":{"b":1,"c":2}}`, `{"a":1}`, rename("a.b", "a"))
	test("entries see the record before the step", `{"a":1,"b":2}`, `{"a":2,"b":2}`, set("a", "b", "b", "a + 1"))
	test("steps see the step before", `{"a":1}`, `{"b":2,"c":4}`, set("a", "a + 1"), rename("a", "b"), set("c", "b * 2"), filter("c == 4"))
	test("parents are created", `{"n":null}`, `{"n":{"x":1},"a":{"b":{"c":2,"d":3}}}`, set("n.x", "1", "a.b.c", "2", "a.b.d", "3"))
	test("a value is no parent", `{"a":{"b":[]}}`, "dead: transform 2: set a.b.c: a.b is a list, not an object", drop("x"), set("a.b.c", "1"))
	test("nor for a rename", `{"a":1,"b":"s"}`, "dead: transform 1: rename a to b.c: b is a string, not an object", rename("a", "b.c"))
	test("awkward names", `{"a":{"b.c":1}}`, `{"a":{},"q\"\n":2}`, set(`["q\"\n"]`, `a["b.c"]`), set(`["q\"\n"]`, `$env["q\"\n"] + 1`), drop(`a["b.c"]`))
	test("escaped keys match", `{"\u0061":1,"b":2}`, `{"\u0061":3}`, set("a", "a + b"), drop("b"))
	test("the first duplicate is read and the others go", `{"a":1,"b":0,"a":5}`, `{"a":2,"b":0}`, set("a", "a + 1"))
	test("no duplicate survives a drop", `{"u":{"p":1,"p":2},"u":{"q":3,"p":4}}`, `{"u":{},"u":{"q":3}}`, drop("u.p"))
	test("the whole record", `{"a":1.10, "b":2}`, `{"a":1.10,"raw":{"a":1.10}}`, drop("b"), set("raw", "$env"))
	test("a false filter ends the chain", `{"a":1}`, "filtered", filter("a > 1"), set("b", "1 / 0"))
	test("a null filter is false", `{}`, "filtered", filter("!is_bot"))
	test("a filter is true or false", `{"a":1}`, "dead: transform 1: filter: the result is an integer, not true or false", filter("a"))
	test("a value that is no object has no fields", `[1.10]`, `[1.10]`, filter("a == nil"), drop("a"), rename("a", "b"))
	test("and cannot take one", `"s"`, "dead: transform 1: set a: the record is a string, not an object", set("a", "1"))
	test("invalid JSON", `{"a":1,}`, `dead: not valid JSON: unexpected "}" at byte 8`, drop("b"))
	test("invalid JSON in a dropped field", "{\"a\":\"\xff\"}", `dead: not valid JSON: unexpected "\xff" at byte 7`, drop("a"))
	test("an empty value", "", "dead: not valid JSON: it ends early, after 0 bytes", drop("a"))
	test("endless nesting", strings.Repeat("[", 1<<20), "dead: nested more than 10000 deep", drop("a"))
	test("no steps, no JSON needed", "text", "text")
}

func TestAResultAccountsForEveryRecord(t *testing.T) {
	batch := records(`{"n":0}`, `{"n":1}`, `{`, `{"n":3,"x":0}`, "")
	batch[3].Key, batch[3].Offset, batch[4].Value = []byte("k"), 7, nil
	var result Result
	runner := NewChain(filter("n > 0"), drop("x")).NewRunner()
	for range 2 {
		runner.Apply(batch, &result)
		if result.Filtered != 1 || len(result.Failed) != 1 || result.Failed[0].Index != 2 || len(result.Records) != 3 || result.Unshared != 21 {
			t.Fatalf("got %+v", result)
		}
	}
	if got := []int{result.Origin(0), result.Origin(1), result.Origin(2)}; !slices.Equal(got, []int{1, 3, 4}) {
		t.Errorf("the origins are %v", got)
	}
	if &result.Records[0].Value[0] != &batch[1].Value[0] {
		t.Error("an unchanged record was copied")
	}
	if got := result.Records[1]; string(got.Value) != `{"n":3}` || string(got.Key) != "k" || got.Offset != 7 || string(batch[3].Value) != `{"n":3,"x":0}` {
		t.Errorf("%s became %+v", batch[3].Value, got)
	}
	if result.Records[2].Value != nil {
		t.Error("a tombstone was given a value")
	}
}

func TestFieldsThatNoExpressionNamesCostNoAllocation(t *testing.T) {
	batch := records(slices.Repeat([]string{event}, 100)...)
	for name, steps := range map[string][]Step{
		"untouched": {filter("!is_bot && missing == nil"), drop("absent"), rename("gone", "x")},
		"spliced":   {rename("ts", "at.time"), set("copy", "id"), drop("user_agent", "at.time")},
	} {
		runner := NewChain(steps...).NewRunner()
		var result Result
		if allocations := testing.AllocsPerRun(10, func() { runner.Apply(batch, &result) }); allocations != 0 || len(result.Records) != len(batch) {
			t.Errorf("%s: %v allocations for %d records", name, allocations, len(result.Records))
		}
	}
}

func BenchmarkApply(b *testing.B) {
	batch := records(slices.Repeat([]string{event}, 1000)...)
	run := func(name string, steps ...Step) {
		b.Run(name, func(b *testing.B) {
			runner := NewChain(steps...).NewRunner()
			var result Result
			b.ReportAllocs()
			b.SetBytes(int64(len(batch) * len(event)))
			for b.Loop() {
				runner.Apply(batch, &result)
			}
		})
	}
	run("untouched", drop("absent"))
	run("filter", filter("!is_bot"))
	run("all four", filter("!is_bot"), set("country", "lower(country)"), rename("ts", "time"), drop("user_agent"))
}
