package member

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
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
	// Start is set when it is only where the group is to begin.
	Start bool
}

// The formats of the metadata that goes beside an offset. They repeat it, since
// some tools keep the metadata when they move one.
const (
	progressMark = "logchute:%d"
	startMark    = "logchute:start:%d"
)

// Offsets returns what the group has committed.
func (g Group) Offsets(ctx context.Context) (map[sdk.Partition]Offset, error) {
	var responses kadm.OffsetResponses
	err := g.Client.Patiently(ctx, func() (err error) {
		responses, err = g.Client.Admin.FetchOffsets(ctx, g.Name)
		return cmp.Or(err, responses.Error())
	})
	if err != nil && !errors.Is(err, kerr.GroupIDNotFound) {
		return nil, fmt.Errorf("read the offsets of group %s: %w", g.Name, err)
	}
	offsets := map[sdk.Partition]Offset{}
	for _, response := range responses.Sorted() {
		if offset := sdk.Offset(response.At); offset >= 0 {
			start := response.Metadata == fmt.Sprintf(startMark, offset)
			offsets[sdk.Partition{Topic: response.Topic, Index: response.Partition}] = Offset{
				Offset: offset, Epoch: sdk.LeaderEpoch(response.LeaderEpoch), Start: start,
				Moved: !start && response.Metadata != fmt.Sprintf(progressMark, offset),
			}
		}
	}
	return offsets, nil
}

// Commit stores positions as the group's offsets. The caller holds a lease. It
// waits out the moment in a rebalance when the group takes no commits.
func (m *Member) Commit(ctx context.Context, positions map[sdk.Partition]sdk.Position) error {
	for {
		request := kmsg.NewPtrOffsetCommitRequest()
		request.InstanceID = &m.instance
		request.MemberID, request.Generation = m.client.GroupMetadata()
		err := m.group.commit(ctx, request, positions, progressMark)
		if rebalancing := errors.Is(err, kerr.RebalanceInProgress) || errors.Is(err, kerr.IllegalGeneration); !rebalancing || !m.joined() {
			return err
		}
		select {
		case <-time.After(heartbeatInterval / 4):
		case <-ctx.Done():
			return err
		}
	}
}

// CommitStart stores where a group with no offsets is to begin. If the group
// has members it does nothing, since one of them has done so.
func (g Group) CommitStart(ctx context.Context, positions map[sdk.Partition]sdk.Position) error {
	if err := g.commit(ctx, kmsg.NewPtrOffsetCommitRequest(), positions, startMark); !errors.Is(err, kerr.UnknownMemberID) {
		return err
	}
	return nil
}

func (g Group) commit(ctx context.Context, request *kmsg.OffsetCommitRequest, positions map[sdk.Partition]sdk.Position, mark string) error {
	request.Group = g.Name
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
		offset.LeaderEpoch, offset.Metadata = int32(position.Epoch), new(fmt.Sprintf(mark, position.Offset))
		request.Topics[i].Partitions = append(request.Topics[i].Partitions, offset)
	}
	if err := g.Client.Patiently(ctx, func() error {
		response, err := request.RequestWith(ctx, g.Client)
		if err != nil {
			return err
		}
		return firstCommitError(response)
	}); err != nil {
		return fmt.Errorf("commit the offsets of group %s: %w", g.Name, err)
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
