package logclient

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/logchute/logchute/plugins/sdk"
)

const (
	// Holes are looked for after firstLook, and then ever less often, down to once
	// in lastLook.
	firstLook = 250 * time.Millisecond
	lastLook  = 4 * time.Second
	// lookTimeout bounds how long a look keeps the other partitions waiting.
	lookTimeout = 3 * time.Second
	// maxMisses bounds the batches that a look fetches in vain, from partitions that
	// stand still only because a backlog keeps them waiting their turn.
	maxMisses = 4
)

// holes is how a [Reader] looks for holes. A consumer passes in silence over what
// compaction has removed and what transactions have aborted. Before a record that is
// no matter, but at the end of the log it leaves a position short of the end for good.
type holes struct {
	// client is not the reader's own, whose connections are taken by long polls.
	client   *Client
	nextLook time.Time
	interval time.Duration
	// before is where the reader was at the last look.
	before map[sdk.Partition]sdk.Position
	// refusal is why, at the last look, the cluster could not serve some partition.
	refusal error
}

func newHoles(client *Client, from map[sdk.Partition]sdk.Position) holes {
	return holes{client: client, nextLook: time.Now().Add(firstLook), interval: firstLook, before: maps.Clone(from)}
}

// crossHoles moves on, if a look is due, each partition that stands before offsets
// with nothing in them. A look that fails is only made again.
func (r *Reader) crossHoles(ctx context.Context, handle func(sdk.SinkBatch) error) error {
	if time.Now().Before(r.holes.nextLook) {
		return nil
	}
	var still []sdk.Partition
	for partition, position := range r.next {
		if position == r.holes.before[partition] {
			still = append(still, partition)
		}
	}
	slices.SortFunc(still, sdk.Partition.Compare)
	found, failure := r.findHoles(ctx, still)
	for partition, to := range found {
		from := r.next[partition]
		r.next[partition] = to
		if err := handle(sdk.SinkBatch{Partition: partition, From: from, To: to}); err != nil {
			return err
		}
	}
	if ctx.Err() == nil {
		if r.holes.refusal = nil; kerr.IsRetriable(failure) {
			r.holes.refusal = failure
		}
		r.holes.interval = min(2*r.holes.interval, lastLook)
		r.holes.before, r.holes.nextLook = maps.Clone(r.next), time.Now().Add(r.holes.interval)
	}
	return nil
}

// Stalled returns why some partition cannot be read for now, such as that it has
// no leader. The reader waits for it, and goes on with the others.
func (r *Reader) Stalled() error { return r.holes.refusal }

// findHoles returns the far side of each hole that one of some partitions is at,
// and what kept it from looking at any of them.
func (r *Reader) findHoles(ctx context.Context, partitions []sdk.Partition) (found map[sdk.Partition]sdk.Position, failure error) {
	if len(partitions) == 0 {
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(ctx, lookTimeout)
	defer cancel()
	v, err := r.holes.client.metadata(ctx, topicsOf(partitions)...)
	if err != nil {
		return nil, err
	}
	ends, err := r.holes.client.listOffsets(ctx, v, slices.DeleteFunc(partitions, func(partition sdk.Partition) bool {
		_, _, err := v.leader(partition)
		failure = cmp.Or(failure, err)
		return err != nil
	}), latest, readCommitted)
	if err != nil {
		return nil, err
	}

	fetcher, found, misses := newFetcher(r.holes.client), map[sdk.Partition]sdk.Position{}, 0
	for partition, end := range ends { // In random order, so each has its turn.
		r.ends[partition] = end
		at := r.next[partition]
		for window := int32(1); at.Offset < end && misses < maxMisses; window = DefaultFetchBytes / firstRatio {
			got, err := fetcher.try(ctx, partition, at, end, window)
			if err != nil {
				failure = fmt.Errorf("read %s: %w", partition, err)
			}
			if err != nil || len(got.records) > 0 {
				misses++
				break
			}
			at.Offset, at.Epoch = got.to, got.epoch
			found[partition] = at
		}
	}
	return found, failure
}
