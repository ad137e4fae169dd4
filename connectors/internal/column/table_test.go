package column

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
	"testing"
)

type memorySpill struct {
	data []byte
	err  error // returned by Append
}

func (s *memorySpill) Append(data []byte) (int64, error) {
	if s.err != nil {
		return 0, s.err
	}
	s.data = append(s.data, data...)
	return int64(len(s.data) - len(data)), nil
}

func (s *memorySpill) ReadAt(p []byte, offset int64) (int, error) {
	return bytes.NewReader(s.data).ReadAt(p, offset)
}

// table drives a converter as a sink does.
type table struct {
	*Converter
	t      tester
	spill  memorySpill
	record Record
}

func newTable(t tester, config Config) *table {
	t.Helper()
	c, err := NewConverter(config)
	must(t, err)
	return &table{Converter: c, t: t}
}

// Given to add in place of a record, seal ends a row group.
const seal = "seal"

func (tb *table) file(records ...string) *Builder {
	tb.t.Helper()
	b := tb.NewBuilder(&tb.spill)
	tb.add(b, records...)
	return b
}

func (tb *table) add(b *Builder, records ...string) {
	tb.t.Helper()
	for _, record := range records {
		if record == seal {
			must(tb.t, b.Seal())
			continue
		}
		must(tb.t, tb.record.Parse([]byte(record)))
		_, err := b.Append(&tb.record, Origin{})
		must(tb.t, err)
	}
}

func write(t tester, b *Builder) []byte {
	t.Helper()
	var file bytes.Buffer
	n, err := b.WriteTo(&file)
	if must(t, err); n != int64(file.Len()) {
		t.Fatalf("WriteTo reports %d bytes of %d", n, file.Len())
	}
	return file.Bytes()
}

// wantRows compares a file's rows, as JSON with sorted keys and no null members.
func wantRows(t tester, b *Builder, want ...string) {
	t.Helper()
	rows, _ := readBack(t, write(t, b))
	var got []string
	for _, row := range rows {
		text, err := json.Marshal(row)
		must(t, err)
		got = append(got, string(text))
	}
	if !slices.Equal(got, want) {
		t.Fatalf("rows:\n%s\nwant:\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

// schemaOf reads the text that Schema.String returns.
func schemaOf(t tester, text string) Schema {
	t.Helper()
	if text == "" {
		return nil
	}
	parsed, err := ParseType("struct<" + text + ">")
	must(t, err)
	return parsed.Fields
}

func wantSchema(t tester, got Schema, want string) {
	t.Helper()
	if got.String() != want {
		t.Fatalf("schema: %s\nwant:   %s", got, want)
	}
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("error: %v\nwant:  %s", err, want)
	}
}

func lines(text string) []string {
	var all []string
	for line := range strings.Lines(strings.TrimSpace(text)) {
		all = append(all, strings.TrimSpace(line))
	}
	return all
}
