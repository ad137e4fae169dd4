package sim

import (
	"fmt"
	"iter"
	"maps"
	"slices"

	"github.com/logchute/logchute/broker/internal/batch"
	"github.com/logchute/logchute/broker/internal/log"
	"github.com/logchute/logchute/broker/internal/meta"
)

// ledger is what clients have been told about one partition, and checks the
// brokers against it.
type ledger struct {
	*world
	index     int32
	values    map[batch.Offset]string
	offsets   map[string]batch.Offset
	committed batch.Offset // above every offset in values
	deleted   batch.Offset // records below it may be gone

	producers []*producer
	consumer  *consumer
}

func (l *ledger) id() meta.PartitionID { return meta.PartitionID{Topic: meta.UUID{2}, Index: l.index} }

func (l *ledger) partition() meta.Partition {
	p, _ := l.quorum.state().Partition(l.id())
	return p
}

// learn takes a broker's word that a value is committed at an offset.
func (l *ledger) learn(offset batch.Offset, value, how string, from meta.NodeID) {
	if other, known := l.values[offset]; known && other != value {
		l.fail("two values at offset %d of partition %d: %s, and now %s %s %d", offset, l.index, other, value, how, from)
	}
	// A replica that starts after a batch cannot tell a retry of it from a new one.
	if other, known := l.offsets[value]; known && other != offset && min(other, offset) >= l.deleted {
		l.fail("%s is doubled in partition %d: at offset %d, and now at %d it %s %d", value, l.index, other, offset, how, from)
	}
	l.values[offset], l.offsets[value], l.committed = value, offset, max(l.committed, offset+1)
}

// records yields the values of a span, and closes it.
func (l *ledger) records(span log.Span) iter.Seq2[batch.Offset, string] {
	return func(yield func(batch.Offset, string) bool) {
		data, err := span.AppendTo(nil)
		span.Close()
		l.must(err)
		for b, err := range batch.All(data) {
			l.must(err)
			for r, err := range b.Records() {
				if l.must(err); !yield(r.Offset, string(r.Value)) {
					return
				}
			}
		}
	}
}

// recovered returns the values from an offset on that a broker would have if it
// lost power now, or without fsync, if it were killed.
func (l *ledger) recovered(b *broker, from batch.Offset) (values map[batch.Offset]string, start, end batch.Offset, err error) {
	disk := b.disk.PowerCut(nil)
	if l.noFsync {
		disk = b.disk.Clone()
	}
	opened, err := log.Open(log.Options{FS: disk, Dir: l.dir(), TopicID: l.id().Topic, Config: log.DefaultConfig()}, l.clock())
	if err != nil {
		return nil, 0, 0, err
	}
	values, start, end = map[batch.Offset]string{}, opened.StartOffset(), opened.EndOffset()
	for next := max(from, start); next < end; {
		span, err := opened.Read(next, end, 1<<20, true)
		l.must(err)
		next = span.Next()
		maps.Insert(values, l.records(span))
	}
	return values, start, end, nil
}

// checkCandidates holds the metadata to its word: each replica that could be
// elected has every committed record.
func (l *ledger) checkCandidates() {
	p := l.partition()
	if len(p.Candidates()) < 2 && l.wounded == nil {
		l.fail("partition %d rests on one replica: %+v", l.index, p)
	}
	for _, id := range p.Candidates() {
		// The controller hears of a loss only once the broker is back and has looked.
		if b := l.broker(id); l.committed > 0 && (b != l.wounded || b.replica(l.index) != nil) {
			l.checkCopy(b, l.committed-1)
		}
	}
}

func (l *ledger) checkCopy(b *broker, from batch.Offset) {
	values, start, end, err := l.recovered(b, from)
	if err != nil || end < l.committed || start > l.deleted {
		l.fail("broker %d could lead partition %d, which is committed from %d to %d, but has %d to %d (%v): %+v",
			b.id, l.index, l.deleted, l.committed, start, end, err, l.partition())
	}
	for _, offset := range slices.Sorted(maps.Keys(values)) {
		if offset < l.committed || l.healed && from == 0 {
			l.learn(offset, values[offset], "is on the disk of broker", b.id)
		}
	}
}

// unsettled says what has yet to happen before the partition is whole again.
func (l *ledger) unsettled() string {
	p := l.partition()
	switch {
	case len(p.ISR) < len(p.Replicas) || p.Moving() || p.Leader != p.Replicas[0] || len(p.Created) != len(p.Replicas):
		return fmt.Sprintf("partition %d is %+v", l.index, p)
	case slices.ContainsFunc(l.producers, func(p *producer) bool { return p.acknowledged < p.made }):
		return fmt.Sprintf("a write to partition %d is not acknowledged: %+v", l.index, p)
	case l.consumer.next < l.committed:
		return fmt.Sprintf("partition %d is committed to %d, but readable only to %d: %+v", l.index, l.committed, l.consumer.next, p)
	}
	return ""
}

// checkHistory runs once all is quiet.
func (l *ledger) checkHistory() {
	for _, id := range l.partition().Replicas {
		l.checkCopy(l.broker(id), 0)
	}
	for _, p := range l.producers {
		for n := 1; n < p.made; n++ {
			if before, at := l.offsets[p.value(n-1)], l.offsets[p.value(n)]; at <= before && at >= l.deleted {
				l.fail("%s is at offset %d of partition %d, before its predecessor at %d", p.value(n), at, l.index, before)
			}
		}
	}
}
