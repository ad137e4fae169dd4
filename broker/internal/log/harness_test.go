package log

import (
	"errors"
	"math"
	"strings"
	"time"

	"github.com/logchute/logchute/broker/internal/batch"
	"github.com/logchute/logchute/broker/internal/vfs"
)

const (
	testDir    = "/t-0"
	everything = batch.Offset(math.MaxInt64)
	epochMilli = 1_700_000_000_000
)

// tb is what testing.TB and rapid.T have in common.
type tb interface {
	Helper()
	Fatalf(format string, args ...any)
}

func check(t tb, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("unexpected error: %v", err)
	}
}

func wantErr(t tb, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got error %v, want %v", err, want)
	}
}

func equal[T comparable](t tb, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s is %v, want %v", what, got, want)
	}
}

// A record's empty value stands for a tombstone.
type record struct {
	offset     batch.Offset
	timestamp  int64
	key, value string
}

func build(w batch.Builder, records ...record) batch.Batch {
	for _, r := range records {
		var value []byte
		if r.value != "" {
			value = []byte(r.value)
		}
		w.Add(r.timestamp, []byte(r.key), value)
	}
	return w.Build()
}

// A fixture is a log on a disk in memory, with a clock that tests move.
type fixture struct {
	*Log
	t    tb
	mem  *vfs.Mem
	disk *vfs.Faulty
	opts Options
	now  time.Time
}

func smallConfig() Config {
	c := DefaultConfig()
	c.SegmentBytes, c.IndexIntervalBytes, c.MinDirtyRatio = 1000, 200, 0
	return c
}

func newFixture(t tb, config Config) *fixture {
	f := &fixture{t: t, opts: Options{Dir: testDir, TopicID: [16]byte{1}, Config: config}, now: time.UnixMilli(epochMilli)}
	check(t, f.openOn(vfs.NewMem()))
	return f
}

func (f *fixture) openOn(mem *vfs.Mem) error { return f.openWith(mem, nil) }

func (f *fixture) openWith(mem *vfs.Mem, fault vfs.Fault) (err error) {
	f.mem, f.disk = mem, vfs.NewFaulty(mem)
	f.disk.Inject(fault)
	f.opts.FS = f.disk
	f.Log, err = Open(f.opts, f.now)
	return err
}

func (f *fixture) reopen() {
	f.t.Helper()
	check(f.t, f.Close())
	check(f.t, f.openOn(f.mem.PowerCut(nil)))
}

func (f *fixture) tryPut(key, value string) error {
	_, err := f.Append(build(batch.Builder{}, record{0, f.now.UnixMilli(), key, value}), 0, f.now)
	return err
}

func (f *fixture) put(key, value string) {
	f.t.Helper()
	check(f.t, f.tryPut(key, value))
}

// fill appends and syncs n batches, five to a small segment.
func (f *fixture) fill(n int) {
	f.t.Helper()
	for range n {
		f.put("k", strings.Repeat("v", 120))
	}
	f.sync()
}

func (f *fixture) sync() {
	f.t.Helper()
	_, err := f.Sync()
	check(f.t, err)
}

func (f *fixture) segmentPath(base batch.Offset) string { return f.newSegment(base).path() }

func (f *fixture) edit(path string, change func([]byte) []byte) {
	f.t.Helper()
	data, err := vfs.ReadFile(f.mem, path)
	check(f.t, err)
	check(f.t, vfs.WriteFile(f.mem, path, change(data)))
}

func decode(t tb, span *Span) (records []record) {
	t.Helper()
	defer span.Close()
	data, err := span.AppendTo(nil)
	check(t, err)
	for b, err := range batch.All(data) {
		check(t, err)
		for r, err := range b.Records() {
			check(t, err)
			records = append(records, record{r.Offset, r.Timestamp, string(r.Key), string(r.Value)})
		}
	}
	return records
}

// scan reads [from, upTo) as a consumer does, maxBytes at a time.
func (f *fixture) scan(from, upTo batch.Offset, maxBytes int) (records []record) {
	f.t.Helper()
	for {
		span, err := f.Read(from, upTo, maxBytes, true)
		check(f.t, err)
		if span.Len() == 0 {
			return records
		}
		for _, r := range decode(f.t, &span) {
			if r.offset >= from {
				records = append(records, r)
			}
		}
		from = span.Next()
	}
}

func (f *fixture) all() []record { return f.scan(f.StartOffset(), everything, 1<<20) }

// stored returns the bytes that a fetch from an offset would get.
func (f *fixture) stored(from batch.Offset, maxBytes int) []byte {
	f.t.Helper()
	span, err := f.Read(from, everything, maxBytes, true)
	check(f.t, err)
	defer span.Close()
	data, err := span.AppendTo(nil)
	check(f.t, err)
	return data
}
