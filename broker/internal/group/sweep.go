package group

import (
	"maps"
	"slices"
	"time"
)

// sweepInterval is also how long an empty group without offsets stays listed.
func (m *Machine) sweepInterval() time.Duration {
	return min(max(m.cfg.OffsetsRetention, time.Second), 10*time.Minute)
}

// Sweep drops offsets that have expired or whose topic has been deleted, and
// groups that have nothing left. Tick sweeps now and then; a caller that knows
// of a deleted topic need not wait for it.
func (m *Machine) Sweep(now time.Time) {
	m.now = now
	m.nextSweep = now.Add(m.sweepInterval())
	for _, id := range slices.Sorted(maps.Keys(m.groups)) {
		g := m.groups[id]
		subscribed := g.subscriptions()
		for p, c := range g.offsets {
			if g.pending[p] == nil && (m.orphaned(p, c) || !subscribed(p.topic) && m.expired(g, c)) {
				m.dropOffset(g, p)
			}
		}
		idle := g.state == Empty && len(g.invited) == 0 && now.Sub(g.since) >= m.sweepInterval()
		if idle && len(g.offsets) == 0 && len(g.pending) == 0 {
			m.dropGroup(g)
		}
		m.settle(g)
	}
}

// expired judges an offset that no member is reading. Retention runs from its
// commit or from when the last member left, whichever is later (KIP-211).
func (m *Machine) expired(g *group, c committed) bool {
	lastUsed := c.at
	switch {
	case g.state == PreparingRebalance || g.state == CompletingRebalance:
		return false // a member that reads it may be on its way back
	case g.state == Empty && g.since.After(lastUsed):
		lastUsed = g.since
	}
	return m.now.Sub(lastUsed) >= m.cfg.OffsetsRetention
}

// dropGroup strips an empty group of everything, so that settle forgets it.
func (m *Machine) dropGroup(g *group) {
	for p := range g.offsets {
		m.dropOffset(g, p)
	}
	for p := range g.pending {
		m.dropOffset(g, p)
	}
	if g.stored() {
		m.groupChanged(g)
	}
	g.protocolType = ""
	clear(g.invited)
}
