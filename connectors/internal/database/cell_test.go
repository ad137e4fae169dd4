package database

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/go-faster/jx"
)

func arrayOf(kind Kind) Type { return Type{Kind: Array, Element: &Type{Kind: kind}, Delimiter: ','} }

func written(t Type, cell []byte) []byte {
	var w jx.Writer
	t.Write(&w, cell)
	return w.Buf
}

func TestWhatDoesNotFitItsKindIsKeptAsText(t *testing.T) {
	for cell, kind := range map[string]Type{
		"007":                  {Kind: Integer},
		"-":                    {Kind: Integer},
		"NaN":                  {Kind: Float},
		"yes":                  {Kind: Boolean},
		"{":                    {Kind: JSON},
		`\x0`:                  {Kind: Hex},
		"nine bytes":           {Kind: Bits},
		"0000-00-00 00:00:00":  {Kind: Instant},
		"12026-01-01 00:00:00": {Kind: LocalTime},
		"{1,":                  arrayOf(Integer),
		"{1}2":                 arrayOf(Integer),
		`{"a\`:                 arrayOf(Text),
		"{{{{{{{1}}}}}}}":      arrayOf(Integer),
	} {
		want, _ := json.Marshal(cell)
		if got := written(kind, []byte(cell)); !bytes.Equal(got, want) {
			t.Errorf("got %s; want %s", got, want)
		}
	}
}

func FuzzCell(f *testing.F) {
	for _, seed := range []string{"", "-12", "1e+30", "t", "{\"a\":\n1}", `\x00ff`, "2026-01-01 09:30:00.5+00", `[0:1]={{1,NULL},{"a\"b",""}}`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, cell []byte) {
		for kind := range Array {
			for _, each := range []Type{{Kind: kind}, arrayOf(kind)} {
				got := written(each, cell)
				if !json.Valid(got) || bytes.ContainsAny(got, "\r\n") || utf8.Valid(cell) && !utf8.Valid(got) {
					t.Fatalf("as %+v, %q became %q, which is not one line of JSON", each, cell, got)
				}
			}
		}
	})
}

func FuzzArray(f *testing.F) {
	f.Add("NULL", `a"\,{}`)
	f.Add("", "é\n")
	f.Fuzz(func(t *testing.T, a, b string) {
		if !utf8.ValidString(a) || !utf8.ValidString(b) {
			return
		}
		escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace
		text := written(arrayOf(Text), []byte(`{{"`+escape(a)+`",NULL},{"`+escape(b)+`"}}`))
		var got [2][2]*string
		if err := json.Unmarshal(text, &got); err != nil || *got[0][0] != a || got[0][1] != nil || *got[1][0] != b {
			t.Fatalf("%q and %q became %s", a, b, text)
		}
	})
}
