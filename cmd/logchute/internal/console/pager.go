package console

import (
	"context"
	"errors"
	"slices"

	"github.com/logchute/logchute/internal/logclient"
	"github.com/logchute/logchute/plugins/sdk"
)

const (
	fetchBytes = 4 << 20
	// A page may come out short, or empty, rather than cross more than maxLooks
	// fetches or windows of what is aborted or compacted. Its cursor still moves on.
	maxLooks  = 32
	maxWindow = 1 << 16
)

var errEnough = errors.New("the page is full")

// pager reads a page of committed records from some partitions of one topic.
type pager struct {
	client   *logclient.Client
	log      logclient.Snapshot
	limit    int
	backward bool
}

// read returns the records next to some positions, oldest first, and the
// positions on their far side. It holds two pages at most.
func (p pager) read(ctx context.Context, at map[sdk.Partition]sdk.Position) ([]record, map[sdk.Partition]sdk.Position, error) {
	page, reached := []record{}, map[sdk.Partition]sdk.Position{}
	for _, id := range p.log.Sorted() {
		from, named := at[id]
		if !named {
			continue
		}
		walk := p.walkOn
		if p.backward {
			walk = p.walkBack
		}
		records, end, err := walk(ctx, id, from)
		if err != nil {
			return nil, nil, err
		}
		reached[id] = p.log.Partitions[id].At(end)
		page = p.merge(page, records)
		// The next page starts at each partition's nearest record that did not fit.
		for len(page) > p.limit {
			left := page[len(page)-1]
			page = page[:len(page)-1]
			if p.backward {
				left.Offset++
			}
			its := sdk.Partition{Topic: id.Topic, Index: left.Partition}
			reached[its] = p.log.Partitions[its].At(left.Offset)
		}
	}
	if p.backward {
		slices.Reverse(page)
	}
	return page, reached, nil
}

// merge interleaves two lists, nearest first, by time. It keeps the order within
// each, since a partition's timestamps need not ascend.
func (p pager) merge(a, b []record) []record {
	merged := make([]record, 0, len(a)+len(b))
	for len(a) > 0 && len(b) > 0 {
		if (b[0].Timestamp < a[0].Timestamp) != p.backward {
			merged, b = append(merged, b[0]), b[1:]
		} else {
			merged, a = append(merged, a[0]), a[1:]
		}
	}
	return append(append(merged, a...), b...)
}

// walkOn returns a partition's records from a position, and where they end.
func (p pager) walkOn(ctx context.Context, id sdk.Partition, from sdk.Position) (records []record, end sdk.Offset, err error) {
	end, looks := from.Offset, 0
	err = p.client.Scanner(fetchBytes).Scan(ctx, id, from, p.log.Partitions[id].End, func(batch sdk.SinkBatch) error {
		for _, r := range batch.Records {
			if len(records) == p.limit {
				end = r.Offset
				return errEnough
			}
			records = append(records, inList().record(id.Index, r))
		}
		if end = batch.To.Offset; len(batch.Records) == 0 {
			if looks++; looks == maxLooks {
				return errEnough
			}
		}
		return nil
	})
	if errors.Is(err, errEnough) {
		err = nil
	}
	return records, end, err
}

// walkBack returns a partition's records before a position, newest first, and
// where they begin. A log is read only forward, so it takes ever wider windows.
func (p pager) walkBack(ctx context.Context, id sdk.Partition, before sdk.Position) (records []record, start sdk.Offset, err error) {
	bounds, scanner := p.log.Partitions[id], p.client.Scanner(fetchBytes)
	start, window := before.Offset, sdk.Offset(p.limit)
	for looks := 0; start > bounds.Start && len(records) < p.limit && looks < maxLooks; looks++ {
		from, wanted := max(start-window, bounds.Start), p.limit-len(records)
		var last []record
		if err := scanner.Scan(ctx, id, bounds.At(from), start, func(batch sdk.SinkBatch) error {
			for _, r := range batch.Records[max(len(batch.Records)-wanted, 0):] {
				last = append(last, inList().record(id.Index, r))
			}
			last = last[max(len(last)-wanted, 0):]
			return nil
		}); err != nil {
			return nil, 0, err
		}
		if start = from; len(last) == wanted {
			start = last[0].Offset
		}
		slices.Reverse(last)
		records, window = append(records, last...), min(2*window, maxWindow)
	}
	return records, start, nil
}
