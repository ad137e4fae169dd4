package log

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/logchute/logchute/broker/internal/batch"
	"github.com/logchute/logchute/broker/internal/vfs"
)

// onDisk returns functions that append a batch to a real log, and find one in it.
func onDisk(t testing.TB, size int) (l *Log, write, read func()) {
	now := time.UnixMilli(epochMilli)
	l, err := Open(Options{FS: vfs.OS{}, Dir: t.TempDir() + testDir, Config: DefaultConfig()}, now)
	check(t, err)
	t.Cleanup(func() { check(t, l.Close()) })
	b := build(batch.Builder{}, record{value: strings.Repeat("v", size)})
	write = func() {
		if _, err := l.Append(b, 0, now); err != nil {
			t.Fatal(err)
		}
	}
	read = func() {
		span, err := l.Read(50, everything, 10*size, true)
		if err != nil || span.Len() == 0 {
			t.Fatal(span.Len(), err)
		}
		span.Close()
	}
	for range 100 {
		write()
	}
	return l, write, read
}

func TestAppendAndReadDoNotAllocate(t *testing.T) {
	_, write, read := onDisk(t, 1000)
	equal(t, "allocations an append", testing.AllocsPerRun(1000, write), 0)
	equal(t, "allocations a read", testing.AllocsPerRun(1000, read), 0)
}

func BenchmarkAppend(b *testing.B) {
	_, write, _ := onDisk(b, 16<<10)
	b.SetBytes(16 << 10)
	for b.Loop() {
		write()
	}
}

func BenchmarkAppendAndSync(b *testing.B) {
	l, write, _ := onDisk(b, 16<<10)
	b.SetBytes(16 << 10)
	for b.Loop() {
		write()
		_, err := l.Sync()
		check(b, err)
	}
}

func BenchmarkRead(b *testing.B) {
	_, _, read := onDisk(b, 16<<10)
	for b.Loop() {
		read()
	}
}

func BenchmarkReplicate(b *testing.B) {
	l, _, _ := onDisk(b, 1)
	one := placed(0, 14, 0)
	fetched := slices.Repeat(one, 64)
	b.SetBytes(int64(len(fetched)))
	for b.Loop() {
		for pos, next := 0, l.EndOffset(); pos < len(fetched); pos, next = pos+len(one), next+14 {
			fetched[pos:].Assign(next, 0)
		}
		check(b, l.Replicate(fetched, 0, time.UnixMilli(epochMilli)))
	}
}

// BenchmarkSmallLogInMemory is what a simulated broker pays for each life of a replica.
func BenchmarkSmallLogInMemory(b *testing.B) {
	one, now := placed(0, 1, 0), time.UnixMilli(epochMilli)
	b.ReportAllocs()
	for b.Loop() {
		l, err := Open(Options{FS: vfs.NewMem(), Dir: testDir, Config: DefaultConfig()}, now)
		check(b, err)
		for range 10 {
			_, appendErr := l.Append(one, 0, now)
			_, syncErr := l.Sync()
			check(b, errors.Join(appendErr, syncErr))
		}
		check(b, l.Close())
	}
}

func BenchmarkOpenEmpty(b *testing.B) {
	opts := Options{FS: vfs.NewMem(), Dir: testDir, Config: DefaultConfig()}
	b.ReportAllocs()
	for b.Loop() {
		_, err := Open(opts, time.UnixMilli(epochMilli))
		check(b, err)
	}
}
