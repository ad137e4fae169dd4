package sim

import (
	"time"

	"github.com/logchute/logchute/broker/internal/meta"
	"github.com/logchute/logchute/broker/internal/partition"
)

// controlSite is where the controller and the raft log are, as the network sees it.
const controlSite meta.NodeID = 0

// network delays each message by itself, so any can overtake another.
type network struct {
	latency time.Duration
	// stall is the chance that a message takes seconds.
	stall float64
	// A link, which has a direction, is cut or slow until a time.
	cut, slow map[[2]meta.NodeID]time.Duration
}

func (w *world) reaches(from, to meta.NodeID) bool {
	return w.healed || w.network.cut[[2]meta.NodeID{from, to}] <= w.now
}

func (w *world) delay(from, to meta.NodeID) time.Duration {
	if !w.healed && (w.chance(w.network.stall) || w.network.slow[[2]meta.NodeID{from, to}] > w.now) {
		return w.upTo(4 * time.Second)
	}
	return w.upTo(w.network.latency)
}

// send delivers a message, and reports whether it will.
func (w *world) send(from, to meta.NodeID, deliver func()) bool {
	if w.reaches(from, to) {
		w.after(w.delay(from, to), deliver)
	}
	return w.reaches(from, to)
}

// stream is one connection from a follower to a leader. If it loses a message it
// breaks, and each end finds that out in its own time.
type stream struct {
	follower, leader *process
	fetcher          *partition.Fetcher
	feed             *partition.Feed
	broken, closed   bool
}

func dial(follower, leader *process) *stream {
	s := &stream{follower: follower, leader: leader}
	s.feed = leader.set.Feed(follower.id, follower.life, func() { leader.soon(0, s.answer) })
	s.fetcher = follower.set.Follow(leader.id, func() { follower.soon(0, s.fetch) })
	return s
}

func (s *stream) fetch() {
	for !s.closed {
		at, ok := s.fetcher.Next()
		if !ok {
			return
		}
		s.carry(s.follower, s.leader, func() { s.feed.Receive(at) })
	}
}

func (s *stream) answer() {
	for {
		a, span, ok := s.feed.Next()
		if !ok {
			return
		}
		records, err := span.AppendTo(nil)
		span.Close()
		s.leader.must(err)
		s.carry(s.leader, s.follower, func() {
			if !s.closed {
				s.leader.observed[[...]string{"agreed", "diverged", "expired"}[a.Kind]]++
				s.fetcher.Receive(a, records)
			}
		})
	}
}

func (s *stream) carry(from, to *process, deliver func()) {
	s.broken = s.broken || !from.send(from.id, to.id, func() { to.soon(0, deliver) })
}

// hangUp closes the follower's end. What it has sent may still arrive.
func (s *stream) hangUp() {
	s.closed = true
	s.fetcher.Close()
	s.leader.soon(s.leader.upTo(2*time.Second), s.feed.Close)
}
