package parquetfile

import (
	"bytes"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/xitongsys/parquet-go/parquet"
	"github.com/xitongsys/parquet-go/reader"
	"github.com/xitongsys/parquet-go/source"
	"pgregory.net/rapid"
)

type memoryFile struct {
	source.ParquetFile
	data []byte
	at   *bytes.Reader
}

func (f *memoryFile) Read(p []byte) (int, error)          { return f.at.Read(p) }
func (f *memoryFile) Seek(to int64, w int) (int64, error) { return f.at.Seek(to, w) }
func (f *memoryFile) Open(string) (source.ParquetFile, error) {
	return &memoryFile{data: f.data, at: bytes.NewReader(f.data)}, nil
}

func must(t rapid.TB, err error) {
	if err != nil {
		t.Helper()
		t.Fatal(err)
	}
}

// column is a list<T> column as its entries: levels, and values or nil.
type column struct {
	reps, defs []int32
	values     []any
}

func listOf(kind Kind) Column { return Column{Type: Type{Kind: kind}, MaxRep: 1, MaxDef: 3} }

// lists puts values in lists of the given length.
func lists(count, length int, value func(i int) any) (c column) {
	for i := range count {
		c.reps, c.defs, c.values = append(c.reps, int32(min(i%length, 1))), append(c.defs, 3), append(c.values, value(i))
	}
	return c
}

func (c column) encode(t rapid.TB, e *Encoder, kind Kind) ([]byte, Chunk) {
	var (
		levels Levels
		values Values
	)
	for i, value := range c.values {
		levels = levels.Append(uint8(c.reps[i]), uint8(c.defs[i]), 1)
		switch value := value.(type) {
		case bool:
			values.AddBool(value)
		case int64:
			values.AddInt(value)
		case float64:
			values.AddDouble(value)
		case string:
			values.AddBytes([]byte(value))
		}
	}
	levels, err := Levels{}.Unpack(levels.Pack(nil))
	must(t, err)
	pages, chunk, err := e.Encode(nil, listOf(kind), levels, &values)
	must(t, err)
	return pages, chunk
}

// verify writes a chunk as a file, and checks that the library reads c from it.
func (c column) verify(t rapid.TB, codec Codec, kind Kind, pages []byte, chunk Chunk) *parquet.ColumnMetaData {
	t.Helper()
	var data bytes.Buffer
	w := NewWriter(&data, []Field{{Name: "l", Type: Type{Kind: List}, Children: []Field{{Type: Type{Kind: kind}}}}}, codec)
	rows := len(slices.DeleteFunc(slices.Clone(c.reps), func(rep int32) bool { return rep > 0 }))
	w.StartRowGroup(rows)
	must(t, w.WriteChunk(chunk, pages))
	must(t, w.Close())

	file, _ := (&memoryFile{data: data.Bytes()}).Open("")
	r, err := reader.NewParquetColumnReader(file, 1)
	must(t, err)
	var got column
	got.values, got.reps, got.defs, err = r.ReadColumnByIndex(0, int64(rows))
	if must(t, err); !reflect.DeepEqual(got, c) {
		t.Fatalf("read %.500v\nwant %.500v", fmt.Sprint(got), fmt.Sprint(c))
	}
	if len(r.Footer.ColumnOrders) != 1 {
		t.Fatalf("column orders: %v", r.Footer.ColumnOrders)
	}
	return r.Footer.RowGroups[0].Columns[0].MetaData
}

func (c column) roundTrip(t rapid.TB, kind Kind) *parquet.ColumnMetaData {
	t.Helper()
	pages, chunk := c.encode(t, NewEncoder(Snappy), kind)
	return c.verify(t, Snappy, kind, pages, chunk)
}

func TestRunsOfLevelsAndIndicesReadBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var c column
		nulls := int64(0)
		for range rapid.IntRange(1, 30).Draw(t, "runs") {
			def, rep := rapid.Int32Range(0, 3).Draw(t, "def"), int32(0)
			if def >= 2 && len(c.defs) > 0 && c.defs[len(c.defs)-1] >= 2 {
				rep = rapid.Int32Range(0, 1).Draw(t, "rep")
			}
			var value any = rapid.Int64Range(0, 9).Draw(t, "value")
			for range rapid.SampledFrom([]int{1, 2, 7, 8, 9, minRun - 1, minRun, minRun + 7, 600}).Draw(t, "length") {
				if def < 3 {
					value, nulls = nil, nulls+1
				}
				c.reps, c.defs, c.values = append(c.reps, rep), append(c.defs, def), append(c.values, value)
			}
		}
		if got := c.roundTrip(t, Int64).Statistics.GetNullCount(); got != nulls {
			t.Fatalf("null_count is %d, not %d", got, nulls)
		}
	})
}

func TestADictionaryIsUsedOnlyWhereItPays(t *testing.T) {
	const count = 80_000 // several pages
	random := rand.New(rand.NewPCG(1, 1))
	text := func(n int) any { return strings.Repeat(fmt.Sprint(n), n%4) }
	for _, test := range []struct {
		name       string
		kind       Kind
		value      func(i int) any
		dictionary bool
	}{
		{"one string", String, func(int) any { return "same" }, true},
		{"many strings that repeat", String, func(int) any { return text(random.IntN(9000)) }, true},
		{"strings that never repeat", String, func(i int) any { return fmt.Sprint(i) }, false},
		{"strings that stop repeating", String, func(i int) any { return fmt.Sprint("id", max(i, 3000)) }, false},
		{"many integers that repeat", Int64, func(int) any { return random.Int64N(9000) << 40 }, true},
		{"integers that never repeat", Int64, func(i int) any { return int64(-i) }, false},
		{"doubles that repeat", Double, func(i int) any { return float64(i%3) / 2 }, true},
		{"booleans", Boolean, func(int) any { return random.IntN(2) == 0 }, false},
	} {
		t.Run(test.name, func(t *testing.T) {
			meta := lists(count, 1+len(test.name)%3, test.value).roundTrip(t, test.kind)
			if meta.IsSetDictionaryPageOffset() != test.dictionary {
				t.Errorf("encodings: %v", meta.Encodings)
			}
		})
	}
}

func TestPagesStartWithARow(t *testing.T) {
	p := pager{rest: Levels{{0, 3, 3}, {1, 3, 5}, {0, 0, 2}, {0, 3, 1}}, maxDef: 3}
	for _, want := range []Levels{{{0, 3, 2}}, {{0, 3, 1}, {1, 3, 5}}, {{0, 0, 2}, {0, 3, 1}}, nil} {
		if got, _, _ := p.next(nil, 2); !slices.Equal(got, want) {
			t.Errorf("page %v, want %v", got, want)
		}
	}
}

func TestAWidenedChunkIsWhatDoublesWouldHaveMade(t *testing.T) {
	for codec := range Uncompressed + 1 {
		for _, distinct := range []int{5, 40_000} {
			e := NewEncoder(codec)
			pages, chunk := lists(40_000, 3, func(i int) any { return int64(-(i % distinct)) }).encode(t, e, Int64)
			original := slices.Clone(pages)
			widened, chunk, err := e.Widen(nil, listOf(Double), chunk, pages)
			must(t, err)
			want, wantChunk := lists(40_000, 3, func(i int) any { return float64(-(i % distinct)) }).encode(t, e, Double)
			if !bytes.Equal(widened, want) || !reflect.DeepEqual(chunk, wantChunk) || !bytes.Equal(pages, original) {
				t.Errorf("%s, %d distinct: chunk %v, want %v", codec, distinct, chunk, wantChunk)
			}
		}
	}
}

func TestBounds(t *testing.T) {
	double := func(f float64) string { return string(littleEndian(math.Float64bits(f))) }
	long, minusZero := strings.Repeat("a", maxBoundSize-1), math.Copysign(0, -1)
	for _, test := range []struct {
		name     string
		kind     Kind
		values   []any
		min, max string
	}{
		{"zero covers both signs", Double, []any{0.0}, double(minusZero), double(0)},
		{"so does minus zero", Double, []any{minusZero}, double(minusZero), double(0)},
		{"integers are signed", Int64, []any{int64(1), int64(-1)}, strings.Repeat("\xff", 8), "\x01\x00\x00\x00\x00\x00\x00\x00"},
		{"bytes are unsigned", String, []any{"z", "é", ""}, "", "é"},
		{"long text is cut", String, []any{long + "bb"}, long + "b", long + "c"},
		{"between characters", String, []any{long + "é"}, long, long[1:] + "b"},
		{"and stays UTF-8", String, []any{long[2:] + "\ud7ffx"}, long[2:] + "\ud7ff", long[3:] + "b"},
		{"long binary carries", Binary, []any{long + "\xff\xff"}, long + "\xff", long[1:] + "b"},
		{"or has no bound", Binary, []any{strings.Repeat("\xff", 99)}, "", ""},
	} {
		stats := lists(len(test.values), 1, func(i int) any { return test.values[i] }).roundTrip(t, test.kind).Statistics
		if string(stats.MinValue) != test.min || string(stats.MaxValue) != test.max || stats.IsSetMinValue() != (test.max != "") {
			t.Errorf("%s: %q to %q", test.name, stats.MinValue, stats.MaxValue)
		}
	}
}

func TestAnIncompleteRowGroupIsRefused(t *testing.T) {
	w := NewWriter(io.Discard, []Field{{Name: "a", Type: Type{Kind: Int64}}}, Snappy)
	if w.WriteChunk(Chunk{}, nil) == nil {
		t.Error("a chunk was taken before any row group")
	}
	if w.StartRowGroup(1); w.Close() == nil {
		t.Error("a row group with no chunks was taken")
	}
}

func TestParseCodec(t *testing.T) {
	for name, want := range map[string]Codec{"snappy": Snappy, "zstd": Zstd, "gzip": Gzip, "none": Uncompressed} {
		if got, err := ParseCodec(name); got != want || err != nil {
			t.Errorf("%s is %v, %v", name, got, err)
		}
	}
	if _, err := ParseCodec("lz4"); err == nil {
		t.Error("lz4 was taken")
	}
}
