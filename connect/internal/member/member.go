// Package member keeps a task's place in a consumer group. A member fetches
// nothing: it only learns which partitions are the task's, and lends them out
// as leases. The task reads them with a reader of its own, from positions that
// the group need not know. It may import logclient and plugins/sdk.
package member

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/logchute/logchute/internal/logclient"
	"github.com/logchute/logchute/plugins/sdk"
)

const (
	// Members hear of a rebalance only through heartbeats, and a cooperative
	// rebalance takes two rounds.
	heartbeatInterval = 200 * time.Millisecond
	// sessionTimeout is how long a dead worker keeps its partitions. It outlasts the
	// loss of a coordinator, and Kafka's brokers allow no less than 6 s.
	sessionTimeout = 10 * time.Second
)

// Member is a static member of a group.
type Member struct {
	client   *logclient.Client
	abort    context.CancelFunc
	group    Group
	instance string
	// confirmed is when the last heartbeat that vouched for a lease was sent.
	confirmed atomic.Pointer[time.Time]

	mu       sync.Mutex
	assigned map[sdk.Partition]bool // nil while the member is not in the group
	changed  chan struct{}          // closed and replaced when assigned changes
	lease    *Lease
	refusal  error // why the group will not have the member, until it is reported
}

func join(group Group, instance string, topics []string, log *slog.Logger) (*Member, error) {
	ctx, abort := context.WithCancel(context.Background())
	m := &Member{abort: abort, group: group, instance: instance, changed: make(chan struct{})}
	client, err := group.Client.With(
		kgo.WithContext(ctx),
		kgo.ConsumerGroup(group.Name),
		kgo.InstanceID(instance),
		kgo.Balancers(kgo.CooperativeStickyBalancer()),
		kgo.HeartbeatInterval(heartbeatInterval),
		kgo.SessionTimeout(sessionTimeout),
		kgo.DisableAutoCommit(),
		kgo.WithHooks(groupErrorLog{m, log}),
		kgo.OnPartitionsAssigned(m.onAssigned),
		kgo.OnPartitionsRevoked(m.onRevoked),
		kgo.OnPartitionsLost(m.onLost),
	)
	if err != nil {
		abort()
		return nil, err
	}
	m.client = client
	client.PauseFetchTopics(topics...)
	client.AddConsumeTopics(topics...)
	return m, nil
}

// close does not wait for a join in progress, which may itself be waiting for a
// member that has just closed.
func (m *Member) close() {
	m.abort()
	m.client.Close()
}

// AwaitJoined waits until the member has been given an assignment, or refused.
func (m *Member) AwaitJoined(ctx context.Context) error {
	for ctx.Err() == nil {
		m.mu.Lock()
		joined, changed, refusal := m.assigned != nil, m.changed, m.refusal
		m.refusal = nil
		m.mu.Unlock()
		if joined {
			return nil
		} else if refusal != nil {
			return fmt.Errorf("join group %s: %w", m.group.Name, refusal)
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

func (m *Member) onAssigned(_ context.Context, _ *kgo.Client, added map[string][]int32) {
	m.update(func() {
		if m.assigned == nil {
			m.assigned = map[sdk.Partition]bool{}
		}
		for _, partition := range flatten(added) {
			m.assigned[partition] = true
		}
	})
}

// onRevoked holds up the rebalance until the task has committed.
func (m *Member) onRevoked(ctx context.Context, _ *kgo.Client, revoked map[string][]int32) {
	awaitRelease(ctx, m.update(func() {
		for _, partition := range flatten(revoked) {
			delete(m.assigned, partition)
		}
	}))
}

// onLost waits too. If only the coordinator was lost, the next one still counts the
// partitions as this member's, and joining again is what would hand them on.
func (m *Member) onLost(ctx context.Context, _ *kgo.Client, _ map[string][]int32) {
	awaitRelease(ctx, m.update(func() { m.assigned = nil }))
}

func awaitRelease(ctx context.Context, lease *Lease) {
	if lease != nil {
		select {
		case <-lease.released:
		case <-ctx.Done():
		}
	}
}

func (m *Member) joined() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.assigned != nil
}

// update changes the assignment, and ends and returns the lease if it no longer
// matches.
func (m *Member) update(change func()) *Lease {
	m.mu.Lock()
	defer m.mu.Unlock()
	change()
	close(m.changed)
	m.changed = make(chan struct{})
	if m.lease == nil || slices.Equal(m.lease.Partitions, slices.SortedFunc(maps.Keys(m.assigned), sdk.Partition.Compare)) {
		return nil
	}
	m.lease.end()
	return m.lease
}

func flatten(topics map[string][]int32) (partitions []sdk.Partition) {
	for topic, indexes := range topics {
		for _, index := range indexes {
			partitions = append(partitions, sdk.Partition{Topic: topic, Index: index})
		}
	}
	return partitions
}

type groupErrorLog struct {
	member *Member
	log    *slog.Logger
}

func (l groupErrorLog) OnGroupManageError(err error) {
	refusals := []error{
		kerr.InconsistentGroupProtocol, kerr.InvalidSessionTimeout, kerr.InvalidGroupID,
		kerr.GroupMaxSizeReached, kerr.GroupAuthorizationFailed,
	}
	if slices.ContainsFunc(refusals, func(refusal error) bool { return errors.Is(err, refusal) }) {
		l.member.update(func() { l.member.refusal = err })
		return
	}
	if !errors.Is(err, context.Canceled) && !errors.Is(err, kgo.ErrClientClosed) {
		l.log.Warn("out of the consumer group, and joining again", "cause", err)
	}
}
