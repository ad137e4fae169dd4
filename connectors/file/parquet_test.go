package file

import (
	"bytes"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/parquet-go/parquet-go"

	"github.com/logchute/logchute/connectors/file/internal/format"
	"github.com/logchute/logchute/plugins/sdk"
)

type line struct {
	SKU  string  `parquet:"sku"`
	Bins []int32 `parquet:"bins,list"`
}

type order struct {
	ID     uint64          `parquet:"id"`
	Note   *string         `parquet:"note"`
	Weight float64         `parquet:"weight"`
	Price  int64           `parquet:"price,decimal(2:12)"`
	Day    int32           `parquet:"day,date"`
	At     time.Time       `parquet:"at,timestamp(microsecond)"`
	Raw    []byte          `parquet:"raw"`
	Lines  []line          `parquet:"lines,list"`
	Counts map[int32]int64 `parquet:"counts"`
	Tags   []string        `parquet:"tags"`
}

func parquetOf[T any](t testing.TB, rows []T, options ...parquet.WriterOption) string {
	var file bytes.Buffer
	must(t, parquet.Write(&file, rows, options...))
	return file.String()
}

func orders() []order {
	return []order{
		{
			ID: math.MaxUint64, Note: new("é\n"), Weight: 2, Price: -5, Day: 20484, At: time.UnixMicro(1), Raw: []byte{0xFF},
			Lines: []line{{"a", []int32{1, 2}}, {"b", nil}}, Counts: map[int32]int64{7: 1}, Tags: []string{"x", "y"},
		},
		{Weight: math.NaN(), At: time.Unix(0, 0)},
	}
}

func TestParquetRowsBecomeJSONInEveryCodecAndPageVersion(t *testing.T) {
	for _, option := range []parquet.WriterOption{
		parquet.DataPageVersion(1), parquet.DataPageVersion(2), parquet.Compression(&parquet.Snappy), parquet.Compression(&parquet.Gzip),
		parquet.Compression(&parquet.Zstd), parquet.Compression(&parquet.Brotli), parquet.Compression(&parquet.Lz4Raw),
	} {
		follow(t, "a.bin", parquetOf(t, orders(), option)).expect(
			`{"id":18446744073709551615,"note":"é\n","weight":2.0,"price":-0.05,"day":"2026-01-31","at":"1970-01-01T00:00:00.000001Z","raw":"/w==",`+
				`"lines":[{"sku":"a","bins":[1,2]},{"sku":"b","bins":[]}],"counts":{"7":1},"tags":["x","y"]}`,
			`{"id":0,"note":null,"weight":"NaN","price":0.00,"day":"1970-01-01","at":"1970-01-01T00:00:00Z","raw":"","lines":[],"counts":{},"tags":[]}`)
	}
}

func TestParquetWaitsForItsFooterAndResumesInARowGroup(t *testing.T) {
	type row struct{ N int }
	var rows []row
	var want []string
	for n := range format.MaxBatchRecords + 5000 {
		rows, want = append(rows, row{n}), append(want, fmt.Sprintf(`{"N":%d}`, n))
	}
	content := parquetOf(t, rows, parquet.MaxRowsPerRowGroup(3001), parquet.PageBufferSize(1000))
	f := follow(t, "a.parquet", content[:len(content)-1])
	f.expect()
	f.ahead = quietTime
	f.expectError("a.parquet: it has no Parquet footer")
	f.write(content)
	batch, err := f.open().Read(t.Context())
	if must(t, err); !slices.Equal(valuesOf(batch), want[:format.MaxBatchRecords]) {
		t.Fatalf("the first batch has %d records", len(batch.Records))
	}
	f.positions["a.parquet"] = batch.Position
	f.with(nil).expect(want[format.MaxBatchRecords:]...)
	f.with(nil).expect()
}

func TestABadParquetRowIsADeadLetterAndALargeOneWaits(t *testing.T) {
	type row struct{ S string }
	long := strings.Repeat("x", 200)
	f := follow(t, "a.parquet", parquetOf(t, []row{{"\xff"}, {long}, {"z"}}))
	f.task.MaxRecordBytes = 100
	got, err := f.read()
	if fmt.Sprint(got, err) != "[dead a.parquet row 1: it has a string that is not UTF-8 <{\"S\":\"\xff\"}>] a.parquet row 2 is a record of 208 bytes" {
		t.Fatalf("read %q and %v", got, err)
	}
	f.task.MaxRecordBytes = 300
	f.expect(`{"S":"`+long+`"}`, `{"S":"z"}`)
}

func TestADamagedParquetPageStopsTheFile(t *testing.T) {
	type row struct{ S string }
	content := parquetOf(t, []row{{"needle"}})
	if got, err := once(t, "a.parquet", strings.ReplaceAll(content, "needle", "noodle")).read(); !sdk.IsPermanent(err) {
		t.Errorf("read %q and %v", got, err)
	}
}
