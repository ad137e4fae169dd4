package controller

import (
	"log/slog"
	"slices"

	"github.com/logchute/logchute/broker/internal/meta"
)

// Report is all that a broker knows and the metadata does not. The broker works
// it out afresh, and sends it until the metadata agrees, so it needs no reply and
// may be lost, late or repeated.
type Report struct {
	Broker meta.NodeID
	Epoch  meta.BrokerEpoch

	Proposals []Proposal `json:",omitempty"`
	// Created and Removed are folders that it has durably made, and removed after a move.
	Created, Removed []meta.PartitionID `json:",omitempty"`
	// Purged are deleted topics of which it has no folder left.
	Purged []meta.UUID `json:",omitempty"`
	// Offline are replicas whose storage has failed, and Online those that work again.
	Offline, Online []Finding `json:",omitempty"`
}

// Finding is about a replica as it was in one partition epoch. In any other it is
// ignored, or a late copy could disqualify a replica that has since been repaired.
type Finding struct {
	meta.PartitionID
	In meta.PartitionEpoch
}

// Empty reports whether there is nothing to tell.
func (r *Report) Empty() bool {
	return len(r.Proposals)+len(r.Created)+len(r.Removed)+len(r.Purged)+len(r.Offline)+len(r.Online) == 0
}

// Proposal is a leader's wish for a new ISR.
//
// Granted or not, it ends the partition epoch that it names. So a leader learns
// its fate from the metadata alone, and no late copy of it can take effect.
type Proposal struct {
	meta.PartitionID
	From meta.PartitionEpoch
	ISR  meta.Nodes
	// Joining has the life of each new member whose progress the leader saw.
	Joining map[meta.NodeID]meta.BrokerEpoch `json:",omitempty"`
}

func (d *draft) report(r *Report) error {
	if _, err := checkEpoch(d.state, r.Broker, r.Epoch); err != nil {
		return err
	}
	for _, proposal := range r.Proposals {
		d.change(proposal.PartitionID, func(p *meta.Partition) { d.consider(p, r.Broker, proposal) })
	}
	each := func(ids []meta.PartitionID, edit func(*meta.Partition)) {
		for _, id := range ids {
			d.change(id, edit)
		}
	}
	each(r.Created, func(p *meta.Partition) { p.Created = p.Created.With(r.Broker) })
	each(r.Removed, func(p *meta.Partition) {
		if !p.Replicas.Has(r.Broker) {
			p.Created = p.Created.Without(r.Broker)
		}
	})
	current := func(findings []Finding) (ids []meta.PartitionID) {
		for _, f := range findings {
			if p, _ := d.state.Partition(f.PartitionID); p.Epoch == f.In {
				ids = append(ids, f.PartitionID)
			}
		}
		return ids
	}
	each(current(r.Online), func(p *meta.Partition) { p.Offline = p.Offline.Without(r.Broker) })
	each(current(r.Offline), func(p *meta.Partition) {
		if p.Replicas.Has(r.Broker) {
			p.Offline = p.Offline.With(r.Broker)
		}
		// With no other copy to go by, the partition waits for this one to be restored.
		if !soleCandidate(*p, r.Broker) {
			disqualify(p, r.Broker)
		}
	})
	for _, t := range d.state.Tombstones() {
		if t.Pending.Has(r.Broker) && slices.Contains(r.Purged, t.ID) {
			d.Purged = append(d.Purged, meta.Purge{Topic: t.ID, Broker: r.Broker})
		}
	}
	return nil
}

func (d *draft) consider(p *meta.Partition, leader meta.NodeID, proposal Proposal) {
	if p.Leader != leader || p.Epoch != proposal.From {
		return
	}
	p.Epoch++
	for _, id := range proposal.ISR.Without(p.ISR...) {
		// Another life of the broker may have come back without what this one had.
		if b, _ := d.state.Broker(id); b.Epoch != proposal.Joining[id] || !p.Replicas.Has(id) || !d.usable(p)(id) {
			return
		}
	}
	if left := p.ISR.Without(proposal.ISR...); len(left) > 0 {
		d.note(slog.LevelWarn, "replicas have fallen out of sync", "partition", d.name(proposal.PartitionID), "brokers", left)
	}
	setISR(p, proposal.ISR)
}
