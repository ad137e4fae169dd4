package lake

import (
	"bytes"
	"io"
	"strings"
	"testing"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"github.com/logchute/logchute/plugins/sdk"
)

func TestJSONLinesKeepEachRecordAsItCame(t *testing.T) {
	records := []string{`{"id": 18446744073709551615, "p": 1.10, "k": "é"}`, "{\r\n  \"k\": \"é\",\n  \"id\": \"a\\nb\"\n}\n", `bad`, tombstone}
	want := `{"id": 18446744073709551615, "p": 1.10, "k": "é"}` + "\n" + `{"k": "é",   "id": "a\nb"}` + "\n"
	for compression, extension := range map[string]string{"": ".jsonl", "gzip": ".jsonl.gz", "zstd": ".jsonl.zst"} {
		f := newFixture(t, `{"format": "jsonl", "partition": {"fields": ["k"]}, "compression": "`+compression+`"}`)
		if result := f.land(records...); result != (sdk.CommitResult{Landed: 2, Tombstones: 1, Files: 1}) || f.log.Len() > 0 {
			t.Fatalf("got %+v, and the log %q", result, f.log.String())
		}
		for name, data := range f.files() {
			var file io.Reader = bytes.NewReader(data)
			var err error
			switch compression {
			case "gzip":
				file, err = gzip.NewReader(file)
			case "zstd":
				file, err = zstd.NewReader(file, zstd.WithDecoderConcurrency(1))
			}
			must(t, err)
			got, err := io.ReadAll(file)
			if err != nil || string(got) != want || !strings.HasPrefix(name, "k=é/") || !strings.HasSuffix(name, extension) {
				t.Errorf("%s holds %q, %v; want %q", name, got, err, want)
			}
		}
		f.wantProblems()
	}
}

func TestJSONLinesAreAllObjectsAndTakeMetadata(t *testing.T) {
	f := newFixture(t, `{"format": "jsonl", "metadata": true}`)
	w, batch := f.open(0), batchOf(0, 0, `{ }`, `[1]`, `{"_offset": {"_key": 1}, "_id": 2, "\u005fRescued_": 3 }`)
	batch.Records[0].Key, batch.Records[1].Key = []byte(`a"b`), []byte{0xff}
	f.write(w, batch)
	f.commit(w)
	want := `{"_topic":"events","_partition":0,"_offset":0,"_timestamp":"2026-03-04T05:06:07Z","_key":"a\"b"}
{"_topic":"events","_partition":0,"_offset":1,"_timestamp":"2026-03-04T05:06:07Z","_key":null,"_rescued":{"$":[1],"_key":"/w=="}}
{"_offset_": {"_key": 1}, "_id": 2, "\u005fRescued__": 3,"_topic":"events","_partition":0,"_offset":2,"_timestamp":"2026-03-04T05:06:07Z","_key":null}
`
	for _, got := range f.files() {
		if string(got) != want {
			t.Errorf("got\n%swant\n%s", got, want)
		}
	}
}

func TestJSONLinesRefuseSnappyAndAParquetTable(t *testing.T) {
	if _, err := New(sdk.Config{Values: []byte(`{"format": "jsonl", "compression": "snappy"}`)}, Table{}); err == nil || !strings.HasPrefix(err.Error(), "compression: ") {
		t.Errorf("got %v; want compression blamed", err)
	}
	f := newFixture(t, `{}`)
	f.land(`{}`)
	f.options = `{"format": "jsonl"}`
	if _, err := f.tryOpen(f.sink(nil), 0); !sdk.IsPermanent(err) {
		t.Errorf("got %v; want another layout refused", err)
	}
}
