package controller

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/logchute/logchute/broker/internal/errcode"
	"github.com/logchute/logchute/broker/internal/meta"
)

// absentSessions is for how many session timeouts a voter keeps its vote while it is down.
const absentSessions = 10

// Seat is a data directory's place in the raft group. Every broker has one, so
// that it gets the metadata, but only a few vote.
type Seat struct {
	Directory meta.UUID
	Role      Role
}

// Role is what a seat may do.
type Role int8

// A seat that is Vacant is to be removed.
const (
	Vacant Role = iota
	Observer
	Voter
)

// Votes reports whether a data directory's broker is a voter.
func Votes(seats []Seat, directory meta.UUID) bool {
	return slices.Contains(seats, Seat{directory, Voter})
}

// NextSeat returns the next change, if any, that brings the raft group towards
// the metadata: a seat for each broker, and one, three or five voters, in as many
// racks as can be. Raft takes changes one at a time. self is the controller's own
// seat, which it gives up last, and only when its broker has been removed.
func (c *Controller) NextSeat(s *meta.State, seats []Seat, self meta.UUID, now time.Time) (Seat, bool) {
	brokers := s.Brokers()
	roles := map[meta.UUID]Role{}
	for _, seat := range seats {
		roles[seat.Directory] = seat.Role
	}
	var voters, absent, spare []meta.Broker
	for _, b := range brokers {
		switch role := roles[b.Directory]; {
		case role == Vacant:
			return Seat{b.Directory, Observer}, true
		case role == Voter && b.Directory != self && c.Absent(b, absentSessions*c.settings.Replication.SessionTimeout, now):
			absent = append(absent, b)
		case role == Voter:
			voters = append(voters, b)
		case b.Fenced == 0 && now.Sub(c.session(b).heard) <= 2*Beat:
			spare = append(spare, b)
		}
	}
	for _, seat := range seats {
		if seat.Directory != self && s.Retired(seat.Directory) {
			return Seat{seat.Directory, Vacant}, true
		}
	}

	wanted := min(5, len(brokers)-1+len(brokers)%2) // the odd number at or below
	byRack := func(a, b meta.Broker) int { return inRack(voters, a.Rack) - inRack(voters, b.Rack) }
	switch {
	case len(voters) < wanted && len(spare) > 0:
		return Seat{slices.MinFunc(spare, byRack).Directory, Voter}, true
	case s.Retired(self):
		return Seat{self, Vacant}, len(voters) > 0
	case len(voters)+len(absent) <= wanted:
		return Seat{}, false
	case len(absent) > 0:
		return Seat{absent[0].Directory, Observer}, true
	}
	others := slices.DeleteFunc(slices.Clone(voters), func(b meta.Broker) bool { return b.Directory == self })
	if down := slices.IndexFunc(others, func(b meta.Broker) bool { return b.Fenced != 0 }); down >= 0 {
		return Seat{others[down].Directory, Observer}, true
	}
	return Seat{slices.MaxFunc(others, byRack).Directory, Observer}, true
}

// CheckMajority refuses to remove a voter without which most would be down. Nothing
// could be committed after that, not even the removal of those that are.
func CheckMajority(s *meta.State, seats []Seat, leaving meta.NodeID) error {
	if b, known := s.Broker(leaving); !known || !Votes(seats, b.Directory) {
		return nil
	}
	var others, voters meta.Nodes
	for _, b := range s.Brokers() {
		if b.ID == leaving {
			continue
		}
		if others = append(others, b.ID); Votes(seats, b.Directory) {
			voters = append(voters, b.ID)
		}
	}
	if len(voters) == 0 && !slices.ContainsFunc(others, s.Serving) {
		voters = others // One of them would have to take the vote over.
	}
	down := voters.Where(func(id meta.NodeID) bool { return !s.Serving(id) })
	if len(down) == 0 || 2*len(down) < len(voters) {
		return nil
	}
	return errcode.Errorf(kerr.InvalidRequest,
		"broker %d is down, so without broker %d the cluster could elect no controller; bring broker %[1]d back, or remove it first", down[0], leaving)
}

func inRack(brokers []meta.Broker, rack string) int {
	n := 0
	for _, b := range brokers {
		if b.Rack == rack {
			n++
		}
	}
	return n
}
