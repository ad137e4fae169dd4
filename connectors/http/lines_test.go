package http

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"
	"unicode/utf8"
)

func nested(depth int) string {
	return strings.Repeat(`{"[":`, depth) + "1" + strings.Repeat("}", depth)
}

var goodBodies = map[string]string{
	`{"a": 1}`:                            `{"a": 1}`,
	`18446744073709551616`:                `18446744073709551616`,
	"\ufeff{}\r\n\r\n \"é\" \r\nnull\r\n": "{}\n\"é\"\nnull",
	` [ {"a":1} , [2,3],"]" ] `:           "{\"a\":1}\n[2,3]\n\"]\"",
	"[1,2]\n[]\n3":                        "1\n2\n3",
	"{\n  \"a\": \"x y\"\n}\n{\n}\n":      "{\"a\":\"x y\"}\n{}",
	nested(maxDepth):                      nested(maxDepth),
}

var badBodies = map[string]string{
	" \n":                           "the body is empty",
	"a=1":                           "record 1, on line 1: invalid JSON: invalid character 'a'",
	"{\n}\n\n{\"a\":1,}":            "record 2, on line 4: invalid JSON: invalid character '}' looking for beginning of object key string, at byte 8",
	"1\n{\"a\":":                    "record 2, on line 2: invalid JSON: unexpected end",
	"{}{}":                          "needs a line of its own",
	"1 2":                           "needs a line of its own",
	"[1 2]":                         "needs a comma",
	"[1,2":                          "closing ]",
	"[1,]":                          "record 2, on line 1: invalid JSON",
	"[1,":                           "record 2, on line 1: invalid JSON",
	"\"caf\xe9\"":                   "not UTF-8",
	"\xff\xfe1\x00":                 "UTF-16",
	nested(maxDepth + 1):            "nest more than 1000 deep",
	strings.Repeat(`{"a":`, 20_000): "nest more than 1000 deep",
}

func TestBodiesBecomeARecordALine(t *testing.T) {
	for body, want := range goodBodies {
		lines, count, refused := toLines([]byte(body), true, 1<<20)
		if refused != nil || string(lines) != want || count != strings.Count(want, "\n")+1 {
			t.Errorf("%.40q gives %d records %.40q, %v; want %.40q", body, count, lines, refused, want)
		}
	}
}

func TestABadBodyIsRefusedWithItsPlace(t *testing.T) {
	for body, want := range badBodies {
		if _, _, refused := toLines([]byte(body), true, 1<<20); refused == nil || refused.status != 400 || !strings.Contains(refused.reason, want) {
			t.Errorf("%.40q gives %v; want 400 %q", body, refused, want)
		}
	}
}

func TestRecordsInABodyAreLimited(t *testing.T) {
	if _, count, _ := toLines(bytes.Repeat([]byte("1\n"), maxRecords), true, 1); count != maxRecords {
		t.Errorf("took %d records; want %d", count, maxRecords)
	}
	if _, _, refused := toLines(bytes.Repeat([]byte("1\n"), maxRecords+1), true, 1); refused == nil || refused.status != 413 {
		t.Errorf("one more gives %v; want 413", refused)
	}
}

// decodeAll is what toLines must agree with, by the standard decoder. It ends
// each record with a newline.
func decodeAll(body []byte, spread bool) (records []byte, ok bool) {
	const space = " \t\r\n"
	var compact bytes.Buffer
	for rest := bytes.TrimLeft(bytes.TrimPrefix(body, []byte("\ufeff")), space); ; {
		decoder, values := json.NewDecoder(bytes.NewReader(rest)), make([]json.RawMessage, 1)
		into := any(&values[0])
		if spread && bytes.HasPrefix(rest, []byte("[")) {
			into = &values
		}
		if decoder.Decode(into) != nil {
			return nil, false
		}
		for _, value := range values {
			_ = json.Compact(&compact, value) // It has been decoded once.
			compact.WriteByte('\n')
		}
		after := rest[decoder.InputOffset():]
		if rest = bytes.TrimLeft(after, space); len(rest) == 0 {
			return compact.Bytes(), utf8.Valid(body)
		}
		if !bytes.Contains(after[:len(after)-len(rest)], newline) {
			return nil, false
		}
	}
}

func FuzzToLines(f *testing.F) {
	for _, bodies := range []map[string]string{goodBodies, badBodies} {
		for body := range bodies {
			f.Add([]byte(body[:min(len(body), 100)]), true)
			f.Add([]byte(body[:min(len(body), 100)]), false)
		}
	}
	f.Fuzz(func(t *testing.T, body []byte, spread bool) {
		want, valid := decodeAll(body, spread)
		lines, count, refused := toLines(bytes.Clone(body), spread, len(body))
		if refused != nil {
			if valid && len(body) <= 2*maxDepth {
				t.Fatalf("refused a good body: %s", refused.reason)
			}
			return
		}
		var got bytes.Buffer
		for line := range bytes.Lines(lines) {
			check(t, json.Compact(&got, line))
			got.WriteByte('\n')
		}
		if !valid || !bytes.Equal(got.Bytes(), want) || count != bytes.Count(want, newline) {
			t.Fatalf("got %d records %q; want %q, valid %t", count, lines, want, valid)
		}
	})
}
