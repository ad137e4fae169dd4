package controller

import (
	"log/slog"

	"github.com/logchute/logchute/broker/internal/meta"
	"github.com/logchute/logchute/broker/internal/settings"
)

// settle makes a partition consistent with the brokers that are in service: it
// drops the others from the ISR, finishes a move, and finds a leader. It reports
// whether that took an unclean election.
func (d *draft) settle(p *meta.Partition, policy settings.Topic) (unclean bool) {
	usable := d.usable(p)
	setISR(p, p.ISR.Where(usable))
	if len(p.ISR) == 0 {
		if found := p.Replicas.Where(p.Eligible.Has).Where(usable); len(found) > 0 {
			setISR(p, found[:1])
		} else if policy.UncleanElections {
			unclean = electUnclean(p, usable)
		}
	}
	finishMove(p, policy)
	p.MinISR = policy.MinISR(p.Factor())
	setISR(p, p.ISR)

	if !p.ISR.Has(p.Leader) {
		p.Leader = meta.NoLeader
		if found := p.Replicas.Where(p.ISR.Has); len(found) > 0 {
			p.Leader = found[0]
		}
	}
	return unclean
}

// usable tells the replicas of p that are in service and whose storage works.
func (d *draft) usable(p *meta.Partition) func(meta.NodeID) bool {
	return func(id meta.NodeID) bool { return d.serving(id) && !p.Offline.Has(id) }
}

// setISR keeps Eligible true. An ISR short of its quorum commits nothing, so the
// replicas that leave it then go on holding every committed record.
func setISR(p *meta.Partition, isr meta.Nodes) {
	p.Eligible, p.ISR = p.Candidates().Without(isr...), isr
	if len(isr) >= p.Quorum() {
		p.Eligible = nil
	}
}

func electUnclean(p *meta.Partition, usable func(meta.NodeID) bool) bool {
	// One that a move is adding may be empty, and the others would then drop all they have.
	found := p.Replicas.Without(p.Adding...).With(p.Adding...).Where(usable)
	if len(found) > 0 {
		p.ISR, p.Eligible = found[:1], nil
	}
	return len(found) > 0
}

// disqualify stops counting on a replica to hold every committed record.
func disqualify(p *meta.Partition, id meta.NodeID) {
	setISR(p, p.ISR.Without(id))
	p.Eligible = p.Eligible.Without(id)
}

// soleCandidate reports whether no replica but id holds every committed record.
func soleCandidate(p meta.Partition, id meta.NodeID) bool {
	candidates := p.Candidates()
	return len(candidates) == 1 && candidates[0] == id
}

// Election is an operator's request for leaders. It leaves alone a partition for
// which it can do nothing.
type Election struct {
	Partitions []meta.PartitionID
	// Unclean gives any replica to a partition that has no leader. Otherwise each
	// partition goes to its preferred leader.
	Unclean bool
}

func (d *draft) elect(req *Election) {
	for _, id := range req.Partitions {
		d.change(id, func(p *meta.Partition) {
			switch {
			case !req.Unclean && p.ISR.Has(p.Replicas[0]):
				p.Leader = p.Replicas[0]
			case req.Unclean && p.Leader == meta.NoLeader && electUnclean(p, d.usable(p)):
				d.note(slog.LevelError, uncleanNote, "partition", d.name(id), "leader", p.ISR[0])
			}
		})
	}
}

const uncleanNote = "unclean election: committed records that the new leader lacks are lost"
