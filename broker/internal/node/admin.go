package node

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/logchute/logchute/broker/internal/batch"
	"github.com/logchute/logchute/broker/internal/controller"
	"github.com/logchute/logchute/broker/internal/datadir"
	"github.com/logchute/logchute/broker/internal/errcode"
	"github.com/logchute/logchute/broker/internal/meta"
)

// readyTimeout bounds the wait for new partitions. Clients retry one that is late.
const readyTimeout = 10 * time.Second

// Change has the controller carry out a request, or with validateOnly only judge
// it, and returns once this node has acted on the result.
func (n *Node) Change(ctx context.Context, req controller.Request, validateOnly bool) error {
	_, err := n.change(ctx, req, validateOnly)
	return err
}

// LatestAccess returns the users and the ACLs, with every change made so far.
func (n *Node) LatestAccess(ctx context.Context) (*meta.Access, error) {
	err := n.Change(ctx, controller.Request{Access: &meta.AccessChange{}}, true)
	return n.cluster.State().Access(), err
}

// CreateTopic creates a topic and waits for its partitions. With validateOnly it
// returns the topic that it would create.
func (n *Node) CreateTopic(ctx context.Context, req controller.NewTopic, validateOnly bool) (*meta.Topic, error) {
	req.ID = datadir.NewUUID()
	got, err := n.change(ctx, controller.Request{CreateTopic: &req}, validateOnly)
	if errors.Is(err, kerr.TopicAlreadyExists) && !validateOnly {
		// Whoever lost a race to create it goes on to use it.
		_ = n.AwaitTopic(ctx, req.Name, 0)
	}
	if err != nil || validateOnly {
		return got.Topic, err
	}
	err = n.AwaitTopic(ctx, req.Name, 0)
	if t := cmp.Or(n.Metadata().TopicByID(req.ID), got.Topic); t != nil {
		return t, err
	}
	return controller.TopicByID(n.Metadata(), req.ID)
}

// GrowTopic adds partitions to a topic, and waits for them.
func (n *Node) GrowTopic(ctx context.Context, req controller.Growth, validateOnly bool) error {
	had := 0
	if t := n.Metadata().Topic(req.Topic); t != nil {
		had = len(t.Partitions)
	}
	if err := n.Change(ctx, controller.Request{GrowTopic: &req}, validateOnly); err != nil || validateOnly {
		return err
	}
	return n.AwaitTopic(ctx, req.Topic, had)
}

// AwaitTopic waits until each replica in sync has its folder, for a topic's
// partitions from an index on. It reports one that no replica could open.
func (n *Node) AwaitTopic(ctx context.Context, name string, from int) error {
	ctx, cancel := context.WithTimeout(ctx, readyTimeout)
	defer cancel()
	var partitions []meta.Partition
	_ = n.applied.Await(ctx, func(s *meta.State) bool {
		if t := s.Topic(name); t != nil {
			partitions = t.Partitions[min(from, len(t.Partitions)):]
		}
		return s.Topic(name) == nil || !slices.ContainsFunc(partitions, func(p meta.Partition) bool { return len(p.ISR.Without(p.Created...)) > 0 })
	})
	for i, p := range partitions {
		_, err := n.Partition(name, int32(from+i))
		switch broken := errors.Is(err, kerr.KafkaStorageError); {
		case broken && len(p.ISR.Without(n.ID())) == 0:
			return errcode.Errorf(kerr.KafkaStorageError, "the change was recorded, but %w", err)
		case p.Leader == meta.NoLeader && len(p.Offline) > 0:
			return errcode.Errorf(kerr.KafkaStorageError, "the change was recorded, but %s/%d is offline; see the log of broker %d", name, from+i, p.Offline[0])
		}
	}
	return nil
}

// EnsureInternalTopic returns [controller.OffsetsTopic] or [controller.TransactionsTopic],
// which it creates if need be.
func (n *Node) EnsureInternalTopic(ctx context.Context, name string) (*meta.Topic, error) {
	if t := n.Metadata().Topic(name); t != nil {
		if slices.ContainsFunc(t.Partitions, func(p meta.Partition) bool { return len(p.Created) == 0 && len(p.ISR) > 0 }) {
			_ = n.AwaitTopic(ctx, t.Name, 0) // Only a request for a partition that is offline fails.
		}
		return t, nil
	}
	partitions := n.cfg.Settings.Groups.OffsetsTopicPartitions
	if name == controller.TransactionsTopic {
		partitions = n.cfg.Settings.Transactions.TopicPartitions
	}
	t, err := n.CreateTopic(ctx, controller.NewTopic{
		Name:       name,
		Partitions: int32(partitions),
		Replicas:   controller.Default,
		Internal:   true,
		Configs: map[string]string{
			"cleanup.policy": "compact",
			// Only closed segments are compacted, and every start reads the rest.
			"segment.bytes": "16777216",
			// One batch holds a whole group's assignment, whatever clients are limited to.
			"max.message.bytes": "16777216",
		},
	}, false)
	if errors.Is(err, kerr.TopicAlreadyExists) {
		return controller.Topic(n.Metadata(), name)
	}
	return t, err
}

// NewProducerID returns an id that the cluster has never given out.
func (n *Node) NewProducerID(ctx context.Context) (batch.ProducerID, error) {
	ids := &n.producerIDs
	ids.Lock()
	defer ids.Unlock()
	if ids.next == ids.end {
		got, err := n.change(ctx, controller.Request{ProducerIDs: true}, false)
		if err != nil {
			return batch.NoProducerID, err
		}
		ids.next, ids.end = got.ProducerIDs.First, got.ProducerIDs.First+batch.ProducerID(got.ProducerIDs.Count)
	}
	ids.next++
	return ids.next - 1, nil
}
