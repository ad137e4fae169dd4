package lake

import (
	"context"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/logchute/logchute/connectors/internal/lake/store"
	"github.com/logchute/logchute/connectors/internal/lake/store/storetest"
	"github.com/logchute/logchute/plugins/sdk"
)

func liveHeap() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

// measuredStore calls measure as the first and the last file of a commit start
// to be written, when their builders are at their largest.
type measuredStore struct {
	store.Store
	measure func()
}

func (s measuredStore) Stage(ctx context.Context, owner int64, paths []string, write func(int, io.Writer) error) ([]store.Handle, error) {
	return s.Store.Stage(ctx, owner, paths, func(i int, w io.Writer) error {
		if i == 0 || i == len(paths)-1 {
			w = &measuredWriter{w, sync.OnceFunc(s.measure)}
		}
		// Under the race detector, encoding Thrift leaves frames on the goroutine's
		// shadow stack, and thousands of files on one goroutine take quadratic time.
		var group errgroup.Group
		group.Go(func() error { return write(i, w) })
		return group.Wait()
	})
}

type measuredWriter struct {
	io.Writer
	measure func()
}

func (w *measuredWriter) Write(p []byte) (int, error) {
	w.measure()
	return w.Writer.Write(p)
}

// writeMany writes records to partition 0, in batches of 1,000, and calls
// before ahead of each. A record has its folder in k, and 600 random letters.
func (f *fixture) writeMany(w sdk.Writer, records int, folder func(offset int) int, before func(offset int)) {
	random, letters := rand.New(rand.NewPCG(1, 2)), make([]byte, 1<<20)
	for i := range letters {
		letters[i] = 'a' + byte(random.IntN(26))
	}
	values := make([]string, 1000)
	for from := 0; from < records; from += len(values) {
		for i := range values {
			values[i] = fmt.Sprintf(`{"k": %d, "n": %d, "text": "%s"}`, folder(from+i), from+i, letters[random.IntN(len(letters)-600):][:600])
		}
		before(from)
		f.write(w, batchOf(0, from, values...))
	}
}

func TestMemoryStaysWithinBudgetWithOneFileAFolder(t *testing.T) {
	// The records come to one and a half times the budget or more.
	records, budget := 20_000, int64(8<<20)
	if soak() {
		records, budget = 500_000, 64<<20
	}
	for name, test := range map[string]struct {
		folders int
		folder  func(offset int) int
	}{
		"one folder":               {1, func(int) int { return 0 }},
		"5,000 values interleaved": {5000, func(offset int) int { return offset % 5000 }},
		"a backfill":               {records / 200, func(offset int) int { return offset / 200 }},
		"a large folder comes last": {101, func(offset int) int {
			if offset < 2000 {
				return offset % 100
			}
			return 100
		}},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, `{"compression": "none", "partition": {"fields": ["k"]}}`)
			f.memory = budget
			var base, peak int64
			measure := func() { peak = max(peak, liveHeap()-base) }
			sink := f.sink(nil)
			sink.table.Open = func(ctx context.Context) (store.Store, error) {
				s, err := f.table.Open(ctx)
				return measuredStore{s, measure}, err
			}
			w, err := f.tryOpen(sink, 0)
			must(t, err)
			defer w.Close()
			f.writeMany(w, records, test.folder, func(offset int) {
				if offset == 0 {
					base = liveHeap()
				} else if offset%(records/10) == 0 {
					measure()
				}
			})
			if left, err := os.ReadDir(f.spill); err != nil || len(left) > 0 {
				t.Errorf("a crash would leave %v, %v", left, err)
			}
			if got, want := f.commit(w), (sdk.CommitResult{Landed: int64(records), Files: int64(test.folders)}); got != want {
				t.Errorf("Commit = %+v; want %+v", got, want)
			}
			if t.Logf("held at most %d KiB", peak>>10); peak > f.memory {
				t.Errorf("that is over the budget of %d KiB", f.memory>>10)
			}
			seen, previous := map[int]bool{}, row{}
			for _, row := range f.rows("n") {
				n := int(row["n"].(int64))
				inOrder := row[folderKey] != previous[folderKey] || int64(n) > previous["n"].(int64)
				if seen[n] || !inOrder || row[folderKey] != fmt.Sprint("k=", test.folder(n)) {
					t.Fatalf("%v, after %v, is repeated or misplaced", row, previous)
				}
				seen[n], previous = true, row
			}
			if len(seen) != records {
				t.Errorf("the table holds %d records; want %d", len(seen), records)
			}
		})
	}
}

func TestFoldersThatHaveGoneQuietGiveUpTheirMemory(t *testing.T) {
	f := newFixture(t, `{"partition": {"fields": ["k"]}}`)
	f.memory = 1 << 30
	w := f.open(0)
	f.writeMany(w, 5000, func(offset int) int { return offset / 1000 }, func(int) {})
	before := liveHeap()
	f.write(w, batchOf(0, 5000, slices.Repeat([]string{`{}`}, quietRecords+quietCheckInterval)...))
	if freed := before - liveHeap(); freed < 1<<20 {
		t.Errorf("five quiet folders with 3 MB in them gave up %d bytes", freed)
	}
}

func TestTheBudgetChangesNothingInTheTable(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	var values []string
	for i := range 3000 {
		k := []string{`"a"`, `"b"`, `"c"`, `""`, `null`}[random.IntN(5)]
		v := []string{`1`, `"x"`, `null`}[random.IntN(3)]
		values = append(values, fmt.Sprintf(`{"k": %s, "n": %d, "v": %s, "text": "%0*d"}`, k, i, v, random.IntN(500), i))
	}
	// The last folder to be written widens n, and has a record that no arena holds.
	values = append(values, `{"k": "z", "n": 0.5, "late": true, "text": "`+strings.Repeat("x", 2*minArena)+`"}`)
	batch := batchOf(0, 0, values...)
	for i := range batch.Records {
		batch.Records[i].Key = [][]byte{nil, {}, []byte("key"), {0xFF}}[i%4]
		batch.Records[i].Timestamp = []time.Time{{}, time.UnixMilli(int64(i))}[i%2]
	}
	land := func(memory int64) (sdk.CommitResult, []row) {
		f := newFixture(t, `{"metadata": true, "partition": {"fields": ["k"]}}`)
		f.memory = memory
		w := f.open(0)
		f.write(w, batch)
		return f.commit(w), f.rows()
	}
	roomy, roomyRows := land(1 << 30)
	tight, tightRows := land(0)
	if roomy != tight || !slices.EqualFunc(roomyRows, tightRows, maps.Equal) {
		t.Errorf("the tables differ: %+v with room, and %+v without", roomy, tight)
	}
}

func TestPendingFollowsTheLargestFile(t *testing.T) {
	f := newFixture(t, `{"compression": "none", "partition": {"fields": ["k"]}}`)
	w := f.open(0)
	f.writeMany(w, 8000, func(offset int) int { return offset % 4 }, func(int) {})
	pending, largest := f.write(w, batchOf(0, 8000)).Pending, int64(0)
	f.commit(w)
	for _, data := range f.files() {
		largest = max(largest, int64(len(data)))
	}
	if pending < largest/3 || pending > 2*largest {
		t.Errorf("Pending was %d for files of up to %d bytes", pending, largest)
	}
	if got := f.write(w, batchOf(0, 8000)).Pending; got != 0 {
		t.Errorf("Pending after the commit = %d", got)
	}
}

func TestASpillThatCannotBeWrittenFailsAndLandsNothing(t *testing.T) {
	f := newFixture(t, `{"partition": {"fields": ["k"]}}`)
	f.memory, f.spill = 0, filepath.Join(f.spill, "absent")
	w := f.open(0)
	f.write(w, batchOf(0, 0, `{"k": 1}`, `{"k": 2}`))
	if _, err := w.Commit(t.Context()); err == nil || !strings.Contains(err.Error(), f.spill) {
		t.Errorf("Commit = %v; want an error that names the folder", err)
	}
	f.wantEachOnce(0, 0)
}

func BenchmarkWrite(b *testing.B) {
	for _, folders := range []int{1, 50, 5000} {
		b.Run(fmt.Sprint(folders, " folders"), func(b *testing.B) {
			f := newFixture(b, `{"partition": {"time": "ts", "by": "hour", "fields": ["k"]}}`)
			f.table = storetest.NewMemory()
			values := make([]string, 5000)
			for i := range values {
				values[i] = fmt.Sprintf(`{"ts":"2026-01-01T09:30:00Z","k":%d,"id":%d,"url":"/page/%d","ms":%d.5}`, i%folders, i, i%97, i%1000)
			}
			w, batch := f.open(0), batchOf(0, 0, values...)
			for b.Loop() {
				f.write(w, batch)
				batch.From, batch.To = batch.To, at(int(batch.To.Offset)+len(values))
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*len(values)), "ns/record")
		})
	}
}
