package spec

import (
	"strings"
	"testing"

	"github.com/logchute/logchute/connect/internal/transform"
	"github.com/logchute/logchute/plugins/sdk"
)

// withSteps puts each step on a line from 8 on, with its key in column 9.
func withSteps(steps ...string) string {
	return withSink("transforms:", "  - "+strings.Join(steps, "\n      - "))
}

func apply(t *testing.T, text, record string) (result transform.Result) {
	t.Helper()
	transform.Chain(mustLoad(t, text).Sinks[0].Transforms).NewRunner().Apply([]sdk.Record{{Value: []byte(record)}}, &result)
	return result
}

func TestTransformsRunInFileOrder(t *testing.T) {
	result := apply(t, withSteps(
		`filter: "!is_bot"`, `set: {z: "lower(country)", 'a["b.c"]': "${N} + 1", none: null, yes: True, text: "'de'"}`,
		"rename: {ts: at.time}", "drop: is_bot", "drop: [country]",
	), `{"is_bot":false,"country":"DE","ts":1.10}`)
	const want = `{"z":"de","a":{"b.c":4},"none":null,"yes":true,"text":"de","at":{"time":1.10}}`
	if len(result.Records) != 1 || string(result.Records[0].Value) != want {
		t.Fatalf("got %+v; want %s", result, want)
	}
}

func TestEachMistakeInATransformHasItsPlace(t *testing.T) {
	for text, want := range map[string][]string{
		withSink("transforms: {drop: a}"):                     {`7:17: transforms: expected a list; start each entry with "- "`},
		withSink("transform: []"):                             {`7:5: unknown key "transform" in this table sink; did you mean "transforms"?`},
		withSteps("filtr: a", "drop", "{}"):                   {`8:9: unknown key "filtr" in this transform; did you mean "filter"?`, "9:9: transforms: expected keys", "10:9: this transform is empty"},
		withSteps("{drop: a, filter: b}"):                     {`8:19: a transform does one thing`},
		withSteps("filter:", "drop: []", "set: {}"):           {"8:9: filter: needs a value", "9:9: drop: needs a value", "10:9: set: needs a value"},
		withSteps("filter: !is_bot"):                          {"8:17: YAML tags have no meaning here; put a value that starts with ! in quotes"},
		withSteps("filter: [a]", "set: a", "rename: [a]"):     {"8:17: filter: expected a single value", "9:14: set: expected keys", "10:17: rename: expected keys"},
		withSteps("filter: a = 1"):                            {`8:19: filter: unexpected "="`},
		withSteps(`set: {é: "lowr(a) + uper(b)"}`):            {`8:19: set.é: there is no function "lowr"`, `8:29: set.é: there is no function "uper"`},
		withSteps("filter: >\n          a &&\n          f()"): {`10:11: filter: there is no function "f"`},
		withSteps(`filter: "\"a\" == f()"`):                   {`8:17: filter: there is no function "f"`},
		withSteps(`filter: "1 + 1"`):                          {"8:18: filter: the result is an integer"},
		withSteps(`set: {a: "", b: }`):                        {`8:18: set.a: "" is empty`, "8:25: set.b: expected a single value"},
		withSteps("set: {a: 1, a.b: 2}"):                      {"8:21: set: this field overlaps the one written at 8:15"},
		withSteps("rename: {a: c, b: c}"):                     {"8:27: rename: this field overlaps"},
		withSteps("rename: {a.: b, c: d..}", "drop: ['']"):    {`8:18: rename: "a." is not a field`, `8:28: rename.c: "d.." is not a field`, `9:16: drop: "" is empty`},
		withSteps(`set: {"${N}": 1}`):                         {"8:15: set: variables expand only in values"},
		withSteps("filter: a ${TOKEN}"):                       {"8:19: filter: unexpected token Identifier((hidden))"},
	} {
		_, err := loadText(text)
		if err == nil {
			t.Errorf("no mistake in\n%s", text)
			continue
		}
		got := strings.Split(err.Error(), "\n")
		same := len(got) == len(want)
		for i := 0; same && i < len(want); i++ {
			same = strings.HasPrefix(got[i], "p.yaml:"+want[i])
		}
		if !same {
			t.Errorf("%s\ngave\n%v\nwant %q", text, err, want)
		}
	}
}

func TestADeadLettersReasonShowsNoVariablesText(t *testing.T) {
	result := apply(t, withSteps(`set: {n: "int('${TOKEN}' + a)"}`), `{"a":"x"}`)
	if len(result.Failed) != 1 || strings.Contains(result.Failed[0].Reason, "s3cr3t") || !strings.Contains(result.Failed[0].Reason, "not an integer") {
		t.Fatalf("got %+v", result.Failed)
	}
}
