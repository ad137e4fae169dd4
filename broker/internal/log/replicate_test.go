package log

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/logchute/logchute/broker/internal/batch"
	"github.com/logchute/logchute/broker/internal/vfs"
)

// placed returns a batch of n records as a leader would have stored it.
func placed(base batch.Offset, n int, epoch batch.LeaderEpoch) batch.Batch {
	b := build(batch.Builder{}, slices.Repeat([]record{{key: "k", value: strings.Repeat("v", 60)}}, n)...)
	b.Assign(base, epoch)
	return b
}

func (f *fixture) replicate(compacted batch.Offset, batches ...batch.Batch) {
	f.t.Helper()
	check(f.t, f.Replicate(slices.Concat(batches...), compacted, f.now))
}

func (f *fixture) wantTail(want string) {
	f.t.Helper()
	equal(f.t, "tail", fmt.Sprint(f.Tail()), want)
}

func (f *fixture) wantOffsets(want string) {
	f.t.Helper()
	var offsets []batch.Offset
	for _, r := range f.all() {
		offsets = append(offsets, r.offset)
	}
	equal(f.t, "offsets", fmt.Sprint(offsets), want)
}

func (f *fixture) countSyncs() *int {
	var n int
	f.disk.Inject(func(op vfs.Op) error {
		if op.Kind == vfs.OpSync || op.Kind == vfs.OpSyncDir {
			n++
		}
		return nil
	})
	return &n
}

func forbidChanges(op vfs.Op) error {
	if op.Mutates() {
		return fmt.Errorf("an unexpected %v", op)
	}
	return nil
}

func TestBatchesThatDoNotContinueTheLogAreRefusedWhole(t *testing.T) {
	for name, bad := range map[string]batch.Batch{
		"a flipped bit":              flip(placed(4, 1, 3)),
		"not a batch":                make(batch.Batch, 100),
		"a repeat":                   placed(2, 2, 3),
		"an overlap":                 placed(3, 2, 3),
		"an older epoch":             placed(4, 1, 2),
		"a gap past compaction":      placed(6, 1, 3),
		"an uncompacted empty batch": placed(4, 2, 3).Emptied(),
		"offsets that overflow":      placed(everything, 2, 3),
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, smallConfig())
			f.replicate(0, placed(0, 2, 3))
			f.disk.Inject(forbidChanges)
			wantErr(t, f.Replicate(slices.Concat(placed(2, 2, 3), bad), 5, f.now), ErrBadReplica)
			f.wantTail("2 3")
		})
	}
}

func TestAPartialBatchAtTheEndIsIgnored(t *testing.T) {
	next := placed(2, 1, 1)
	for n := range next {
		f := newFixture(t, smallConfig())
		f.replicate(0, placed(0, 2, 0), next[:n])
		f.wantTail("2 0")
	}
}

func TestAFollowerRemembersItsLeadersGaps(t *testing.T) {
	const far = 1 << 40 // More than a segment spans.
	f := newFixture(t, smallConfig())
	f.replicate(far, placed(3, 1, 1), placed(9, 1, 4), placed(far, 1, 6))
	f.sync()
	for _, lose := range []string{"", checkpointName} {
		if lose != "" {
			check(t, f.mem.Remove(testDir+"/"+lose))
			check(t, f.mem.SyncDir(testDir))
		}
		check(t, f.openOn(f.mem.PowerCut(nil)))
		f.wantOffsets(fmt.Sprint([]batch.Offset{3, 9, far}))
		equal(t, "compacted offset", f.CompactedOffset(), far)
		equal(t, "end of epoch 1", fmt.Sprint(f.EndOfEpoch(3)), "1 4")
		equal(t, "end of epoch 4", fmt.Sprint(f.EndOfEpoch(4)), "4 10")
	}
}

func TestALostTailIsNotTakenForAGap(t *testing.T) {
	f := newFixture(t, smallConfig())
	f.replicate(100, placed(5, 1, 0))
	f.sync()
	size := f.active().Size
	f.replicate(100, placed(6, 9, 0), placed(15, 9, 0))
	equal(t, "segments", len(f.segments), 2)
	f.edit(f.segmentPath(0), func(b []byte) []byte { return b[:size] })
	check(t, f.openOn(f.mem))
	f.wantTail("6 0")
}

func TestAGapIsDurableEvenIfAKilledProcessFirstToldOfIt(t *testing.T) {
	f := newFixture(t, smallConfig())
	f.fill(1)
	var killed *vfs.Mem
	f.disk.Inject(func(op vfs.Op) error {
		if op.Kind == vfs.OpSync {
			killed = f.mem.Clone()
		}
		return nil
	})
	f.replicate(5, placed(5, 1, 0))
	check(t, f.openOn(killed))
	f.replicate(5, placed(5, 1, 0))
	f.sync()
	check(t, f.openOn(f.mem.PowerCut(nil)))
	f.wantOffsets("[0 5]")
}

func TestCompactionLeavesFollowersWhatProducerStateNeeds(t *testing.T) {
	config := smallConfig()
	config.Compact, config.SegmentBytes = true, 1
	leader, f := newFixture(t, config), newFixture(t, config)
	send := func(to *fixture, sequence batch.Sequence) Appended {
		w := batch.Builder{Codec: batch.Snappy, Producer: &batch.Producer{ID: 1, Sequence: sequence}}
		at, err := to.Append(build(w, record{key: "k", value: "v"}), 0, to.now)
		check(t, err)
		return at
	}
	send(leader, 0)
	leader.put("k", "supersedes it")
	for i := range batch.Sequence(retainedBatches) {
		send(leader, 1+i) // These are never committed.
	}
	check(t, leader.Compact(t.Context(), 2, leader.now))
	for f.EndOffset() < 2 {
		f.replicate(leader.CompactedOffset(), leader.stored(f.EndOffset(), 1))
	}
	f.wantOffsets("[1]")
	equal(t, "a retry is known", send(f, 0).Duplicate, true)
	equal(t, "the next batch's offset", send(f, 1).Base, 2)
}

func TestEpochsAreAnsweredForEmptyAndTrimmedLogs(t *testing.T) {
	f := newFixture(t, smallConfig())
	want := func(answers map[batch.LeaderEpoch]string) {
		t.Helper()
		f.reopen()
		for epoch, answer := range answers {
			equal(t, fmt.Sprint("end of epoch ", epoch), fmt.Sprint(f.EndOfEpoch(epoch)), answer)
		}
	}
	f.wantTail("0 -1")
	want(map[batch.LeaderEpoch]string{3: "3 0"})
	f.replicate(0, placed(0, 2, 1), placed(2, 2, 3), placed(4, 2, 5))
	check(t, f.AdvanceStart(3))
	want(map[batch.LeaderEpoch]string{1: "1 2", 2: "2 2", 4: "3 4", 7: "5 6"})
	check(t, f.AdvanceStart(6))
	want(map[batch.LeaderEpoch]string{3: "3 4", 5: "5 6"})
	f.wantTail("6 5")
	check(t, f.Reset(9, f.now))
	want(map[batch.LeaderEpoch]string{5: "5 9"})
	f.wantTail("9 -1")
	f.replicate(0, placed(8, 3, 7))
	want(map[batch.LeaderEpoch]string{5: "5 9", 7: "7 11"})
	f.wantOffsets("[9 10]")
}

func TestTheCommittedOffsetIsKeptWithoutIOOfItsOwn(t *testing.T) {
	f := newFixture(t, smallConfig())
	f.fill(6)
	f.reopen()
	f.disk.Inject(forbidChanges)
	f.NoteCommitted(4)
	f.NoteCommitted(2)
	check(t, f.Maintain(4, f.now.Add(checkpointAge)))
	f.disk.Inject(nil)
	f.reopen()
	equal(t, "after a close", f.Committed(), 4)

	f.put("k", "never synced")
	f.NoteCommitted(99)
	equal(t, "past the end", f.Committed(), 7)
	check(t, f.openOn(f.mem.PowerCut(nil)))
	equal(t, "after a power cut", f.Committed(), 4)

	check(t, f.Truncate(3, f.now))
	f.fill(3)
	check(t, f.openOn(f.mem.PowerCut(nil)))
	equal(t, "after a truncation", f.Committed(), 3)
}

func TestAReplicaWithNoRecordsCostsNoFileAndNoFsync(t *testing.T) {
	f := newFixture(t, smallConfig())
	syncs := f.countSyncs()
	f.replicate(0)
	f.sync()
	f.NoteCommitted(0)
	check(t, f.Truncate(0, f.now))
	check(t, f.Reset(0, f.now))
	check(t, f.Maintain(0, f.now.Add(checkpointAge)))
	equal(t, "open files", f.mem.OpenFiles(), 0)
	check(t, f.Close())
	equal(t, "fsyncs", *syncs, 0)
}

func TestAFolderOfVersionOneIsRead(t *testing.T) {
	f := newFixture(t, smallConfig())
	f.fill(2)
	f.reopen()
	f.edit(testDir+"/"+metaName, func(b []byte) []byte {
		b[11] = 1
		return binary.BigEndian.AppendUint32(b[:metaSize-4], checksum(0, b[:metaSize-4]))
	})
	f.edit(testDir+"/"+checkpointName, func(b []byte) []byte {
		b[len("logchute checkpoint ")] = '1'
		return b
	})
	check(t, f.openOn(f.mem))
	f.wantOffsets("[0 1]")
}

func FuzzReplicate(f *testing.F) {
	f.Add([]byte(slices.Concat(placed(8, 3, 0), placed(11, 1, 2))), int64(0))
	f.Add([]byte(slices.Concat(placed(12, 1, 1).Emptied(), placed(1<<33, 1, 2))), int64(1<<33))
	f.Fuzz(func(t *testing.T, records []byte, compacted int64) {
		f := newFixture(t, smallConfig())
		check(t, f.Reset(9, f.now))
		if err := f.Replicate(records, batch.Offset(compacted), f.now); err != nil {
			wantErr(t, err, ErrBadReplica)
			f.wantTail("9 -1")
		}
		f.sync()
		want := f.snapshot()
		check(t, f.openOn(f.mem.PowerCut(rand.New(rand.NewPCG(1, 1)))))
		equal(t, "log", f.snapshot(), want)
	})
}
