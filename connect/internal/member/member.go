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
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/logchute/logchute/internal/logclient"
	"github.com/logchute/logchute/plugins/sdk"
)

const (
	// Members hear of a rebalance only through heartbeats, and a cooperative
	// rebalance takes two rounds.
	heartbeatInterval = 200 * time.Millisecond
	sessionTimeout    = 10 * time.Second
)

// Member is a static member of a group.
type Member struct {
	client   *logclient.Client
	abort    context.CancelFunc
	group    Group
	instance string

	mu       sync.Mutex
	assigned map[sdk.Partition]bool // nil while the member is not in the group
	changed  chan struct{}          // closed and replaced when assigned changes
	lease    *Lease
	refusal  error // why the group will not have the member, until it is reported
}

// Lease is the right to work on some partitions. The group does not give any
// of them to another member, short of a timeout, until it is released.
type Lease struct {
	// Context ends when the assignment changes: commit, then release.
	Context    context.Context
	Partitions []sdk.Partition

	end      context.CancelFunc
	released chan struct{}
}

// Release gives the partitions back. It is called once.
func (l *Lease) Release() {
	l.end()
	close(l.released)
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

// Acquire waits until the member is in the group, and leases its partitions,
// which may be none. A fresh heartbeat confirms them, so that a process that
// was frozen and has lost its place does not fence the partitions' new owner.
func (m *Member) Acquire(ctx context.Context) (*Lease, error) {
	for {
		if err := m.AwaitJoined(ctx); err != nil {
			return nil, err
		}
		lease := m.lend(ctx)
		if m.heartbeat(lease.Context) == nil && lease.Context.Err() == nil {
			return lease, nil
		}
		// The client's own heartbeats will meet the same fault and act on it.
		select {
		case <-lease.Context.Done():
		case <-time.After(heartbeatInterval / 4):
		}
		lease.Release()
	}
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

func (m *Member) lend(ctx context.Context) *Lease {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.lease = &Lease{Partitions: slices.SortedFunc(maps.Keys(m.assigned), sdk.Partition.Compare), released: make(chan struct{})}
	m.lease.Context, m.lease.end = context.WithCancel(ctx)
	return m.lease
}

func (m *Member) heartbeat(ctx context.Context) error {
	request := kmsg.NewPtrHeartbeatRequest()
	request.Group, request.InstanceID = m.group.Name, &m.instance
	request.MemberID, request.Generation = m.client.GroupMetadata()
	response, err := request.RequestWith(ctx, m.client)
	if err != nil {
		return fmt.Errorf("heartbeat: %w", err)
	}
	return kerr.ErrorForCode(response.ErrorCode)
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
	ended := m.update(func() {
		for _, partition := range flatten(revoked) {
			delete(m.assigned, partition)
		}
	})
	if ended != nil {
		select {
		case <-ended.released:
		case <-ctx.Done():
		}
	}
}

func (m *Member) onLost(context.Context, *kgo.Client, map[string][]int32) {
	m.update(func() { m.assigned = nil })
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
