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

	"github.com/logchute/logchute/broker/internal/batch"
	"github.com/logchute/logchute/broker/internal/errcode"
	"github.com/logchute/logchute/broker/internal/meta"
	"github.com/logchute/logchute/broker/internal/node"
)

// shards keeps a coordinator for each partition of an internal topic that its node leads.
type shards[C interface{ close() }] struct {
	name   string // the topic's
	node   *node.Node
	logger *slog.Logger
	start  func(leadership, *slog.Logger) C

	mu     sync.Mutex
	topic  *meta.Topic // as terms last followed it
	terms  map[int32]term[C]
	closed bool
}

// term is a coordinator with the leadership that it lives and dies with.
type term[C any] struct {
	coordinator C
	epoch       batch.LeaderEpoch
}

func (s *shards[C]) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, t := range s.terms {
		t.coordinator.close()
	}
	s.terms, s.closed = nil, true
}

// find returns the broker that coordinates a key.
func (s *shards[C]) find(ctx context.Context, key string) (meta.Broker, error) {
	topic, index, err := s.locate(ctx, key)
	if err != nil {
		return meta.Broker{}, err
	}
	leader, ok := s.node.Metadata().Broker(topic.Partitions[index].Leader)
	if !ok {
		return leader, errcode.Errorf(kerr.CoordinatorNotAvailable, "%s/%d has no leader", topic.Name, index)
	}
	return leader, nil
}

// of returns the coordinator of a key, if it is here.
func (s *shards[C]) of(ctx context.Context, key string) (none C, _ error) {
	_, index, err := s.locate(ctx, key)
	if err != nil {
		return none, err
	}
	return s.at(index)
}

// at returns the coordinator of a partition, if it is here.
func (s *shards[C]) at(index int32) (none C, _ error) {
	t, leads := s.reconcile()[index]
	if _, err := s.node.Partition(s.name, index); errors.Is(err, kerr.KafkaStorageError) {
		return none, errcode.Errorf(kerr.CoordinatorNotAvailable, "%w", err)
	}
	if !leads {
		return none, kerr.NotCoordinator
	}
	return t.coordinator, nil
}

// all returns the coordinators on this node, for a listing. It fails while any
// partition has no leader, since no broker would list what that one holds.
func (s *shards[C]) all() (coordinators []C, _ error) {
	for _, index := range slices.Sorted(maps.Keys(s.reconcile())) {
		c, err := s.at(index)
		if err != nil {
			return nil, err
		}
		coordinators = append(coordinators, c)
	}
	topic := s.node.Metadata().Topic(s.name)
	if topic != nil && slices.ContainsFunc(topic.Partitions, func(p meta.Partition) bool { return p.Leader == meta.NoLeader }) {
		return nil, errcode.Errorf(kerr.CoordinatorNotAvailable, "a partition of %s has no leader", s.name)
	}
	return coordinators, nil
}

// locate finds a key's partition. It waits for the topic to be created, which is
// quicker than the back-off that a refusal costs a client.
func (s *shards[C]) locate(ctx context.Context, key string) (*meta.Topic, int32, error) {
	topic, err := s.node.EnsureInternalTopic(ctx, s.name)
	if err != nil {
		if ctx.Err() == nil {
			s.logger.Error("cannot create an internal topic", "topic", s.name, "error", err)
		}
		return nil, 0, errcode.Errorf(kerr.CoordinatorNotAvailable, "create %s: %w", s.name, err)
	}
	return topic, partitionOf(key, len(topic.Partitions)), nil
}

// partitionOf is Kafka's placement of groups and transactional ids, by Java's
// String.hashCode. Their stored state is found by it, so it can never change.
func partitionOf(key string, partitions int) int32 {
	var hash int32
	for _, unit := range utf16.Encode([]rune(key)) {
		hash = 31*hash + int32(unit)
	}
	// The least int32 has no absolute value, and Kafka gives it zero.
	return max(hash, -hash, 0) % int32(partitions)
}

// reconcile starts and stops coordinators to match this node's leaderships, and
// returns them by partition. The map is replaced, never changed.
func (s *shards[C]) reconcile() map[int32]term[C] {
	s.mu.Lock()
	defer s.mu.Unlock()
	topic := s.node.Metadata().Topic(s.name)
	if topic == s.topic || s.closed {
		return s.terms
	}
	terms := map[int32]term[C]{}
	for i, p := range topic.Partitions {
		// A new partition opens only once the metadata has its folder.
		index, leads := int32(i), p.Leader == s.node.ID() && p.Created.Has(s.node.ID())
		t, running := s.terms[index]
		if running && leads && t.epoch == p.LeaderEpoch {
			terms[index] = t
			continue
		}
		if running {
			t.coordinator.close()
		}
		if leads {
			logger := s.logger.With("topic", s.name, "partition", index)
			terms[index] = term[C]{s.start(leadership{s.node, s.name, index, p.LeaderEpoch}, logger), p.LeaderEpoch}
		}
	}
	s.topic, s.terms = topic, terms
	return terms
}
