package e2e

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/parquet-go/parquet-go"
)

func newFileProject(t *testing.T, paths, flush string) *project {
	return newProject(t, "name: p\nsources: [{name: in, type: file, paths: ['"+paths+"'], topic: t}]"+sink(1, flush))
}

func (p *project) appendText(name, text string) {
	file, err := os.OpenFile(p.path(name), os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	check(p.t, err)
	_, err = file.WriteString(text)
	check(p.t, errors.Join(err, file.Close()))
}

// copyFile compresses the copy if its name says so.
func (p *project) copyFile(from, to string) {
	data, err := os.ReadFile(p.path(from))
	if check(p.t, err); strings.HasSuffix(to, ".gz") {
		var packed bytes.Buffer
		w := gzip.NewWriter(&packed)
		_, err := io.Copy(w, bytes.NewReader(data))
		check(p.t, errors.Join(err, w.Close()))
		data = packed.Bytes()
	}
	check(p.t, os.WriteFile(p.path(to), data, 0o600))
}

func landedRows[T any](p *project) (rows []T) {
	for _, name := range p.files(".parquet") {
		data, err := p.destination.table.read(name)
		check(p.t, err)
		more, err := parquet.Read[T](bytes.NewReader(data), int64(len(data)))
		check(p.t, err)
		rows = append(rows, more...)
	}
	return rows
}

func TestAFileThatIsCopiedAndTruncatedLandsEveryLineOnce(t *testing.T) {
	for _, paths := range []string{"in.jsonl", "in.jsonl*"} {
		t.Run(paths, func(t *testing.T) {
			t.Parallel()
			p := newFileProject(t, paths, "20ms")
			p.appendRecords(0, 50, event)
			run := p.run()
			run.await(`msg=committed`)
			p.appendRecords(50, 100, event)
			p.copyFile("in.jsonl", "in.jsonl.1")
			check(t, os.Truncate(p.path("in.jsonl"), 0))
			p.appendRecords(100, 220, event)
			eventually(t, "every line lands", func() bool { return len(p.column("n")) >= 220 })
			run.signal(syscall.SIGTERM)
			run.summary()
			p.once()
			p.wantSequence("the records", p.column("n"), 220)
		})
	}
}

func TestACSVOfCodesAndQuotesLandsWithEveryCellIntact(t *testing.T) {
	t.Parallel()
	type airfield struct {
		Code     string  `parquet:"code,optional"`
		Name     string  `parquet:"name,optional"`
		State    string  `parquet:"state,optional"`
		Zip      string  `parquet:"zip,optional"`
		Latitude float64 `parquet:"latitude,optional"`
	}
	p := newFileProject(t, "*.csv", "1h")
	p.appendText("a.csv", "\uFEFFCode,Name,State,Zip,Latitude\r\n"+
		"0E8,\"Mesa, North\",NM,00501,35\r\n"+
		"1E5,\"The \"\"Old\"\"\r\nField\",NA,10115,-14.33102278\r\n"+
		"too,many,cells,for,the,header\r\n"+
		"123,St. Mary's,NA,02134,7.3")
	if status := p.once(); status.Sources[0].Dead != 1 {
		t.Errorf("the counts are %+v", status.Sources[0])
	}
	want := []airfield{
		{"0E8", "Mesa, North", "NM", "00501", 35}, {"1E5", "The \"Old\"\r\nField", "NA", "10115", -14.33102278}, {"123", "St. Mary's", "NA", "02134", 7.3},
	}
	if got := landedRows[airfield](p); !slices.Equal(got, want) {
		t.Errorf("the table holds %+v", got)
	}
	if letters := p.succeed("consume", "p.in.dead", "--once"); letters != "too,many,cells,for,the,header\n" {
		t.Errorf("the dead letters are %q", letters)
	}
}

func TestALineThatIsNotJSONIsDeadLetteredWithItsFileAndLine(t *testing.T) {
	t.Parallel()
	p := newFileProject(t, "in.jsonl", "1h")
	p.appendText("in.jsonl", "{\"n\":0}\n\n{\"n\":,}\n{\"n\":1}\n")
	run := p.run("--once")
	run.await(`dead-letter topic.*reason="in.jsonl line 3: invalid JSON`)
	run.summary()
	p.wantSequence("the records", p.column("n"), 2)
}

// Each round writes a file and rotates it, before, during or after a run that is killed.
func TestKillsAmongRotationsLoseNoRecord(t *testing.T) {
	formats := map[string]struct{ header, row string }{
		"in.jsonl": {"", `{"n":%d,"note":"a"}` + "\n"},
		"in.csv":   {"n,note\r\n", "%d,\"a,\r\nb\"\r\n"},
		"in.json":  {"[\n", "{\n \"n\": %d\n},\n"},
	}
	for name, format := range formats {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			random := seeded(t)
			p, written := newFileProject(t, name+[]string{"", "*"}[random.IntN(2)], "5ms"), 0
			write := func() {
				var rows strings.Builder
				for range 1 + random.IntN(40_000) {
					fmt.Fprintf(&rows, format.row, written)
					written++
				}
				p.appendText(name, rows.String())
			}
			p.appendText(name, format.header)
			write()
			p.once()
			for round := range scale(6, 40) {
				rotated := fmt.Sprint(name, ".", round)
				steps := []func(){write, func() { check(t, os.Rename(p.path(name), p.path(rotated))) }, func() {}}
				if random.IntN(2) == 0 {
					steps = []func(){write, func() { p.copyFile(name, rotated) }, func() { check(t, os.Truncate(p.path(name), 0)) }}
				}
				steps = append(steps, func() { p.appendText(name, format.header) }, write)
				if random.IntN(2) == 0 {
					steps = append(steps, func() { p.copyFile(rotated, rotated+".gz") }, func() { check(t, os.Remove(p.path(rotated))) })
				}
				started := random.IntN(len(steps))
				killed := started + random.IntN(len(steps)-started)
				var run *process
				for i, step := range steps {
					if step(); i == started {
						run = p.run()
						run.await(`msg=running`)
					}
					if started <= i && i <= killed {
						<-time.After(time.Duration(random.Int64N(int64(200 * time.Millisecond))))
					}
					if i == killed {
						if !run.running() {
							t.Fatal("the run ended by itself")
						}
						run.kill()
					}
				}
			}
			p.once()
			p.wantSound()
			p.wantEveryRecord(written)
			if again := p.once().Sources[0]; again.Read != 0 {
				t.Errorf("another run did something: %+v", again)
			}
		})
	}
}

func TestTheShippedFilesPipelineLands(t *testing.T) {
	t.Parallel()
	p := newProject(t, "")
	p.copyShipped()
	run := p.start("run", "pipelines/files.yaml", "--once", "--json")
	if sinks := run.summary().Sinks; sinks[0].Landed != 5 || sinks[1].Landed != 4 || strings.Contains(run.stderr.String(), "WARN") {
		t.Errorf("the counts are %+v", sinks)
	}
	for topic, want := range map[string]string{
		"stock":    `{"sku":"samovar","warehouse":"Köln","postcode":"50667","in_stock":2,"unit_price":1249.00,"counted_on":"2026-01-29",`,
		"shop-log": `{"time":"2026-01-31T09:30:07.208+01:00","level":"ERROR","thread":"checkout","message":"order 1042 failed\njava.net`,
	} {
		if got := p.succeed("consume", topic, "--once", "--data-dir", "pipelines/.logchute"); !strings.Contains(got, want) {
			t.Errorf("topic %s holds %s", topic, got)
		}
	}
}
