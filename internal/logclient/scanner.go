package logclient

import (
	"cmp"
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/logchute/logchute/plugins/sdk"
)

const (
	// firstWindow is how much a fetch asks for where nothing says that the
	// records after the first batch will be wanted.
	firstWindow = 16 << 10
	// decodedOverhead is about what a decoded record costs beyond its bytes.
	decodedOverhead = 200
	// keptFetches is how many full fetches may wait for a later range.
	keptFetches = 4
)

// Scanner reads ranges that the log already holds, exactly and one at a time,
// for a caller that has thousands of them. It reads ahead as a file system does:
// fetches double while a partition's ranges follow on from each other, and start
// small again after a jump, so that few bytes are fetched in vain. It is used
// from one goroutine, and has nothing to close.
type Scanner struct {
	fetcher    fetcher
	fetchBytes int64
	// ahead holds each partition's latest fetch, and kept is their total size.
	ahead   map[sdk.Partition]stretch
	kept    int64
	records []sdk.Record
}

// stretch is all that a partition holds in [from, to).
type stretch struct {
	topicID  sdk.TopicID
	from, to sdk.Offset
	records  []*kgo.Record
	// epoch is that of the last batch, which may have no record left to say so.
	epoch sdk.LeaderEpoch
	// wireBytes is the size that it was fetched at, and size the memory it pins.
	wireBytes, size int64
}

// Scanner returns a scanner whose fetches decode to about fetchBytes at most.
func (c *Client) Scanner(fetchBytes int32) *Scanner {
	return &Scanner{fetcher: newFetcher(c), fetchBytes: int64(fetchBytes), ahead: map[sdk.Partition]stretch{}}
}

// Scan passes handle the committed records in [from, to), in batches that are
// valid only during the call and run without a hole from one to the other. Each
// batch ends in the leader epoch of the last record so far, or in none.
func (s *Scanner) Scan(ctx context.Context, partition sdk.Partition, from sdk.Position, to sdk.Offset, handle func(sdk.SinkBatch) error) error {
	held := s.ahead[partition]
	s.kept -= held.size
	delete(s.ahead, partition)

	for at, epoch := from, sdk.NoEpoch; at.Offset < to; {
		err := ctx.Err()
		if err == nil && (at.TopicID != held.topicID || at.Offset < held.from || at.Offset >= held.to) {
			held, err = s.fetcher.fetch(ctx, partition, at, to, s.window(held, at))
		}
		if err != nil {
			return err
		}
		end := min(held.to, to)
		s.records = s.records[:0]
		for _, record := range held.records[held.index(at.Offset):held.index(end)] {
			if epoch = sdk.LeaderEpoch(record.LeaderEpoch); !record.Attrs.IsControl() {
				s.records = append(s.records, toRecord(record))
			}
		}
		next := sdk.Position{TopicID: at.TopicID, Offset: end, Epoch: epoch}
		err = handle(sdk.SinkBatch{Partition: partition, From: at, To: next, Records: s.records})
		clear(s.records) // They pin the fetch's memory.
		if err != nil {
			return err
		}
		at = next
	}

	if s.kept+held.size <= keptFetches*s.fetchBytes {
		s.kept += held.size
		s.ahead[partition] = held
	}
	return nil
}

// window returns how many bytes to ask for at a position, given the partition's
// previous fetch.
func (s *Scanner) window(previous stretch, at sdk.Position) int32 {
	if previous.to != at.Offset || previous.size == 0 {
		return firstWindow
	}
	return int32(max(min(2*previous.wireBytes+firstWindow, s.fetchBytes*previous.wireBytes/previous.size), 1))
}

// index returns the place of the first record at or after an offset.
func (s stretch) index(offset sdk.Offset) int {
	i, _ := slices.BinarySearchFunc(s.records, offset, func(record *kgo.Record, offset sdk.Offset) int {
		return cmp.Compare(sdk.Offset(record.Offset), offset)
	})
	return i
}
