package coordinator

import (
	"context"
	"fmt"
	"time"

	"github.com/logchute/logchute/broker/internal/batch"
	"github.com/logchute/logchute/broker/internal/group"
	"github.com/logchute/logchute/broker/internal/node"
	"github.com/logchute/logchute/broker/internal/partition"
	"github.com/logchute/logchute/broker/internal/txn"
)

// maxBatchBytes is exceeded only by a batch of one record. Each record stands
// alone, so a write can be split anywhere.
const maxBatchBytes = 1 << 20

// leadership is the store of a group coordinator: one of the node's partitions, in
// one leader epoch only. In any later one, another coordinator may have written.
type leadership struct {
	node  *node.Node
	topic string
	index int32
	epoch batch.LeaderEpoch
}

func (l leadership) load(ctx context.Context, apply func(group.Record) error) error {
	p, err := l.node.Partition(l.topic, l.index)
	if err != nil {
		return err
	}
	return p.Scan(ctx, l.epoch, func(b batch.Batch) error {
		if marker, ok := b.Marker(); ok {
			return apply(group.Record{Marker: &marker})
		}
		var producer *batch.Producer
		if b.Transactional() {
			producer = &batch.Producer{ID: b.ProducerID(), Epoch: b.ProducerEpoch(), Sequence: batch.NoSequence}
		}
		for r, err := range b.Records() {
			if err != nil {
				return fmt.Errorf("load the batch at offset %d: %w", b.BaseOffset(), err)
			}
			if err := apply(group.Record{Key: r.Key, Value: r.Value, Producer: producer}); err != nil {
				return fmt.Errorf("load the record at offset %d: %w", r.Offset, err)
			}
		}
		return nil
	})
}

func (l leadership) write(ctx context.Context, records []group.Record) error {
	p, err := l.node.Partition(l.topic, l.index)
	if err != nil {
		return err
	}
	var last partition.Receipt
	for now := time.Now().UnixMilli(); len(records) > 0 && err == nil; {
		if marker := records[0].Marker; marker != nil {
			last, err = p.AppendMarker(l.epoch, *marker)
			records = records[1:]
			continue
		}
		w := batch.Builder{Producer: records[0].Producer, Transactional: records[0].Producer != nil}
		for _, r := range records {
			if r.Marker != nil || r.Producer != w.Producer || w.Count() > 0 && w.Size()+len(r.Key)+len(r.Value) > maxBatchBytes {
				break
			}
			w.Add(now, r.Key, r.Value)
		}
		records = records[w.Count():]
		last, err = p.AppendOwn(l.epoch, w.Build())
	}
	if err != nil {
		return err
	}
	// The log commits in order, so the last batch vouches for the others.
	return p.Await(ctx, last)
}

// txnStore is the store of a transaction coordinator, whose records are all plain.
type txnStore struct{ leadership }

func (s txnStore) load(ctx context.Context, apply func(txn.Record) error) error {
	return s.leadership.load(ctx, func(r group.Record) error { return apply(txn.Record{Key: r.Key, Value: r.Value}) })
}

func (s txnStore) write(ctx context.Context, records []txn.Record) error {
	plain := make([]group.Record, len(records))
	for i, r := range records {
		plain[i] = group.Record{Key: r.Key, Value: r.Value}
	}
	return s.leadership.write(ctx, plain)
}
