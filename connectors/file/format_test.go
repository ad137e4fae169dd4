package file

import (
	"strings"
	"testing"

	"github.com/logchute/logchute/plugins/sdk"
)

func TestAFileThatIsNotJSONLinesIsRefusedWithTheCause(t *testing.T) {
	long := strings.Repeat(`{"a":1},`, sampleBytes/4)
	for content, want := range map[string]string{
		"\x1f\x8b\x08\x00":                      "it is gzip",
		"\x28\xb5\x2f\xfd\x00":                  "it is zstd",
		"PAR1\x15\x04":                          "it is Parquet",
		"SQLite format 3\x00\x10\n":             "binary data",
		"\xff\xfe{\x00}\x00\n\x00":              "it is UTF-16 text",
		"\xfe\xff\x00{\x00}\x00\n":              "it is UTF-16 text",
		"{\x00}\x00\n\x00":                      "it is UTF-16LE text",
		"\x00{\x00}\x00\n":                      "it is UTF-16BE text",
		"\xff\xfe\x00\x00{\x00\x00\x00":         "it is UTF-32 text",
		"{\"a\":1}\r{\"a\":2}\r":                "CR alone",
		"[]":                                    "one JSON array",
		"\uFEFF[{\"a\":1},{\"a\":2}]\n":         "one JSON array",
		"[" + long + "{}]":                      "one JSON array",
		"[\n{\"a\":1},\n{\"a\":2}\n]\n":         "one JSON array",
		"[{\"a\":1},\n{\"a\":2}]\n":             "one JSON array",
		"[\n  1,\n]\n":                          "one JSON array",
		"{\n":                                   "spread over several lines",
		"\r\n{\r\n  \"a\": 1\r\n}\r\n":          "spread over several lines",
		"{\"a\": 1,\n \"b\": 2}\n{\"a\": 3}\n":  "spread over several lines",
		"{\n  \"a\": 1,\n}\n":                   "spread over several lines",
		"{\"rows\": [\n" + long + "{}\n]}\n":    "spread over several lines",
		"{\"rows\": [\n{\"a\":1}\n]}\n{}\n{}\n": "spread over several lines",
	} {
		for _, format := range []string{"", "jsonl"} {
			f := follow(t, "a.json", content)
			f.source.format = format
			got, err := f.read()
			if got != nil || !sdk.IsPermanent(err) || !strings.HasPrefix(err.Error(), "a.json: ") || !strings.Contains(err.Error(), want) {
				t.Errorf("%.40q gave %.40q and %v, want %s", content, got, err, want)
			}
		}
	}
}

func TestAnOddFirstLineDoesNotCondemnTheFile(t *testing.T) {
	for _, lines := range [][]string{
		{`{"cut":`, `{"a":1}`},
		{`{"cut":[`, `{"a":1}`, `{"a":2}`},
		{`{"cut":"he`, `{"a":1}`},
		{`{`, `{"a":1}`},
		{`ut":1}`, `{"a":1}`},
		{"\x00\x00\x00\x00{}", `{"a":1}`},
		{"10%\r20%", `{"a":1}`},
		{"{\"a\":\r1}"},
		{"[INFO] started", `{"a":1}`},
		{`[{"a":1}]`, `[{"a":2}]`},
		{`[1,2]`},
	} {
		follow(t, "a.jsonl", strings.Join(lines, "\n")+"\n").expect(lines...)
	}
}

func TestTheFormatIsCheckedWhenTheFirstContentArrives(t *testing.T) {
	f := follow(t, "a.jsonl", "\uFEFF\n\n")
	f.expect()
	f.append("{")
	f.expect()
	f.append("\n  \"a\": 1\n}\n")
	if got, err := f.read(); !sdk.IsPermanent(err) {
		t.Errorf("read %q and %v", got, err)
	}
}

func TestTheExtensionDecidesUnlessFormatIsSet(t *testing.T) {
	for name, want := range map[string]string{"a.CSV": "it is CSV", "a.jsonl.gz": "it is gzip", "a.parquet": "it is Parquet", "a.zst": "it is zstd"} {
		f := follow(t, name, "{}\n")
		if _, err := f.read(); !sdk.IsPermanent(err) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v", name, err)
		}
		f.source.format = "jsonl"
		f.expect("{}")
	}
	for _, name := range []string{"a", "a.ndjson", "a.jsonl.1"} {
		follow(t, name, "{}\n").expect("{}")
	}
}
