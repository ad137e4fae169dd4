package kafka

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/logchute/logchute/plugins/sdk"
)

const (
	// The timestamps that ListOffsets takes for the two ends of a log.
	latest   = -1
	earliest = -2

	readCommitted = 1
	fetchBytes    = 1 << 20
)

var errNoAnswer = errors.New("the broker's reply leaves the partition out")

// leader is a partition's leader in one epoch. Every request names that epoch, so
// all of them see one log, and fail once there has been an election.
type leader struct {
	sdk.Partition
	broker  *kgo.Broker
	topicID [16]byte
	epoch   int32
}

func (s *source) findLeader(ctx context.Context, client *kgo.Client, partition sdk.Partition) (*leader, error) {
	described, err := s.describe(ctx, client, partition.Topic)
	if err != nil {
		return nil, err
	}
	topic := described[partition.Topic]
	i := slices.IndexFunc(topic.Partitions, func(p kmsg.MetadataResponseTopicPartition) bool { return p.Partition == partition.Index })
	switch err := kerr.ErrorForCode(topic.ErrorCode); {
	case errors.Is(err, kerr.UnknownTopicOrPartition):
		return nil, errors.New("the other cluster has no such topic; create it there, or correct topics")
	case err != nil:
		return nil, err
	case i < 0:
		return nil, errors.New("the topic no longer has this partition")
	case topic.Partitions[i].Leader < 0:
		return nil, kerr.LeaderNotAvailable
	}
	p := topic.Partitions[i]
	return &leader{Partition: partition, broker: client.Broker(int(p.Leader)), topicID: topic.TopicID, epoch: p.LeaderEpoch}, nil
}

// at returns the position of an offset in this leader's log.
func (l *leader) at(offset int64) position {
	p := position{Version: positionVersion, Offset: offset, Epoch: l.epoch}
	if l.topicID != [16]byte{} {
		p.TopicID = base64.RawURLEncoding.EncodeToString(l.topicID[:])
	}
	return p
}

// offsetAt returns the first committed offset stamped at or after a time, or -1.
func (l *leader) offsetAt(ctx context.Context, timestamp int64) (int64, error) {
	query := kmsg.NewListOffsetsRequestTopicPartition()
	query.Partition, query.CurrentLeaderEpoch, query.Timestamp = l.Index, l.epoch, timestamp
	request := kmsg.NewPtrListOffsetsRequest()
	request.IsolationLevel = readCommitted
	request.Topics = []kmsg.ListOffsetsRequestTopic{{Topic: l.Topic, Partitions: []kmsg.ListOffsetsRequestTopicPartition{query}}}
	response, err := request.RequestWith(ctx, l.broker)
	if err == nil {
		err = errNoAnswer
		if len(response.Topics) == 1 && len(response.Topics[0].Partitions) == 1 {
			answer := response.Topics[0].Partitions[0]
			if err = kerr.ErrorForCode(answer.ErrorCode); err == nil {
				return answer.Offset, nil
			}
		}
	}
	return 0, fmt.Errorf("list offsets: %w", err)
}

// endOf returns the offset at which the log leaves an earlier epoch, or -1.
func (l *leader) endOf(ctx context.Context, epoch int32) (int64, error) {
	request := kmsg.NewPtrOffsetForLeaderEpochRequest()
	request.ReplicaID = -1
	request.Topics = []kmsg.OffsetForLeaderEpochRequestTopic{{
		Topic:      l.Topic,
		Partitions: []kmsg.OffsetForLeaderEpochRequestTopicPartition{{Partition: l.Index, CurrentLeaderEpoch: l.epoch, LeaderEpoch: epoch}},
	}}
	response, err := request.RequestWith(ctx, l.broker)
	if err != nil {
		return 0, err
	}
	for _, topic := range response.Topics {
		for _, answer := range topic.Partitions {
			return answer.EndOffset, kerr.ErrorForCode(answer.ErrorCode)
		}
	}
	return 0, errNoAnswer
}

// fetch returns committed batches from an offset on, waiting a while for some.
func (l *leader) fetch(ctx context.Context, offset int64, wait time.Duration) (*kmsg.FetchResponseTopicPartition, error) {
	query := kmsg.NewFetchRequestTopicPartition()
	query.Partition, query.CurrentLeaderEpoch, query.FetchOffset, query.PartitionMaxBytes = l.Index, l.epoch, offset, fetchBytes
	request := kmsg.NewPtrFetchRequest()
	request.IsolationLevel, request.MinBytes, request.MaxBytes, request.MaxWaitMillis = readCommitted, 1, fetchBytes, int32(wait.Milliseconds())
	request.Topics = []kmsg.FetchRequestTopic{{Topic: l.Topic, TopicID: l.topicID, Partitions: []kmsg.FetchRequestTopicPartition{query}}}
	response, err := request.RequestWith(ctx, l.broker)
	if err != nil {
		return nil, err
	}
	if len(response.Topics) != 1 || len(response.Topics[0].Partitions) != 1 {
		return nil, cmp.Or(kerr.ErrorForCode(response.ErrorCode), errNoAnswer)
	}
	answer := &response.Topics[0].Partitions[0]
	return answer, kerr.ErrorForCode(answer.ErrorCode)
}
