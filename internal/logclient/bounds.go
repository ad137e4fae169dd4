package logclient

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/logchute/logchute/plugins/sdk"
)

// ErrNoTopic is wrapped by errors about a topic that does not exist.
var ErrNoTopic = errors.New("does not exist")

// The timestamps that ListOffsets takes for the two ends of a log.
const (
	latest   = -1
	earliest = -2
)

const readCommitted = 1

// Snapshot is what some topics held at one moment.
type Snapshot struct {
	ClusterID  string
	Partitions map[sdk.Partition]Bounds
}

// Bounds says which offsets a partition holds.
type Bounds struct {
	TopicID sdk.TopicID
	// End is the last stable offset: where a reader of committed data stops.
	Start, End sdk.Offset
	// Epoch is the current leader's.
	Epoch sdk.LeaderEpoch
}

// At returns the partition's position at an offset.
func (b Bounds) At(offset sdk.Offset) sdk.Position {
	return sdk.Position{TopicID: b.TopicID, Offset: offset, Epoch: sdk.NoEpoch}
}

// Sorted lists the partitions in order.
func (s Snapshot) Sorted() []sdk.Partition {
	return slices.SortedFunc(maps.Keys(s.Partitions), sdk.Partition.Compare)
}

// Earliest returns the start of every partition.
func (s Snapshot) Earliest() map[sdk.Partition]sdk.Position {
	return s.positions(func(b Bounds) sdk.Offset { return b.Start })
}

// Latest returns the end of every partition.
func (s Snapshot) Latest() map[sdk.Partition]sdk.Position {
	return s.positions(func(b Bounds) sdk.Offset { return b.End })
}

func (s Snapshot) positions(offset func(Bounds) sdk.Offset) map[sdk.Partition]sdk.Position {
	positions := make(map[sdk.Partition]sdk.Position, len(s.Partitions))
	for partition, bounds := range s.Partitions {
		positions[partition] = bounds.At(offset(bounds))
	}
	return positions
}

// Snapshot asks the cluster, and never a cache, about topics.
func (c *Client) Snapshot(ctx context.Context, topics ...string) (Snapshot, error) {
	metadata, err := c.metadata(ctx, topics...)
	if err != nil {
		return Snapshot{}, err
	}
	snapshot := Snapshot{Partitions: map[sdk.Partition]Bounds{}}
	if metadata.ClusterID != nil {
		snapshot.ClusterID = *metadata.ClusterID
	}
	for _, topic := range metadata.Topics {
		for _, p := range topic.Partitions {
			snapshot.Partitions[sdk.Partition{Topic: *topic.Topic, Index: p.Partition}] = Bounds{
				TopicID: TopicID(topic.TopicID),
				Epoch:   sdk.LeaderEpoch(p.LeaderEpoch),
			}
		}
	}
	partitions := snapshot.Sorted()
	starts, err := c.listOffsets(ctx, partitions, earliest)
	if err != nil {
		return Snapshot{}, err
	}
	ends, err := c.listOffsets(ctx, partitions, latest)
	if err != nil {
		return Snapshot{}, err
	}
	for partition, bounds := range snapshot.Partitions {
		bounds.Start, bounds.End = starts[partition], ends[partition]
		snapshot.Partitions[partition] = bounds
	}
	return snapshot, nil
}

// AtTime returns, for each partition of a snapshot, the position of the first
// record stamped at or after t, or the end if there is none.
func (c *Client) AtTime(ctx context.Context, snapshot Snapshot, t time.Time) (map[sdk.Partition]sdk.Position, error) {
	offsets, err := c.listOffsets(ctx, snapshot.Sorted(), max(t.UnixMilli(), 0))
	if err != nil {
		return nil, err
	}
	positions := snapshot.Latest()
	for partition, offset := range offsets {
		if offset >= 0 {
			positions[partition] = snapshot.Partitions[partition].At(offset)
		}
	}
	return positions, nil
}

// EpochEnd returns the offset at which the current log leaves a leader epoch,
// or -1 if the leader has no record of that epoch.
func (c *Client) EpochEnd(ctx context.Context, partition sdk.Partition, epoch sdk.LeaderEpoch) (sdk.Offset, error) {
	query := kmsg.NewOffsetForLeaderEpochRequestTopicPartition()
	query.Partition, query.LeaderEpoch = partition.Index, int32(epoch)
	request := kmsg.NewPtrOffsetForLeaderEpochRequest()
	request.ReplicaID = -1
	request.Topics = []kmsg.OffsetForLeaderEpochRequestTopic{{
		Topic: partition.Topic, Partitions: []kmsg.OffsetForLeaderEpochRequestTopicPartition{query},
	}}
	response, err := request.RequestWith(ctx, c)
	if err == nil && (len(response.Topics) != 1 || len(response.Topics[0].Partitions) != 1) {
		err = errNoAnswer
	}
	if err == nil {
		err = kerr.ErrorForCode(response.Topics[0].Partitions[0].ErrorCode)
	}
	if err != nil {
		return 0, fmt.Errorf("%s: find the end of leader epoch %d: %w", partition, epoch, err)
	}
	return sdk.Offset(response.Topics[0].Partitions[0].EndOffset), nil
}

var errNoAnswer = errors.New("the broker's reply leaves it out")

// TopicID returns a topic id's text form.
func TopicID(id [16]byte) sdk.TopicID {
	return sdk.TopicID(base64.RawURLEncoding.EncodeToString(id[:]))
}

// WireTopicID undoes [TopicID]. Text that is no topic id gives the zero id.
func WireTopicID(text sdk.TopicID) (id [16]byte) {
	if decoded, err := base64.RawURLEncoding.DecodeString(string(text)); err == nil {
		copy(id[:], decoded)
	}
	return id
}

func (c *Client) metadata(ctx context.Context, topics ...string) (*kmsg.MetadataResponse, error) {
	request := kmsg.NewPtrMetadataRequest()
	for _, topic := range topics {
		request.Topics = append(request.Topics, kmsg.MetadataRequestTopic{Topic: &topic})
	}
	response, err := request.RequestWith(ctx, c)
	if err != nil {
		return nil, fmt.Errorf("read metadata: %w", err)
	}
	for _, topic := range response.Topics {
		switch err := kerr.ErrorForCode(topic.ErrorCode); {
		case topic.Topic == nil:
			return nil, errors.New("read metadata: the broker's reply has a topic with no name")
		case errors.Is(err, kerr.UnknownTopicOrPartition):
			return nil, fmt.Errorf("topic %s %w", *topic.Topic, ErrNoTopic)
		case err != nil:
			return nil, fmt.Errorf("topic %s: %w", *topic.Topic, err)
		}
	}
	return response, nil
}

// listOffsets takes partitions in order.
func (c *Client) listOffsets(ctx context.Context, partitions []sdk.Partition, timestamp int64) (map[sdk.Partition]sdk.Offset, error) {
	request := kmsg.NewPtrListOffsetsRequest()
	request.IsolationLevel = readCommitted
	for i, partition := range partitions {
		if i == 0 || partitions[i-1].Topic != partition.Topic {
			request.Topics = append(request.Topics, kmsg.ListOffsetsRequestTopic{Topic: partition.Topic})
		}
		query := kmsg.NewListOffsetsRequestTopicPartition()
		query.Partition, query.Timestamp = partition.Index, timestamp
		topic := &request.Topics[len(request.Topics)-1]
		topic.Partitions = append(topic.Partitions, query)
	}
	response, err := request.RequestWith(ctx, c)
	if err != nil {
		return nil, fmt.Errorf("list offsets: %w", err)
	}
	offsets := make(map[sdk.Partition]sdk.Offset, len(partitions))
	for _, topic := range response.Topics {
		for _, p := range topic.Partitions {
			partition := sdk.Partition{Topic: topic.Topic, Index: p.Partition}
			if err := kerr.ErrorForCode(p.ErrorCode); err != nil {
				return nil, fmt.Errorf("%s: list offsets: %w", partition, err)
			}
			offsets[partition] = sdk.Offset(p.Offset)
		}
	}
	for _, partition := range partitions {
		if _, ok := offsets[partition]; !ok {
			return nil, fmt.Errorf("%s: list offsets: %w", partition, errNoAnswer)
		}
	}
	return offsets, nil
}
