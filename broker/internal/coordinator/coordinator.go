package coordinator

import (
	"context"
	"log/slog"
	"math/rand/v2"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/logchute/logchute/broker/internal/group"
)

// coordinator serves the groups of one partition of the offsets topic.
type coordinator struct {
	driver[groupMachine, group.Record, kmsg.Response]
	// turns are the locks of [coordinator.writeFor], which producers share by hash.
	turns [64]chan struct{}
}

func startCoordinator(s store[group.Record], cfg group.Config, logger *slog.Logger) *coordinator {
	c := &coordinator{}
	for i := range c.turns {
		c.turns[i] = make(chan struct{}, 1)
	}
	cfg.Rand = rand.New(rand.NewPCG(rand.Uint64(), rand.Uint64()))
	c.start(s, logger, func() groupMachine { return groupMachine{group.New(cfg), logger} })
	return c
}

type groupMachine struct {
	*group.Machine
	logger *slog.Logger
}

func (m groupMachine) start(now time.Time, first bool) {
	m.Start(now)
	// A sweep can write, so on a full disk one after every load would fail every
	// machine before it had served a read.
	if first {
		m.Sweep(now)
	}
}

func (m groupMachine) drain(now time.Time) output[group.Record, kmsg.Response] {
	m.Tick(now)
	flushed := m.Flush()
	out := output[group.Record, kmsg.Response]{records: flushed.Records, replies: map[uint64]kmsg.Response{}, deadline: flushed.Deadline}
	for _, r := range flushed.Replies {
		out.replies[uint64(r.ID)] = r.Body
	}
	if len(flushed.Transitions) > 0 {
		out.tasks = append(out.tasks, func(context.Context) {
			for _, t := range flushed.Transitions {
				m.logger.Debug("consumer group changed state",
					"group", t.Group, "state", t.State, "generation", t.Generation, "members", t.Members, "reason", t.Reason)
			}
		})
	}
	return out
}

// do serves a request, and returns when all that its response reveals is durable.
func (c *coordinator) do(ctx context.Context, from group.Client, req kmsg.Request) (kmsg.Response, error) {
	if heartbeat, ok := req.(*kmsg.HeartbeatRequest); ok {
		if err := c.lock(ctx); err != nil {
			return nil, err
		}
		defer c.mu.Unlock()
		return c.machine.Heartbeat(time.Now(), heartbeat), nil
	}
	return c.ask(ctx, request[groupMachine]{
		step: func(m groupMachine, id uint64) error {
			return m.Step(time.Now(), group.Request{ID: group.RequestID(id), Client: from, Body: req})
		},
		abandon: func(m groupMachine, id uint64) {
			switch req := req.(type) {
			case *kmsg.JoinGroupRequest:
				m.Cancel(time.Now(), req.Group, group.RequestID(id))
			case *kmsg.SyncGroupRequest:
				m.Cancel(time.Now(), req.Group, group.RequestID(id))
			}
		},
		interrupted: interrupted(req),
	})
}

// interrupted is the error for a request that the machine took but whose reply
// never came. A change may yet turn out to have been made, and REQUEST_TIMED_OUT
// is the one code that says so. Clients simply repeat a read, a join or a sync,
// and Java's would treat that code as fatal there.
func interrupted(req kmsg.Request) error {
	switch kmsg.Key(req.Key()) {
	case kmsg.OffsetCommit, kmsg.OffsetDelete, kmsg.DeleteGroups, kmsg.LeaveGroup:
		return kerr.RequestTimedOut
	}
	return kerr.NotCoordinator
}

// sweep drops the offsets of deleted topics. If there is no machine, the next
// one hides them until it sweeps by itself.
func (c *coordinator) sweep() {
	c.update(func(m groupMachine) { m.Sweep(time.Now()) })
}
