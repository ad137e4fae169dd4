package logclient

import (
	"context"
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
	leaders      map[sdk.Partition]int32
	decompressor kgo.Decompressor
}

func newFetcher(client *Client) fetcher {
	return fetcher{client: client, leaders: map[sdk.Partition]int32{}, decompressor: kgo.DefaultDecompressor()}
}

// fetch returns a stretch that starts at a position and spans at least one offset.
func (f fetcher) fetch(ctx context.Context, partition sdk.Partition, at sdk.Position, maxBytes int32) (stretch, error) {
	for deadline := time.Now().Add(fetchPatience); ; {
		got, err := f.try(ctx, partition, at, maxBytes)
		switch {
		case err == nil:
			return got, nil
		case errors.Is(err, kerr.OffsetOutOfRange):
			return stretch{}, fmt.Errorf("read %s: the log no longer has offset %d: %w", partition, at.Offset, err)
		case isFinal(err) || time.Now().After(deadline):
			return stretch{}, fmt.Errorf("read %s at offset %d: %w", partition, at.Offset, err)
		}
		clear(f.leaders)
		select {
		case <-time.After(100 * time.Millisecond):
		case <-ctx.Done():
			return stretch{}, ctx.Err()
		}
	}
}

// isFinal reports whether another fetch would fail in the same way. An unknown
// topic or topic id is left for the metadata to explain.
func isFinal(err error) bool {
	if code, ok := errors.AsType[*kerr.Error](err); ok {
		return !code.Retriable || errors.Is(code, kerr.CorruptMessage)
	}
	return errors.Is(err, errRecreated) || errors.Is(err, ErrNoTopic)
}

func (f fetcher) try(ctx context.Context, partition sdk.Partition, at sdk.Position, maxBytes int32) (stretch, error) {
	leader, err := f.leader(ctx, partition, at.TopicID)
	if err != nil {
		return stretch{}, err
	}
	query := kmsg.NewFetchRequestTopicPartition()
	query.Partition, query.FetchOffset, query.PartitionMaxBytes = partition.Index, int64(at.Offset), maxBytes
	request := kmsg.NewPtrFetchRequest()
	request.IsolationLevel, request.MaxBytes = readCommitted, maxBytes
	request.MinBytes, request.MaxWaitMillis = 1, 5000 // Only records in remote storage take a wait.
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
	return f.decode(&response.Topics[0].Partitions[0], at)
}

func (f fetcher) decode(answer *kmsg.FetchResponseTopicPartition, at sdk.Position) (stretch, error) {
	got := stretch{topicID: at.TopicID, from: at.Offset, wireBytes: int64(len(answer.RecordBatches))}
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
	case got.to <= at.Offset:
		return stretch{}, fmt.Errorf("the broker sends nothing, and its log ends at offset %d", fetched.LastStableOffset)
	}
	return got, nil
}

func (f fetcher) leader(ctx context.Context, partition sdk.Partition, id sdk.TopicID) (int32, error) {
	if leader, ok := f.leaders[partition]; ok {
		return leader, nil
	}
	metadata, err := f.client.metadata(ctx, partition.Topic)
	if err != nil {
		return 0, err
	}
	for _, topic := range metadata.Topics {
		if TopicID(topic.TopicID) != id {
			return 0, errRecreated
		}
		for _, p := range topic.Partitions {
			if p.Leader >= 0 {
				f.leaders[sdk.Partition{Topic: partition.Topic, Index: p.Partition}] = p.Leader
			}
		}
	}
	if leader, ok := f.leaders[partition]; ok {
		return leader, nil
	}
	return 0, kerr.LeaderNotAvailable
}
