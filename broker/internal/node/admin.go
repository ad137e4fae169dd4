package node

import (
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/logchute/logchute/broker/internal/batch"
	"github.com/logchute/logchute/broker/internal/controller"
	"github.com/logchute/logchute/broker/internal/datadir"
	"github.com/logchute/logchute/broker/internal/errcode"
	"github.com/logchute/logchute/broker/internal/meta"
)

// CreateTopic creates a topic and opens its partitions. With validateOnly it
// returns the topic that it would create.
func (n *Node) CreateTopic(ctx context.Context, req controller.NewTopic, validateOnly bool) (*meta.Topic, error) {
	cmd, err := n.change(ctx, validateOnly, func(s *meta.State) (meta.Command, error) {
		return controller.CreateTopic(s, n.settings, datadir.NewUUID(), req)
	})
	if err != nil || validateOnly {
		return cmd.CreateTopic, err
	}
	n.logger.Info("created a topic", "topic", req.Name, "partitions", len(cmd.CreateTopic.Partitions))
	return cmd.CreateTopic, n.checkOnline(cmd.CreateTopic.ID, 0)
}

// GrowTopic adds partitions to a topic until it has total.
func (n *Node) GrowTopic(ctx context.Context, name string, total int32, assignment [][]meta.NodeID, validateOnly bool) error {
	cmd, err := n.change(ctx, validateOnly, func(s *meta.State) (meta.Command, error) {
		return controller.GrowTopic(s, name, total, assignment)
	})
	if err != nil || validateOnly {
		return err
	}
	return n.checkOnline(cmd.AddPartitions.Topic, cmd.AddPartitions.From)
}

// checkOnline reports the first of a topic's new partitions that did not open.
func (n *Node) checkOnline(topic meta.UUID, from int32) error {
	partitions := n.view.Load().partitions[topic]
	for _, p := range partitions[min(int(from), len(partitions)):] {
		if err := p.Err(); err != nil {
			return errcode.Errorf(kerr.KafkaStorageError, "the change was recorded, but %w", err)
		}
	}
	return nil
}

// DeleteTopic deletes a topic and removes its folders.
func (n *Node) DeleteTopic(ctx context.Context, id meta.UUID) error {
	_, err := n.change(ctx, false, func(s *meta.State) (meta.Command, error) {
		return controller.DeleteTopic(s, id)
	})
	return err
}

// ConfigureTopic changes a topic's configs, with effect at once.
func (n *Node) ConfigureTopic(ctx context.Context, req controller.Reconfigure, validateOnly bool) error {
	_, err := n.change(ctx, validateOnly, func(s *meta.State) (meta.Command, error) {
		return controller.ConfigureTopic(s, n.settings, req)
	})
	return err
}

// EnsureOffsetsTopic returns [controller.OffsetsTopic], which it creates if need be.
func (n *Node) EnsureOffsetsTopic(ctx context.Context) (*meta.Topic, error) {
	if t := n.Metadata().Topic(controller.OffsetsTopic); t != nil {
		return t, nil
	}
	t, err := n.CreateTopic(ctx, controller.NewTopic{
		Name:       controller.OffsetsTopic,
		Partitions: int32(n.settings.Groups.OffsetsTopicPartitions),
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
		return controller.Topic(n.Metadata(), controller.OffsetsTopic)
	}
	return t, err
}

// NewProducerID returns an id that the cluster has never given out.
func (n *Node) NewProducerID(ctx context.Context) (batch.ProducerID, error) {
	ids := &n.producerIDs
	ids.Lock()
	defer ids.Unlock()
	if ids.next == ids.end {
		cmd, err := n.change(ctx, false, func(s *meta.State) (meta.Command, error) {
			return controller.AllocateProducerIDs(s, time.Now()), nil
		})
		if err != nil {
			return batch.NoProducerID, err
		}
		ids.next = cmd.AllocateProducerIDs.First
		ids.end = ids.next + batch.ProducerID(cmd.AllocateProducerIDs.Count)
	}
	ids.next++
	return ids.next - 1, nil
}

// OnTopicDeleted has fn called for each topic deleted from now on: once it has
// left [Node.Metadata], before the deletion is answered, and with no lock held.
func (n *Node) OnTopicDeleted(fn func(*meta.Topic)) {
	n.control.Lock()
	defer n.control.Unlock()
	n.onDeleted = append(n.onDeleted, fn)
}

// change decides a command on the current metadata, commits it, and brings the
// partitions into line with the result.
func (n *Node) change(ctx context.Context, validateOnly bool, decide func(*meta.State) (meta.Command, error)) (meta.Command, error) {
	n.control.Lock()
	defer n.unlockControl()
	if err := ctx.Err(); err != nil {
		return meta.Command{}, err
	}
	cmd, err := decide(n.cluster.State())
	if err != nil || validateOnly {
		return cmd, err
	}
	if err := n.cluster.Propose(cmd); err != nil {
		n.logger.Error("cannot change the metadata", "error", err)
		n.reconcileLater()
		return cmd, errcode.Errorf(kerr.RequestTimedOut, "the change may or may not take effect: %w", err)
	}
	n.reconcile()
	return cmd, nil
}

// unlockControl releases n.control, then announces the topics that went while it was held.
func (n *Node) unlockControl() {
	deleted, listeners := n.deleted, n.onDeleted
	n.deleted = nil
	n.control.Unlock()
	for _, t := range deleted {
		n.logger.Info("deleted a topic", "topic", t.Name)
		for _, fn := range listeners {
			fn(t)
		}
	}
}
