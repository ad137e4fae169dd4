package coordinator

import (
	"context"
	"log/slog"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/logchute/logchute/broker/internal/group"
)

const (
	// patience is how long a request waits for its coordinator to load. Waiting
	// is quicker than the back-off that a refusal costs a client.
	patience = 2 * time.Second
	// writeTimeout ends a write that the log neither commits nor refuses.
	writeTimeout = 10 * time.Second
	// The pause before loading again doubles between these, while loads fail.
	minPause = 50 * time.Millisecond
	maxPause = 5 * time.Second
)

// store is one partition of the offsets topic, for one leader epoch.
type store interface {
	// load passes every record to apply, in order. It first waits for all that has
	// been appended to be committed, which settles any write of unknown outcome.
	load(ctx context.Context, apply func(group.Record) error) error
	// write returns once records are committed. After an error, any of them may be.
	write(ctx context.Context, records []group.Record) error
}

// coordinator drives the machine of one partition.
//
// Requests step the machine on their own goroutines. One more goroutine takes its
// output, writes the records and then delivers the replies, so all that arrives
// during one write shares the next.
type coordinator struct {
	store  store
	logger *slog.Logger

	wake   chan struct{} // the machine may have output
	cancel context.CancelFunc
	done   chan struct{}

	mu      sync.Mutex     // never held across I/O
	machine *group.Machine // nil unless loaded
	loaded  chan struct{}  // closed while there is a machine
	lastID  group.RequestID
	// waiting has a channel for each request that the machine has yet to answer.
	// It is closed instead if the machine is discarded.
	waiting map[group.RequestID]chan kmsg.Response
}

// startCoordinator loads the partition in the background, and serves it until close.
func startCoordinator(s store, cfg group.Config, logger *slog.Logger) *coordinator {
	ctx, cancel := context.WithCancel(context.Background())
	c := &coordinator{
		store:   s,
		logger:  logger,
		wake:    make(chan struct{}, 1),
		cancel:  cancel,
		done:    make(chan struct{}),
		loaded:  make(chan struct{}),
		waiting: map[group.RequestID]chan kmsg.Response{},
	}
	cfg.Rand = rand.New(rand.NewPCG(rand.Uint64(), rand.Uint64()))
	go c.run(ctx, cfg)
	return c
}

// close ends every waiting request, and returns once the store is out of use.
func (c *coordinator) close() {
	c.cancel()
	<-c.done
}

func (c *coordinator) run(ctx context.Context, cfg group.Config) {
	defer close(c.done)
	pause, logged := minPause, ""
	for first := true; ; first = false {
		m := group.New(cfg)
		err := c.store.load(ctx, m.Restore)
		if err == nil {
			m.Start(time.Now())
			// A sweep can write, so on a full disk one after every load would fail
			// every machine before it had served a read.
			if first {
				m.Sweep(time.Now())
			}
			pause, logged = minPause, ""
			err = c.serve(ctx, m)
		}
		if ctx.Err() != nil {
			return
		}
		if err.Error() != logged {
			logged = err.Error()
			c.logger.Error("consumer groups are unavailable until their partition is loaded again", "error", err)
		}
		select {
		case <-time.After(pause):
			pause = min(2*pause, maxPause)
		case <-ctx.Done():
			return
		}
	}
}

// serve runs a machine until a write fails, which leaves it ahead of the log.
func (c *coordinator) serve(ctx context.Context, m *group.Machine) error {
	c.install(m)
	defer c.discard()

	timer := time.NewTimer(0)
	defer timer.Stop()
	for {
		select {
		case <-c.wake:
		case <-timer.C:
		case <-ctx.Done():
			return ctx.Err()
		}
		c.mu.Lock()
		m.Tick(time.Now())
		out := m.Flush()
		c.mu.Unlock()

		if err := c.write(ctx, out.Records); err != nil {
			return err
		}
		c.deliver(out.Replies)
		for _, t := range out.Transitions {
			c.logger.Debug("consumer group changed state",
				"group", t.Group, "state", t.State, "generation", t.Generation, "members", t.Members, "reason", t.Reason)
		}
		timer.Reset(time.Until(out.Deadline))
	}
}

func (c *coordinator) write(ctx context.Context, records []group.Record) error {
	if len(records) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	return c.store.write(ctx, records)
}

func (c *coordinator) install(m *group.Machine) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.machine = m
	close(c.loaded)
}

func (c *coordinator) discard() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.machine, c.loaded = nil, make(chan struct{})
	for _, reply := range c.waiting {
		close(reply)
	}
	clear(c.waiting)
}

func (c *coordinator) deliver(replies []group.Reply) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, r := range replies {
		if reply, ok := c.waiting[r.ID]; ok {
			reply <- r.Body
			delete(c.waiting, r.ID)
		}
	}
}

func (c *coordinator) signal() {
	select {
	case c.wake <- struct{}{}:
	default:
	}
}

// lock takes mu once there is a machine. On error it does not hold it.
func (c *coordinator) lock(ctx context.Context) error {
	var giveUp <-chan time.Time
	for c.mu.Lock(); c.machine == nil; c.mu.Lock() {
		loaded := c.loaded
		c.mu.Unlock()
		if giveUp == nil {
			giveUp = time.After(patience)
		}
		select {
		case <-loaded:
		case <-c.done:
			return kerr.NotCoordinator
		case <-giveUp:
			return kerr.CoordinatorLoadInProgress
		case <-ctx.Done():
			return kerr.CoordinatorLoadInProgress
		}
	}
	return nil
}

// do serves a request, and returns when all that its response reveals is durable.
func (c *coordinator) do(ctx context.Context, from group.Client, req kmsg.Request) (kmsg.Response, error) {
	if err := c.lock(ctx); err != nil {
		return nil, err
	}
	if heartbeat, ok := req.(*kmsg.HeartbeatRequest); ok {
		defer c.mu.Unlock()
		return c.machine.Heartbeat(time.Now(), heartbeat), nil
	}
	c.lastID++
	id := c.lastID
	if err := c.machine.Step(time.Now(), group.Request{ID: id, Client: from, Body: req}); err != nil {
		c.mu.Unlock()
		return nil, err
	}
	reply := make(chan kmsg.Response, 1)
	c.waiting[id] = reply
	c.mu.Unlock()
	c.signal()

	select {
	case resp, answered := <-reply:
		if answered {
			return resp, nil
		}
	case <-ctx.Done():
		c.abandon(id, req)
	}
	return nil, interrupted(req)
}

// abandon stops waiting for a request, and unparks it.
func (c *coordinator) abandon(id group.RequestID, req kmsg.Request) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if _, ok := c.waiting[id]; !ok {
		return
	}
	delete(c.waiting, id)
	switch req := req.(type) {
	case *kmsg.JoinGroupRequest:
		c.machine.Cancel(time.Now(), req.Group, id)
	case *kmsg.SyncGroupRequest:
		c.machine.Cancel(time.Now(), req.Group, id)
	}
	c.signal()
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
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.machine != nil {
		c.machine.Sweep(time.Now())
		c.signal()
	}
}
