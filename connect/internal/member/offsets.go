package member

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/logchute/logchute/internal/logclient"
	"github.com/logchute/logchute/plugins/sdk"
)

// Offset is a group's committed offset in one partition.
type Offset struct {
	Offset sdk.Offset
	Epoch  sdk.LeaderEpoch
	// Moved is set when something other than a member committed it.
	Moved bool
}

// mark is the metadata that a member commits beside an offset. It repeats the
// offset, since some tools keep the metadata when they move one.
func mark(offset sdk.Offset) string { return fmt.Sprintf("logchute:%d", offset) }

// Offsets returns what the group has committed.
func (g Group) Offsets(ctx context.Context) (map[sdk.Partition]Offset, error) {
	responses, err := g.Client.Admin.FetchOffsets(ctx, g.Name)
	if err == nil {
		err = responses.Error()
	}
	if err != nil && !errors.Is(err, kerr.GroupIDNotFound) {
		return nil, fmt.Errorf("read the offsets of group %s: %w", g.Name, err)
	}
	offsets := map[sdk.Partition]Offset{}
	for _, response := range responses.Sorted() {
		if offset := sdk.Offset(response.At); offset >= 0 {
			offsets[sdk.Partition{Topic: response.Topic, Index: response.Partition}] = Offset{
				Offset: offset, Epoch: sdk.LeaderEpoch(response.LeaderEpoch), Moved: response.Metadata != mark(offset),
			}
		}
	}
	return offsets, nil
}

// Commit stores positions as the group's offsets.
func (m *Member) Commit(ctx context.Context, positions map[sdk.Partition]sdk.Position) error {
	request := kmsg.NewPtrOffsetCommitRequest()
	request.Group, request.InstanceID = m.group.Name, &m.instance
	request.MemberID, request.Generation = m.client.GroupMetadata()
	topics := map[string]int{}
	for partition, position := range positions {
		i, ok := topics[partition.Topic]
		if !ok {
			i, topics[partition.Topic] = len(request.Topics), len(request.Topics)
			request.Topics = append(request.Topics, kmsg.OffsetCommitRequestTopic{
				Topic: partition.Topic, TopicID: logclient.WireTopicID(position.TopicID),
			})
		}
		offset := kmsg.NewOffsetCommitRequestTopicPartition()
		offset.Partition, offset.Offset = partition.Index, int64(position.Offset)
		offset.LeaderEpoch, offset.Metadata = int32(position.Epoch), new(mark(position.Offset))
		request.Topics[i].Partitions = append(request.Topics[i].Partitions, offset)
	}
	response, err := request.RequestWith(ctx, m.client)
	if err == nil {
		err = firstCommitError(response)
	}
	if err != nil {
		return fmt.Errorf("commit the offsets of group %s: %w", m.group.Name, err)
	}
	return nil
}

func firstCommitError(response *kmsg.OffsetCommitResponse) error {
	for _, topic := range response.Topics {
		for _, partition := range topic.Partitions {
			if err := kerr.ErrorForCode(partition.ErrorCode); err != nil {
				return err
			}
		}
	}
	return nil
}
