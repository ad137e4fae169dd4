package coordinator

import (
	"context"
	"fmt"
	"time"

	"github.com/logchute/logchute/broker/internal/batch"
	"github.com/logchute/logchute/broker/internal/controller"
	"github.com/logchute/logchute/broker/internal/group"
	"github.com/logchute/logchute/broker/internal/node"
	"github.com/logchute/logchute/broker/internal/partition"
)

// maxBatchBytes is exceeded only by a batch of one record. Each record stands
// alone, so a write can be split anywhere.
const maxBatchBytes = 1 << 20

// partitionStore is a store on one of the node's partitions. It is of use in one
// leader epoch only: in any later one, another coordinator may have written.
type partitionStore struct {
	node  *node.Node
	index int32
	epoch batch.LeaderEpoch
}

func (s partitionStore) load(ctx context.Context, apply func(group.Record) error) error {
	p, err := s.node.Partition(controller.OffsetsTopic, s.index)
	if err != nil {
		return err
	}
	return p.Scan(ctx, s.epoch, func(b batch.Batch) error {
		for r, err := range b.Records() {
			if err != nil {
				return fmt.Errorf("load the batch at offset %d: %w", b.BaseOffset(), err)
			}
			if err := apply(group.Record{Key: r.Key, Value: r.Value}); err != nil {
				return fmt.Errorf("load the record at offset %d: %w", r.Offset, err)
			}
		}
		return nil
	})
}

func (s partitionStore) write(ctx context.Context, records []group.Record) error {
	p, err := s.node.Partition(controller.OffsetsTopic, s.index)
	if err != nil {
		return err
	}
	var w batch.Builder
	now := time.Now().UnixMilli()
	for _, r := range records {
		if w.Count() > 0 && w.Size()+len(r.Key)+len(r.Value) > maxBatchBytes {
			if _, err := p.Append(s.epoch, w.Build(), partition.AllInSync); err != nil {
				return err
			}
		}
		w.Add(now, r.Key, r.Value)
	}
	last, err := p.Append(s.epoch, w.Build(), partition.AllInSync)
	if err != nil {
		return err
	}
	// The log commits in order, so the last batch vouches for the others.
	return p.Await(ctx, last)
}
