// Package coordinator serves consumer groups and transactions. For each partition
// that its node leads it runs a [group.Machine] if that is of __consumer_offsets, and
// a [txn.Machine] if it is of __transaction_state. It owns those machines' timers,
// loading and writes, and the calls between brokers that transactions need.
//
// It may import any of the broker's packages but kafka. Locks are taken in this
// order: one of coordinator.turns, shards.mu, and driver.mu.
package coordinator

import (
	"context"
	"log/slog"
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/logchute/logchute/broker/internal/controller"
	"github.com/logchute/logchute/broker/internal/group"
	"github.com/logchute/logchute/broker/internal/meta"
	"github.com/logchute/logchute/broker/internal/node"
)

// Service routes the requests of each group and each transactional id to its
// coordinator. It is safe for concurrent use, and its errors carry Kafka's codes.
type Service struct {
	node   *node.Node
	logger *slog.Logger

	groups       shards[*coordinator]
	transactions shards[*txnCoordinator]

	cancel context.CancelFunc
	peers  sync.WaitGroup
}

// Start begins to load the groups and transactions of the partitions that n leads.
func Start(n *node.Node, logger *slog.Logger) *Service {
	ctx, cancel := context.WithCancel(context.Background())
	s := &Service{node: n, logger: logger, cancel: cancel}
	s.groups = shards[*coordinator]{name: controller.OffsetsTopic, node: n, logger: logger, start: func(l leadership, logger *slog.Logger) *coordinator {
		return startCoordinator(l, s.machineConfig(), logger)
	}}
	s.transactions = shards[*txnCoordinator]{name: controller.TransactionsTopic, node: n, logger: logger, start: s.startTxnCoordinator}
	n.OnChange(func(old, now *meta.State) {
		s.transactions.reconcile()
		terms := s.groups.reconcile()
		if slices.ContainsFunc(old.Topics(), func(t *meta.Topic) bool { return now.TopicByID(t.ID) == nil }) {
			for _, t := range terms {
				t.coordinator.sweep()
			}
		}
	})
	s.groups.reconcile()
	s.transactions.reconcile()
	s.peers.Go(func() { n.Cluster().ServeBrokers(ctx, s.servePeer) })
	return s
}

// Close stops the coordinators. Other calls must have returned.
func (s *Service) Close() error {
	s.cancel()
	s.groups.close()
	s.transactions.close()
	s.peers.Wait()
	return nil
}

// Find returns the broker that coordinates a group.
func (s *Service) Find(ctx context.Context, groupID string) (meta.Broker, error) {
	return s.groups.find(ctx, groupID)
}

// Do serves a Heartbeat or a [group.Request] that concerns one group, and returns
// a response of the matching type. It blocks until all that the response reveals
// is durable, or ctx ends. REQUEST_TIMED_OUT means that the outcome is unknown.
func (s *Service) Do(ctx context.Context, groupID string, from group.Client, req kmsg.Request) (kmsg.Response, error) {
	c, err := s.groups.of(ctx, groupID)
	if err != nil {
		return nil, err
	}
	return c.do(ctx, from, req)
}

// List returns the groups of every partition that this broker leads.
func (s *Service) List(ctx context.Context, req *kmsg.ListGroupsRequest) ([]kmsg.ListGroupsResponseGroup, error) {
	var groups []kmsg.ListGroupsResponseGroup
	coordinators, err := s.groups.all()
	if err != nil {
		return nil, err
	}
	for _, c := range coordinators {
		resp, err := c.do(ctx, group.Client{}, req)
		if err != nil {
			return nil, err
		}
		groups = append(groups, resp.(*kmsg.ListGroupsResponse).Groups...)
	}
	return groups, nil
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
