package controller

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/logchute/logchute/broker/internal/errcode"
	"github.com/logchute/logchute/broker/internal/meta"
	"github.com/logchute/logchute/broker/internal/settings"
)

// Move is a request that a partition have other replicas.
type Move struct {
	meta.PartitionID
	// To is nil to call off the move in progress.
	To meta.Nodes
}

// CheckMove says why a move cannot be made, if it cannot.
func CheckMove(s *meta.State, m Move) error {
	p, ok := s.Partition(m.PartitionID)
	switch {
	case !ok:
		return errcode.Errorf(kerr.UnknownTopicOrPartition, "partition %d does not exist", m.Index)
	case m.To == nil && !p.Moving():
		return errcode.Errorf(kerr.NoReassignmentInProgress, "partition %d is not being moved", m.Index)
	case m.To == nil:
		return nil
	}
	return checkReplicas(s, s.TopicByID(m.Topic).Name, m.To)
}

// move starts each move by adding its new replicas. None goes before [finishMove].
func (d *draft) move(moves []Move) error {
	for _, m := range moves {
		if err := CheckMove(d.state, m); err != nil {
			return err
		}
		d.change(m.PartitionID, func(p *meta.Partition) {
			original, target := p.Replicas.Without(p.Adding...), m.To
			if target == nil {
				target = original
			}
			p.Replicas = target.With(p.Replicas...)
			p.Adding, p.Removing = p.Replicas.Without(original...), p.Replicas.Without(target...)
		})
	}
	return nil
}

// finishMove drops the replicas that a move leaves, once those that it brings are
// in sync and the ISR would still have its quorum.
func finishMove(p *meta.Partition, policy settings.Topic) {
	if !p.Moving() {
		return
	}
	done := *p
	done.Replicas, done.Adding, done.Removing = p.Replicas.Without(p.Removing...), nil, nil
	done.ISR, done.Eligible, done.Offline = p.ISR.Where(done.Replicas.Has), nil, p.Offline.Where(done.Replicas.Has)
	done.MinISR = policy.MinISR(done.Factor())
	behind := slices.ContainsFunc(p.Adding.Without(p.Removing...), func(id meta.NodeID) bool { return !p.ISR.Has(id) })
	if !behind && len(done.ISR) >= done.Quorum() {
		*p = done
	}
}
