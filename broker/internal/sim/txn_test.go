package sim

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/logchute/logchute/broker/internal/batch"
	"github.com/logchute/logchute/broker/internal/controller"
	"github.com/logchute/logchute/broker/internal/meta"
	"github.com/logchute/logchute/broker/internal/partition"
	"github.com/logchute/logchute/broker/internal/txn"
)

// txnHistory is what transactional clients have asked for and been told. Each
// transaction writes its name to every one of txnTargets.
type txnHistory struct {
	*world
	coordinators map[*process]*txnCoordinator
	lastSpare    batch.ProducerID
	begun        int
	// commits has the transactions that asked to commit, and whether that was acknowledged.
	commits map[string]bool
	readers []*txnReader
}

// txnReader reads one partition with read_committed.
type txnReader struct {
	index int32
	next  batch.Offset
	seen  map[string]int64
}

func (w *world) startTransactions() *txnHistory {
	h := &txnHistory{world: w, coordinators: map[*process]*txnCoordinator{}, commits: map[string]bool{}}
	w.must(w.quorum.decide(controller.Request{CreateTopic: &controller.NewTopic{
		ID: txnTopicID, Name: txnTopic, Partitions: 1 + int32(len(txnTargets)), Replicas: controller.Default,
	}}))
	for _, target := range txnTargets {
		r := &txnReader{index: target.Index, seen: map[string]int64{}}
		h.readers = append(h.readers, r)
		w.every(100*time.Millisecond, func() bool { h.read(r, pick(w, w.brokers)); return true })
	}
	w.every(200*time.Millisecond, func() bool {
		for _, b := range w.brokers {
			if b.serves() && h.coordinator(b.process) != nil {
				h.coordinator(b.process).flush()
			}
		}
		return true
	})
	for i := range 3 {
		h.start(fmt.Sprint("app-", i), txn.Nobody())
	}
	return h
}

func always() bool { return true }

// ask has a client's request served, with a fresh producer id for each try.
func (h *txnHistory) ask(req func(spare batch.ProducerID) txn.Request, then func(txn.Producer, error)) {
	var told txn.Producer
	h.persist(always, func(answered func(error)) {
		var reply txn.Reply
		h.lastSpare++
		body := req(h.lastSpare)
		h.call(pick(h.world, h.brokers).id, 0, func(p *process, answer func(error)) {
			h.serve(p, body, func(_ *txnCoordinator, r txn.Reply, err error) { reply = r; answer(err) })
		}, func(err error) { told = reply.Producer; answered(err) })
	}, func(err error) { then(told, err) })
}

// start begins a life of a client, or has one recover from an error.
func (h *txnHistory) start(id string, was txn.Producer) {
	if h.healed {
		return
	}
	timeout := pick(h.world, []time.Duration{2 * time.Second, 8 * time.Second})
	h.ask(func(spare batch.ProducerID) txn.Request {
		return txn.Init{ID: id, Timeout: timeout, Producer: was, Spare: spare}
	}, func(p txn.Producer, err error) {
		if err != nil {
			h.start(id, txn.Nobody())
		} else {
			h.transact(id, p)
		}
	})
}

// transact runs one transaction, and then the next. Some are aborted with their
// writes in flight, some are abandoned, and some race with a successor.
func (h *txnHistory) transact(id string, p txn.Producer) {
	if h.healed {
		return
	}
	h.begun++
	name, ended, zombie := fmt.Sprint(id, "#", h.begun), false, h.chance(0.05)
	end := func(commit bool) {
		if ended {
			return
		}
		if ended = true; commit {
			h.commits[name] = false
		}
		h.log("%s of %v ends: commit %v", name, p, commit)
		h.ask(func(spare batch.ProducerID) txn.Request {
			return txn.End{ID: id, Producer: p, Commit: commit, Bump: true, Spare: spare}
		}, func(next txn.Producer, err error) {
			if err == nil && commit {
				h.commits[name] = true
				h.observed["commits"]++
			}
			switch {
			case zombie:
			case err != nil:
				h.observed["refusals"]++
				h.start(id, p)
			default:
				h.transact(id, next)
			}
		})
	}
	unwritten := len(txnTargets)
	for _, target := range txnTargets {
		h.persist(func() bool { return !ended }, func(answered func(error)) {
			w := batch.Builder{Producer: &batch.Producer{ID: p.ID, Epoch: p.Epoch}, Transactional: true}
			w.Add(h.clock().UnixMilli(), nil, []byte(name))
			h.call(pick(h.world, h.brokers).id, target.Index, func(at *process, answer func(error)) {
				h.produce(at, txn.Add{ID: id, Producer: p, Partitions: []txn.Partition{target}}, w.Build(), answer)
			}, answered)
		}, func(err error) {
			if unwritten--; err != nil || unwritten == 0 {
				end(err == nil && h.chance(0.8))
			}
		})
	}
	switch soon := h.upTo(8*h.network.latency + 50*time.Millisecond); {
	case zombie:
		h.after(soon, func() { ended = ended || h.chance(0.5) })
		h.after(soon+h.upTo(pick(h.world, []time.Duration{soon, 4 * time.Second})), func() { h.start(id, txn.Nobody()) })
	case h.chance(0.15):
		h.after(soon, func() { end(false) })
	}
}

func (w *world) bytes(got partition.Fetched) []byte {
	defer got.Records.Close()
	data, err := got.Records.AppendTo(nil)
	w.must(err)
	return data
}

// read fetches once, leaves the filtering to franz-go, and reports whether it is at the end.
func (h *txnHistory) read(r *txnReader, b *broker) (atEnd bool) {
	if !b.serves() || b.process.txnReplica(r.index) == nil {
		return false
	}
	part := b.process.txnReplica(r.index)
	got, err := part.Fetch(partition.Fetch{
		LeaderEpoch: batch.NoLeaderEpoch, Offset: r.next, MaxBytes: h.rng.IntN(2000), AtLeastOne: true, Isolation: partition.ReadCommitted,
	})
	if err != nil {
		return false
	}
	resp := &kmsg.FetchResponseTopicPartition{RecordBatches: h.bytes(got)}
	for _, t := range got.Aborted {
		resp.AbortedTransactions = append(resp.AbortedTransactions, kmsg.FetchResponseTopicPartitionAbortedTransaction{
			ProducerID: int64(t.Producer), FirstOffset: int64(t.First),
		})
	}
	fetched, next := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{Offset: int64(r.next), IsolationLevel: kgo.ReadCommitted()}, resp, nil, nil)
	h.must(fetched.Err)
	for _, record := range fetched.Records {
		name := string(record.Value)
		if _, asked := h.commits[name]; !asked {
			h.fail("aborted read: %s never asked to commit, but broker %d has it at offset %d of partition %d", name, b.id, record.Offset, r.index)
		}
		if at, doubled := r.seen[name]; doubled {
			h.fail("%s is at offsets %d and %d of partition %d", name, at, record.Offset, r.index)
		}
		r.seen[name] = record.Offset
	}
	r.next = batch.Offset(next)
	assigned, _ := h.quorum.state().Partition(meta.PartitionID{Topic: txnTopicID, Index: r.index})
	_, end, err := part.EndOfEpoch(assigned.LeaderEpoch, assigned.LeaderEpoch)
	return err == nil && r.next == end
}

// unread says which reader has yet to reach the end of its leader's log.
func (h *txnHistory) unread(readers []*txnReader) func() string {
	return func() string {
		for _, r := range readers {
			if !slices.ContainsFunc(h.brokers, func(b *broker) bool { return h.read(r, b) }) {
				return fmt.Sprintf("partition %d is readable only to %d: a transaction hangs", r.index, r.next)
			}
		}
		return ""
	}
}

// check runs once all is quiet.
func (h *txnHistory) check() {
	for _, r := range h.readers {
		again := &txnReader{index: r.index, seen: map[string]int64{}}
		if h.runUntil(h.unread([]*txnReader{again})); !maps.Equal(again.seen, r.seen) {
			h.fail("partition %d reads differently the second time:\n%v\n%v", r.index, r.seen, again.seen)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(h.commits)) {
		_, inFirst := h.readers[0].seen[name]
		for _, r := range h.readers {
			if _, here := r.seen[name]; here != inFirst || !here && h.commits[name] {
				h.fail("%s (acknowledged: %v) is in the first partition: %v, and in partition %d: %v", name, h.commits[name], inFirst, r.index, here)
			}
		}
	}
}

func simulateTransactions(seed uint64, trace io.Writer) (*world, string) {
	return play(seed, trace, func(w *world) {
		h := w.startTransactions()
		w.torment(15 * time.Second)
		for range 2 {
			w.runFor(10 * time.Second) // for the last messages that were held up, and the timeouts
			w.runUntil(h.unread(h.readers))
		}
		h.check()
	})
}

func TestTransactionsAreAtomicThroughFaults(t *testing.T) {
	first, count := seeds()
	if *seedsFlag == 0 {
		count = (count + 2) / 3
	}
	runSeeds(t, simulateTransactions, first, count, 100, "commits", "refusals", "timeouts", "loads", "diverged", "losses")
}

func TestASeedWithTransactionsRepeatsExactly(t *testing.T) {
	first, _ := simulateTransactions(1, nil)
	if second, _ := simulateTransactions(1, nil); first.digest() != second.digest() {
		t.Error("it ran in two ways")
	}
}
