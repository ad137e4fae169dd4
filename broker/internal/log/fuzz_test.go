package log

import (
	"context"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"runtime"
	"slices"
	"testing"

	"github.com/logchute/logchute/broker/internal/batch"
)

// FuzzReadSegment gives any bytes to all that reads a segment: to recovery, as what
// a crash left, or to a log that was closed cleanly and so trusts them. Each must
// succeed or name the damage, and allocate in proportion to the file.
func FuzzReadSegment(f *testing.F) {
	producer := &batch.Producer{ID: 7}
	var varied []byte
	for i, b := range []batch.Batch{
		build(batch.Builder{}, record{key: "k", value: "v"}),
		build(batch.Builder{Producer: producer, Transactional: true}, record{timestamp: 5, key: "k"}),
		batch.Marker{ProducerID: producer.ID}.Batch(9),
		build(batch.Builder{Codec: batch.Snappy}, record{timestamp: epochMilli, key: "j", value: "v"}),
	} {
		b.Assign(batch.Offset(i), batch.LeaderEpoch(i/2))
		varied = append(varied, b...)
	}
	for _, seed := range [][]byte{varied, slices.Concat(placed(0, 2, 0), placed(2, 1, 0), placed(3, 4, 1)), nil} {
		f.Add(seed, false)
		f.Add(seed, true)
	}
	f.Fuzz(func(t *testing.T, data []byte, trusted bool) {
		config := smallConfig()
		config.Compact, config.CompactionKeys = true, 64
		f := newFixture(t, config)
		if f.put("k", "unsynced"); trusted {
			f.fill(12)
			f.reopen()
		}
		data, expands := resealed(data)
		f.edit(f.segmentPath(0), func(old []byte) []byte {
			if trusted {
				return append(data, old[min(len(data), len(old)):]...)
			}
			return data
		})

		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		for _, err := range f.readEveryWay() {
			if _, named := errors.AsType[*CorruptionError](err); err != nil && !named {
				t.Fatalf("an error that does not name the damage: %v", err)
			}
		}
		runtime.ReadMemStats(&after)
		if took := after.TotalAlloc - before.TotalAlloc; !expands && took > uint64(8<<20+1000*len(data)) {
			t.Fatalf("%d bytes of segment took %d of memory", len(data), took)
		}
	})
}

// resealed returns data with its batches' checksums made right, or nearly every
// input would stop at the first. It also reports whether any uses a codec whose
// output is bounded by a limit, and not by its input.
func resealed(data []byte) (_ []byte, expands bool) {
	const crcPos, checkedPos = 17, 21
	data = slices.Clone(data)
	for rest := data; ; {
		b, err := batch.Header(rest)
		if err != nil || b.Size() > len(rest) {
			return data, expands
		}
		binary.BigEndian.PutUint32(rest[crcPos:], crc32.Checksum(rest[checkedPos:b.Size()], crc32.MakeTable(crc32.Castagnoli)))
		rest, expands = rest[b.Size():], expands || b.Codec() != batch.None && b.Codec() != batch.Snappy
	}
}

func (f *fixture) readEveryWay() (errs []error) {
	if err := f.openOn(f.mem); err != nil {
		return []error{err}
	}
	for from := f.StartOffset(); from < min(f.EndOffset(), 20); from++ {
		span, err := f.Read(from, from+3, 300, true)
		if err == nil {
			span.Aborted(from)
			_, err = span.AppendTo(nil)
		}
		span.Close()
		errs = append(errs, err)
	}
	_, byTime := f.OffsetForTime(1, everything)
	_, byMax := f.MaxTimestamp(everything)
	return append(errs, byTime, byMax, f.Compact(context.Background(), f.EndOffset(), f.now), f.Truncate(min(2, f.EndOffset()), f.now))
}
