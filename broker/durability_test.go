package broker

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/logchute/logchute/broker/internal/batch"
	"github.com/logchute/logchute/broker/internal/vfs"
)

// faultyRig keeps its partitions on a disk in memory that can be made to fail.
type faultyRig struct {
	*rig
	mem  *vfs.Mem
	disk *vfs.Faulty
}

func newFaultyRig(t *testing.T, settings ...string) *faultyRig {
	t.Helper()
	mem := vfs.NewMem()
	disk := vfs.NewFaulty(mem)
	return &faultyRig{rig: newRigOn(t, disk, settings...), mem: mem, disk: disk}
}

// rebootWith starts the broker again on what a crash left of its disk.
func (r *faultyRig) rebootWith(left *vfs.Mem) {
	r.t.Helper()
	_ = r.Close() // whatever this does, it does to the old disk
	r.mem, r.disk = left, vfs.NewFaulty(left)
	r.fs = r.disk
	r.start()
}

// holdSyncs blocks every fsync of a segment until release, and counts them.
func (r *faultyRig) holdSyncs() (syncs *atomic.Int32, release func()) {
	syncs, held := new(atomic.Int32), make(chan struct{})
	r.disk.Inject(func(op vfs.Op) error {
		if op.Kind == vfs.OpSync && strings.HasSuffix(op.Path, ".log") {
			syncs.Add(1)
			<-held
		}
		return nil
	})
	release = sync.OnceFunc(func() { close(held) })
	r.t.Cleanup(release)
	return syncs, release
}

func (r *faultyRig) segment(topic string) string {
	return filepath.Join(r.cfg.DataDir, topic+"-0", "00000000000000000000.log")
}

func TestNothingIsAcknowledgedOrShownBeforeItIsSynced(t *testing.T) {
	r := newFaultyRig(t)
	r.createTopic("t", 1)
	_, release := r.holdSyncs()
	b := batchOf(r.newProducer(), "v")

	// The second is a retry, which must wait just as the first does.
	for _, acks := range []int16{1, -1} {
		req := produceRequest("t", acks, b)
		req.TimeoutMillis = 20
		got := producedTo(r.call(req))
		r.code("produce", got.ErrorCode, kerr.RequestTimedOut)
		r.equal("offset", got.BaseOffset, -1)
	}
	r.equal("records", r.values("t"), "[]")
	r.equal("latest, by time and greatest", []int64{r.listOffset("t", -1).Offset, r.listOffset("t", 0).Offset, r.listOffset("t", -3).Offset}, "[0 -1 -1]")

	release()
	r.equal("offset of the last retry", r.produce("t", b).BaseOffset, 0)
	r.equal("records", r.values("t"), "[v]")
}

func TestPipelinedProducesShareAnFsync(t *testing.T) {
	r := newFaultyRig(t)
	r.createTopic("t", 1)
	syncs, release := r.holdSyncs()
	b := batchOf(nil, "v")
	req, w := produceRequest("t", -1, b), r.dial()
	const count = 20
	for range count {
		w.send(req)
	}
	r.eventually("all are appended", func() bool {
		size, err := r.mem.Size(r.segment("t"))
		return err == nil && size == int64(count*len(b))
	})
	release()
	for i := range count {
		r.equal("offset", producedTo(w.receive(req)).BaseOffset, i)
	}
	// One that was held, one for the rest, and one if the last append was just ending.
	if n := syncs.Load(); n > 3 {
		t.Fatalf("%d fsyncs for %d requests", n, count)
	}
}

func TestNoFsyncAcknowledgesWithoutTheDiskAndSyncsOnClose(t *testing.T) {
	r := newFaultyRig(t)
	r.cfg.NoFsync = true
	r.restart()
	r.createTopic("t", 1)
	syncs, release := r.holdSyncs()
	r.write("t", "a", "b")
	r.equal("records", r.values("t"), "[a b]")
	r.equal("fsyncs", syncs.Load(), 0)

	release()
	r.stop()
	r.rebootWith(r.mem.PowerCut(nil))
	r.equal("records", r.values("t"), "[a b]")
}

// A producer keeps five requests in flight, power fails before a random disk
// operation, and the producer sends again whatever had not been acknowledged.
func TestPowerCutsLoseAndRepeatNothingAcknowledged(t *testing.T) {
	rounds := 15
	if os.Getenv("LOGCHUTE_SOAK") != "" {
		rounds = 300
	}
	seed := rand.Uint64()
	t.Log("seed", seed)
	rng := rand.New(rand.NewPCG(seed, 0))

	r := newFaultyRig(t, "log.segment.bytes=1024")
	r.createTopic("t", 1)
	producer := r.newProducer()
	var values []string
	var reqs []*kmsg.ProduceRequest
	acknowledged := 0
	for range rounds {
		var left atomic.Pointer[vfs.Mem]
		var countdown atomic.Int32
		countdown.Store(1 + rng.Int32N(40))
		mem, survivors := r.mem, rand.New(rand.NewPCG(rng.Uint64(), 0))
		r.disk.Inject(func(op vfs.Op) error {
			if op.Mutates() && countdown.Add(-1) == 0 {
				left.Store(mem.PowerCut(survivors))
			}
			if op.Mutates() && countdown.Load() <= 0 {
				return syscall.EIO
			}
			return nil
		})

		w := r.dial()
		for sent := acknowledged; ; acknowledged++ {
			for ; sent < acknowledged+5; sent++ {
				if sent == len(reqs) {
					values = append(values, fmt.Sprintf("%0100d", sent))
					reqs = append(reqs, produceRequest("t", -1, batchOf(producer, values[sent])))
				}
				w.send(reqs[sent])
			}
			got := producedTo(w.receive(reqs[acknowledged]))
			if got.ErrorCode != 0 {
				if got.ErrorCode != kerr.RequestTimedOut.Code {
					r.code("produce", got.ErrorCode, kerr.KafkaStorageError)
				}
				break
			}
			r.equal("offset", got.BaseOffset, acknowledged)
		}
		r.eventually("the power is off", func() bool { return left.Load() != nil })
		r.rebootWith(left.Load())

		got := r.values("t")
		if len(got) < acknowledged || len(got) > len(values) || !slices.Equal(got, values[:len(got)]) {
			t.Fatalf("%d records were acknowledged, and the log has %d: %q", acknowledged, len(got), got)
		}
	}
}

func TestRecordsLeftUnsyncedByAKillAreSyncedBeforeTheyAreShown(t *testing.T) {
	r := newFaultyRig(t)
	r.createTopic("t", 1)
	syncs, release := r.holdSyncs()
	r.dial().send(produceRequest("t", -1, batchOf(nil, "v")))
	r.eventually("the record is written", func() bool { return syncs.Load() == 1 })
	killed := r.mem.Clone()
	release()

	r.rebootWith(killed)
	r.equal("after the kill", r.values("t"), "[v]")
	r.rebootWith(r.mem.PowerCut(nil))
	r.equal("after the power cut", r.values("t"), "[v]")
}

func TestFailedFsyncTakesOnlyItsPartitionOffline(t *testing.T) {
	r := newFaultyRig(t)
	r.createTopic("t", 1)
	r.createTopic("other", 1)
	r.write("t", "kept")
	poll := fetchRequest("t", 1, 0)
	w := r.park(poll)

	r.disk.Inject(vfs.FailSyncs)
	got := r.produce("t", batchOf(nil, "unknown"))
	r.code("produce", got.ErrorCode, kerr.RequestTimedOut)
	r.equal("offset", got.BaseOffset, -1)
	r.code("the parked fetch", fetchedFrom(w.receive(poll)).ErrorCode, kerr.KafkaStorageError)
	r.logged("partition is offline")

	r.mem.FailWriteback()
	r.disk.Inject(nil)
	r.code("produce once the disk seems well", r.produce("t", batchOf(nil, "refused")).ErrorCode, kerr.KafkaStorageError)
	r.equal("offline replicas", r.describe("t").Partitions[0].OfflineReplicas, "[1]")
	r.write("other", "v")

	_ = r.Close() // may report the failed log
	r.rebootWith(r.mem.PowerCut(nil))
	r.equal("records", r.values("t"), "[kept]")
}

func TestFullDiskRefusesWritesServesReadsAndRecovers(t *testing.T) {
	r := newFaultyRig(t)
	r.createTopic("t", 1)
	producer := r.newProducer()
	r.produce("t", batchOf(producer, "a"))

	r.disk.Inject(vfs.DiskFull)
	second := batchOf(producer, "b")
	got := r.produce("t", second)
	r.code("produce", got.ErrorCode, kerr.KafkaStorageError)
	if !strings.Contains(*got.ErrorMessage, "disk is full") {
		t.Fatal(*got.ErrorMessage)
	}
	r.logged("disk is full")
	r.equal("records", r.values("t"), "[a]")
	r.code("create a topic", r.tryCreateTopic("later", 1).ErrorCode, kerr.KafkaStorageError)

	r.disk.Inject(nil)
	r.equal("offset of the retry", r.produce("t", second).BaseOffset, 1)
	r.eventually("the new topic is online", func() bool { return r.produce("later", batchOf(nil, "v")).ErrorCode == 0 })
	r.rebootWith(r.mem.PowerCut(nil))
	r.equal("records", r.values("t"), "[a b]")
}

func TestDamagedLogIsOfflineAndUntouched(t *testing.T) {
	r := newFaultyRig(t)
	r.createTopic("t", 1)
	r.createTopic("other", 1)
	r.write("t", "a", "b", "c")
	r.write("other", "v")
	r.stop()

	whole, err := vfs.ReadFile(r.mem, r.segment("t"))
	r.ok(err)
	damaged := whole[:len(whole)-batch.HeaderSize]
	r.ok(vfs.WriteFile(r.mem, r.segment("t"), damaged))
	r.start()
	r.code("fetch", r.fetch("t", 0).ErrorCode, kerr.KafkaStorageError)
	r.code("produce", r.produce("t", batchOf(nil, "d")).ErrorCode, kerr.KafkaStorageError)
	r.logged("partition is offline")
	r.equal("the other topic", r.values("other"), "[v]")

	r.stop()
	after, err := vfs.ReadFile(r.mem, r.segment("t"))
	r.ok(err)
	r.equal("the segment", after, damaged)
}

func TestVanishedFolderIsNotMadeAgain(t *testing.T) {
	r := newRig(t)
	r.createTopic("t", 1)
	r.write("t", "v")
	r.stop()
	folder, away := filepath.Join(r.cfg.DataDir, "t-0"), filepath.Join(t.TempDir(), "t-0")
	r.ok(os.Rename(folder, away))

	r.start()
	r.code("produce", r.produce("t", batchOf(nil, "w")).ErrorCode, kerr.KafkaStorageError)
	r.logged("has vanished")
	r.stop()
	r.ok(os.Rename(away, folder))
	r.start()
	r.equal("records", r.values("t"), "[v]")
}

func TestFolderThatTheMetadataDoesNotKnowIsNeitherUsedNorRemoved(t *testing.T) {
	other := newRig(t)
	other.createTopic("t", 1)
	other.write("t", "theirs")
	other.stop()

	r := newRig(t)
	r.stop()
	theirs, here := filepath.Join(other.cfg.DataDir, "t-0"), filepath.Join(r.cfg.DataDir, "t-0")
	r.ok(os.Rename(theirs, here))
	r.start()
	r.logged("belongs to no topic")
	r.code("create", r.tryCreateTopic("t", 1).ErrorCode, kerr.KafkaStorageError)
	r.code("fetch", r.fetch("t", 0).ErrorCode, kerr.KafkaStorageError)
	r.logged("is in the way")
	r.deleteTopic("t")
	r.stop()

	r.ok(os.Rename(here, theirs))
	other.start()
	other.equal("records", other.values("t"), "[theirs]")
}

// The disk stops at each operation in turn while a topic is deleted and made
// again, and the metadata, on another disk, goes on without it.
func TestPowerCutBetweenMetadataAndFoldersIsFinishedAtTheNextStart(t *testing.T) {
	r := newFaultyRig(t)
	r.createTopic("t", 1)
	for step := int32(0); ; step++ {
		r.write("t", "old")
		var ops atomic.Int32
		r.disk.Inject(func(op vfs.Op) error {
			if op.Mutates() && ops.Add(1) > step {
				return syscall.EIO
			}
			return nil
		})
		r.deleteTopic("t")
		r.tryCreateTopic("t", 1)
		finished := ops.Load() <= step

		r.rebootWith(r.mem.PowerCut(rand.New(rand.NewPCG(uint64(step), 0))))
		r.equal(fmt.Sprint("records after a cut at step ", step), r.values("t"), "[]")
		if finished {
			return
		}
	}
}
