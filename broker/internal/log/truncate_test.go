package log

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/logchute/logchute/broker/internal/batch"
	"github.com/logchute/logchute/broker/internal/vfs"
)

func TestTruncateEndsTheLogAtAWholeBatch(t *testing.T) {
	for to, want := range map[batch.Offset]string{
		99: "[3, 12) 3", 12: "[3, 12) 3", 11: "[3, 10) 2", 10: "[3, 10) 2", 9: "[3, 6) 1",
		7: "[3, 6) 1", 6: "[3, 6) 1", 5: "[3, 4) 1", 3: "[3, 3) 1", 1: "[1, 1) -1",
	} {
		f := newFixture(t, smallConfig())
		f.replicate(8, placed(0, 4, 1), placed(4, 2, 1), placed(8, 2, 2), placed(10, 2, 3))
		check(t, f.AdvanceStart(3))
		check(t, f.Truncate(to, f.now))
		for range 2 {
			end, epoch := f.Tail()
			equal(t, fmt.Sprint("log truncated to ", to), fmt.Sprintf("[%d, %d) %d", f.StartOffset(), end, epoch), want)
			equal(t, "synced offset", f.SyncedOffset(), end)
			check(t, f.openOn(f.mem.PowerCut(nil)))
		}
		wantErr(t, f.Truncate(-1, f.now), ErrOffsetOutOfRange)
	}
}

func TestTruncateLeavesTheStateOfALogThatNeverWentFurther(t *testing.T) {
	config := smallConfig()
	config.SegmentBytes = 1500
	var batches []batch.Batch
	for i := range 30 {
		w := batch.Builder{Producer: &batch.Producer{
			ID: batch.ProducerID(i % 2), Epoch: batch.ProducerEpoch(i / 20), Sequence: batch.Sequence(i % 20 / 2),
		}}
		b := build(w, record{timestamp: int64(i * 7 % 23), value: "v"})
		b.Assign(batch.Offset(i), batch.LeaderEpoch(i/4))
		batches = append(batches, b)
	}
	for to := 2; to < len(batches); to++ {
		f, want := newFixture(t, config), newFixture(t, config)
		f.replicate(0, batches...)
		f.reopen()
		check(t, f.Truncate(batch.Offset(to), f.now))
		want.replicate(0, batches[:to]...)
		want.active().Cut = true
		var stored [2][]byte
		for i, g := range []*fixture{f, want} {
			g.reopen()
			for _, path := range []string{testDir + "/" + checkpointName, g.active().stem + indexSuffix, g.active().stem + timeIndexSuffix} {
				data, err := vfs.ReadFile(g.mem, path)
				check(t, err)
				stored[i] = append(stored[i], data...)
			}
		}
		equal(t, fmt.Sprint("checkpoint and indexes at ", to), string(stored[0]), string(stored[1]))
	}
}

func TestAProducerResumesWhenTruncationAndRetentionTakeAllItsBatches(t *testing.T) {
	config := smallConfig()
	config.SegmentBytes = 1
	f := newFixture(t, config)
	send := func(sequence batch.Sequence) (Appended, error) {
		return f.Append(build(batch.Builder{Producer: &batch.Producer{ID: 1, Sequence: sequence}}, record{}), 0, f.now)
	}
	for i := range batch.Sequence(9) {
		_, err := send(i)
		check(t, err)
	}
	check(t, f.AdvanceStart(3))
	check(t, f.Truncate(3, f.now))
	f.reopen()
	for _, sequence := range []batch.Sequence{0, 2, 4} {
		_, err := send(sequence)
		wantErr(t, err, ErrOutOfOrderSequence)
	}
	at, err := send(3)
	check(t, err)
	equal(t, "the batch sent again", at, Appended{3, 3, batch.NoTimestamp, false})
}

func TestTruncatedBatchesStayOutOfALogRebuiltFromItsSegments(t *testing.T) {
	f := newFixture(t, smallConfig())
	f.fill(4)
	check(t, f.Truncate(2, f.now))
	f.replicate(0, placed(2, 1, 1))
	f.reopen()
	check(t, f.mem.Remove(testDir+"/"+checkpointName))
	check(t, f.openOn(f.mem))
	f.wantTail("3 1")
}

func TestAFullDiskRefusesATruncationAndChangesNothing(t *testing.T) {
	f := newFixture(t, smallConfig())
	f.fill(7)
	f.disk.Inject(vfs.DiskFull)
	wantErr(t, f.Truncate(2, f.now), ErrDiskFull)
	f.disk.Inject(nil)
	f.fill(1)
	check(t, f.openOn(f.mem.PowerCut(nil)))
	f.wantTail("8 0")
}

func TestTruncationDisturbsNeitherSpansNorBytesInASocket(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	defer listener.Close()
	for _, to := range []batch.Offset{0, 1} {
		f := &fixture{t: t, now: time.UnixMilli(epochMilli)}
		f.Log, err = Open(Options{FS: vfs.OS{}, Dir: t.TempDir() + testDir, Config: DefaultConfig()}, f.now)
		check(t, err)
		f.fill(3)
		want := f.stored(0, 1<<20)
		client, err := net.Dial("tcp", listener.Addr().String())
		check(t, err)
		server, err := listener.Accept()
		check(t, err)
		span, err := f.Read(0, everything, 1<<20, true)
		check(t, err)
		_, err = span.WriteTo(server)
		check(t, err)

		check(t, f.Truncate(to, f.now))
		f.replicate(0, placed(to, 20, 1))
		_, err = span.WriteTo(server)
		span.Close()
		check(t, errors.Join(err, server.Close()))
		got, err := io.ReadAll(client)
		check(t, errors.Join(err, client.Close(), f.Close()))
		equal(t, "both copies arrived intact", bytes.Equal(got, slices.Concat(want, want)), true)
	}
}

// during runs start in the first operation that matches, and goes on with that
// operation once ready says so.
func (f *fixture) during(kind vfs.OpKind, start func(), ready func() bool) {
	var started atomic.Bool
	f.disk.Inject(func(op vfs.Op) error {
		if op.Kind == kind && !started.Swap(true) {
			for start(); !ready(); {
				runtime.Gosched()
			}
		}
		return nil
	})
}

func TestASyncInFlightDoesNotCoverWhatFollowsATruncation(t *testing.T) {
	f := newFixture(t, smallConfig())
	f.fill(1)
	f.replicate(0, placed(1, 5, 0))
	var wg sync.WaitGroup
	f.during(vfs.OpSync, func() {
		wg.Go(func() {
			if err := errors.Join(f.Truncate(1, f.now), f.Replicate(placed(1, 2, 1), 0, f.now)); err != nil {
				t.Error(err)
			}
		})
	}, func() bool {
		free := f.checkpointMu.TryLock()
		if free {
			f.checkpointMu.Unlock()
		}
		return !free
	})
	f.sync()
	wg.Wait()
	f.wantTail("3 1")
	equal(t, "synced offset", f.SyncedOffset(), 1)
	check(t, f.openOn(f.mem.PowerCut(nil)))
	f.wantTail("1 0")
}

func TestACompactionGivesWayToATruncation(t *testing.T) {
	config := smallConfig()
	config.Compact = true
	f := newFixture(t, config)
	f.fill(12)
	var wg sync.WaitGroup
	f.during(vfs.OpRead, func() {
		wg.Go(func() {
			if err := f.Truncate(11, f.now); err != nil {
				t.Error(err)
			}
		})
	}, f.truncating.Load)
	check(t, f.Compact(t.Context(), 11, f.now))
	wg.Wait()
	equal(t, "records", len(f.all()), 11)
	check(t, f.Compact(t.Context(), 11, f.now))
	f.wantOffsets("[9 10]")
}

func TestACompactionGivesWayToANewStart(t *testing.T) {
	config := smallConfig()
	config.Compact = true
	f := newFixture(t, config)
	f.fill(12)
	var wg sync.WaitGroup
	f.during(vfs.OpRead, func() {
		wg.Go(func() {
			if err := f.AdvanceStart(1); err != nil {
				t.Error(err)
			}
		})
	}, f.truncating.Load)
	check(t, f.Compact(t.Context(), 12, f.now))
	wg.Wait()
	equal(t, "records", len(f.all()), 11)
}

func TestSyncsThatWaitTogetherShareOneFsync(t *testing.T) {
	f := newFixture(t, DefaultConfig())
	f.fill(1)
	f.put("k", "first")
	var (
		wg     sync.WaitGroup
		fsyncs atomic.Int64
	)
	f.disk.Inject(func(op vfs.Op) error {
		if op.Kind != vfs.OpSync {
			return nil
		}
		if fsyncs.Add(1) == 1 {
			for range 20 {
				f.put("k", "waits")
			}
			for range 20 {
				wg.Go(func() {
					if synced, err := f.Sync(); err != nil || synced != 22 {
						t.Errorf("synced to %d with error %v", synced, err)
					}
				})
			}
		}
		return nil
	})
	f.sync()
	wg.Wait()
	equal(t, "fsyncs", fsyncs.Load(), 2)
}

func TestTruncationRunsBesideEverythingElse(t *testing.T) {
	config := smallConfig()
	config.Compact, config.RetentionBytes = true, 2000
	f := newFixture(t, config)
	var (
		wg   sync.WaitGroup
		stop atomic.Bool
	)
	for _, work := range []func() error{
		func() error { _, err := f.Sync(); return err },
		func() error { return f.Compact(t.Context(), f.Committed(), f.now) },
		func() error { return f.Maintain(f.Committed(), f.now) },
		func() error {
			span, err := f.Read(f.Committed(), everything, 1<<20, true)
			if err != nil {
				return err
			}
			defer span.Close()
			data, err := span.AppendTo(nil)
			for _, damage := range batch.All(data) {
				err = errors.Join(err, damage)
			}
			return err
		},
	} {
		wg.Go(func() {
			for ; !stop.Load(); runtime.Gosched() {
				if err := work(); err != nil && !errors.Is(err, ErrOffsetOutOfRange) {
					t.Error(err)
					return
				}
			}
		})
	}
	defer wg.Wait()
	defer stop.Store(true)
	for i := range batch.Offset(100) {
		for range 4 {
			f.put(fmt.Sprint(i%7), strings.Repeat("v", 120))
		}
		check(t, f.Truncate(2*i+2, f.now))
		f.NoteCommitted(2*i + 2)
		f.put("k", "doomed")
		synced := f.SyncedOffset()
		end := f.recovered(f.mem.PowerCut(nil), nil).EndOffset()
		equal(t, fmt.Sprintf("an end of %d covers the synced offset, %d", end, synced), end >= synced && end <= 2*i+3, true)
		check(t, f.Truncate(2*i+2, f.now))
	}
}

func TestAFinishedTruncationIsNotRepeatedOverLaterChanges(t *testing.T) {
	f := newFixture(t, smallConfig())
	f.fill(12)
	var killed *vfs.Mem // just before the truncation's last operation
	f.disk.Inject(func(vfs.Op) error { killed = f.mem.Clone(); return nil })
	check(t, f.Truncate(11, f.now))
	f.disk.Inject(nil)
	for _, g := range []*fixture{f, f.recovered(killed, nil)} {
		g.disk.Inject(vfs.DiskFull) // No checkpoint is written, which would sync the folder.
		check(t, g.AdvanceStart(7))
		equal(t, "start", g.recovered(g.mem.PowerCut(nil), nil).StartOffset(), 7)
	}
}

func TestTruncatingToTheHighWatermarkOfACompactedLogEndsThere(t *testing.T) {
	config := smallConfig()
	config.Compact, config.SegmentBytes, config.TombstoneRetention = true, 1, 0
	f := newFixture(t, config)
	f.put("a", "1")
	f.put("b", "")
	f.put("c", "never committed")
	for range 2 {
		check(t, f.Compact(t.Context(), 2, f.now))
	}
	check(t, f.Truncate(2, f.now))
	f.wantTail("2 0")
}
