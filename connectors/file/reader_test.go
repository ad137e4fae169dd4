package file

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/logchute/logchute/connectors/file/internal/format"
	"github.com/logchute/logchute/plugins/sdk"
)

func TestLineEndsMarksAndBlankLinesAreNotPartOfRecords(t *testing.T) {
	follow(t, "a.jsonl", "\uFEFF{\"a\":1}\r\n\r\n \t\nnot JSON\n\uFEFF{\"a\":2}\n\n").expect(`{"a":1}`, "not JSON", `{"a":2}`)
}

func TestAHalfWrittenLineWaitsForItsNewline(t *testing.T) {
	f := follow(t, "a.jsonl", "{\"a\":1}\n{\"a\"")
	f.expect(`{"a":1}`)
	f.append(":2}\r")
	f.expect()
	f.append("\n")
	f.expect(`{"a":2}`)
	f.expectLog("")
}

func TestOnceTakesALastLineWithNoNewlineExactlyOnce(t *testing.T) {
	for _, last := range []string{`{"a":2}`, "never JSON"} {
		f := follow(t, "a.jsonl", "{\"a\":1}\n"+last)
		f.task.Once = true
		f.expect(`{"a":1}`, last)
		f.expect()
		f.append("\r\n{\"a\":3}\n")
		f.expect(`{"a":3}`)
		f.expectLog("")
	}
}

func TestOnceLeavesALastLineThatIsStillBeingWritten(t *testing.T) {
	const record = `{"a":[1.5,true,"é\u00e9"]}`
	for cut := 1; cut < len(record); cut++ {
		f := follow(t, "a.jsonl", "{}\n"+record[:cut])
		f.task.Once = true
		f.expect("{}")
		f.expectLog("file=a.jsonl line=2")
		f.append(record[cut:])
		f.expect(record)
	}
}

func TestAReaderStopsAtTheSizeItSawWhenOpened(t *testing.T) {
	f := follow(t, "a.jsonl", "1\n")
	r := f.open()
	f.append("2\n")
	if got, err := f.drain(r); err != nil || !slices.Equal(got, []string{"1"}) {
		t.Fatalf("read %q and %v", got, err)
	}
	f.expect("2")
}

func TestATruncatedOrReplacedFileIsReadFromItsStart(t *testing.T) {
	old, content := numbered(0, 100)
	_, shorter := numbered(100, 10)
	_, longer := numbered(100, 120)
	for name, replacement := range map[string]string{
		"shorter":          shorter,
		"longer":           longer,
		"cut short":        content[:len(content)/2],
		"another head":     strings.Replace(content, "1000000", "2000000", 1),
		"the same head":    strings.Replace(content, "1000099", "2000099", 1),
		"a line put first": "{}\n" + content,
	} {
		t.Run(name, func(t *testing.T) {
			f := follow(t, "a.jsonl", content)
			f.expect(old...)
			f.write(replacement)
			f.with(nil).expect(strings.Fields(replacement)...)
			f.expectLog("truncated or replaced")
			f.expect()
			f.expectLog("")
		})
	}
}

func TestACopyOfAFileGoesOnWhereTheFileStopped(t *testing.T) {
	for _, n := range []int{1, 100} {
		old, content := numbered(0, n)
		f := follow(t, "a.jsonl", content)
		f.expect(old...)
		must(t, os.Remove(f.path))
		f.expect()
		f.write("")
		f.expect()
		f.write(content + "{}\n")
		f.expect("{}")
		f.expectLog("")
	}
}

func TestAFileRewrittenUnderAReaderYieldsNoMixedRecord(t *testing.T) {
	for _, n := range []int{1, 200} {
		_, content := numbered(0, 100)
		f := once(t, "a.jsonl", content)
		f.source.batchBytes = 1000
		r := f.open()
		batch, err := r.Read(t.Context())
		must(t, err)
		f.positions["a.jsonl"] = batch.Position

		records, replacement := numbered(100, n)
		f.write(replacement)
		if _, err := r.Read(t.Context()); !errors.Is(err, errChanged) || sdk.IsPermanent(err) {
			t.Fatalf("got %v", err)
		}
		f.expect(records...)
	}
}

func TestThePositionKeepsItsStoredForm(t *testing.T) {
	f := follow(t, "a.csv", "a\n1\n")
	must(t, os.Chtimes(f.path, time.Time{}, time.Unix(7, 0)))
	f.expect(`{"a":1}`)
	// The digest is the start of the SHA-256 of the file.
	want := fmt.Sprintf(`{"version":2,"offset":4,"head":"309b0e45a73d3fc5","tail":"309b0e45a73d3fc5","lines":2,"format":"csv",`+
		`"table":{"delimiter":",","above":1,"columns":[{"name":"a","type":"integer"}]},`+
		`"origin":"a.csv","generation":1,"since":6999999999,"file":"a.csv","inode":%d,"modified":7000000000}`, f.source.entries["a.csv"].inode)
	if got := string(f.positions["a.csv"]); got != want {
		t.Errorf("got %s", got)
	}
}

func TestAPositionOfTheFirstVersionIsResumedEvenAfterARotation(t *testing.T) {
	for _, name := range []string{"a.log", "a.log.1"} {
		f := follow(t, "a.log", "")
		writeFile(t, filepath.Join(f.dir, name), "a\nb\n")
		f.positions["a.log"] = []byte(`{"version":1,"offset":2,"lines":1,"head":"87428fc522803d31","tail":"87428fc522803d31"}`)
		f.with(nil).expect("b")
		f.with(nil).expect()
	}
}

func TestALineThatIsNotJSONIsMarkedWithItsOrigin(t *testing.T) {
	batch, err := follow(t, "a.jsonl", "{}\n\n{\"a\":1,}\n\"caf\xe9\"\n[1]\n{} {}\n").open().Read(t.Context())
	must(t, err)
	var got []string
	for _, record := range batch.Records {
		got = append(got, fmt.Sprintf("%s", record.Headers))
	}
	if want := "[] [{logchute.origin a.jsonl line 3}] [{logchute.origin a.jsonl line 4}] [] [{logchute.origin a.jsonl line 6}]"; strings.Join(got, " ") != want {
		t.Errorf("got %s", got)
	}
}

func TestANewerOrForeignPositionIsRefused(t *testing.T) {
	for stored, want := range map[string]string{
		`{"offset":"x","version":3}`: "in format 3",
		`{"version":1,"offset":-1}`:  "not that of a file source",
		"0/16B3748":                  "not that of a file source",
	} {
		f := follow(t, "a.jsonl", "{}\n")
		f.positions["a.jsonl"] = []byte(stored)
		if _, err := f.with(nil).read(); !sdk.IsPermanent(err) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v", stored, err)
		}
	}
}

func TestAnOversizedLineIsNamedAfterTheLinesBeforeItInBoundedMemory(t *testing.T) {
	const size = 32 << 20
	f := follow(t, "a.jsonl", "1\n\n2\n"+strings.Repeat("x", size)+"\r\n3\n")
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	got, err := f.read()
	runtime.ReadMemStats(&after)

	tooLarge, _ := errors.AsType[*sdk.RecordTooLargeError](err)
	if !slices.Equal(got, []string{"1", "2"}) || tooLarge == nil || *tooLarge != (sdk.RecordTooLargeError{Where: "a.jsonl line 4", Bytes: size}) {
		t.Fatalf("read %.20q and %v", got, err)
	}
	if allocated := after.TotalAlloc - before.TotalAlloc; allocated > 4<<20 {
		t.Errorf("allocated %d bytes", allocated)
	}
	f.task.MaxRecordBytes = size
	f.expect(strings.Repeat("x", size), "3")
}

func TestABatchIsUntouchedUntilAnAckCoversIt(t *testing.T) {
	want, content := numbered(0, 2000)
	f := follow(t, "a.jsonl", content)
	f.source.batchBytes = 1000
	r := f.open()

	var got []string
	var runtimeSide sync.WaitGroup
	sent := make(chan sdk.SourceBatch, 4)
	runtimeSide.Go(func() {
		batches := 0
		for batch := range sent {
			got = append(got, valuesOf(batch)...)
			if batches++; batches%3 == 0 {
				if err := r.Ack(t.Context(), batch.Position); err != nil {
					t.Error(err)
				}
			}
		}
	})
	batch, err := r.Read(t.Context())
	for ; err == nil; batch, err = r.Read(t.Context()) {
		sent <- batch
	}
	close(sent)
	runtimeSide.Wait()
	if !errors.Is(err, io.EOF) || !slices.Equal(got, want) {
		t.Errorf("read %d records, some wrong or missing, and %v", len(got), err)
	}
}

func TestAClosedReadersUnacknowledgedBatchIsNotReused(t *testing.T) {
	f := follow(t, "a.jsonl", "1\n")
	r := f.open()
	batch, err := r.Read(t.Context())
	must(t, errors.Join(err, r.Close()))
	f.write("2\n")
	f.expect("2")
	if got := valuesOf(batch); got[0] != "1" {
		t.Errorf("the batch now holds %q", got)
	}
}

func TestABatchOfThousandsOfRecordsAllocatesOnlyItsPosition(t *testing.T) {
	const runs = 10
	_, content := numbered(0, 10_000)
	r := follow(t, "a.jsonl", strings.Repeat(content, runs+3)).open()
	readBatch := func() {
		batch, err := r.Read(t.Context())
		if err != nil || len(batch.Records) < 10_000 {
			t.Fatalf("read %d records and %v", len(batch.Records), err)
		}
		must(t, r.Ack(t.Context(), batch.Position))
	}
	readBatch()
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	allocations := testing.AllocsPerRun(runs, readBatch)
	runtime.ReadMemStats(&after)
	if bytes := (after.TotalAlloc - before.TotalAlloc) / runs; allocations > 16 || bytes > 4096 {
		t.Errorf("a batch makes %v allocations, of %d bytes", allocations, bytes)
	}
}

func TestTinyLinesComeInBoundedBatches(t *testing.T) {
	f := follow(t, "a.jsonl", strings.Repeat("1\n", format.MaxBatchRecords+5))
	r := f.open()
	for _, want := range []int{format.MaxBatchRecords, 5} {
		if batch, err := r.Read(t.Context()); err != nil || len(batch.Records) != want {
			t.Fatalf("read %d records and %v, want %d", len(batch.Records), err, want)
		}
	}
}

// FuzzJSONLines grows a file in two steps, and reads it in batches of any size. The
// result must be that of splitting the whole text in the obvious way.
func FuzzJSONLines(f *testing.F) {
	f.Add("{\"a\":1}\r\n\n \n\uFEFF2\nhalf", uint8(3), uint8(20), uint8(4))
	f.Add("1\n\uFEFF12345\r\n\uFEFF123456\r\n2\n", uint8(0), uint8(5), uint8(9))
	f.Add("\r\r\n\xef\xbb\n1234567", uint8(200), uint8(4), uint8(200))
	f.Fuzz(func(t *testing.T, text string, batchBytes, maxBytes, cut uint8) {
		const start = "0\n" // Past it, nothing can look like another format.
		var want []string
		var wantErr error
		limit, lines := 2+int(maxBytes), strings.Split(text, "\n")
		for i, line := range lines {
			value := strings.TrimPrefix(strings.TrimSuffix(line, "\r"), "\uFEFF")
			if len(value) > limit {
				wantErr = &sdk.RecordTooLargeError{Where: fmt.Sprint("a.jsonl line ", i+2), Bytes: int64(len(value))}
				break
			}
			if i < len(lines)-1 && strings.Trim(value, " \t\r") != "" {
				want = append(want, value)
			}
		}

		file := follow(t, "a.jsonl", start)
		file.source.batchBytes, file.task.MaxRecordBytes = 1+int(batchBytes), limit
		file.expect("0")
		half := min(int(cut), len(text))
		file.append(text[:half])
		got, _ := file.read() // An oversized line is met again below.
		file.append(text[half:])
		more, err := file.read()
		if got = append(got, more...); !slices.Equal(got, want) || fmt.Sprint(err) != fmt.Sprint(wantErr) {
			t.Errorf("read %q and %v, want %q and %v", got, err, want, wantErr)
		}
		if strings.Contains(file.log.String(), "truncated") {
			t.Error(file.log.String())
		}
	})
}

func BenchmarkRead(b *testing.B) {
	_, content := numbered(0, 200_000)
	f := follow(b, "a.jsonl", content)
	split := splitsOf(b, f.source)[0]
	b.SetBytes(int64(len(content)))
	b.ReportAllocs()
	for b.Loop() {
		r, err := f.openSplit(split)
		must(b, err)
		batch, err := r.Read(b.Context())
		for ; err == nil; batch, err = r.Read(b.Context()) {
			must(b, r.Ack(b.Context(), batch.Position))
		}
		if !errors.Is(err, io.EOF) {
			b.Fatal(err)
		}
		must(b, r.Close())
	}
}
