package jsonscan

import (
	"bytes"
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"
)

const sample = `{"id":9007199254740993,"ts":"2026-01-01T00:00:00.021Z", "page": {"url":"/caf\u00e9/é?q=\"x\"","tags":["a",-0.5e+3,[]]},` +
	`"agent":"Mozilla/5.0 (a text that is longer than one word of stops covers) Chrome/126","from":null,"bot":false,"ms":41.25}`

func badRecords() map[string]string {
	return map[string]string{
		``:                        "0: expected a value, found the end of the record",
		"\xef\xbb\xbf{}":          `0: expected a value, found '\ufeff'`,
		"\xff":                    "0: expected a value, found the byte 0xff",
		`{"a":1} x`:               "8: expected the end of the record, found 'x'",
		`{"a":1,}`:                "7: expected a key in double quotes, found '}'",
		`{"a" 1}`:                 "5: expected ':', found '1'",
		`{"a":1`:                  "6: expected ',' or '}', found the end",
		`[1 2]`:                   "3: expected ',' or ']', found '2'",
		`[1,]`:                    "3: expected a value",
		`[NaN]`:                   "1: expected a value",
		`[tru]`:                   "4: expected the rest of true",
		`01`:                      "0: a number cannot have a leading zero",
		`-`:                       "1: expected a digit",
		`1.e3`:                    "2: expected a digit",
		`1e+`:                     "3: expected a digit",
		`"a long unclosed string`: "23: expected a closing quote",
		"\"a long\ttabbed text\"": "7: a control character",
		"\"\xed\xa0\x80\"":        "1: the text is not UTF-8",
		"{\"\xc0\x80\":1}":        "2: the text is not UTF-8",
		`"\x"`:                    "1: a backslash must be followed",
		`"\u12g4"`:                "1: a backslash must be followed",
		strings.Repeat("[", 2000): "1000: values nest more than 1000 deep",
	}
}

func TestScanSaysWhatIsWrongAndWhere(t *testing.T) {
	var s Scanner
	for record, want := range badRecords() {
		if err := s.Scan([]byte(record)); err == nil || !strings.HasPrefix(err.Error(), "invalid JSON at byte "+want) || len(s.Tokens) > 0 {
			t.Errorf("%.40q gave %v and %d tokens; want %s", record, err, len(s.Tokens), want)
		}
	}
}

// check holds a used scanner to encoding/json, and to a new one.
func check(t *testing.T, used *Scanner, text []byte) {
	t.Helper()
	var fresh Scanner
	got, want := used.Scan(text), fresh.Scan(text)
	if !reflect.DeepEqual(got, want) || !slices.Equal(used.Tokens, fresh.Tokens) {
		t.Fatalf("%q gave %v, %v; a new scanner gives %v, %v", text, got, used.Tokens, want, fresh.Tokens)
	}
	if (got == nil) != (json.Valid(text) && utf8.Valid(text)) && len(text) < 2*MaxDepth {
		t.Fatalf("%q gave %v", text, got)
	}
	for _, token := range used.Tokens {
		if value := used.Text[token.Start:token.End]; !json.Valid(value) {
			t.Fatalf("%q has a token that spans %q", text, value)
		}
	}
}

func TestEveryByteIsJudgedInEveryPlace(t *testing.T) {
	var s Scanner
	for place := range len(sample) {
		for c := range 256 {
			text := []byte(sample)
			text[place] = byte(c)
			if got := s.Scan(text); (got == nil) != (json.Valid(text) && utf8.Valid(text)) {
				t.Fatalf("%q gave %v", text, got)
			}
		}
	}
}

func TestWhatALongerRecordLeftBehindIsNotRead(t *testing.T) {
	var s Scanner
	for _, whole := range []string{sample, strings.Repeat("1234567890", 30), `"` + strings.Repeat("x", 300) + `"`} {
		for size := len(whole); size >= 0; size-- {
			check(t, &s, []byte(whole))
			check(t, &s, []byte(whole[:size]))
		}
	}
}

func TestBothWaysOfMarkingFindEveryStop(t *testing.T) {
	text := make([]byte, 2*blockSize)
	for c := range 256 {
		for place := range text {
			copy(text, bytes.Repeat([]byte("!#[]"), len(text)))
			text[place] = byte(c)
			want := make([]byte, len(text)/8)
			if c < ' ' || c == '"' || c == '\\' || c >= utf8.RuneSelf {
				want[place/8] = 1 << (place % 8)
			}
			for _, mark := range []func(stops, text []byte){markStops, markStopsPortably} {
				got := make([]byte, len(want))
				if mark(got, text); !bytes.Equal(got, want) {
					t.Fatalf("byte %#x at %d gave %x", c, place, got)
				}
			}
		}
	}
}

func FuzzScan(f *testing.F) {
	for record := range badRecords() {
		f.Add([]byte(sample), []byte(record))
	}
	f.Add([]byte("[]"), []byte(sample))
	f.Fuzz(func(t *testing.T, first, second []byte) {
		var s Scanner
		check(t, &s, first)
		check(t, &s, second)
	})
}

func BenchmarkScan(b *testing.B) {
	var s Scanner
	text := []byte(sample)
	b.SetBytes(int64(len(text)))
	for b.Loop() {
		if err := s.Scan(text); err != nil {
			b.Fatal(err)
		}
	}
}
