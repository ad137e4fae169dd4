package logclient

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/logchute/logchute/plugins/sdk"
)

const (
	// fullBatchBytes ends a batch even where the topic would take more.
	fullBatchBytes = 1 << 20
	// turnBytes is how much of the records with no key goes to one partition in turn.
	turnBytes = 64 << 10
	// viewLife is how late a writer may learn that a topic has more partitions.
	viewLife = 5 * time.Second
)

// Outlet is a [Writer]'s way into one topic. Like Kafka's Java client, it sends a
// key to partition murmur2(key) mod n.
type Outlet struct {
	// MaxRecordBytes bounds a record's key, value and headers together.
	MaxRecordBytes int
	// Compacted is set if the topic refuses a record with no key.
	Compacted bool

	writer     *Writer
	topic      string
	batchBytes int
	queues     []*queue // by partition
	view       view
	viewed     time.Time

	hash kgo.TopicPartitioner
	// turn is the partition for records with no key, until they have filled turnLeft.
	turn, turnLeft int
}

// queue is what a writer has for one partition.
type queue struct {
	partition sdk.Partition
	entries   []entry
	// batches divide the entries that have yet to be acknowledged.
	batches []batch
	// sequence is that of the next record to be added.
	sequence int32
	// known is set once the partition has taken a batch. Until then it would take any
	// sequence for the first, so a batch must not be able to overtake another.
	known bool
}

func newOutlet(w *Writer, topic string, batchBytes int, compacted bool) *Outlet {
	return &Outlet{
		MaxRecordBytes: batchBytes - recordOverhead, Compacted: compacted,
		writer: w, topic: topic, batchBytes: min(batchBytes, fullBatchBytes),
		hash: kgo.StickyKeyPartitioner(nil).ForTopic(topic), turn: int(rand.Int32N(1 << 30)),
	}
}

// look finds out the topic's partitions, and who leads them. Each outlet looks for
// itself, so that a topic that has been deleted fails no other's records.
func (o *Outlet) look(ctx context.Context) error {
	o.viewed = time.Now()
	v, err := o.writer.client.metadata(ctx, o.topic)
	switch topic := v.topics[o.topic]; {
	case err != nil:
		return err
	case len(o.queues) > 0 && topic.id != o.view.topics[o.topic].id:
		return fmt.Errorf("topic %s: %w", o.topic, errRecreated)
	case len(topic.partitions) == 0:
		return fmt.Errorf("topic %s: %w", o.topic, kerr.LeaderNotAvailable)
	}
	for o.view = v; len(o.queues) < len(v.topics[o.topic].partitions); {
		o.queues = append(o.queues, &queue{partition: sdk.Partition{Topic: o.topic, Index: int32(len(o.queues))}})
	}
	return nil
}

// Add queues records for the writer's next Flush, and they must not change until that
// has returned. Those with no timestamp get the present one.
func (o *Outlet) Add(ctx context.Context, records []sdk.Record) error {
	w := o.writer
	if time.Since(o.viewed) >= viewLife {
		if err := o.look(ctx); err != nil && !passing(err) {
			return err
		}
	}
	now, keyed := time.Now().UnixMilli(), new(kgo.Record)
	for i := range records {
		record := entry{Record: &records[i], millis: now}
		if !record.Timestamp.IsZero() {
			record.millis = record.Timestamp.UnixMilli()
		}
		var q *queue
		if record.Key != nil {
			keyed.Key = record.Key
			q = o.queues[o.hash.Partition(keyed, len(o.queues))]
		} else {
			if o.turnLeft <= 0 {
				o.nextTurn()
			}
			q, o.turnLeft = o.queues[o.turn], o.turnLeft-len(record.Value)-leastFraming
		}
		if len(q.batches) == 0 {
			w.busy = append(w.busy, q)
		}
		for len(q.batches) == 0 || !q.batches[len(q.batches)-1].add(&record, o.batchBytes) {
			q.batches = append(q.batches, batch{start: len(q.entries), sequence: q.sequence})
		}
		q.entries, q.sequence = append(q.entries, record), (q.sequence+1)&maxSequence
	}
	return nil
}

// nextTurn passes over the partitions that have no leader, unless that is all of them.
func (o *Outlet) nextTurn() {
	o.turnLeft = turnBytes
	for range o.queues {
		o.turn = (o.turn + 1) % len(o.queues)
		if _, _, err := o.view.leader(o.queues[o.turn].partition); err == nil {
			return
		}
	}
}
