package column

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"runtime"
	"strings"
	"testing"

	"github.com/logchute/logchute/connectors/internal/parquetfile"
)

func TestFilesOfOneCommitShareItsSchema(t *testing.T) {
	tb := newTable(t, Config{})
	sealed, buffered := tb.file(`{"n":1,"l":[{}]}`, seal), tb.file(`{"n":2}`)
	tb.file(`{"n":2.5,"l":[{"late":"x"}]}`)
	for _, b := range []*Builder{sealed, buffered} {
		rows, _ := readBack(t, write(t, b))
		if _, ok := rows[0]["n"].(float64); !ok {
			t.Errorf("n is a %T", rows[0]["n"])
		}
	}
	wantRows(t, sealed, `{"l":[{}],"n":1}`)
}

func TestAWrittenFileOrACommitStopsWidening(t *testing.T) {
	for name, freeze := range map[string]func(*table, *Builder){
		"write":  func(_ *table, b *Builder) { write(t, b) },
		"commit": func(tb *table, _ *Builder) { must(t, tb.Adopt(tb.Schema())) },
	} {
		t.Run(name, func(t *testing.T) {
			tb := newTable(t, Config{})
			freeze(tb, tb.file(`{"n":1}`))
			wantRows(t, tb.file(`{"n":1.5}`), `{"_rescued":{"n":1.5}}`)
		})
	}
}

func TestAdoptingAnotherTasksColumns(t *testing.T) {
	tb := newTable(t, Config{})
	b := tb.file(`{"n":1,"w":[],"X":{},"mine":true}`, seal)
	must(t, tb.Adopt(schemaOf(t, "n: double, w: string, x: date, theirs: list<int32>")))
	tb.add(b, `{"":1,"w":"a","x":"2026-01-01"}`)
	wantRows(t, b, `{"mine":true,"n":1}`, `{"_rescued":{"[\"\"]":1},"w":"a","x":"2026-01-01"}`)
	wantSchema(t, tb.Schema(), "n: double, mine: boolean, w: string, x: date, theirs: list<int32>, _rescued: json")

	for committed, want := range map[string]string{
		"big: double": "column big is double, not int64",
		"BIG: int64":  `column BIG and "big" differ only by case`,
	} {
		tb := newTable(t, Config{})
		tb.file(`{"big":9007199254740993}`)
		err := tb.Adopt(schemaOf(t, committed))
		if wantError(t, err, want); !errors.As(err, new(*ConflictError)) {
			t.Errorf("the error is a %T", err)
		}
	}
}

func TestConfigurationThatContradictsTheTableIsRefused(t *testing.T) {
	committed := schemaOf(t, "o: struct<n: int64>, _offset: string")
	_, err := NewConverter(Config{Committed: committed, Declared: schemaOf(t, "o: struct<n: double>")})
	wantError(t, err, "columns contradicts the table: column o.n is int64, not double; declare it as it is, or change it with `logchute replay")
	_, err = NewConverter(Config{Committed: committed, Metadata: true})
	wantError(t, err, "column _offset is string, not int64; turn metadata off")
}

func TestLargeFilesSealThemselvesAndStillWiden(t *testing.T) {
	const count = maxGroupRows + 1000
	tb := newTable(t, Config{})
	b := tb.file()
	for i := range count {
		tb.add(b, fmt.Sprintf(`{"n":%d}`, i))
	}
	tb.add(b, `{"n":0.5}`)
	estimate, file := b.Size(), write(t, b)
	rows, groups := readBack(t, file)
	if groups != 2 || b.Rows() != count+1 || len(rows) != count+1 {
		t.Fatalf("%d rows of %d in %d row groups", len(rows), b.Rows(), groups)
	}
	for i, row := range rows[:count] {
		if row["n"] != float64(i) {
			t.Fatalf("row %d is %v", i, row)
		}
	}
	if size := int64(len(file)); estimate < size*3/4 || estimate > size*5/4 {
		t.Errorf("a file of %d bytes was estimated at %d", size, estimate)
	}
}

func TestEveryCodecReadsBack(t *testing.T) {
	for codec := range parquetfile.Uncompressed + 1 {
		b := newTable(t, Config{Codec: codec}).file(`{"n":1}`, seal, `{"n":1.5,"s":"x"}`)
		wantRows(t, b, `{"n":1}`, `{"n":1.5,"s":"x"}`)
	}
}

func TestMemoryFollowsTheHeapAndSealFreesIt(t *testing.T) {
	heap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.GC() // The second empties the pools of earlier tests.
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	for _, rows := range []int{1, 200} {
		tb, records := newTable(t, Config{}), events(rows, compact)
		builders := make([]*Builder, 200)
		before, reported := heap(), int64(0)
		for i := range builders {
			builders[i] = tb.file(records...)
			reported += builders[i].Memory()
		}
		if held := heap() - before; reported < held*3/4 || reported > held*3/2 {
			t.Errorf("%d rows: builders report %d bytes and hold %d", rows, reported, held)
		}
		runtime.KeepAlive(records)
		if tb.add(builders[0], seal); builders[0].Memory() > 4096 {
			t.Errorf("%d rows: %d bytes after Seal", rows, builders[0].Memory())
		}
	}
}

type failingWriter struct{}

func (failingWriter) Write([]byte) (int, error) { return 0, io.ErrClosedPipe }

func TestFailuresLoseNoRows(t *testing.T) {
	tb := newTable(t, Config{})
	b := tb.file(`{"s":"a"}`, seal, `{"s":"b"}`)
	tb.spill.err = io.ErrShortWrite
	if err := b.Seal(); !errors.Is(err, io.ErrShortWrite) {
		t.Errorf("Seal: %v", err)
	}
	if n, err := b.WriteTo(failingWriter{}); n != 0 || !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("WriteTo: %d, %v", n, err)
	}
	if !bytes.Equal(write(t, b), write(t, b)) {
		t.Error("two writes differ")
	}
	wantRows(t, b, `{"s":"a"}`, `{"s":"b"}`)
}

func TestADamagedSpillIsNoticed(t *testing.T) {
	tb := newTable(t, Config{})
	b := tb.file(`{"s":"a"}`, seal)
	tb.spill.data[len(tb.spill.data)-1]++
	_, err := b.WriteTo(io.Discard)
	wantError(t, err, "of the spill is damaged")
	tb.spill.data = tb.spill.data[:3]
	_, err = b.WriteTo(io.Discard)
	wantError(t, err, "read a row group back from the spill: EOF")
}

func TestABadRecordLeavesNoTrace(t *testing.T) {
	tb := newTable(t, Config{})
	b := tb.file(`{"a":1}`)
	wantError(t, tb.record.Parse([]byte(`{"a":1.5,"b":2,}`)), "at byte 15")
	_, err := b.Append(&tb.record, Origin{})
	wantError(t, err, "has not been parsed")
	wantSchema(t, tb.Schema(), "a: int64, _rescued: json")
	wantRows(t, b, `{"a":1}`)
}

func TestLongValuesSealBeforeTheyFillMemory(t *testing.T) {
	tb := newTable(t, Config{})
	b, padding := tb.file(), strings.Repeat("x", 1<<20)
	for i := range maxGroupSize>>20 + 2 {
		tb.add(b, fmt.Sprintf(`{"s":"%d%s"}`, i, padding))
	}
	if len(b.sealed) != 1 {
		t.Errorf("%d row groups are sealed", len(b.sealed))
	}
}
