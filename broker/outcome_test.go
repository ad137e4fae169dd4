package broker

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/logchute/logchute/broker/internal/vfs"
)

func TestProduceWhoseFsyncFailsHasAnUnknownOutcome(t *testing.T) {
	r := newFaultyRig(t)
	r.createTopic("t", 1)
	r.write("t", "a")
	r.disk.Inject(vfs.FailSyncs)
	r.code("appended", r.produce("t", batchOf(nil, "b")).ErrorCode, kerr.RequestTimedOut)
	r.code("refused", r.produce("t", batchOf(nil, "c")).ErrorCode, kerr.KafkaStorageError)
}

func TestTransactionalBatchIsRefusedWithoutATransactionalID(t *testing.T) {
	r := newRig(t)
	r.createTopic("t", 1)
	b := batchOf(r.newProducer(), "v")
	b[22] |= 0x10
	binary.BigEndian.PutUint32(b[17:], crc32.Checksum(b[21:], crc32.MakeTable(crc32.Castagnoli)))
	r.code("produce", r.produce("t", b).ErrorCode, kerr.InvalidTxnState)
}

func TestMetadataRestoredFromABackupGivesNoProducerIDTwice(t *testing.T) {
	r := newRig(t)
	r.createTopic("t", 1)
	r.stop()
	raft, backup := filepath.Join(r.cfg.DataDir, "raft"), t.TempDir()
	r.ok(os.CopyFS(backup, os.DirFS(raft)))
	r.start()
	r.code("produce", r.produce("t", batchOf(r.newProducer(), "a")).ErrorCode, nil)
	r.stop()
	r.ok(os.RemoveAll(raft))
	r.ok(os.CopyFS(raft, os.DirFS(backup)))
	r.start()
	r.code("produce", r.produce("t", batchOf(r.newProducer(), "b")).ErrorCode, nil)
	r.equal("records", r.values("t"), "[a b]")
}

func TestProducerIDsAreNotGivenAgainAfterARestart(t *testing.T) {
	r := newRig(t)
	before := r.newProducer().ID
	r.restart()
	if after := r.newProducer().ID; after <= before {
		t.Fatalf("id %d came after %d", after, before)
	}
}

func TestProducerCarriesOnIntoARecreatedTopic(t *testing.T) {
	r := newRig(t)
	r.createTopic("t", 1)
	p := r.newProducer()
	r.code("produce", r.produce("t", batchOf(p, "a")).ErrorCode, nil)
	r.deleteTopic("t")
	r.createTopic("t", 1)
	r.code("old sequence", r.produce("t", batchOf(p, "b")).ErrorCode, kerr.UnknownProducerID)
	p.Epoch, p.Sequence = 1, 0
	r.code("new epoch", r.produce("t", batchOf(p, "b")).ErrorCode, nil)
	r.equal("records", r.values("t"), "[b]")
}

func TestAbandonedFetchesLeaveNoFileOpen(t *testing.T) {
	r := newFaultyRig(t)
	r.createTopic("t", 1)
	for range 20 {
		r.write("t", string(make([]byte, 900<<10)))
	}
	for i := range 20 {
		w, req := r.dial(), fetchRequest("t", 19, time.Minute)
		if i%2 == 0 {
			req.MinBytes = 1 << 30 // parks with a span in hand
		}
		for range 10 {
			w.send(req)
		}
		r.fetch("t", 0)
		w.Close()
	}
	r.stop()
	r.equal("open files", r.mem.OpenFiles(), 0)
}

func TestOneWrongBitInTheMetadataStopsTheBrokerFromStarting(t *testing.T) {
	r := newRig(t)
	r.createTopic("t", 1, "retention.ms=800000000")
	r.stop()
	path := filepath.Join(r.cfg.DataDir, "raft", "raft.db")
	data, err := os.ReadFile(path)
	r.ok(err)
	r.ok(os.WriteFile(path, bytes.ReplaceAll(data, []byte("800000000"), []byte("000000000")), 0o600))
	if _, err := start(r.ctx, r.cfg, r.fs); err == nil || !strings.Contains(err.Error(), "checksum") {
		t.Fatalf("got %v; want an error about the checksum", err)
	}
}
