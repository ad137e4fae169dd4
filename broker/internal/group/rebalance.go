package group

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
)

// enter moves a group to a state. Every transition is stored, so a coordinator
// that takes over never repeats a generation or loses a rebalance.
func (m *Machine) enter(g *group, state State, reason string) {
	g.state, g.since = state, m.now
	m.groupChanged(g)
	m.transitions = append(m.transitions, Transition{
		Group: g.id, State: state, Generation: g.generation, Members: len(g.members), Reason: reason,
	})
}

// prepareRebalance starts a rebalance unless one is being prepared. Members hear
// of it from their next heartbeat.
func (m *Machine) prepareRebalance(g *group, reason string) {
	if g.state == PreparingRebalance {
		return
	}
	for _, mem := range g.members {
		if mem.syncing != 0 {
			m.unpark(mem, kerr.RebalanceInProgress)
		}
		mem.owesSync = false
	}
	g.phaseEnds = m.now.Add(g.rebalanceTimeout())
	m.enter(g, PreparingRebalance, reason)
}

// advance ends the join phase once there is nobody to wait for.
func (m *Machine) advance(g *group) {
	if g.state != PreparingRebalance {
		return
	}
	if len(g.members) == 0 {
		g.generation++
		g.protocol, g.phaseEnds, g.gatherEnds = "", time.Time{}, time.Time{}
		m.enter(g, Empty, "no member is left")
		return
	}
	if m.now.Before(g.gatherEnds) {
		return
	}
	g.gatherEnds = time.Time{}
	if g.find(func(mem *member) bool { return !mem.hasJoined() }) == nil {
		m.startGeneration(g, "every member has joined")
	}
}

// startGeneration answers the parked joins, of which there is at least one.
func (m *Machine) startGeneration(g *group, reason string) {
	g.generation++
	g.protocol = g.vote()
	if g.leader == nil || !g.leader.hasJoined() {
		g.leader = g.find((*member).hasJoined)
	}
	for _, mem := range g.members {
		mem.subscription, _ = mem.metadata(g.protocol)
		mem.assignment = nil
		mem.seated, mem.owesSync = true, true
	}
	for _, mem := range g.members {
		if mem.hasJoined() {
			m.reply(mem.joining, g.joinResponse(mem))
			mem.joining = 0
			mem.renew(m.now)
		}
	}
	g.phaseEnds, g.gatherEnds = m.now.Add(g.rebalanceTimeout()), time.Time{}
	m.enter(g, CompletingRebalance, reason)
}

// expirePhase gives up on members that have outlasted the rebalance timeout.
func (m *Machine) expirePhase(g *group) {
	if g.phaseEnds.IsZero() || m.now.Before(g.phaseEnds) {
		return
	}
	g.phaseEnds = time.Time{}
	if g.state != PreparingRebalance {
		m.removeAll(g, "did not sync in time", func(mem *member) bool { return mem.owesSync })
		return
	}
	// A static member keeps its place, and gets its share, until its session ends.
	m.removeAll(g, "did not join in time", func(mem *member) bool { return !mem.hasJoined() && mem.instanceID == nil })
	if g.find((*member).hasJoined) == nil {
		g.phaseEnds = m.now.Add(g.rebalanceTimeout())
		return
	}
	m.startGeneration(g, "the rebalance timeout has passed")
}

// remove takes a member out of its group, whose other members must rebalance.
func (m *Machine) remove(g *group, mem *member, why string) {
	m.unpark(mem, kerr.UnknownMemberID)
	g.members = slices.DeleteFunc(g.members, func(other *member) bool { return other == mem })
	if g.leader == mem {
		g.leader = nil
	}
	if mem.seated {
		m.groupChanged(g)
	}
	m.prepareRebalance(g, "member "+mem.id+" "+why)
}

// removeAll chooses its members first, since removing one changes the others.
func (m *Machine) removeAll(g *group, why string, match func(*member) bool) {
	var chosen []*member
	for _, mem := range g.members {
		if match(mem) {
			chosen = append(chosen, mem)
		}
	}
	for _, mem := range chosen {
		m.remove(g, mem, why)
	}
}

// unpark refuses a member's parked request, if it has one, and restarts its session.
func (m *Machine) unpark(mem *member, err *kerr.Error) {
	if mem.joining != 0 {
		m.reply(mem.joining, joinRefusal(mem.id, err))
	}
	if mem.syncing != 0 {
		m.reply(mem.syncing, syncRefusal(err))
	}
	mem.joining, mem.syncing = 0, 0
	mem.renew(m.now)
}
