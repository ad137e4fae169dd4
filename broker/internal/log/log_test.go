package log

import (
	"context"
	"fmt"
	"math"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/logchute/logchute/broker/internal/batch"
	"github.com/logchute/logchute/broker/internal/vfs"
)

func TestReadHonoursItsBounds(t *testing.T) {
	f := newFixture(t, smallConfig())
	f.fill(7)
	size := int(totalSize(f.segments) / 7)
	for _, c := range []struct {
		from, upTo batch.Offset
		maxBytes   int
		atLeastOne bool
		want       int
	}{
		{0, 7, math.MaxInt, false, 5},
		{1, 4, math.MaxInt, false, 3},
		{1, 7, 3*size - 1, false, 2},
		{1, 7, 0, true, 1},
		{1, 7, size - 1, false, 0},
		{4, 4, size, true, 0},
		{7, 9, size, true, 0},
	} {
		span, err := f.Read(c.from, c.upTo, c.maxBytes, c.atLeastOne)
		check(t, err)
		equal(t, fmt.Sprint("next after ", c), span.Next(), c.from+batch.Offset(c.want))
		equal(t, fmt.Sprint("batches for ", c), len(decode(t, &span)), c.want)
	}
	_, err := f.Read(8, everything, size, true)
	wantErr(t, err, ErrOffsetOutOfRange)
}

func TestASpanOutlivesRetentionAndClose(t *testing.T) {
	f := newFixture(t, smallConfig())
	f.fill(7)
	span, err := f.Read(0, everything, 1<<20, true)
	check(t, err)
	check(t, f.Maintain(everything, f.now.Add(8*24*time.Hour)))
	equal(t, "start once the idle log has expired", f.StartOffset(), 7)
	check(t, f.Close())
	equal(t, "records", len(decode(t, &span)), 5)
	equal(t, "open files", f.mem.OpenFiles(), 0)
}

func TestProducerStateOutlivesItsBatchesAndExpiresSeparately(t *testing.T) {
	f := newFixture(t, smallConfig())
	send := func(epoch batch.ProducerEpoch, sequence batch.Sequence) (Appended, error) {
		w := batch.Builder{Producer: &batch.Producer{ID: 1, Epoch: epoch, Sequence: sequence}}
		return f.Append(build(w, record{key: "a"}, record{key: "b"}), 0, f.now)
	}
	accepted := func(epoch batch.ProducerEpoch, sequence batch.Sequence, base batch.Offset, duplicate bool) {
		t.Helper()
		at, err := send(epoch, sequence)
		check(t, err)
		equal(t, "result", at, Appended{base, base + 1, batch.NoTimestamp, duplicate})
	}
	refused := func(epoch batch.ProducerEpoch, sequence batch.Sequence, want error) {
		t.Helper()
		_, err := send(epoch, sequence)
		wantErr(t, err, want)
	}
	refused(1, 2, ErrUnknownProducer)
	for i := range 6 {
		accepted(1, batch.Sequence(2*i), batch.Offset(2*i), false)
	}
	for _, upset := range []func(){f.sync, func() { check(t, f.AdvanceStart(12)) }} {
		upset()
		check(t, f.openOn(f.mem.PowerCut(nil)))
		accepted(1, 2, 2, true)
		refused(1, 0, ErrOutOfOrderSequence)
		refused(1, 14, ErrOutOfOrderSequence)
		refused(0, 12, ErrProducerFenced)
		refused(2, 12, ErrOutOfOrderSequence)
	}
	accepted(2, 0, 12, false)
	check(t, f.Maintain(0, f.now.Add(25*time.Hour)))
	accepted(2, math.MaxInt32, 14, false)
	accepted(2, 1, 16, false) // The sequence has wrapped.
}

func TestLeaderEpochsAreDerivedFromTheLog(t *testing.T) {
	f := newFixture(t, smallConfig())
	for _, epoch := range []batch.LeaderEpoch{2, 2, 5} {
		_, err := f.Append(build(batch.Builder{}, record{}), epoch, f.now)
		check(t, err)
	}
	f.reopen()
	wantErr(t, f.tryPut("k", "v"), ErrStaleLeaderEpoch)
	equal(t, "epochs", fmt.Sprint(f.EpochAt(1), f.EpochAt(2)), "2 5")
	for epoch, want := range map[batch.LeaderEpoch]string{1: "1 0", 2: "2 2", 4: "2 2", 5: "5 3", 9: "5 3"} {
		equal(t, fmt.Sprint("end of epoch ", epoch), fmt.Sprint(f.EndOfEpoch(epoch)), want)
	}
}

func TestCompactionKeepsLatestValuesAndTombstonesForTheirTime(t *testing.T) {
	config := smallConfig()
	config.Compact, config.SegmentBytes, config.SegmentAge, config.MinCompactionLag = true, 1, time.Hour, time.Minute
	f := newFixture(t, config)
	for _, kv := range []string{"a=1", "b=1", "a=2", "b=", "c=1", "c="} {
		key, value, _ := strings.Cut(kv, "=")
		f.put(key, value)
	}
	f.opts.Config.SegmentBytes = 1000
	compact := func(after time.Duration, committed batch.Offset, want string) {
		t.Helper()
		f.reopen()
		f.now = f.now.Add(after)
		check(t, f.Compact(t.Context(), committed, f.now))
		var offsets []batch.Offset
		for _, r := range f.all() {
			offsets = append(offsets, r.offset)
		}
		equal(t, "offsets", fmt.Sprint(offsets), want)
	}
	compact(0, 6, "[0 1 2 3 4 5]")
	compact(time.Hour, 3, "[1 2 3 4 5]")
	compact(0, 6, "[2 3 5]")
	compact(23*time.Hour, 6, "[2 3 5]")
	compact(time.Hour, 6, "[2 5]")
	equal(t, "segments", len(f.segments), 2)
}

func TestAppendsAndReadsGoOnDuringAnFsync(t *testing.T) {
	f := newFixture(t, smallConfig())
	f.fill(1)
	f.put("k", "first")
	f.disk.Inject(func(op vfs.Op) error {
		if op.Kind == vfs.OpSync {
			f.put("k", "second")
			equal(t, "records", len(f.all()), 3)
		}
		return nil
	})
	synced, err := f.Sync()
	check(t, err)
	equal(t, "synced offset", synced, 2)
}

func TestEverythingRunsAtOnce(t *testing.T) {
	config := smallConfig()
	config.Compact = true
	f := newFixture(t, config)
	ctx, stop := context.WithCancel(t.Context())
	var background, writers sync.WaitGroup
	repeat := func(work func(now time.Time) error) {
		background.Go(func() {
			for now := f.now; ctx.Err() == nil; now = now.Add(time.Second) {
				if err := work(now); err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	repeat(func(now time.Time) error { return f.Compact(t.Context(), f.SyncedOffset(), now) })
	repeat(func(now time.Time) error { return f.Maintain(0, now) })
	repeat(func(time.Time) error { f.scan(f.EndOffset()/2, everything, 300); return nil })
	for w := range 2 {
		writers.Go(func() {
			for i := range 300 {
				f.put(fmt.Sprint(w, i%10), fmt.Sprint(i))
				f.sync()
			}
		})
	}
	writers.Wait()
	stop()
	background.Wait()
	check(t, f.openOn(f.mem.PowerCut(nil)))
	latest := map[string]string{}
	for _, r := range f.all() {
		latest[r.key] = r.value
	}
	for i := range 20 {
		equal(t, "latest value", latest[fmt.Sprint(i/10, i%10)], fmt.Sprint(290+i%10))
	}
}

func TestAnIdleLogHoldsNoFilesAndDoesNoIO(t *testing.T) {
	f := newFixture(t, smallConfig())
	f.fill(20)
	equal(t, "open files while writing", f.mem.OpenFiles(), 2)
	for i := range 5 {
		if i == 2 {
			f.disk.Inject(func(op vfs.Op) error { return fmt.Errorf("an idle log did %v", op) })
		}
		f.now = f.now.Add(sweepInterval)
		check(t, f.Maintain(everything, f.now))
	}
	equal(t, "open files", f.mem.OpenFiles(), 0)
}

func TestRetentionIsNotSkippedBesideRoutineMaintenance(t *testing.T) {
	config := smallConfig()
	config.RetentionAge = 0
	f := newFixture(t, config)
	var stop atomic.Bool
	var wg sync.WaitGroup
	defer wg.Wait()
	defer stop.Store(true)
	wg.Go(func() {
		for !stop.Load() {
			if err := f.Maintain(batch.NoOffset, f.now); err != nil {
				t.Error(err)
				return
			}
		}
	})
	for range 500 {
		f.put("k", "v")
		check(t, f.Maintain(everything, f.now))
		equal(t, "start", f.StartOffset(), f.EndOffset())
	}
}

func TestARetryIsKnownAfterItsBatchIsDeletedAndThePowerFails(t *testing.T) {
	f := newFixture(t, smallConfig())
	b := build(batch.Builder{Producer: &batch.Producer{ID: 7}}, record{value: "v"})
	_, err := f.Append(b, 0, f.now)
	check(t, err)
	check(t, f.AdvanceStart(1))
	check(t, f.mem.SyncDir(testDir)) // The segment's removal reaches the disk.
	check(t, f.openOn(f.mem.PowerCut(nil)))
	got, err := f.Append(b, 0, f.now)
	check(t, err)
	equal(t, "the retry", got, Appended{LogAppendTime: batch.NoTimestamp, Duplicate: true})
}
