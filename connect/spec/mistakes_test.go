package spec

import (
	"errors"
	"fmt"
	"strings"
	"testing"
)

type mistakeTest struct {
	name, text string
	// want holds the start of each line of the report, after the file's name.
	want []string
}

func mistakeTests() []mistakeTest {
	test := func(name, text string, want ...string) mistakeTest { return mistakeTest{name, text, want} }
	// Each entry is on a line of its own, from line 3 on, with its first key in column 6.
	section := func(key string) func(...string) string {
		return func(entries ...string) string {
			return "name: p\n" + key + ":\n  - {" + strings.Join(entries, "}\n  - {") + "}\n"
		}
	}
	sinks, sources := section("sinks"), section("sources")
	bomb := "a0: &a0 [x, x, x, x]\n"
	for i := range 20 {
		bomb += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d, *a%[2]d, *a%[2]d]\n", i+1, i)
	}

	return []mistakeTest{
		test("empty", "", "1:1: the file is empty"),
		test("only comments", "# later\n---\n", "1:1: the file is empty"),
		test("too large", strings.Repeat("#", maxFileBytes+1), "1:1: the file is larger than 1MiB"),
		test("not keys", "- name: p", "1:1: the pipeline: expected keys with values, found a list"),
		test("no connectors", "name: p\nsinks: []", "1:1: the pipeline has nothing to run"),
		test("two documents", withSink()+"---\nname: q", "8:1: a second YAML document"),
		test("tab", "name: p\nsinks:\n\t- name: s", "3:1: this line is indented with a tab"),
		test("tab after a value", "name: p\n\tsinks: []", "2:1: this line is indented with a tab"),
		test("no-break space", "name:\u00a0p\nsinks: []", "1:6: this is a no-break space"),
		test("Windows-1252", "name: p\n# caf\xe9", "2:6: this is not UTF-8 text"),
		test("code fence", "```yaml\nname: p\n```", "1:1: this is a Markdown code fence"),
		test("curly quotes", withSink("url: “x”"), "7:10: YAML takes a curly quote as part of the value"),
		test("indentation", withSink(" tasks: 2"), "7:11: a key cannot start here"),
		test("open quote", "name: 'p\nsinks:\n", "3:1: this is not valid YAML: found unexpected end of stream (while scanning a quoted scalar from line 1)"),
		test("bare glob", sources("paths: [*.jsonl]"), "3:14: this alias has no anchor; put a value that starts with * in quotes"),
		test("bare variable in a list", withSink("partition: {fields: [${N}]}"), "7:27: inside [ ] or { }, a value with a variable needs quotes"),
		test("bare comma", withSink("url: ,"), "7:10: YAML has a meaning of its own for this character"),
		test("bare pipe", withSink("url: |"), "7:10: YAML takes | and > for the start of a block"),
		test("backslash", withSink(`url: "^\d"`), "7:12: between double quotes a backslash starts an escape"),
		test("the word NULL", sources("name: a, type: file, topic: t, paths: NULL"), "3:44: paths: YAML takes NULL for nothing"),
		test("tag", withSink("url: !is_bot"), "7:10: YAML tags have no meaning here"),
		test("alias bomb", bomb, "1:13: the file holds too many values"),
		test("alias in its anchor", "a: &a [*a]", "1:4: this is nested more than 64 deep"),
		test("merge of a value", withSink("<<: x"), "7:9: << merges keys with values, not a single value"),
		test("list as a key", withSink("[a]: x"), "7:5: a key must be a name, not a list"),
		test("repeated key", withSink("path: x"), `7:5: the key "path" is already on line 6`),

		test("misspelt section", "name: p\nsink: []", `2:1: unknown key "sink" in the pipeline; did you mean "sinks"?`),
		test("forgotten dash", "name: p\nsinks:\n  name: s", `3:3: sinks: expected a list; start each entry with "- "`),
		test("entry that is a word", "name: p\nsinks: [lake]", "2:9: sinks: expected keys with values, found a single value"),
		test("topic for topics", sinks("topic: t, name: s, type: table, path: o"), `3:6: unknown key "topic" in this table sink; did you mean "topics"?`),
		test("topics for topic", sources("topics: t, name: s, type: file, paths: o"), `3:6: unknown key "topics" in this file source; did you mean "topic"?`),
		test("misspelt key type", sinks("typ: table, name: s, topics: t, path: o"), `3:6: unknown key "typ" in this sink; did you mean "type"?`),
		test("key like no other", withSink("flush: {transforms: 1}"), `7:13: unknown key "transforms" in flush; use every or size`),
		test("no space after the colon", withSink("flush: {every:2s}"), `7:13: flush: write a colon and a space between the key "every" and its value`),
		test("missing keys", sinks("type: table"),
			`3:5: this table sink needs the key "name"`, `3:5: this table sink needs the key "path"`, `3:5: this table sink needs the key "topics"`),
		test("empty values", sinks(`name: , topics: [], path: "${EMPTY}", type: table`),
			"3:6: name: needs a value", "3:22: topics: the list is empty", `3:32: path: "${EMPTY}" is empty`),
		test("misspelt type", sinks("type: tabel, name: s, topics: t, path: o"), `3:12: type: there is no sink of type "tabel"; did you mean "table"?`),
		test("source as a sink", sinks("type: file, name: s, topics: t"), `3:12: type: "file" is a source, not a sink; move it under sources, or use table`),

		test("wrong values", withSink("tasks: 1.5", "metadata: maybe", "block: big", "codec: zsdt", "on_gap: [skip]", "flush: {every: 60}", "columns: x"),
			`7:12: tasks: "1.5" is not a whole number`,
			`8:15: metadata: "maybe" is neither true nor false`,
			`9:12: block: "big" is not a size`,
			`10:12: codec: "zsdt" is not a choice; did you mean "zstd"?`,
			"11:13: on_gap: expected a single value, found a list",
			`12:20: flush.every: "60" is not a duration`,
			"13:14: columns: expected keys with values, found a single value"),
		test("ranges", withSink("tasks: 0", "flush: {every: 0s, size: 0}")+"topics:\n  t: {replicas: 40000, partitions: 99999999999999999999}",
			`7:12: tasks: "0" is out of range; use a number from 1 to 256`,
			`8:20: flush.every: "0s" is too little`,
			`8:30: flush.size: "0" is too little`,
			`10:17: topics.t.replicas: "40000" is out of range`,
			`10:36: topics.t.partitions: "99999999999999999999" is too large`),
		test("misspelt start", withSink("start: lastest"), `7:12: start: "lastest" is not a place to start; did you mean "latest"?`),
		test("start with no zone", withSink("start: 2026-01-31"), `7:12: start: "2026-01-31" is not a place to start; use earliest, latest or a time with its zone`),
		test("start before 1970", withSink("start: 1969-12-31T23:59:59Z"), `7:12: start: "1969-12-31T23:59:59Z" is before 1970`),
		test("topics", withSink()+"topics:\n  a: {retention: 7}\n  b: {retention: 1d, config: {retention.ms: 1}}\n  c d:\n  ${N}:",
			`9:18: topics.a.retention: "7" is not a time to keep records for`,
			"10:18: topics.b.retention: config sets retention.ms too",
			`11:3: topics: "c d" is not a topic's name`,
			"12:3: topics: variables expand only in values"),
		test("variables", withSink("url: ${A}/${B}", "codec: ${N", "block: ${A:-${N}}"),
			"7:10: url: the variable A is not set", "7:10: url: the variable B is not set",
			"8:12: codec: a variable is written ${NAME}", "9:12: block: a variable is written ${NAME}"),

		test("names", sources("name: a.b, type: file, topic: t, paths: x", "name: "+strings.Repeat("n", 101)+", type: file, topic: t, paths: x"),
			`3:12: name: "a.b" cannot be part of a group's or a topic's name`, `4:12: name: "`+strings.Repeat("n", 60)+`…" is too long`),
		test("name used twice", withSink()+"sources: [{name: S, type: file, topic: t, paths: x}]", `3:11: name: "s" is also the name on line 8`),
		test("a sink's topics", sinks(`topics: [t, t, .., "a,b", p.s.dead, p.other.dead, `+strings.Repeat("t", 250)+"], name: s, type: table, path: o"),
			`3:18: topics: "t" is in the list twice`, `3:21: topics: ".." is not a topic's name`,
			`3:25: topics: "a,b" is not a topic's name; a sink takes several as a list`,
			`3:32: topics: "p.s.dead" holds this sink's own dead letters`, `3:56: topics: "ttt`),
		test("a source's own positions", sources("topic: p.s.positions, name: s, type: file, paths: x"), `3:13: topic: "p.s.positions" is where this source keeps its positions`),
		test("shared folders", sinks(
			"name: a, type: table, topics: t, path: out/a", "name: b, type: table, topics: t, path: out/ab",
			"name: c, type: table, topics: t, path: ./out/a/", "name: d, type: table, topics: t, path: out/ab/x",
			"name: e, type: table, topics: t, path: out"),
			"5:5: this sink writes to the same place as the sink on line 3",
			"6:5: this sink writes inside the folder of the sink on line 4",
			"7:5: this sink writes to a folder that holds that of the sink on line 3"),
		test("once for all aliases", sinks("name: a, type: table, topics: t, path: a, flush: &f {size: x}", "name: b, type: table, topics: t, path: b, flush: *f"),
			`3:65: flush.size: "x" is not a size`),

		test("connector's refusals beside other mistakes", withSink("partition: {fields: [a, _b, _c]}", "codec: lzo"),
			"7:29: partition.fields: _b starts with _", "7:33: partition.fields: _c starts with _", `8:12: codec: "lzo" is not a choice; use snappy or zstd`),
		test("connector's refusal of an absent key", withSink("partition:", "  lateness: 1h"), "7:5: partition.time: is needed"),
		test("no echo of a value left out", withSink("partition: {time: a..b}"), `7:23: partition.time: "a..b" is not a field`),
	}
}

func TestEveryMistakeIsReportedWithItsPlace(t *testing.T) {
	for _, test := range mistakeTests() {
		t.Run(test.name, func(t *testing.T) {
			_, err := loadText(test.text)
			if _, ok := errors.AsType[Errors](err); !ok {
				t.Fatalf("got %v", err)
			}
			got := strings.Split(err.Error(), "\n")
			matches := len(got) == len(test.want)
			for i := 0; matches && i < len(got); i++ {
				matches = strings.HasPrefix(got[i], "p.yaml:"+test.want[i])
			}
			if !matches {
				t.Errorf("got\n%v\nwant\n%s", err, strings.Join(test.want, "\n"))
			}
		})
	}
}

func TestNoMessageShowsASecretOrAVariablesText(t *testing.T) {
	for line, want := range map[string]string{
		"tasks: ${TOKEN}":               `tasks: "${TOKEN}" is not a whole number`,
		"block: ${TOKEN}":               `block: "${TOKEN}" is not a size`,
		"block: ${LETTER}x":             `block: "${LETTER}x" is not`,
		"codec: ${TOKEN}":               `codec: "${TOKEN}" is not a choice`,
		"start: ${TOKEN}":               `start: "${TOKEN}" is not a place`,
		`partition: {time: "${FIELD}"}`: `"${FIELD}" is not a field: unexpected (hidden)`,
		"url: ${DSN}":                   `url: parse "${DSN}": invalid port (hidden) after host`,
		"password: s3cr3t":              "(hidden) ((hidden)) is too weak",
		`password: s3cr3t"\`:            "(hidden) ((hidden)) is too weak",
		"password: ${UNSET:-s3cr3t}":    "(hidden) ((hidden)) is too weak",
		"password: *s3cr3t":             "this alias has no anchor",
		"password: !s3cr3t":             "YAML tags",
		"pin: s3cr3t":                   "pin: (hidden) is not a whole number",
		"flush: {password:s3cr3t}":      `between the key "password" and its value`,
		"columns: {token:s3cr3t}":       "columns.token: expected a single value",

		`partition: {fields: "_${TOKEN}"}`:  `["_${TOKEN}"] starts with _`,
		`partition: {fields: "_${LETTER}"}`: "_${LETTER} starts with _",
	} {
		_, err := loadText(withSink(line))
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "s3cr3t") {
			t.Errorf("%s gave\n%v\nwant %s", line, err, want)
		}
	}
}
