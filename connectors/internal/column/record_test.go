package column

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"math"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/go-faster/jx"
	"pgregory.net/rapid"

	"github.com/logchute/logchute/connectors/internal/jsonscan"
	"github.com/logchute/logchute/plugins/sdk"
)

func FuzzParseAgreesWithJX(f *testing.F) {
	for _, record := range append(events(2, nested), ` {"a" : [ 1.5e-3, -0, {"":"\ud83d\ude00\ud800é"} ], "a":null, "d":"1e2", "m":{"k":[]}} `) {
		f.Add([]byte(record))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		tb := newTable(t, Config{Declared: schemaOf(t, "d: decimal(20,2), m: map<string,list<date>>")})
		r := &tb.record
		err := r.Parse(data)
		if syntax, ok := errors.AsType[*jsonscan.SyntaxError](err); ok && strings.HasPrefix(syntax.Problem, "values nest") {
			return
		}
		if want := jx.Valid(data) && utf8.Valid(data); (err == nil) != want {
			t.Fatalf("Parse says %v; valid is %t", err, want)
		}
		if err != nil {
			return
		}
		for i := range r.Tokens {
			checkToken(t, r, &r.Tokens[i])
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

func checkToken(t *testing.T, r *Record, token *jsonscan.Token) {
	text := r.verbatim(token)
	if !jx.Valid(text) {
		t.Fatalf("a token spans %q", text)
	}
	switch {
	case token.Kind == jsonscan.String && token.Flags&jsonscan.LoneSurrogate == 0:
		if want, err := jx.DecodeBytes(text).StrBytes(); err != nil || !bytes.Equal(r.contents(token), want) {
			t.Fatalf("%s reads as %q, not %q (%v)", text, r.contents(token), want, err)
		}
	case token.Kind == jsonscan.Number:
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
		if got, ok := r.double(&r.Tokens[0]); !ok || got != want {
			t.Fatalf("%s reads as %v, %t", text, got, ok)
		}
	})
}

func TestLookup(t *testing.T) {
	var r Record
	must(t, r.Parse([]byte(`{"l":[{"a":0}],"o":{"e":{},"\u0061":"x\ny","n":1.50},"n":null,"t":"2026-01-01T01:00:00+01:00","t":2}`)))
	for text, want := range map[string]struct {
		kind jsonscan.Kind
		text string
	}{
		"o.a": {jsonscan.String, "x\ny"}, "o.n": {jsonscan.Number, "1.50"}, "o.e": {jsonscan.Object, "{}"}, "l": {jsonscan.Array, `[{"a":0}]`},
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

func TestAnEarlierTimestampDoesNotAffectALaterOne(t *testing.T) {
	texts := rapid.StringMatching(`2026-0[12]-(28|30)T(23|24):5[89]:[56]0(Z|\+01:00)`)
	rapid.Check(t, func(t *rapid.T) {
		var last minute
		for _, text := range rapid.SliceOf(texts).Draw(t, "texts") {
			got, ok := last.parseTimestamp([]byte(text))
			if want, err := time.Parse(time.RFC3339, text); ok != (err == nil) || ok && got != want.UnixMicro() {
				t.Fatalf("%s reads as %d, %t", text, got, ok)
			}
		}
	})
}

func TestShortNumbersAgreeWithPackageStrconv(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.StringMatching(`-?(0|[1-9]\d{0,19})(\.\d{1,16})?`).Draw(t, "text")
		var r Record
		must(t, r.Parse([]byte(text)))
		want, _ := strconv.ParseFloat(text, 64)
		if got, ok := r.double(&r.Tokens[0]); ok && math.Float64bits(got) != math.Float64bits(want) || !ok && len(text) <= exactDigits {
			t.Fatalf("read the double %v, %t", got, ok)
		}
		if want, err := strconv.ParseInt(text, 10, 64); err == nil {
			if got, ok := r.integer(&r.Tokens[0]); !ok || got != want {
				t.Fatalf("read the integer %d, %t", got, ok)
			}
		}
	})
}
