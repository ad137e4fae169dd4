package controller

import (
	"log/slog"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/logchute/logchute/broker/internal/errcode"
	"github.com/logchute/logchute/broker/internal/meta"
)

const (
	// Beat is how often a broker sends a heartbeat, and the controller is ticked.
	Beat = 200 * time.Millisecond
	// stuckSessions is for how many session timeouts a broker may go on sending
	// heartbeats without applying the metadata.
	stuckSessions = 10
)

// Heartbeat says that a broker is alive.
type Heartbeat struct {
	Broker meta.NodeID
	Epoch  meta.BrokerEpoch
	// Version is that of the broker's copy of the metadata.
	Version meta.Version
	// Ready is set once it has opened its logs, and Stopping when it wants to be rid of them.
	Ready, Stopping bool
	// Format is the newest that it reads, or zero if that is the first.
	Format meta.Format
}

// session is what the controller has heard from one life of a broker.
type session struct {
	Heartbeat
	began time.Time // when the controller first knew of it
	heard time.Time
	dead  bool // known to be, since it was last heard

	// goal is the version that the metadata had at current, the last time that
	// the broker was seen to have reached the goal before.
	goal    meta.Version
	current time.Time

	serving time.Time // since when, or zero
	steady  bool      // it has served for long enough to get its partitions back
}

func (c *Controller) session(b meta.Broker) *session {
	s := c.sessions[b.ID]
	if s == nil || s.Epoch != b.Epoch {
		s = &session{Heartbeat: Heartbeat{Broker: b.ID, Epoch: b.Epoch}, began: c.lastTick}
		c.sessions[b.ID] = s
	}
	return s
}

func checkEpoch(s *meta.State, id meta.NodeID, epoch meta.BrokerEpoch) (meta.Broker, error) {
	b, ok := s.Broker(id)
	if !ok || b.Epoch != epoch {
		return b, errcode.Errorf(kerr.StaleBrokerEpoch, "broker %d has been removed, or another process has registered as it", id)
	}
	return b, nil
}

// Hear takes a heartbeat, and reports whether Reconcile should run at once.
func (c *Controller) Hear(state *meta.State, beat Heartbeat, now time.Time) (urgent bool, err error) {
	b, err := checkEpoch(state, beat.Broker, beat.Epoch)
	if err != nil {
		return false, err
	}
	s := c.session(b)
	// Heartbeats can overtake one another, and each of these only ever rises.
	s.Version, s.Ready, s.Stopping = max(s.Version, beat.Version), s.Ready || beat.Ready, s.Stopping || beat.Stopping
	s.heard, s.dead, s.Format = now, false, beat.Format
	if s.Version >= s.goal {
		s.goal, s.current = state.Version(), now
	}
	return (b.Fenced == 0) != (c.unfit(b, now) == ""), nil
}

// Tick tells the controller that it has been running. If it has not, the silence
// of the brokers was its own, and each gets a whole session again.
func (c *Controller) Tick(now time.Time) {
	if now.Sub(c.lastTick) > c.settings.Replication.SessionTimeout/3 {
		c.awake = now
	}
	c.lastTick = now
}

// silence is how long the controller has listened for a broker in vain.
func (c *Controller) silence(s *session, now time.Time) time.Duration {
	return min(now.Sub(s.heard), now.Sub(s.began), now.Sub(c.awake))
}

// Overdue returns the brokers in service that are worth a look.
func (c *Controller) Overdue(state *meta.State, now time.Time) []meta.Broker {
	var overdue []meta.Broker
	for _, b := range state.Brokers() {
		if s := c.session(b); b.Fenced == 0 && !s.dead && now.Sub(s.heard) > 2*Beat {
			overdue = append(overdue, b)
		}
	}
	return overdue
}

// Refused says that nothing listens at the address of an overdue broker, which
// therefore is not merely slow.
func (c *Controller) Refused(b meta.Broker, now time.Time) { c.condemn(b, now, 0) }

// Suspected says that gossip has given up on an overdue broker. That halves its
// session, and no more, since gossip can be wrong.
func (c *Controller) Suspected(b meta.Broker, now time.Time) {
	c.condemn(b, now, c.settings.Replication.SessionTimeout/2)
}

func (c *Controller) condemn(b meta.Broker, now time.Time, silence time.Duration) {
	if s := c.sessions[b.ID]; s != nil && s.Epoch == b.Epoch && now.Sub(s.heard) > 2*Beat && c.silence(s, now) >= silence {
		s.dead = true
	}
}

// Absent reports whether a broker has been out of service and silent for d.
func (c *Controller) Absent(b meta.Broker, d time.Duration, now time.Time) bool {
	return b.Fenced != 0 && c.silence(c.session(b), now) > d
}

// alive reports whether a broker's process may still be running.
func (c *Controller) alive(b meta.Broker, now time.Time) bool {
	s := c.session(b)
	return b.Fenced == 0 || !s.dead && !s.Stopping && c.silence(s, now) <= c.settings.Replication.SessionTimeout
}

// unfit returns why a broker should be out of service, or "".
func (c *Controller) unfit(b meta.Broker, now time.Time) string {
	s, timeout := c.session(b), c.settings.Replication.SessionTimeout
	switch {
	case s.Stopping:
		return "it is stopping"
	case s.dead:
		return "it is not running"
	case c.silence(s, now) > timeout:
		return "it sends no heartbeats"
	case b.Fenced != 0 && (!s.Ready || s.Version < b.Fenced || now.Sub(s.heard) > timeout):
		return "it is not ready"
	case s.Version < s.goal && now.Sub(s.current) > stuckSessions*timeout:
		return "it does not keep up with the metadata"
	}
	return ""
}

// judgeBrokers fences brokers and unfences them. It reports whether one has just
// become steady.
func (d *draft) judgeBrokers() (matured bool) {
	for _, b := range d.state.Brokers() {
		s, why := d.session(b), d.unfit(b, d.now)
		switch {
		case why != "" && b.Fenced == 0:
			level := slog.LevelWarn
			if s.Stopping {
				level = slog.LevelInfo
			}
			b.Fenced = d.state.Version() + 1
			d.Brokers = append(d.Brokers, b)
			d.note(level, "broker is out of service", "broker", b.ID, "reason", why)
		case why == "" && b.Fenced != 0:
			b.Fenced = 0
			d.Brokers = append(d.Brokers, b)
			if b.Peer != "" {
				d.note(slog.LevelInfo, "broker is in service", "broker", b.ID)
			}
		}

		switch {
		case why != "" || s.heard.IsZero():
			s.serving, s.steady = time.Time{}, false
		case s.serving.IsZero():
			s.serving = d.now
		case !s.steady && d.now.Sub(s.serving) >= d.settings.Replication.ReturnAfter:
			s.steady, matured = true, true
		}
	}
	return matured
}

func (c *Controller) steady(id meta.NodeID) bool {
	s := c.sessions[id]
	return c.settings.Replication.ReturnLeaders && s != nil && s.steady
}
