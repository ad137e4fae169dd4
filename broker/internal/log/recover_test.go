package log

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/logchute/logchute/broker/internal/batch"
	"github.com/logchute/logchute/broker/internal/vfs"
)

func flip(b []byte) []byte { b[len(b)-9] ^= 1; return b }

func TestDamageToSyncedDataIsNamedAndNothingIsChanged(t *testing.T) {
	const first, middle, last = "00000000000000000000.log", "00000000000000000005.log", "00000000000000000010.log"
	halve := func(b []byte) []byte { return b[:len(b)/2] }
	for _, c := range []struct {
		name, file string
		closed     bool
		change     func([]byte) []byte // nil removes the file
	}{
		{"flipped bit in the last batch", last, false, flip},
		{"flipped bit in a sealed segment", middle, false, flip},
		{"cut between batches", last, false, halve},
		{"cut between batches", last, true, halve},
		{"cut inside a batch", first, false, halve},
		{"missing segment", first, false, nil},
		{"missing segment", middle, false, nil},
		{"missing segment", middle, true, nil},
		{"missing segment", last, true, nil},
		{"missing meta file", metaName, true, nil},
		{"damaged meta file", metaName, false, flip},
		{"damaged checkpoint", checkpointName, true, flip},
	} {
		t.Run(fmt.Sprint(c.name, " ", c.file, " closed=", c.closed), func(t *testing.T) {
			f, path := newFixture(t, smallConfig()), testDir+"/"+c.file
			f.fill(12)
			if c.closed {
				f.reopen()
			}
			if c.change == nil {
				check(t, f.mem.Remove(path))
			} else {
				f.edit(path, c.change)
			}
			err := f.openWith(f.mem, func(op vfs.Op) error {
				equal(t, fmt.Sprint("a change by ", op), op.Mutates(), false)
				return nil
			})
			damage, ok := errors.AsType[*CorruptionError](err)
			equal(t, fmt.Sprint("corruption in ", err), ok, true)
			equal(t, "damaged file", damage.Path, path)
		})
	}
}

func TestATornTailIsTruncatedAndLogged(t *testing.T) {
	f := newFixture(t, smallConfig())
	f.fill(2)
	size := totalSize(f.segments)
	f.put("k", "never synced")
	f.edit(f.segmentPath(0), flip)
	var logged bytes.Buffer
	f.opts.Logger = slog.New(slog.NewTextHandler(&logged, nil))
	check(t, f.openOn(f.mem))
	got, err := f.mem.Size(f.segmentPath(0))
	check(t, err)
	equal(t, "file size", got, size)
	equal(t, "records", len(f.all()), 2)
	equal(t, "a warning", strings.Contains(logged.String(), "torn tail"), true)
}

func TestOpeningScansOnlyWhatFollowsTheCheckpoint(t *testing.T) {
	f := newFixture(t, smallConfig())
	f.fill(50)
	check(t, f.Maintain(everything, f.now.Add(checkpointAge)))
	f.fill(1)
	for _, want := range [][]string{{f.segmentPath(50)}, nil} { // After a kill, then after a close.
		var read []string
		check(t, f.openWith(f.mem, func(op vfs.Op) error {
			if op.Mutates() || op.Kind == vfs.OpRead && strings.HasSuffix(op.Path, logSuffix) {
				read = append(read, op.Path)
			}
			return nil
		}))
		equal(t, "files touched", fmt.Sprint(read), fmt.Sprint(want))
		check(t, f.Close())
	}
}

func TestIndexesAndTheCheckpointAreRebuilt(t *testing.T) {
	f := newFixture(t, smallConfig())
	f.fill(12)
	f.reopen()
	stem := f.newSegment(0).stem
	index, err := vfs.ReadFile(f.mem, f.segmentPath(0))
	check(t, err)
	size := uint64(len(index) / 5)
	want := binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, 2<<32|2*size), 4<<32|4*size)
	check(t, vfs.WriteFile(f.mem, stem+indexSuffix, bytes.Repeat([]byte{1}, 16)))
	equal(t, "records", len(f.scan(3, everything, 1)), 9)
	check(t, f.Close())
	index, err = vfs.ReadFile(f.mem, stem+indexSuffix)
	check(t, err)
	equal(t, "index", string(index), string(want))

	check(t, f.mem.Remove(testDir+"/"+checkpointName))
	check(t, f.openOn(f.mem))
	equal(t, "records", len(f.all()), 12)
}

func TestAnotherTopicAndANewerFormatAreRefused(t *testing.T) {
	f := newFixture(t, smallConfig())
	f.fill(1)
	f.opts.TopicID[0]++
	wantErr(t, f.openOn(f.mem), ErrWrongTopic)
	f.edit(testDir+"/"+metaName, func(b []byte) []byte {
		b[11]++
		return binary.BigEndian.AppendUint32(b[:metaSize-4], checksum(0, b[:metaSize-4]))
	})
	wantErr(t, f.openOn(f.mem), ErrNewerFormat)
}

func TestAFailedFsyncTakesTheLogOfflineUntilItIsRecovered(t *testing.T) {
	f := newFixture(t, smallConfig())
	f.fill(1)
	f.put("k", "doubtful")
	f.disk.Inject(vfs.FailSyncs)
	_, err := f.Sync()
	wantErr(t, err, ErrOffline)
	f.mem.FailWriteback()
	f.disk.Inject(nil)
	_, err = f.Sync()
	wantErr(t, err, ErrOffline)
	wantErr(t, f.tryPut("k", "v"), ErrOffline)
	equal(t, "synced offset", f.SyncedOffset(), 1)

	check(t, f.openOn(f.mem))
	equal(t, "synced offset", f.SyncedOffset(), 2)
	check(t, f.openOn(f.mem.PowerCut(nil)))
	equal(t, "records", len(f.all()), 2)
}

func TestAFullDiskRefusesWritesButServesReadsAndRetention(t *testing.T) {
	f := newFixture(t, smallConfig())
	f.fill(7)
	f.disk.Inject(vfs.DiskFull)
	wantErr(t, f.tryPut("k", "refused"), ErrDiskFull)
	size, err := f.mem.Size(f.segmentPath(5))
	check(t, err)
	equal(t, "active file's size", size, f.active().Size)
	equal(t, "records", len(f.all()), 7)

	wantErr(t, f.Maintain(5, f.now.Add(8*24*time.Hour)), ErrDiskFull) // Only the checkpoint fails.
	_, err = f.mem.Size(f.segmentPath(0))
	equal(t, "first segment is gone", err != nil, true)
	f.disk.Inject(nil)
	f.fill(1)
	check(t, f.openOn(f.mem.PowerCut(nil)))
	equal(t, "range", [2]batch.Offset{f.StartOffset(), f.EndOffset()}, [2]batch.Offset{5, 8})
}

func FuzzOpenDamagedSegment(f *testing.F) {
	f.Add(uint16(8), []byte{0x7f, 0xff}, false)
	f.Add(uint16(7), []byte{3}, false)
	f.Add(uint16(500), []byte{}, true)
	f.Add(uint16(700), []byte("junk"), true)
	f.Fuzz(func(t *testing.T, pos uint16, junk []byte, cut bool) {
		f := newFixture(t, smallConfig())
		f.fill(3)
		f.put("k", "unsynced")
		want := f.all()
		f.edit(f.segmentPath(0), func(b []byte) []byte {
			at := int(pos) % len(b)
			if cut {
				return append(b[:at], junk...)
			}
			copy(b[at:], junk)
			return b
		})
		if err := f.openOn(f.mem); err != nil {
			_, ok := errors.AsType[*CorruptionError](err)
			equal(t, fmt.Sprint("corruption in ", err), ok, true)
		} else if got := f.all(); len(got) < 3 || !slices.Equal(got[:3], want[:3]) {
			t.Fatalf("opened with %v, want %v", got, want)
		}
	})
}

// No checksum covers a batch's offset, and a wrong one would supersede later records.
func TestCompactionStopsAtADamagedOffset(t *testing.T) {
	config := smallConfig()
	config.Compact = true
	f := newFixture(t, config)
	f.fill(12)
	f.reopen()
	f.edit(f.segmentPath(0), func(b []byte) []byte {
		batch.Batch(b).Assign(64, 0)
		return b
	})
	size := totalSize(f.segments)
	err := f.Compact(t.Context(), everything, f.now)
	if damage, ok := errors.AsType[*CorruptionError](err); !ok || damage.Path != f.segmentPath(0) {
		t.Fatalf("got %v, want the damaged file named", err)
	}
	equal(t, "size", totalSize(f.segments), size)
}
