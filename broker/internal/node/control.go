package node

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/logchute/logchute/broker/internal/cluster"
	"github.com/logchute/logchute/broker/internal/controller"
	"github.com/logchute/logchute/broker/internal/errcode"
	"github.com/logchute/logchute/broker/internal/meta"
	"github.com/logchute/logchute/broker/internal/timing"
)

// term drives the controller for as long as this node leads raft.
type term struct {
	cluster *cluster.Cluster
	self    meta.UUID // this node's data directory
	logger  *slog.Logger
	urgent  nudge

	// deciding is held from a decision until it is committed, and is taken before mu.
	deciding sync.Mutex
	// mu is never held across I/O, so that heartbeats wait for no disk.
	mu         sync.Mutex
	controller *controller.Controller
}

// control is this node's work as the controller. It lives and dies with ctx.
func (n *Node) control(ctx context.Context) {
	t := &term{cluster: n.cluster, self: n.identity.Directory, logger: n.logger, urgent: newNudge(), controller: controller.New(n.cfg.Settings, time.Now())}
	n.term.Store(t)
	defer n.term.Store(nil)
	if n.cfg.Network != nil {
		n.logger.Info("this node is the controller")
	}
	n.beat.send()
	for t.urgent.wait(ctx, controller.Beat) {
		t.probe(ctx)
		_, err := t.commit(false, func(s *meta.State, now time.Time) (controller.Decision, error) {
			t.controller.Tick(now)
			return t.controller.Reconcile(s, now), nil
		})
		if err == nil {
			err = t.reseat()
		}
		if err != nil && ctx.Err() == nil {
			n.logger.Debug("the controller will try again", "error", err)
		}
	}
}

// probe looks for evidence against each broker whose heartbeat is late.
func (t *term) probe(ctx context.Context) {
	t.mu.Lock()
	overdue := t.controller.Overdue(t.cluster.State(), time.Now())
	t.mu.Unlock()
	ctx, cancel := context.WithTimeout(ctx, controller.Beat/2)
	defer cancel()
	inParallel(len(overdue), func(i int) {
		b := overdue[i]
		refuses, suspected := b.Peer != "" && cluster.Refuses(ctx, b), t.cluster.Suspected(b.Directory)
		t.mu.Lock()
		defer t.mu.Unlock()
		t.controller.Tick(time.Now())
		if refuses {
			t.controller.Refused(b, time.Now())
		} else if suspected {
			t.controller.Suspected(b, time.Now())
		}
	})
}

func (t *term) reseat() error {
	seats := t.cluster.Seats()
	t.mu.Lock()
	seat, due := t.controller.NextSeat(t.cluster.State(), seats, t.self, time.Now())
	t.mu.Unlock()
	if !due {
		return nil
	}
	err := t.cluster.Reseat(seat)
	if err == nil {
		t.urgent.send()
	}
	return err
}

// unseating reports whether a broker that has been removed still votes or leads.
func (t *term) unseating(s *meta.State) bool {
	return s.Retired(t.self) || slices.ContainsFunc(t.cluster.Seats(), func(seat controller.Seat) bool {
		return seat.Role == controller.Voter && s.Retired(seat.Directory)
	})
}

func (t *term) answer(c call) reply {
	switch {
	case c.Heartbeat != nil:
		t.mu.Lock()
		defer t.mu.Unlock()
		state := t.cluster.State()
		urgent, err := t.controller.Hear(state, *c.Heartbeat, time.Now())
		if urgent {
			t.urgent.send()
		}
		_, known := state.Broker(c.Heartbeat.Broker)
		if !known && t.unseating(state) {
			err = nil // It would stop, and take with it a vote that is still needed.
		}
		return reply{Version: state.Version(), Removed: !known}.with(err)
	case c.Request == nil:
		c.Request = &controller.Request{} // of a kind that a later version added
	}
	got, err := t.commit(c.DryRun, func(s *meta.State, now time.Time) (controller.Decision, error) {
		if removal := c.Request.Remove; removal != nil {
			if err := controller.CheckMajority(s, t.cluster.Seats(), removal.Broker); err != nil {
				return controller.Decision{}, err
			}
		}
		return t.controller.Decide(s, *c.Request, now)
	})
	if c.Request.Register != nil || c.Request.Remove != nil {
		t.urgent.send()
	}
	if c.Request.Access != nil && !c.DryRun && err == nil {
		t.awaitSpread(got.Version)
	}
	return got.with(err)
}

// awaitSpread gives the brokers in service a while to get a version of the metadata.
// Whoever has added a user, or taken a right away, counts on that holding everywhere.
func (t *term) awaitSpread(version meta.Version) {
	ctx, cancel := context.WithTimeout(context.Background(), tryTimeout/2)
	defer cancel()
	for {
		t.mu.Lock()
		spread := t.controller.Spread(t.cluster.State(), version, t.self)
		t.mu.Unlock()
		if spread || !timing.Sleep(ctx, controller.Beat/10) {
			return
		}
	}
}

// commit makes a decision on the latest metadata, and commits it.
func (t *term) commit(dryRun bool, decide func(*meta.State, time.Time) (controller.Decision, error)) (reply, error) {
	t.deciding.Lock()
	defer t.deciding.Unlock()
	state := t.cluster.State()
	t.mu.Lock()
	decision, err := decide(state, time.Now())
	t.mu.Unlock()
	got := reply{Version: state.Version(), Topic: decision.CreateTopic, ProducerIDs: decision.ProducerIDs}
	if err != nil || dryRun || decision.Empty() {
		return got, err
	}

	if err := t.cluster.Propose(decision.Command); err != nil {
		if !errors.Is(err, meta.ErrStale) {
			t.logger.Warn("cannot change the metadata", "error", err)
		}
		return reply{}, errcode.Errorf(kerr.RequestTimedOut, "%w", err)
	}
	for _, note := range decision.Notes {
		t.logger.Log(context.Background(), note.Level, note.Message, note.Attrs...)
	}
	got.Version++
	return got, nil
}
