package file

import (
	"bytes"
	"errors"
	"strings"
	"testing"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"

	"github.com/logchute/logchute/plugins/sdk"
)

func gzipped(content string) string {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = w.Write([]byte(content)) // A buffer takes all that it is given.
	w.Close()
	return packed.String()
}

func zstded(content string) string { return string(zstd.EncodeTo(nil, []byte(content))) }

func encoded(t testing.TB, e encoding.Encoding, content string) string {
	text, err := e.NewEncoder().String(content)
	must(t, err)
	return text
}

func TestAFileInNoFormatIsRefusedWithTheCause(t *testing.T) {
	for content, want := range map[string]string{
		"BZh91AY":                   "it is bzip2",
		"PK\x03\x04\x14":            "it is a zip archive",
		"<?xml version":             "it is XML",
		"SQLite format 3\x00\x10\n": "it holds binary data",
		gzipped("PAR1\x15\x04"):     "it is Parquet that was compressed again",
		"\x1f\x8b\x08\x00":          "its gzip data stops short",
	} {
		once(t, "a.dat", content).expectError("a.dat: " + want)
	}
	f := once(t, "a.XLSX", "{}\n")
	f.expectError("by its extension it is a spreadsheet")
	f.with(options{"format": "jsonl"}).expect("{}")
	once(t, "a", "[\n{}\n]").with(options{"format": "jsonl"}).expectError("set format: json")
	once(t, "a", "PAR1\x15\x04").with(options{"format": "csv"}).expectError("it is Parquet, and format is csv")
}

func TestTheNameAndTheStartTellTheFormat(t *testing.T) {
	for _, test := range [][3]string{
		{"a.CSV", "a\n1\n", `{"a":1}`},
		{"a.csv.3.gz", gzipped("a\n1\n"), `{"a":1}`},
		{"a.tsv-20260131", "a,b\tc\nx,y\t1\n", `{"a,b":"x,y","c":1}`},
		{"a.log", "{\"a\": 1}\n", `{"a": 1}`},
		{"a", "[{\"a\": 1}]", `{"a":1}`},
		{"a.log", "[INFO] up\n", `{"message":"[INFO] up"}`},
		{"a.txt", "a,b\n", `{"message":"a,b"}`},
		{"a.jsonl", "{\n  \"a\": 1\n}\n", `{"a":1}`},
		{"a.json", "{\"a\": 1}", `{"a":1}`},
	} {
		follow(t, test[0], test[1]).expect(test[2])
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

func TestTheFormatIsToldWhenTheFirstContentArrives(t *testing.T) {
	f := follow(t, "a.jsonl", "\uFEFF\n\n")
	f.expect()
	f.append("{")
	f.expect()
	f.append("\n  \"a\": 1\n}\n")
	f.expect(`{"a":1}`)
}

func TestEveryWrappingGivesTheSameRecordsAndResumes(t *testing.T) {
	records, content := numbered(0, 300)
	records, content = append(records, `{"é":"𝄞"}`), content+`{"é":"𝄞"}`+"\n"
	utf16 := encoded(t, unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), content)
	for name, saved := range map[string]string{
		"gzip":         gzipped(content),
		"gzip members": gzipped(content[:777]) + gzipped(content[777:]),
		"zstd":         zstded(content),
		"zstd frames":  zstded(content[:777]) + zstded(content[777:]),
		"UTF-16":       utf16,
		"UTF-16BE":     encoded(t, unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM), content),
		"UTF-32":       encoded(t, utf32.UTF32(utf32.LittleEndian, utf32.UseBOM), content),
		"gzip UTF-16":  gzipped(utf16),
		"CR":           strings.ReplaceAll(content, "\n", "\r"),
		"after a hole": strings.Repeat("\x00", 3<<20) + content,
	} {
		t.Run(name, func(t *testing.T) {
			f := follow(t, "a.jsonl", saved)
			f.source.batchBytes = 10_000
			batch, err := f.open().Read(t.Context())
			must(t, err)
			f.positions["a.jsonl"] = batch.Position
			f.with(nil).expect(records[len(batch.Records):]...)
			f.with(nil).expect()
			f.expectLog("")
		})
	}
}

func TestACompressedFileIsReadAsItArrives(t *testing.T) {
	records, content := numbered(0, 5000)
	for _, packed := range []string{gzipped(content), zstded(content)} {
		f := follow(t, "a.jsonl.gz", packed[:len(packed)*3/4])
		early, err := f.read()
		if err != nil || len(early) == 0 {
			t.Fatalf("read %d records and %v", len(early), err)
		}
		f.ahead = quietTime
		f.expectError("data stops short")
		f.write(packed)
		f.expect(records[len(early):]...)
	}
}

func TestAFinishedArchiveIsNotUnpackedAgain(t *testing.T) {
	f := follow(t, "a.jsonl.gz", gzipped("1\n2"))
	f.expect("1", "2")
	if r := f.with(nil).open().(*reader); r.content.unpacker.text != nil || r.fill != nil {
		t.Error("it was opened for reading")
	}
}

func TestADamagedArchiveStopsWithTheCause(t *testing.T) {
	packed := []byte(gzipped("1\n2\n"))
	packed[len(packed)-5]++
	f := follow(t, "a.jsonl.gz", string(packed))
	if _, err := f.read(); !sdk.IsPermanent(err) || !strings.Contains(err.Error(), "a.jsonl.gz: its gzip data is damaged") {
		t.Errorf("got %v", err)
	}
	f.with(nil).expectError("damaged")
}

func TestJSONGivesTheSameRecordsHoweverItIsSpaced(t *testing.T) {
	for _, content := range []string{
		`[{"a":"]}\""},{"b":[{}]}]`,
		"\uFEFF[\r\n  {\r\n    \"a\": \"]}\\\"\"\r\n  },\r\n  {\"b\": [\r\n{}]},\r\n]\r\n",
		`{"a":"]}\""}{"b":[{}]}`,
		"{\n\"a\": \"]}\\\"\"\n}\n{\n\"b\": [\n{}\n]\n}",
		"[{\"a\":\"]}\\\"\"}]\n[]\n[{\"b\":[{}]}]\n",
	} {
		for cut := range len(content) {
			f := follow(t, "a", content[:cut]).with(options{"format": "json"})
			early, err := f.read()
			must(t, err)
			f.append(content[cut:])
			f.with(nil).expect([]string{`{"a":"]}\""}`, `{"b":[{}]}`}[len(early):]...)
		}
	}
}

func TestABadJSONValueIsADeadLetterAndTheRestGoOn(t *testing.T) {
	deep := strings.Repeat("[", 1001) + strings.Repeat("]", 1001)
	once(t, "a.json", "[\n {\"a\": 1,},\n {\n  \"a\": \"open\n },\n {\"a\": {\"b\": 2},\n {\"a\": 3},\n oops,\n "+deep+",\n 4\n]").expect(
		`dead a.json line 2: it is not JSON: invalid character '}' looking for beginning of object key string <{"a": 1,}>`,
		"dead a.json line 3: it is not JSON: invalid character '\\n' in string literal <{\n  \"a\": \"open\n }>",
		`dead a.json line 6: it is not JSON: unexpected end of JSON input <{"a": {"b": 2}>`,
		`{"a":3}`,
		"dead a.json line 8: it is not JSON: invalid character 'o' looking for beginning of value <oops>",
		"dead a.json line 9: it is nested more than 1000 deep <"+deep+">",
		"4")
}

func TestAJSONFileThatIsCutShortIsWarnedOf(t *testing.T) {
	f := once(t, "a.json", `[{"a":1},`)
	f.expect(`{"a":1}`)
	f.expectLog("before its array is closed")
	f.append(`{"a":`)
	f.expect()
	f.expectLog("in the middle of a JSON value")
}

func TestARecordTooLargeStopsEveryFormatAfterThoseBeforeIt(t *testing.T) {
	for _, size := range []int{995, 5000} {
		long := strings.Repeat("x", size)
		for name, content := range map[string]string{
			"a.json": "[{\"message\":\"ok\"},\n\n{\"message\":\"" + long + "\"}]",
			"a.csv":  "message\nok\n" + long + "\n",
			"a.log":  "ok\n\n" + long + "\n",
		} {
			f := once(t, name, content)
			f.source.batchBytes, f.task.MaxRecordBytes = 100, 1000
			got, err := f.read()
			if tooLarge, _ := errors.AsType[*sdk.RecordTooLargeError](err); len(got) != 1 || tooLarge == nil || !strings.HasPrefix(tooLarge.Where, name+" line 3") {
				t.Fatalf("read %.40q and %v", got, err)
			}
			f.task.MaxRecordBytes = 6000
			f.expect(`{"message":"` + long + `"}`)
		}
	}
}

func TestAPatternsGroupsBecomeFields(t *testing.T) {
	f := follow(t, "a.log", "007 [31/Jan/2026:09:30:00 +0100] 200 12\r\n\n007 [31/Jan/2026:09:30:01 +0100] 404 -\nrestarting\n007 [never] 200 1\n")
	f.with(options{
		"pattern": `^(?<user>\S+) \[(?<time>.*)\] (?<status>\d+) (?<message>.*)`,
		"types":   options{"time": "timestamp", "status": "integer", "message": "integer"},
	}).expect(
		`{"user":"007","time":"2026-01-31T09:30:00+01:00","status":200,"message":12}`,
		`{"user":"007","time":"2026-01-31T09:30:01+01:00","status":404,"message":null}`,
		`{"message":"restarting"}`,
		`dead a.log line 5: time: "never" is no timestamp <007 [never] 200 1>`)
	f.expectLog(`only a message" file=a.log line=4`)
}

func TestLinesJoinUntilTheNextRecordOrUntilTheFileIsQuiet(t *testing.T) {
	f := follow(t, "a.log", "  stray\nERROR a\r\n  at b\r\n\r\n  at c\r\nINFO d\n").with(options{"multiline": `^[A-Z]`, "pattern": `^(?<level>[A-Z]+)`})
	f.expect(`{"message":"  stray"}`, `{"level":"ERROR","message":"ERROR a\n  at b\n\n  at c"}`)
	f.append("  at e\n")
	f.expect()
	before := splitsOf(t, f.source)[0].Version
	if f.ahead = quietTime; splitsOf(t, f.source)[0].Version == before {
		t.Error("the runtime would not open the file again")
	}
	f.expect(`{"level":"INFO","message":"INFO d\n  at e"}`)
	f.append("INFO f\nINFO g")
	f.task.Once = true
	f.expect(`{"level":"INFO","message":"INFO f"}`, `{"level":"INFO","message":"INFO g"}`)
}

func TestEachHopelessOptionIsBlamed(t *testing.T) {
	for want, o := range map[string]options{
		`encoding: "klingon" is no encoding`:        {"encoding": "klingon"},
		`delimiter: "||" cannot be a delimiter`:     {"delimiter": "||"},
		"header_line: lines count from 1":           {"header_line": 0},
		`columns["1"]: "A" is empty or repeated`:    {"columns": []string{"a", "A"}},
		`columns: "a, b" is one value`:              {"columns": []string{"a, b"}},
		`types.a: "float" is not a type`:            {"types": options{"a": "float"}},
		"types.b: the pattern has no group":         {"format": "lines", "pattern": "(?<a>.)", "types": options{"b": "date"}},
		`zone: "CEST" is not a time zone`:           {"zone": "CEST"},
		"pattern: it has no named group":            {"pattern": "(.*)"},
		"multiline: error parsing regexp":           {"multiline": "("},
		"delimiter: it has no meaning for format j": {"format": "jsonl", "delimiter": ";"},
	} {
		_, err := configure("", o)
		if _, blamed := errors.AsType[*sdk.OptionError](err); !blamed || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
