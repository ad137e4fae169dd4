package transform

import (
	"errors"
	"strings"
	"testing"

	"github.com/expr-lang/expr/builtin"
)

const fields = `{"id":9007199254740993,"max":9223372036854775807,"min":-9223372036854775808,"huge":18446744073709551615,` +
	`"ns":1767225600999999999,"half":0.5,"two":2.0,"inf":1e999,"zero":0,"yes":true,"no":false,"nothing":null,` +
	`"type":"Click","count":3,"duration":1.5,"len":"abc","ts":"2026-01-31T09:30:00Z","text":"h\u00e9",` +
	`"list":[3,1,2],"holes":[1,null],"users":[{"age":40},{}],"a":{"b.c":1,"b":{"c":2}},"json":"{\"n\":9007199254740993}"}`

// wantValues checks each expression's result: JSON, or "!" and part of an error.
func wantValues(t *testing.T, tests map[string]string) {
	t.Helper()
	for text, want := range tests {
		expression, err := Compile(text, error.Error)
		if err != nil {
			t.Errorf("%s: %v", text, err)
			continue
		}
		got := outcome(fields, Set{{path("out"), expression}})
		if cause, fails := strings.CutPrefix(want, "!"); fails {
			if !strings.HasPrefix(got, "dead: transform 1: set out: ") || !strings.Contains(got, cause) {
				t.Errorf("%s = %s; want a failure with %q", text, strings.TrimPrefix(got, fields[:len(fields)-1]), cause)
			}
		} else if got = strings.TrimPrefix(got, fields[:len(fields)-1]+`,"out":`); got != want+"}" {
			t.Errorf("%s = %s; want %s", text, strings.TrimSuffix(got, "}"), want)
		}
	}
}

func TestAFieldShadowsABuiltInUnlessItIsCalled(t *testing.T) {
	wantValues(t, map[string]string{
		"lower(type)": `"click"`, "type(type)": `"string"`, "count + count(list, # > 1)": "5", "duration * 2": "3.0",
		"len(len)": "3", "date": "null", "now == nil": "true", "type | lower() | len()": "5",
		"let count = count + 1; count * 2": "8", "(let n = 1; n) + (n ?? 5)": "6", `a["b.c"] + a.b.c`: "3", `a["b" + ".c"]`: "1",
	})
}

func TestNullPropagates(t *testing.T) {
	tests := map[string]string{
		"x == nil": "true", "nil != x": "false", "nothing == null": "true", "zero != null": "true", "x ?? 7": "7", "no ?? true": "false",
		"x && no": "false", "no and x": "false", "x || yes": "true", "yes or x": "true", "yes && yes": "true", "no || no": "false",
		"no && 1 / zero > 0": "false", "x ? 1 : 2": "2", "x ?: 2": "2", "if x > 1 { 1 } else { 2 }": "2", "[x, {k: x}]": `[null,{"k":null}]`,
		"filter(users, .age > 30)": `[{"age":40}]`, "map(users, .age + 1)": "[41,null]", "all(users, .age > 30)": "false", "count([yes, x])": "1",
		"1 < count < 5": "true", "list[-1]": "2", "list[1:]": "[1,2]", "1 in holes": "true", `"b" in a`: "true",
		"count && yes": "!expected bool, found int", "!type": "!expected bool, found string",
	}
	for _, text := range []string{
		"!x", "-x", "x + 1", "1 - x", "x * x", "x / 0", "x % 2", "x ** 2", "x < 1", "1 < x < 5", `x == "a"`, `x != "a"`, "x == nothing",
		"x in list", "1 not in x", `x contains "a"`, `x matches "a"`, `type startsWith x`, "1..x", "x && yes", "yes && x", "x || no", "no || x",
		"x.y.z", "x[0]", "list[x]", "list[3]", "list[0].y", "count.y", "x[1:]", "list[:x]", "users[1].age.y",
		"lower(x)", "len(x)", "string(x)", "int(x)", `split(type, x)`, "max(1, x)", "max(holes)", "sum(holes)", "sum(x)",
		"map(x, # + 1)", "any(x, #)", "date(x).Year()", "date(ts).Format(x)",
	} {
		tests[text] = "null"
	}
	wantValues(t, tests)
}

func TestIntegersStayExact(t *testing.T) {
	wantValues(t, map[string]string{
		"id + 2": "9007199254740995", "id % 10": "3", "id == 9007199254740992": "false", "id == 9007199254740992.0": "false",
		"id > 9007199254740992.0": "true", "id in [9007199254740992.0]": "false", "[id] == [9007199254740992.0]": "false", "two == 2": "true",
		"max + 1": "9223372036854775808", "min - 1": "-9223372036854775809", "-min": "9223372036854775808", "abs(min)": "9223372036854775808",
		"min * -1": "9223372036854775808", "min % -1": "0", "max * max": "85070591730234615847396907784232501249", "sum([max, 1])": "9223372036854775808",
		"huge - 1": "18446744073709551614", "huge % 10": "5", "huge > max": "true", "huge - huge + 1": "1", "max(huge, id)": "18446744073709551615",
		`huge == int("18446744073709551615")`: "true", `huge == "18446744073709551615"`: "false", "string(huge)": `"18446744073709551615"`,
		"type(huge)": `"int"`, "int(1e19)": "10000000000000000000", "int(-2.7)": "-2", "bitshl(max, 1)": "18446744073709551614",
		"fromJSON(json).n": "9007199254740993", "toJSON([huge, two])": `"[18446744073709551615,2.0]"`,
		"int((ns - ns % 1000) / 1000)": "1767225600999999", "id - 1.0": "9.007199254740992e+15", "float(id)": "9.007199254740992e+15", "2 ** 64": "1.8446744073709552e+19",
		"id / 1": "!a double cannot hold 9007199254740993", "id + 0.0": "!a double cannot hold", "round(id)": "!a double cannot hold", "3 ** 40": "!a double cannot hold",
		"reduce(1..20, #acc * #acc, huge)": "!more than 100 digits", "bitand(huge, 1)": "!beyond 64 bits", "int(inf)": "!not a finite number",
	})
}

func TestResultsAreWrittenAsJSONOrFailTheRecord(t *testing.T) {
	wantValues(t, map[string]string{
		"half * 4": "2.0", "two + 0": "2.0", "6 / 3": "2.0", "round(half)": "1.0", "max(half, 1)": "1.0", "-two": "-2.0", "1e21": "1e+21", "1e-7": "1e-07",
		"string(1000000.0)": `"1000000.0"`, `text + "\"\n\x01"`: `"hé\"\n\u0001"`, `split("a,b", ",")`: `["a","b"]`, "{b: 1, a: two}": `{"a":2.0,"b":1}`,
		"groupBy(list, # % 2)": `{"0":[2],"1":[3,1]}`, "sortBy(list, #, 'desc')": "[3,2,1]", "sum(users, .age ?? 0)": "40",
		`date(ts) + duration("1h")`: `"2026-01-31T10:30:00Z"`, "[date(ts).Unix() + 1, date(ts).Month()]": "[1769851801,1]", `date(ts) < date("2027-01-01")`: "true",
		`duration("90s").Minutes()`: "1.5", `string(duration("90s"))`: `"1m30s"`, `type < "D"`: "true", `date(ts).In(timezone("Asia/Tokyo")).Hour()`: "18",
		"1 / zero": "!division by zero", "1 % zero": "!division by zero", "inf + 0": "!JSON cannot hold the number +Inf", "(-1) ** half": "!NaN",
		`duration("1s")`: "!JSON cannot hold a duration", `fromBase64("/w==")`: "!not UTF-8", `timezone("UTC")`: "!JSON cannot hold",
		"lower(count)": "!expected string, found int", "type > 1": "!cannot compare a string with an integer", "int(type)": `!"Click" is not an integer`,
		`date("1970-01-01") + duration("1ms") * 1767225600500`: `"2026-01-01T00:00:00.5Z"`, `duration("1s") * ns`: "!292 years",
		"type + 1": "!string + int", "1..1000000000": "!memory budget",
	})
}

func TestMistakesAreFoundAndPlacedAtCompileTime(t *testing.T) {
	for text, want := range map[string]Mistake{
		"a = 1":                     {2, `did you mean "=="?`},
		"a > ":                      {3, "ends early"},
		`"é" == lowr(a)`:            {7, `there is no function "lowr"; did you mean "lower"?`},
		"a.toLower() == b":          {2, `there is no method "toLower"`},
		"lower() == a":              {0, "not enough arguments"},
		"int(a, b) == 1":            {0, "invalid number of arguments"},
		`a matches "("`:             {2, "missing closing )"},
		`1 + "a" == b`:              {2, "mismatched types"},
		"lower(a)":                  {0, "the result is a string, not true or false"},
		"a == 18446744073709551615": {5, `like int("18446744073709551615")`},
	} {
		_, err := CompileCondition(text, error.Error)
		if got, ok := errors.AsType[*Mistake](err); !ok || got.Offset != want.Offset || !strings.Contains(got.Message, want.Message) {
			t.Errorf("%s: got %#v; want %+v", text, got, want)
		}
	}
}

// A release of expr-lang may add built-ins, and they must keep the rules too.
func TestEveryBuiltInGivesNullForNull(t *testing.T) {
	for _, name := range builtin.Names {
		compiled := false
		for _, arguments := range []string{"(x)", "(x, x)", "(x, x, x)"} {
			if _, err := Compile(name+arguments, error.Error); err == nil {
				compiled = true
				wantValues(t, map[string]string{name + arguments: "null"})
			}
		}
		if !compiled && name != "now" {
			t.Errorf("no call of %s compiles", name)
		}
	}
}

func FuzzAnExpressionGivesJSONOrAnError(f *testing.F) {
	for _, seed := range []string{"lower(type) + len", "huge * id / half", "map(users, .age ?? 0)[1:]", "let v = a.b; v.c in list ? date(ts).Year() : $env"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		expression, err := Compile(text, error.Error)
		if err != nil {
			return
		}
		if got := outcome(fields, Set{{path("out"), expression}}); !strings.HasPrefix(got, "dead: ") && !valid([]byte(got)) {
			t.Fatalf("%s gave %s", text, got)
		}
	})
}
