package sim

import (
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/logchute/logchute/broker/internal/batch"
	"github.com/logchute/logchute/broker/internal/meta"
	"github.com/logchute/logchute/broker/internal/partition"
	"github.com/logchute/logchute/broker/internal/txn"
)

// Partition 0 of txnTopic is the transaction log, and the others take the records.
const txnTopic = "x"

var (
	txnTopicID = meta.UUID{3}
	txnTargets = []txn.Partition{{Topic: txnTopic, Index: 1}, {Topic: txnTopic, Index: 2}}
)

// txnReplica returns the process's replica of a partition of txnTopic, or nil.
func (p *process) txnReplica(index int32) *partition.Partition {
	part, _ := p.set.Partition(txnTopic, index)
	return part
}

// call has serve run on a broker that may lead a partition of txnTopic, and carries its
// answer back. Either message may be late or lost, and serve may never answer.
func (w *world) call(from meta.NodeID, index int32, serve func(*process, func(error)), answered func(error)) {
	to := pick(w, w.brokers)
	if p, _ := w.quorum.state().Partition(meta.PartitionID{Topic: txnTopicID, Index: index}); p.Leader != meta.NoLeader && w.chance(0.8) {
		to = w.broker(p.Leader)
	}
	w.send(from, to.id, func() {
		if p := to.process; p != nil && p.txnReplica(index) != nil {
			p.soon(0, func() { serve(p, func(err error) { w.send(to.id, from, func() { answered(err) }) }) })
		} else {
			w.send(to.id, from, func() { answered(kerr.NotLeaderForPartition) })
		}
	})
}

// persist repeats try while it is wanted, until an answer is final. The tries that it
// has given up on may still arrive.
func (w *world) persist(wanted func() bool, try func(answered func(error)), then func(error)) {
	over := false
	var again func()
	again = func() {
		if over || !wanted() {
			return
		}
		retried := false
		retry := func() {
			if !retried {
				retried = true
				again()
			}
		}
		w.after(time.Second+w.upTo(time.Second), retry)
		try(func(err error) {
			if kerr.IsRetriable(err) || errors.Is(err, kerr.ConcurrentTransactions) {
				w.after(w.upTo(50*time.Millisecond), retry)
			} else if !over && wanted() {
				over = true
				then(err)
			}
		})
	}
	again()
}

// settle passes on the outcome of an append.
func (p *process) settle(part *partition.Partition, r partition.Receipt, err error, then func(error)) {
	over := err != nil
	if !over {
		over, err = part.Outcome(r)
	}
	if over {
		then(err)
		return
	}
	p.soon(p.upTo(2*p.network.latency+20*time.Millisecond), func() { p.settle(part, r, nil, then) })
}

// txnCoordinator does for one [txn.Machine] what package coordinator does.
type txnCoordinator struct {
	*process
	log     *partition.Partition
	epoch   batch.LeaderEpoch
	machine *txn.Machine
	writing bool
	failed  bool
	waiting map[txn.RequestID]func(txn.Reply)
	lastID  txn.RequestID
}

// coordinator returns the process's coordinator, which it loads if it can, or nil.
func (h *txnHistory) coordinator(p *process) *txnCoordinator {
	if c := h.coordinators[p]; c != nil && c.alive() {
		return c
	}
	assigned, _ := p.set.Metadata().Partition(meta.PartitionID{Topic: txnTopicID})
	c := &txnCoordinator{process: p, log: p.txnReplica(0), epoch: assigned.LeaderEpoch, waiting: map[txn.RequestID]func(txn.Reply){}}
	if c.log == nil {
		return nil
	}
	c.machine = txn.New(txn.Config{Epoch: c.epoch, MaxTimeout: time.Hour, Expiry: time.Hour})
	_, end, err := c.log.EndOfEpoch(c.epoch, c.epoch)
	if committed, _ := c.log.Locate(c.epoch, partition.Latest); err != nil || committed.Offset < end {
		return nil
	}
	for next := batch.Offset(0); next < end; {
		got, err := c.log.Fetch(partition.Fetch{LeaderEpoch: c.epoch, Offset: next, MaxBytes: 1 << 20, AtLeastOne: true})
		h.must(err)
		next = got.Records.Next()
		for b, err := range batch.All(h.bytes(got)) {
			h.must(err)
			for r, err := range b.Records() {
				h.must(err)
				h.must(c.machine.Restore(txn.Record{Key: r.Key, Value: r.Value}))
			}
		}
	}
	h.coordinators[p] = c
	h.observed["loads"]++
	c.machine.Start(h.clock())
	c.flush()
	return c
}

func (c *txnCoordinator) alive() bool {
	_, _, deposed := c.log.EndOfEpoch(c.epoch, c.epoch)
	return !c.failed && deposed == nil && c.broker.process == c.process
}

// serve steps the machine of a process, if it has one.
func (h *txnHistory) serve(p *process, req txn.Request, then func(*txnCoordinator, txn.Reply, error)) {
	c := h.coordinator(p)
	if c == nil {
		then(nil, txn.Reply{}, kerr.NotCoordinator)
		return
	}
	c.lastID++
	c.waiting[c.lastID] = func(r txn.Reply) {
		if r.Err != nil {
			then(c, r, r.Err)
		} else {
			then(c, r, nil)
		}
	}
	c.machine.Step(h.clock(), c.lastID, req)
	c.flush()
}

func (c *txnCoordinator) flush() {
	if c.writing || c.failed {
		return
	}
	c.machine.Tick(c.clock())
	out := c.machine.Flush()
	if len(out.Records) == 0 {
		c.act(out)
		return
	}
	var w batch.Builder
	for _, r := range out.Records {
		w.Add(c.clock().UnixMilli(), r.Key, r.Value)
	}
	c.writing = true
	receipt, err := c.log.AppendOwn(c.epoch, w.Build())
	c.settle(c.log, receipt, err, func(err error) {
		if c.writing, c.failed = false, err != nil; !c.failed {
			c.act(out)
			c.flush()
		}
	})
}

func (c *txnCoordinator) act(out txn.Output) {
	for _, r := range out.Replies {
		c.waiting[r.ID](r)
		delete(c.waiting, r.ID)
	}
	for _, d := range out.Decisions {
		if d.TimedOut {
			c.observed["timeouts"]++
		}
		left := len(d.Partitions)
		for _, target := range d.Partitions {
			mark := func(p *process, answer func(error)) {
				if part := p.txnReplica(target.Index); part != nil {
					receipt, err := part.AppendMarker(batch.NoLeaderEpoch, d.Marker)
					p.settle(part, receipt, err, answer)
				}
			}
			c.persist(c.alive, func(answered func(error)) { c.call(c.id, target.Index, mark, answered) }, func(err error) {
				if err != nil && !errors.Is(err, kerr.InvalidProducerEpoch) {
					return // It has a successor.
				}
				if left--; left == 0 {
					c.machine.Marked(c.clock(), d.TransactionalID)
					c.soon(0, c.flush)
				}
			})
		}
	}
}

// produce does what a leader does with a transactional batch.
func (h *txnHistory) produce(p *process, add txn.Add, records batch.Batch, answer func(error)) {
	part := p.txnReplica(add.Partitions[0].Index)
	if part == nil {
		return
	}
	guard, err := part.Guard(add.Producer.ID, add.Producer.Epoch)
	write := func(err error) {
		var receipt partition.Receipt
		if err == nil {
			receipt, err = part.AppendGuarded(guard, records, partition.AllInSync)
		}
		p.settle(part, receipt, err, answer)
	}
	if err != nil || guard.Open {
		write(err)
		return
	}
	h.call(p.id, 0, func(at *process, answer func(error)) {
		h.serve(at, add, func(c *txnCoordinator, _ txn.Reply, err error) {
			if err == nil {
				guard.Verified(c.epoch)
			}
			answer(err)
		})
	}, func(err error) { p.soon(0, func() { write(err) }) })
}
