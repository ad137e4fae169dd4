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
	"golang.org/x/sync/errgroup"

	"github.com/logchute/logchute/plugins/sdk"
)

// The timestamps that ListOffsets takes for the two ends of a log.
const (
	latest   = -1
	earliest = -2
)

// The isolation levels.
const (
	readUncommitted = 0
	readCommitted   = 1
)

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

// Snapshot asks the cluster, and never a cache, about topics. It waits for each
// of their partitions to have a leader.
func (c *Client) Snapshot(ctx context.Context, topics ...string) (Snapshot, error) {
	return c.snapshotAt(ctx, topics, readCommitted)
}

// Written is [Client.Snapshot] with high watermarks for ends. They count the records
// of open transactions, and the committed ones that those hide.
func (c *Client) Written(ctx context.Context, topics ...string) (Snapshot, error) {
	return c.snapshotAt(ctx, topics, readUncommitted)
}

// AwaitStable waits until no transaction is open before an offset.
func (c *Client) AwaitStable(ctx context.Context, partition sdk.Partition, offset sdk.Offset) error {
	for looks := 0; ; looks++ {
		var ends map[sdk.Partition]sdk.Offset
		if err := c.withView(ctx, []string{partition.Topic}, func(v view) (err error) {
			ends, err = c.listOffsets(ctx, v, []sdk.Partition{partition}, latest, readCommitted)
			return err
		}); err != nil || ends[partition] >= offset {
			return err
		}
		select {
		case <-time.After(pause(looks)):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (c *Client) snapshotAt(ctx context.Context, topics []string, isolation int8) (snapshot Snapshot, err error) {
	err = c.withView(ctx, topics, func(v view) (err error) {
		snapshot, err = c.snapshot(ctx, v, isolation)
		return err
	})
	return snapshot, err
}

// withView calls try patiently, with a fresh view of topics each time.
func (c *Client) withView(ctx context.Context, topics []string, try func(view) error) error {
	return c.Patiently(ctx, func() error {
		v, err := c.metadata(ctx, topics...)
		if err != nil {
			return err
		}
		return try(v)
	})
}

func (c *Client) snapshot(ctx context.Context, v view, isolation int8) (Snapshot, error) {
	snapshot := Snapshot{ClusterID: v.clusterID, Partitions: map[sdk.Partition]Bounds{}}
	for name, topic := range v.topics {
		for index, p := range topic.partitions {
			snapshot.Partitions[sdk.Partition{Topic: name, Index: index}] = Bounds{TopicID: TopicID(topic.id), Epoch: sdk.LeaderEpoch(p.LeaderEpoch)}
		}
	}
	partitions := snapshot.Sorted()
	starts, err := c.listOffsets(ctx, v, partitions, earliest, isolation)
	if err != nil {
		return Snapshot{}, err
	}
	ends, err := c.listOffsets(ctx, v, partitions, latest, isolation)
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
	partitions := snapshot.Sorted()
	var offsets map[sdk.Partition]sdk.Offset
	if err := c.withView(ctx, topicsOf(partitions), func(v view) (err error) {
		offsets, err = c.listOffsets(ctx, v, partitions, max(t.UnixMilli(), 0), readCommitted)
		return err
	}); err != nil {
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

// topicsOf takes partitions in order.
func topicsOf(partitions []sdk.Partition) (topics []string) {
	for _, partition := range partitions {
		topics = append(topics, partition.Topic)
	}
	return slices.Compact(topics)
}

// EpochEnd returns the offset at which the current log leaves a leader epoch,
// or -1 if the leader has no record of that epoch.
func (c *Client) EpochEnd(ctx context.Context, partition sdk.Partition, epoch sdk.LeaderEpoch) (end sdk.Offset, err error) {
	err = c.withView(ctx, []string{partition.Topic}, func(v view) error {
		leader, current, err := v.leader(partition)
		if err != nil {
			return err
		}
		query := kmsg.NewOffsetForLeaderEpochRequestTopicPartition()
		query.Partition, query.CurrentLeaderEpoch, query.LeaderEpoch = partition.Index, current, int32(epoch)
		request := kmsg.NewPtrOffsetForLeaderEpochRequest()
		request.ReplicaID = -1
		request.Topics = []kmsg.OffsetForLeaderEpochRequestTopic{{
			Topic: partition.Topic, Partitions: []kmsg.OffsetForLeaderEpochRequestTopicPartition{query},
		}}
		response, err := request.RequestWith(ctx, c.Broker(int(leader)))
		if err != nil {
			return err
		} else if len(response.Topics) != 1 || len(response.Topics[0].Partitions) != 1 {
			return errNoAnswer
		}
		end = sdk.Offset(response.Topics[0].Partitions[0].EndOffset)
		return kerr.ErrorForCode(response.Topics[0].Partitions[0].ErrorCode)
	})
	if err != nil {
		return 0, fmt.Errorf("%s: find the end of leader epoch %d: %w", partition, epoch, err)
	}
	return end, nil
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

// listOffsets asks the leaders of some partitions, which are in order. It names
// their epochs, so that a leader that has been deposed, and has not heard, refuses.
func (c *Client) listOffsets(ctx context.Context, v view, partitions []sdk.Partition, timestamp int64, isolation int8) (map[sdk.Partition]sdk.Offset, error) {
	requests := map[int32]*kmsg.ListOffsetsRequest{}
	for _, partition := range partitions {
		leader, epoch, err := v.leader(partition)
		if err != nil {
			return nil, err
		}
		request := requests[leader]
		if request == nil {
			request = kmsg.NewPtrListOffsetsRequest()
			request.IsolationLevel, requests[leader] = isolation, request
		}
		if len(request.Topics) == 0 || request.Topics[len(request.Topics)-1].Topic != partition.Topic {
			request.Topics = append(request.Topics, kmsg.ListOffsetsRequestTopic{Topic: partition.Topic})
		}
		query := kmsg.NewListOffsetsRequestTopicPartition()
		query.Partition, query.CurrentLeaderEpoch, query.Timestamp = partition.Index, epoch, timestamp
		topic := &request.Topics[len(request.Topics)-1]
		topic.Partitions = append(topic.Partitions, query)
	}

	var asking errgroup.Group
	answers := make(chan []kmsg.ListOffsetsResponseTopic, len(requests))
	for leader, request := range requests {
		asking.Go(func() error {
			response, err := request.RequestWith(ctx, c.Broker(int(leader)))
			if err != nil {
				return fmt.Errorf("list offsets on broker %d: %w", leader, err)
			}
			answers <- response.Topics
			return nil
		})
	}
	if err := asking.Wait(); err != nil {
		return nil, err
	}
	offsets := make(map[sdk.Partition]sdk.Offset, len(partitions))
	for range requests {
		for _, topic := range <-answers {
			for _, p := range topic.Partitions {
				partition := sdk.Partition{Topic: topic.Topic, Index: p.Partition}
				if err := kerr.ErrorForCode(p.ErrorCode); err != nil {
					return nil, fmt.Errorf("%s: list offsets: %w", partition, err)
				}
				offsets[partition] = sdk.Offset(p.Offset)
			}
		}
	}
	for _, partition := range partitions {
		if _, ok := offsets[partition]; !ok {
			return nil, fmt.Errorf("%s: list offsets: %w", partition, errNoAnswer)
		}
	}
	return offsets, nil
}
