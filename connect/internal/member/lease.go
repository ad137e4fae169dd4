package member

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/logchute/logchute/plugins/sdk"
)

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

// Acquire waits until the member is in the group, and leases its partitions,
// which may be none.
func (m *Member) Acquire(ctx context.Context) (*Lease, error) {
	for {
		lease := m.lend(ctx)
		err := m.confirm(lease)
		if err == nil {
			return lease, nil
		}
		ended := lease.Context.Err() != nil
		lease.Release()
		if !ended || ctx.Err() != nil {
			return nil, err
		}
	}
}

// Follow is for work that takes up and lays down partitions one by one. It calls
// gain with those that come to the member, and lose with those that go, which the
// group hands on only once lose has returned. It ends, having lost them all, with
// ctx or at an error. A gain that fails must have taken up nothing.
func (m *Member) Follow(ctx context.Context, gain func(context.Context, []sdk.Partition) error, lose func([]sdk.Partition)) error {
	var held []sdk.Partition
	lease := m.lend(ctx)
	defer func() {
		lose(held)
		lease.Release()
	}()
	for ctx.Err() == nil {
		err := m.confirm(lease)
		if err == nil {
			err = gain(lease.Context, without(lease.Partitions, held))
		}
		if err == nil {
			held = lease.Partitions
			<-lease.Context.Done()
		} else if lease.Context.Err() == nil {
			return err
		}
		// The leases overlap, so that what stays is never without one.
		next := m.lend(ctx)
		lost := without(held, next.Partitions)
		lose(lost)
		lease.Release()
		lease, held = next, without(held, lost)
	}
	return nil
}

func without(all, some []sdk.Partition) []sdk.Partition {
	return slices.DeleteFunc(slices.Clone(all), func(partition sdk.Partition) bool { return slices.Contains(some, partition) })
}

func (m *Member) lend(ctx context.Context) *Lease {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.lease = &Lease{Partitions: slices.SortedFunc(maps.Keys(m.assigned), sdk.Partition.Compare), released: make(chan struct{})}
	m.lease.Context, m.lease.end = context.WithCancel(ctx)
	return m.lease
}

// confirm waits for a fresh heartbeat, so that a process that was frozen and has
// lost its place does not fence the partitions' new owner.
func (m *Member) confirm(lease *Lease) error {
	// A rebalance leaves a member what it has not given up, so work on that need not
	// wait for it. The first lease does wait, since it is about to change.
	return m.awaitHeartbeat(lease.Context, m.confirmed.Load() != nil)
}

// Assure waits until the member cannot have been timed out, which it has mostly just
// seen. Work that no destination fences calls it before each step, under a context
// that ends with its lease, and so does nothing on waking from a long freeze.
func (m *Member) Assure(ctx context.Context) error {
	if at := m.confirmed.Load(); at != nil && time.Since(*at) < sessionTimeout/2 {
		return nil
	}
	return m.awaitHeartbeat(ctx, true)
}

func (m *Member) awaitHeartbeat(ctx context.Context, evenInRebalance bool) error {
	for {
		if err := m.AwaitJoined(ctx); err != nil {
			return err
		}
		sent := time.Now()
		if err := m.heartbeat(ctx); err == nil || evenInRebalance && errors.Is(err, kerr.RebalanceInProgress) {
			m.confirmed.Store(&sent)
			return ctx.Err()
		}
		// The client's own heartbeats will meet the same fault and act on it.
		select {
		case <-ctx.Done():
		case <-time.After(heartbeatInterval / 4):
		}
	}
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
