package logclient

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/logchute/logchute/plugins/sdk"
)

// fetchPatience outlasts an election or a broker's restart.
const fetchPatience = time.Minute

var errRecreated = errors.New("the topic was deleted and made again")

// fetcher sends single fetches. A consumer would choose their sizes and order
// itself, and never says how far an empty or aborted batch has moved it.
type fetcher struct {
	client       *Client
	views        map[string]view // by topic
	decompressor kgo.Decompressor
}

func newFetcher(client *Client) fetcher {
	return fetcher{client: client, views: map[string]view{}, decompressor: kgo.DefaultDecompressor()}
}

// fetch returns a stretch that starts at a position and spans at least one offset.
// The log is known to have reached end, which is past the position.
func (f fetcher) fetch(ctx context.Context, partition sdk.Partition, at sdk.Position, end sdk.Offset, maxBytes int32) (got stretch, err error) {
	err = persist(ctx, fetchPatience, func() (bool, error) {
		if got, err = f.try(ctx, partition, at, end, maxBytes); err != nil {
			clear(f.views) // An unknown topic or topic id is left for the metadata to explain.
		}
		return passing(err), err
	})
	switch {
	case err == nil || ctx.Err() != nil:
		return got, ctx.Err()
	case errors.Is(err, kerr.OffsetOutOfRange):
		return got, fmt.Errorf("read %s: the log no longer has offset %d: %w", partition, at.Offset, err)
	}
	return got, fmt.Errorf("read %s at offset %d: %w", partition, at.Offset, err)
}

func (f fetcher) try(ctx context.Context, partition sdk.Partition, at sdk.Position, end sdk.Offset, maxBytes int32) (stretch, error) {
	leader, err := f.leader(ctx, partition, at.TopicID)
	if err != nil {
		return stretch{}, err
	}
	query := kmsg.NewFetchRequestTopicPartition()
	query.Partition, query.FetchOffset, query.PartitionMaxBytes = partition.Index, int64(at.Offset), maxBytes
	request := kmsg.NewPtrFetchRequest()
	request.IsolationLevel, request.MaxBytes = readCommitted, maxBytes
	request.MinBytes, request.MaxWaitMillis = 1, 1000 // Only records in remote storage take a wait.
	request.Topics = []kmsg.FetchRequestTopic{{
		Topic: partition.Topic, TopicID: WireTopicID(at.TopicID), Partitions: []kmsg.FetchRequestTopicPartition{query},
	}}
	response, err := request.RequestWith(ctx, f.client.Broker(int(leader)))
	if err == nil {
		err = kerr.ErrorForCode(response.ErrorCode)
	}
	if err == nil && (len(response.Topics) != 1 || len(response.Topics[0].Partitions) != 1) {
		err = errNoAnswer
	}
	if err != nil {
		return stretch{}, err
	}
	answer := &response.Topics[0].Partitions[0]
	got, err := f.decode(answer, at)
	if err != nil || got.to > at.Offset {
		return got, err
	}
	// Compaction may leave no batch at all before the log's end. Elsewhere an empty
	// answer is only slow remote storage, which compacted topics cannot have.
	if got.to = min(end, sdk.Offset(answer.LastStableOffset)); got.wireBytes == 0 && got.to > at.Offset && response.ThrottleMillis == 0 {
		if limits, err := f.client.limits(ctx, partition.Topic); err != nil || limits.compacted {
			return got, err
		}
	}
	return stretch{}, fmt.Errorf("the broker sends nothing, and its log ends at offset %d", answer.LastStableOffset)
}

func (f fetcher) decode(answer *kmsg.FetchResponseTopicPartition, at sdk.Position) (stretch, error) {
	got := stretch{topicID: at.TopicID, from: at.Offset, epoch: lastEpoch(answer.RecordBatches), wireBytes: int64(len(answer.RecordBatches))}
	got.size = got.wireBytes
	options := kgo.ProcessFetchPartitionOpts{Offset: int64(at.Offset), IsolationLevel: kgo.ReadCommitted(), KeepControlRecords: true}
	fetched, next := kgo.ProcessFetchPartition(options, answer, f.decompressor, func(batch kgo.FetchBatchMetrics) {
		got.size += int64(batch.NumRecords) * decodedOverhead
		if batch.CompressionType != 0 {
			got.size += int64(batch.UncompressedBytes)
		}
	})
	got.to, got.records = sdk.Offset(next), fetched.Records
	switch {
	case fetched.Err != nil && answer.ErrorCode == 0:
		return stretch{}, Explain(kerr.CorruptMessage, fetched.Err.Error())
	case fetched.Err != nil:
		return stretch{}, fetched.Err
	case sdk.Offset(fetched.LogStartOffset) > at.Offset:
		return stretch{}, kerr.OffsetOutOfRange
	}
	return got, nil
}

// lastEpoch returns the leader epoch of the last whole batch.
func lastEpoch(batches []byte) sdk.LeaderEpoch {
	epoch := sdk.NoEpoch
	for len(batches) > magicAt && batches[magicAt] == 2 {
		size := epochAt + int64(binary.BigEndian.Uint32(batches[lengthAt:]))
		if size > int64(len(batches)) {
			break
		}
		epoch, batches = sdk.LeaderEpoch(int32(binary.BigEndian.Uint32(batches[epochAt:]))), batches[size:]
	}
	return epoch
}

func (f fetcher) leader(ctx context.Context, partition sdk.Partition, id sdk.TopicID) (int32, error) {
	v, ok := f.views[partition.Topic]
	if !ok {
		var err error
		if v, err = f.client.metadata(ctx, partition.Topic); err != nil {
			return 0, err
		}
		f.views[partition.Topic] = v
	}
	if TopicID(v.topics[partition.Topic].id) != id {
		return 0, errRecreated
	}
	leader, _, err := v.leader(partition)
	return leader, err
}
