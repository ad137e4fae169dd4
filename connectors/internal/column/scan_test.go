package column

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/go-faster/jx"
	"pgregory.net/rapid"

	"github.com/logchute/logchute/plugins/sdk"
)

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

func TestParseSaysWhatIsWrongAndWhere(t *testing.T) {
	var r Record
	for record, want := range badRecords() {
		wantError(t, r.Parse([]byte(record)), "invalid JSON at byte "+want)
	}
}

func TestEveryByteIsJudgedInEveryPlaceOfAWord(t *testing.T) {
	var r Record
	for c := range 256 {
		for place := 1; place < 20; place++ {
			text := []byte(`"!#!#!#!#[]!#!#!#[]!#"`)
			text[place] = byte(c)
			if got, want := r.Parse(text) == nil, json.Valid(text) && utf8.Valid(text); got != want {
				t.Fatalf("%q: accepted is %t", text, got)
			}
		}
	}
}

func FuzzParseAgreesWithJX(f *testing.F) {
	for record := range badRecords() {
		f.Add([]byte(record))
	}
	for _, record := range append(events(2, nested), ` {"a" : [ 1.5e-3, -0, {"":"\ud83d\ude00\ud800é"} ], "a":null, "d":"1e2", "m":{"k":[]}} `) {
		f.Add([]byte(record))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		tb := newTable(t, Config{Declared: schemaOf(t, "d: decimal(20,2), m: map<string,list<date>>")})
		r := &tb.record
		err := r.Parse(data)
		if syntax, ok := errors.AsType[*SyntaxError](err); ok && strings.HasPrefix(syntax.Problem, "values nest") {
			return
		}
		if want := jx.Valid(data) && utf8.Valid(data); (err == nil) != want {
			t.Fatalf("Parse says %v; valid is %t", err, want)
		}
		if err != nil {
			return
		}
		for i := range r.tokens {
			checkToken(t, r, &r.tokens[i])
		}
		b := tb.file()
		rescued, err := b.Append(r, Origin{})
		if must(t, err); rescued && !json.Valid(tb.row.rescued) {
			t.Fatalf("_rescued is %s", tb.row.rescued)
		}
		_, err = b.WriteTo(io.Discard)
		must(t, err)
	})
}

func checkToken(t *testing.T, r *Record, token *token) {
	text := r.verbatim(token)
	if !jx.Valid(text) {
		t.Fatalf("a token spans %q", text)
	}
	switch {
	case token.kind == StringValue && token.flags&loneSurrogate == 0:
		if want, err := jx.DecodeBytes(text).StrBytes(); err != nil || !bytes.Equal(r.contents(token), want) {
			t.Fatalf("%s reads as %q, not %q (%v)", text, r.contents(token), want, err)
		}
	case token.kind == NumberValue:
		want, _ := strconv.ParseFloat(string(text), 64)
		if got, ok := r.double(token); ok && math.Float64bits(got) != math.Float64bits(want) {
			t.Fatalf("%s reads as %v", text, got)
		}
		if got, ok := r.integer(token); ok && float64(got) != want {
			t.Fatalf("%s reads as %d", text, got)
		}
	}
}

func TestEveryPrintedDoubleFits(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := rapid.Float64().Draw(t, "value")
		text := strconv.FormatFloat(want, 'e', rapid.SampledFrom([]int{-1, 16, 20}).Draw(t, "precision"), 64)
		var r Record
		must(t, r.Parse([]byte(text)))
		if got, ok := r.double(&r.tokens[0]); !ok || got != want {
			t.Fatalf("%s reads as %v, %t", text, got, ok)
		}
	})
}

func TestLookup(t *testing.T) {
	var r Record
	must(t, r.Parse([]byte(`{"l":[{"a":0}],"o":{"e":{},"\u0061":"x\ny","n":1.50},"n":null,"t":"2026-01-01T01:00:00+01:00","t":2}`)))
	for text, want := range map[string]struct {
		kind ValueKind
		text string
	}{
		"o.a": {StringValue, "x\ny"}, "o.n": {NumberValue, "1.50"}, "o.e": {ObjectValue, "{}"}, "l": {ArrayValue, `[{"a":0}]`},
		"n": {}, "a": {}, "l.a": {}, "o.e.a": {}, "o.t": {},
	} {
		path, err := sdk.ParseFieldPath(text)
		must(t, err)
		if got := r.Lookup(path); got.Kind() != want.kind || string(got.Text()) != want.text {
			t.Errorf("%s is %q, of kind %d", text, got.Text(), got.Kind())
		}
	}
	if got, ok := r.Lookup(sdk.FieldPath{"t"}).Time(); !ok || got != time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC) {
		t.Errorf("t is %v, %t", got, ok)
	}
}

func TestTimestampsAgreeWithPackageTime(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.StringMatching(`(\d{4}|[12][09]00)-(0\d|1[0-3])-([0-3]\d|29|31)T[0-2]\d:[0-6]\d:[0-6]\d(\.\d{1,12})?(Z|[+-][01]\d:[0-5]\d)`).Draw(t, "text")
		want, err := time.Parse(time.RFC3339Nano, text)
		if got, ok := ParseTimestamp([]byte(text)); ok != (err == nil) || ok && got != want.UnixMicro() {
			t.Fatalf("read %d, %t; want %d, %v", got, ok, want.UnixMicro(), err)
		}
	})
	for _, text := range []string{
		"2026-01-01", "2026-01-01T00:00:00", "2026-01-01 00:00:00Z", "2026-01-01T00:00:00.Z", "2026-01-01T00:00:00.123",
		"2026-01-01T00:00:00+0100", "2026-01-01T00:00:00+24:00", "2026-01-01T00:00:00 01:00", "2026-01-01T00:00:00Z ", "2O26-01-01T00:00:00Z",
	} {
		if _, ok := ParseTimestamp([]byte(text)); ok {
			t.Errorf("%q is taken for a timestamp", text)
		}
	}
}

// The scanner's guesses come from earlier records, and must never change what
// it makes of a later one.
func TestEarlierRecordsDoNotAffectParsing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var used Record
		original := events(1, rapid.SampledFrom([]layout{compact, shuffled, nested}).Draw(t, "layout"))[0]
		for range 50 {
			must(t, used.Parse([]byte(original)))
		}
		for range 20 {
			record := []byte(original)
			place := rapid.IntRange(0, len(record)-1).Draw(t, "place")
			record[place] = rapid.SampledFrom([]byte("{}[],:\" \\x1\x00\xff")).Draw(t, "byte")
			var fresh Record
			used.guesses.pause, used.guesses.score = 0, 0
			if got, want := used.Parse(record), fresh.Parse(record); !reflect.DeepEqual(got, want) || !slices.Equal(used.tokens, fresh.tokens) {
				t.Fatalf("%s: %v, %v; want %v, %v", record, got, used.tokens, want, fresh.tokens)
			}
		}
	})
}

func TestRepeatedKeysAreGuessed(t *testing.T) {
	var r Record
	right, wrong := 0, 0
	for _, record := range events(500, nested) {
		must(t, r.Parse([]byte(record)))
		if r.guesses.score > len(r.tokens)/2 {
			right++
		} else {
			wrong++
		}
	}
	if wrong > right/5 {
		t.Errorf("guesses were mostly right in %d records, and not in %d", right, wrong)
	}
}
