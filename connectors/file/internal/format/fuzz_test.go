package format

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"math/big"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/logchute/logchute/connectors/internal/jsonscan"
)

// parseAll reads text in stretches that start at the given size, as a reader does,
// and checks that each record is a dead letter or JSON.
func parseAll(t *testing.T, options Options, text []byte, size int) (values []string, err error) {
	file := &File{Options: options, Name: "f", MaxRecordBytes: 1 << 30, Warn: func(string, string, ...any) {}}
	run := func(p Parser) error {
		values = nil
		for in, rest, n := (Input{Line: 1}), text, size; len(rest) > 0; {
			if in.Data, in.End = slices.Clip(rest[:min(n, len(rest))]), More; n >= len(rest) {
				in.End = Sealed
			}
			var out Batch
			step, err := p.Parse(&out, in)
			if err != nil {
				t.Fatal(err)
			}
			if n *= 2; step.Bytes > 0 {
				rest, in.Line, n = rest[step.Bytes:], in.Line+step.Lines, size
			} else if in.End == Sealed {
				t.Fatalf("%q is left unread", rest)
			}
			for _, rejection := range out.Rejected {
				out.Records[rejection.Index].Value, _ = json.Marshal(fmt.Sprint("dead ", rejection.Reason))
			}
			for _, record := range out.Records {
				if values = append(values, string(record.Value)); !json.Valid(record.Value) || !utf8.Valid(record.Value) {
					t.Fatalf("%q is not JSON", record.Value)
				}
			}
		}
		return nil
	}
	p, err := NewParser(file, &State{Format: options.Format}, Input{Data: text, Line: 1, End: Sealed}, run)
	if p == nil {
		return nil, err
	}
	return values, run(p)
}

// parseTwice checks that it makes no difference where the stretches end.
func parseTwice(t *testing.T, options Options, text string, size uint8) []string {
	whole, err := parseAll(t, options, []byte(text), len(text))
	pieces, piecesErr := parseAll(t, options, []byte(text), 1+int(size))
	if !slices.Equal(whole, pieces) || fmt.Sprint(err) != fmt.Sprint(piecesErr) {
		t.Fatalf("at once: %q and %v\nin pieces: %q and %v", whole, err, pieces, piecesErr)
	}
	return whole
}

func FuzzDetect(f *testing.F) {
	for _, seed := range []string{"", "[\n{", "{}{}", "a\rb", "\uFEFF[1]\n[2]", "PAR1\x15"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, start []byte) {
		for _, extension := range []string{"", ".json", ".jsonl", ".csv"} {
			if state, err := Detect(&File{Extension: extension}, start); (state.Format == "") != (err != nil) {
				t.Errorf("%s gave %+v and %v", extension, state, err)
			}
		}
	})
}

// FuzzJSON also holds the parser to encoding/json, for an array that is sound.
func FuzzJSON(f *testing.F) {
	for _, seed := range []string{"[{\"a\":\"\\\"]\"},\r\n 1.5 ,[[]],\"s\",null]", "{}\n{\n \"a\":[\n{\"b\"\n{}oops ]", "\uFEFF[ {,\n]\x1e\"x"} {
		f.Add(seed, uint8(0))
	}
	f.Fuzz(func(t *testing.T, text string, size uint8) {
		got := parseTwice(t, Options{Format: JSON}, text, size)
		var elements []json.RawMessage
		if json.Unmarshal([]byte(text), &elements) != nil || elements == nil || !utf8.ValidString(text) || strings.Count(text, "[")+strings.Count(text, "{") > jsonscan.MaxDepth {
			return
		}
		var want []string
		for _, element := range elements {
			var compact bytes.Buffer
			_ = json.Compact(&compact, element) // It was just parsed.
			want = append(want, compact.String())
		}
		if !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}

func FuzzLines(f *testing.F) {
	f.Add("a 1\r\n b\n\n\nc x\ncaf\xe9\n\xff\xff\xff\xff", uint8(2))
	joined := Options{Format: Lines, Multiline: regexp.MustCompile(`^\w`), Pattern: regexp.MustCompile(`(?<a>\w+) (?<n>.*)|(?<a>é)`), Types: map[string]Type{"n": Number}}
	f.Fuzz(func(t *testing.T, text string, size uint8) {
		parseTwice(t, Options{Format: Lines}, text, size)
		parseTwice(t, joined, text, size)
	})
}

func FuzzCSV(f *testing.F) {
	for _, seed := range []string{
		"Title\n\na;b;;B\n1,5;\"x\r\n\"\"y\";31.01.2026 9:30;true\nTotal;2;;\n", "sep=|\na|b\r\"open\r1|2", "\uFEFFa,b\n\"x\"y,caf\xe9\n1,2,3\n", "\uFEFF\"\xe9\n00",
	} {
		f.Add(seed, uint8(1))
	}
	f.Fuzz(func(t *testing.T, text string, size uint8) { parseTwice(t, Options{Format: CSV}, text, size) })
}

// FuzzScanner reads back what encoding/csv writes.
func FuzzScanner(f *testing.F) {
	f.Add("a,\"b\"|\n| x|", "\r\n")
	f.Fuzz(func(t *testing.T, cells, last string) {
		want := append(strings.Split(cells, "|"), last)
		var text bytes.Buffer
		if err := csv.NewWriter(&text).WriteAll([][]string{want}); err != nil {
			t.Fatal(err)
		}
		s := scanner{delimiter: ','}
		step, err := s.row(text.Bytes(), Growing, false)
		var got []string
		for i, cell := range s.cells {
			// What is around a cell with no quotes is not part of it.
			got, want[i] = append(got, strings.Trim(string(cell), " \t\uFEFF")), strings.Trim(want[i], " \t\uFEFF")
		}
		if err != nil || step.Bytes != text.Len() || !reflect.DeepEqual(got, want) {
			t.Errorf("%q gave %q, %+v and %v", text.Bytes(), got, step, err)
		}
	})
}

// FuzzNumber checks that a number is JSON, and has the value of its digits.
func FuzzNumber(f *testing.F) {
	for _, seed := range []string{"-1,234.50", "1 234,5", "007", "+.5e-3", "−0", "1.2.3"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, cell string) {
		for decimal, thousands := range map[string]string{".": ",", ",": "."} {
			text, form := appendNumber(nil, []byte(cell), decimal[0])
			if form == 0 {
				continue
			}
			plain := strings.NewReplacer(thousands, "", decimal, ".", "−", "-", " ", "", "'", "", "’", "", "\u00A0", "", "\u202F", "").Replace(cell)
			got, _ := new(big.Rat).SetString(string(text))
			if want, ok := new(big.Rat).SetString(plain); !json.Valid(text) || !ok || got.Cmp(want) != 0 {
				t.Errorf("%q gave %s", cell, text)
			}
		}
	})
}

// FuzzMoment checks that every date is a real one, and that RFC 3339 keeps its instant.
func FuzzMoment(f *testing.F) {
	for _, seed := range []string{"2026-01-31T09:30:00.5-00:30", "1/2/03 4:05 pm", "29 Feb 2024", "Sept 3, 2026, 10:00 +01", "31/Jan/2026:09:30:00 +0100"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, cell string) {
		m, ok := parseMoment([]byte(cell))
		for _, order := range []Order{"", DMY, MDY, YMD} {
			text, fits := m.append(nil, order, true, time.UTC)
			if !ok || !fits {
				continue
			}
			got, err := time.Parse(`"`+time.RFC3339+`"`, string(text))
			if want, wantErr := time.Parse(time.RFC3339, cell); err != nil || wantErr == nil && !got.Equal(want) {
				t.Errorf("%q gave %s and %v", cell, text, err)
			}
		}
	})
}
