// Package coordinator serves consumer groups. For each partition of
// __consumer_offsets that its node leads it runs a [group.Machine], and owns
// that machine's timers, loading and writes.
//
// It may import any of the broker's packages but kafka. Service.mu is taken
// before a coordinator's lock.
package coordinator

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"unicode/utf16"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/logchute/logchute/broker/internal/batch"
	"github.com/logchute/logchute/broker/internal/controller"
	"github.com/logchute/logchute/broker/internal/errcode"
	"github.com/logchute/logchute/broker/internal/group"
	"github.com/logchute/logchute/broker/internal/meta"
	"github.com/logchute/logchute/broker/internal/node"
)

// Service routes each group's requests to its coordinator. It is safe for
// concurrent use, and its errors carry Kafka's codes.
type Service struct {
	node   *node.Node
	logger *slog.Logger

	mu     sync.Mutex
	topic  *meta.Topic // the offsets topic, as terms last followed it
	terms  map[int32]term
	closed bool
}

// term is a coordinator with the leadership that it lives and dies with.
type term struct {
	*coordinator
	epoch batch.LeaderEpoch
}

// Start begins to load the groups of the partitions that n leads.
func Start(n *node.Node, logger *slog.Logger) *Service {
	s := &Service{node: n, logger: logger, terms: map[int32]term{}}
	n.OnChange(func(old, now *meta.State) {
		terms := s.reconcile()
		if slices.ContainsFunc(old.Topics(), func(t *meta.Topic) bool { return now.TopicByID(t.ID) == nil }) {
			for _, t := range terms {
				t.sweep()
			}
		}
	})
	s.reconcile()
	return s
}

// Close stops the coordinators. Other calls must have returned.
func (s *Service) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, t := range s.terms {
		t.close()
	}
	s.terms, s.closed = nil, true
	return nil
}

// Find returns the broker that coordinates a group.
func (s *Service) Find(ctx context.Context, groupID string) (meta.Broker, error) {
	topic, index, err := s.locate(ctx, groupID)
	if err != nil {
		return meta.Broker{}, err
	}
	leader, ok := s.node.Metadata().Broker(topic.Partitions[index].Leader)
	if !ok {
		return leader, errcode.Errorf(kerr.CoordinatorNotAvailable, "%s/%d has no leader", topic.Name, index)
	}
	return leader, nil
}

// Do serves a Heartbeat or a [group.Request] that concerns one group, and returns
// a response of the matching type. It blocks until all that the response reveals
// is durable, or ctx ends. REQUEST_TIMED_OUT means that the outcome is unknown.
func (s *Service) Do(ctx context.Context, groupID string, from group.Client, req kmsg.Request) (kmsg.Response, error) {
	_, index, err := s.locate(ctx, groupID)
	if err != nil {
		return nil, err
	}
	return s.do(ctx, index, from, req)
}

// List returns the groups of every partition that this broker leads.
func (s *Service) List(ctx context.Context, req *kmsg.ListGroupsRequest) ([]kmsg.ListGroupsResponseGroup, error) {
	var groups []kmsg.ListGroupsResponseGroup
	for _, index := range slices.Sorted(maps.Keys(s.reconcile())) {
		resp, err := s.do(ctx, index, group.Client{}, req)
		if err != nil {
			return nil, err
		}
		groups = append(groups, resp.(*kmsg.ListGroupsResponse).Groups...)
	}
	return groups, nil
}

func (s *Service) do(ctx context.Context, index int32, from group.Client, req kmsg.Request) (kmsg.Response, error) {
	t, leads := s.reconcile()[index]
	if _, err := s.node.Partition(controller.OffsetsTopic, index); errors.Is(err, kerr.KafkaStorageError) {
		return nil, errcode.Errorf(kerr.CoordinatorNotAvailable, "%w", err)
	}
	if !leads {
		return nil, kerr.NotCoordinator
	}
	return t.do(ctx, from, req)
}

// locate finds a group's partition. It waits for the topic to be created, which
// is quicker than the back-off that a refusal costs a client.
func (s *Service) locate(ctx context.Context, groupID string) (*meta.Topic, int32, error) {
	topic, err := s.node.EnsureOffsetsTopic(ctx)
	if err != nil {
		if ctx.Err() == nil {
			s.logger.Error("cannot create the topic that holds consumer groups", "topic", controller.OffsetsTopic, "error", err)
		}
		return nil, 0, errcode.Errorf(kerr.CoordinatorNotAvailable, "create %s: %w", controller.OffsetsTopic, err)
	}
	return topic, partitionOf(groupID, len(topic.Partitions)), nil
}

// partitionOf is Kafka's placement of groups, by Java's String.hashCode. Stored
// offsets are found by it, so it can never change.
func partitionOf(groupID string, partitions int) int32 {
	var hash int32
	for _, unit := range utf16.Encode([]rune(groupID)) {
		hash = 31*hash + int32(unit)
	}
	// The least int32 has no absolute value, and Kafka gives it zero.
	return max(hash, -hash, 0) % int32(partitions)
}

// reconcile starts and stops coordinators to match this node's leaderships, and
// returns them by partition. The map is replaced, never changed.
func (s *Service) reconcile() map[int32]term {
	s.mu.Lock()
	defer s.mu.Unlock()
	topic := s.node.Metadata().Topic(controller.OffsetsTopic)
	if topic == s.topic || s.closed {
		return s.terms
	}
	terms := map[int32]term{}
	for i, p := range topic.Partitions {
		index, leads := int32(i), p.Leader == s.node.ID()
		t, running := s.terms[index]
		if running && leads && t.epoch == p.LeaderEpoch {
			terms[index] = t
			continue
		}
		if running {
			t.close()
		}
		if leads {
			logger := s.logger.With("topic", topic.Name, "partition", index)
			terms[index] = term{startCoordinator(partitionStore{s.node, index, p.LeaderEpoch}, s.machineConfig(), logger), p.LeaderEpoch}
		}
	}
	s.topic, s.terms = topic, terms
	return terms
}

func (s *Service) machineConfig() group.Config {
	limits := s.node.Settings().Groups
	return group.Config{
		Settings: group.Settings{
			InitialRebalanceDelay: limits.InitialRebalanceDelay,
			MinSessionTimeout:     limits.MinSessionTimeout,
			MaxSessionTimeout:     limits.MaxSessionTimeout,
			OffsetsRetention:      limits.OffsetsRetention,
			MaxMetadataBytes:      limits.MaxOffsetMetadataBytes,
		},
		Topic: func(name string) (group.Topic, bool) {
			t := s.node.Metadata().Topic(name)
			if t == nil {
				return group.Topic{}, false
			}
			return group.Topic{ID: t.ID, Partitions: int32(len(t.Partitions))}, true
		},
	}
}
