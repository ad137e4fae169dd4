package jsonscan

import (
	"bytes"
	"encoding/json"
	"math/rand/v2"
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

// check holds a used scanner to encoding/json, to a new one, and to its own general path.
func check(t *testing.T, used *Scanner, text []byte) {
	t.Helper()
	var fresh Scanner
	got, want := used.Scan(text), fresh.Scan(text)
	if !reflect.DeepEqual(got, want) || !slices.Equal(used.Tokens, fresh.Tokens) {
		t.Fatalf("%q gave %v, %v; a new scanner gives %v, %v", text, got, used.Tokens, want, fresh.Tokens)
	}
	// Spaces after it make a record too long to be read as plain.
	if long := fresh.Scan(append(slices.Clip(text), bytes.Repeat([]byte{' '}, plainSize)...)); (got == nil) != (long == nil) || !slices.Equal(used.Tokens, fresh.Tokens) {
		t.Fatalf("%q gave %v, %v; with spaces after it, %v, %v", text, got, used.Tokens, long, fresh.Tokens)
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
			} else if got == nil && c%8 == 0 {
				check(t, &s, text)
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

func TestPlainRecordsAreReadAsAnyOthers(t *testing.T) {
	var s Scanner
	for _, value := range []string{
		`"x"`, `1`, `10.25`, `1.`, `1.5.5`, `1e3`, `1.5E3`, `true`, `tru`, `false`, `falsey`, `null`, `0`, `{}`,
		`-1`, `-`, `01`, `0.5`, `1.e3`, `"\""`, `"é\ud800"`, `"\x"`, `[]`, `[}`, `[[1], {"a":[{}]}]`, `[{"a":1]}`, `["a":1]`, `{"a"}`, `{"é":1,"\"":2}`, `{"a" :1}`, `[1,]`,
	} {
		for _, separator := range []string{",", ", ", " ,", ",  ", ""} {
			for _, count := range []int{0, 1, 100, MaxDepth - 2, MaxDepth - 1} {
				check(t, &s, []byte("{"+strings.Repeat(`"k":`+value+separator, count)+`"last": `+value+"}"))
			}
		}
	}
	for size := plainSize - 80; size < plainSize; size++ {
		start := `{"pad":"` + strings.Repeat("x", size) + `","a":1`
		for _, end := range []string{"", `,"b":"c"}`, `234567890123456789}`, `,"b":false}`} {
			check(t, &s, []byte(start+end))
		}
	}
}

func TestOrdinaryRecordsArePlain(t *testing.T) {
	var s Scanner
	for _, text := range []string{sample, sample + "\n", `[1, "a"]`, `{"é\"":1}`, `0`} {
		if err := s.Scan([]byte(text)); err != nil || !s.plain() {
			t.Errorf("%q is not read as plain: %v", text, err)
		}
	}
}

func TestBothWaysFindEveryStop(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for round := range 5000 {
		text, want := bytes.Repeat([]byte("!#[]"), blockSize), []uint32(nil)
		for range random.IntN(1 << (round % 12)) {
			text[random.IntN(len(text))] = byte(random.IntN(256) | round%2*0x80)
		}
		for i, c := range text {
			if c < ' ' || c == '"' || c == '\\' || c >= utf8.RuneSelf {
				want = append(want, uint32(1000+i))
			}
		}
		for _, find := range []func([]uint32, []byte, uint32) int{findStops, findStopsPortably} {
			got := make([]uint32, len(text)+2*overshoot)
			found := find(got, text, 1000)
			if !slices.Equal(got[:found], want) || slices.Max(got[found+overshoot:]) > 0 {
				t.Fatalf("%q gave %d of %v", text, found, got)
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
		check(t, &s, second) // Now there is room for its tokens.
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
