package logclient

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/logchute/logchute/plugins/sdk"
)

// DefaultFetchBytes suits a reader that has no memory budget to keep.
const DefaultFetchBytes = 4 << 20

// longPoll is how long a broker may hold a fetch that has nothing to return. A partition
// that has just started, or moved to that broker, waits as long for the next fetch.
const longPoll = 500 * time.Millisecond

// Reader reads committed records from exact positions. Where the log cannot go
// on from a position it fails, and never picks another.
type Reader struct {
	client  *Client
	holes   holes
	next    map[sdk.Partition]sdk.Position
	ends    map[sdk.Partition]sdk.Offset
	records []sdk.Record
	sizer   *fetchSizer
}

// fetchSizer keeps a fetch near its budget once it is decompressed, by asking
// for less where the latest batches were compressed well.
type fetchSizer struct {
	budget             int32
	compressed, opened atomic.Int64
}

// firstRatio is the compression to expect before any has been seen.
const firstRatio = 32

func (s *fetchSizer) OnFetchBatchRead(_ kgo.BrokerMetadata, _ string, _ int32, batch kgo.FetchBatchMetrics) {
	s.compressed.Add(int64(batch.CompressedBytes))
	s.opened.Add(int64(batch.UncompressedBytes))
}

func (s *fetchSizer) resize(client *kgo.Client) {
	if compressed, opened := s.compressed.Swap(0), s.opened.Swap(0); opened > 0 {
		size := int32(max(int64(s.budget)*min(compressed, opened)/opened, 1))
		client.UpdateFetchMaxBytes(size, size)
	}
}

// recordPool spares the collector the structs that franz-go decodes records into, which
// are about as large as the records.
type recordPool struct{ pool sync.Pool }

func (p *recordPool) GetRecords(n int) []kgo.Record {
	if records, ok := p.pool.Get().(*[]kgo.Record); ok && n <= cap(*records) && cap(*records) <= 4*n {
		return (*records)[:n]
	}
	return make([]kgo.Record, n, n+n/8)
}

func (p *recordPool) PutRecords(records []kgo.Record) { p.pool.Put(&records) }

// Read starts a reader that fetches about fetchBytes at a time.
func (c *Client) Read(from map[sdk.Partition]sdk.Position, fetchBytes int32) (*Reader, error) {
	offsets := map[string]map[int32]kgo.Offset{}
	for partition, position := range from {
		if offsets[partition.Topic] == nil {
			offsets[partition.Topic] = map[int32]kgo.Offset{}
		}
		// With the epoch, a truncation is noticed even before the first record.
		offsets[partition.Topic][partition.Index] = kgo.NewOffset().At(int64(position.Offset)).WithEpoch(int32(position.Epoch))
	}
	sizer := &fetchSizer{budget: fetchBytes}
	client, err := c.With(
		kgo.WithHooks(sizer),
		kgo.WithPools(new(recordPool)),
		kgo.FetchMaxWait(longPoll),
		kgo.Dialer(c.links.dialer(longPoll)),
		kgo.ConsumePartitions(offsets),
		kgo.ConsumeResetOffset(kgo.NoResetOffset()),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		kgo.FetchMaxBytes(max(fetchBytes/firstRatio, 1)),
		kgo.FetchMaxPartitionBytes(max(fetchBytes/firstRatio, 1)),
		kgo.KeepControlRecords(), // A position must move past a marker at the log's end.
		kgo.KeepRetryableFetchErrors(),
	)
	if err != nil {
		return nil, err
	}
	return &Reader{client: client, holes: newHoles(c, from), next: maps.Clone(from), ends: map[sdk.Partition]sdk.Offset{}, sizer: sizer}, nil
}

// Close ends the reader's fetches.
func (r *Reader) Close() { r.client.Close() }

// Poll waits a while for records, and passes each partition's to handle in a batch
// that is valid only during the call. A batch may have none, and only cross a hole.
// It returns nil, perhaps having done nothing, when ctx ends. After an error the
// reader is of no more use.
func (r *Reader) Poll(ctx context.Context, handle func(sdk.SinkBatch) error) error {
	if err := r.crossHoles(ctx, handle); err != nil {
		return err
	}
	wait, cancel := context.WithDeadline(ctx, r.holes.nextLook)
	defer cancel()
	fetches := r.client.PollFetches(wait)
	r.sizer.resize(r.client.Client)
	for _, failure := range fetches.Errors() {
		if wait.Err() != nil && errors.Is(failure.Err, wait.Err()) {
			continue
		}
		partition := sdk.Partition{Topic: failure.Topic, Index: failure.Partition}
		if err := r.lasting(ctx, partition, failure.Err); err != nil {
			return fmt.Errorf("read %s: %w", partition, err)
		}
	}
	for _, fetch := range fetches {
		for _, topic := range fetch.Topics {
			for _, fetched := range topic.Partitions {
				if len(fetched.Records) == 0 {
					continue
				}
				batch, err := r.advance(topic, fetched)
				if err == nil {
					err = handle(batch)
				}
				clear(r.records) // They pin the fetch's memory.
				for _, record := range fetched.Records {
					record.Recycle()
				}
				if err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// lasting returns the cause of a failed fetch, or nil if the client will get over it.
func (r *Reader) lasting(ctx context.Context, partition sdk.Partition, failure error) error {
	_, network := errors.AsType[*net.OpError](failure)
	if !passing(failure) || !network && !kerr.IsRetriable(failure) {
		return failure
	}
	if errors.Is(failure, kerr.KafkaStorageError) {
		// A cluster soon has another replica lead, which a lone broker cannot.
		if _, brokers := r.client.links.sample(2); len(brokers) < 2 {
			return failure
		}
	}
	if errors.Is(failure, kerr.UnknownTopicID) || errors.Is(failure, kerr.UnknownTopicOrPartition) || errors.Is(failure, kerr.InconsistentTopicID) {
		// Either the topic is gone, or the broker is late to hear of it.
		if _, err := newFetcher(r.client).leader(ctx, partition, r.next[partition].TopicID); !passing(err) {
			return err
		}
	}
	return nil
}

func (r *Reader) advance(topic kgo.FetchTopic, fetched kgo.FetchPartition) (sdk.SinkBatch, error) {
	partition := sdk.Partition{Topic: topic.Topic, Index: fetched.Partition}
	from := r.next[partition]
	first, last := fetched.Records[0], fetched.Records[len(fetched.Records)-1]
	switch offset := int64(from.Offset); {
	case topic.TopicID != [16]byte{} && TopicID(topic.TopicID) != from.TopicID:
		return sdk.SinkBatch{}, fmt.Errorf("read %s: %w", partition, errRecreated)
	case first.Offset < offset, first.Offset > offset && fetched.LogStartOffset > offset:
		return sdk.SinkBatch{}, fmt.Errorf("read %s: asked for offset %d and got %d: %w", partition, offset, first.Offset, kerr.OffsetOutOfRange)
	}

	r.records = slices.Grow(r.records[:0], len(fetched.Records))
	for _, record := range fetched.Records {
		if !record.Attrs.IsControl() {
			r.records = append(r.records, toRecord(record))
		}
	}
	to := sdk.Position{TopicID: from.TopicID, Offset: sdk.Offset(last.Offset + 1), Epoch: sdk.LeaderEpoch(last.LeaderEpoch)}
	r.next[partition], r.ends[partition] = to, sdk.Offset(fetched.LastStableOffset)
	return sdk.SinkBatch{Partition: partition, From: from, To: to, Records: r.records}, nil
}

func toRecord(record *kgo.Record) sdk.Record {
	var headers []sdk.Header
	for _, header := range record.Headers {
		headers = append(headers, sdk.Header(header))
	}
	return sdk.Record{
		Key: record.Key, Value: record.Value, Headers: headers,
		Timestamp: record.Timestamp, Offset: sdk.Offset(record.Offset),
	}
}

// Reached reports whether the reader is at or past goal in each of its partitions.
func (r *Reader) Reached(goal map[sdk.Partition]sdk.Position) bool {
	for partition, position := range r.next {
		if position.Offset < goal[partition].Offset {
			return false
		}
	}
	return true
}

// Lag returns how many offsets were still ahead at the latest fetches.
func (r *Reader) Lag() (lag int64) {
	for partition, end := range r.ends {
		lag += max(int64(end-r.next[partition].Offset), 0)
	}
	return lag
}

// ReadRange passes handle every batch from some positions on, until it has
// reached to. The last batch of a partition may run past that.
func (c *Client) ReadRange(ctx context.Context, from, to map[sdk.Partition]sdk.Position, handle func(sdk.SinkBatch) error) error {
	reader, err := c.Read(from, DefaultFetchBytes)
	if err != nil {
		return err
	}
	defer reader.Close()
	for !reader.Reached(to) {
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := reader.Poll(ctx, handle); err != nil {
			return err
		}
	}
	return nil
}
