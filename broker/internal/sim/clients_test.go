package sim

import (
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/logchute/logchute/broker/internal/batch"
	"github.com/logchute/logchute/broker/internal/meta"
	"github.com/logchute/logchute/broker/internal/partition"
)

// target returns a broker that a client with metadata of any age might try.
func (l *ledger) target() *broker {
	if leader := l.partition().Leader; leader != meta.NoLeader && l.chance(0.6) {
		return l.broker(leader)
	}
	return pick(l.world, l.brokers)
}

// producer is idempotent, asks for acks=all, and never gives a batch up.
type producer struct {
	*ledger
	id batch.ProducerID
	// Batches below acknowledged have been, and those from there to made are in flight.
	acknowledged, made int
}

const window = 3

func (p *producer) value(n int) string { return fmt.Sprint(p.id, ":", n) }

// attempt sends the batches in flight to one broker, and tries again when that is over.
func (p *producer) attempt() {
	if !p.healed {
		p.made = min(p.made+1+p.rng.IntN(window), p.acknowledged+window)
	} else if p.acknowledged == p.made {
		return
	}
	b := p.target()
	part := b.replica(p.index)
	var receipts []partition.Receipt
	for n := p.acknowledged; n < p.made && part != nil; n++ {
		w := batch.Builder{Producer: &batch.Producer{ID: p.id, Sequence: batch.Sequence(n)}}
		w.Add(p.clock().UnixMilli(), nil, []byte(p.value(n)))
		r, err := part.Append(batch.NoLeaderEpoch, w.Build(), partition.AllInSync)
		// One that has been deposed unawares may find the sequence ahead of its log.
		known, _ := b.process.set.Metadata().Partition(p.ledger.id())
		current := known.LeaderEpoch == p.partition().LeaderEpoch
		// A replica that starts after a batch cannot answer a retry of it with its offset.
		if errors.Is(err, kerr.OutOfOrderSequenceNumber) && n == p.acknowledged && p.predates(n, part) && current {
			p.acknowledged++
			continue
		}
		if err != nil {
			if !kerr.IsRetriable(err) && current {
				p.fail("broker %d refused %s for good: %v", b.id, p.value(n), err)
			}
			break
		}
		receipts = append(receipts, r)
	}
	p.await(b.process, part, receipts, p.now+p.upTo(5*time.Second))
}

// predates reports whether a batch may have been deleted before a replica came to be.
func (p *producer) predates(n int, part *partition.Partition) bool {
	return p.offsets[p.value(n)] < part.StartOffset() // zero if nobody has seen it
}

func (p *producer) await(at *process, part *partition.Partition, receipts []partition.Receipt, deadline time.Duration) {
	for len(receipts) > 0 && at.process == at && p.now < deadline {
		over, err := false, error(nil)
		if !at.paused() {
			over, err = part.Outcome(receipts[0])
		}
		if !over {
			p.after(p.upTo(100*time.Millisecond), func() { p.await(at, part, receipts, deadline) })
			return
		}
		if err != nil {
			break
		}
		p.learn(receipts[0].Base, p.value(p.acknowledged), "was acknowledged by broker", at.id)
		p.observed["acknowledged"]++
		p.acknowledged, receipts = p.acknowledged+1, receipts[1:]
	}
	p.after(p.upTo(300*time.Millisecond), p.attempt)
}

// consumer reads in order from whoever answers in the latest leader epoch that it knows.
type consumer struct {
	*ledger
	epoch        batch.LeaderEpoch
	next, latest batch.Offset
}

func (c *consumer) poll() {
	b := c.target()
	part := b.replica(c.index)
	if part == nil {
		return
	}
	if p, _ := b.process.set.Metadata().Partition(c.id()); p.LeaderEpoch > c.epoch {
		c.epoch = p.LeaderEpoch
	}
	if found, err := part.Locate(c.epoch, partition.Latest); err == nil && found.Offset < c.latest {
		c.fail("the end of partition %d went back from %d to %d on broker %d", c.index, c.latest, found.Offset, b.id)
	} else if err == nil {
		c.latest = found.Offset
	}

	got, err := part.Fetch(partition.Fetch{LeaderEpoch: c.epoch, Offset: c.next, MaxBytes: 1 << 20, AtLeastOne: true})
	if errors.Is(err, kerr.OffsetOutOfRange) {
		if got.Start <= c.next || got.Start > c.deleted {
			c.fail("broker %d has no offset %d of partition %d: %v", b.id, c.next, c.index, err)
		}
		c.next = got.Start
	}
	for offset, value := range c.records(got.Records) {
		if offset > c.next {
			c.fail("a read of partition %d skipped from %d to %d", c.index, c.next, offset)
		}
		c.learn(offset, value, "was read from broker", b.id)
		c.next = max(c.next, offset+1)
	}
}
