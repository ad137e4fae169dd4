package meta

import (
	"slices"

	"github.com/logchute/logchute/broker/internal/batch"
)

// NoLeader is the leader of a partition that has none.
const NoLeader NodeID = -1

// PartitionEpoch rises with every change of a partition's replicas, ISR or leader.
type PartitionEpoch int32

// PartitionID names a partition of one incarnation of a topic.
type PartitionID struct {
	Topic UUID  `json:"topic"`
	Index int32 `json:"index"`
}

// Partition says where a partition lives and who leads it.
//
// Every member of ISR and of Eligible holds every committed record. Those are
// the candidates, and only an unclean election picks a leader from elsewhere.
type Partition struct {
	// Replicas is in order of preference: the first leads when it can.
	Replicas Nodes `json:"replicas"`
	// ISR is the replicas that a record must reach to be committed.
	ISR Nodes `json:"isr"`
	// Eligible is the replicas that left the ISR as it fell short of its
	// [Partition.Quorum]. Nothing has been committed since.
	Eligible Nodes `json:"eligible,omitempty"`
	// MinISR is min.insync.replicas. It is kept beside the ISR so that the
	// controller and the leader cannot disagree on when commits stopped.
	MinISR int `json:"min_isr"`

	Leader      NodeID            `json:"leader"`
	LeaderEpoch batch.LeaderEpoch `json:"leader_epoch"`
	Epoch       PartitionEpoch    `json:"epoch"`

	// Adding and Removing are the replicas that a move in progress brings and
	// takes away. One that an abandoned move brought is in both.
	Adding   Nodes `json:"adding,omitempty"`
	Removing Nodes `json:"removing,omitempty"`

	// Offline is the replicas whose storage has failed.
	Offline Nodes `json:"offline,omitempty"`
	// Created is the brokers that have made the partition's folder. It tells a
	// folder that a crash left unmade from one that has vanished with its records.
	// A broker that is here but not in Replicas is to remove its folder.
	Created Nodes `json:"created,omitempty"`
}

// Factor is the number of replicas, not counting those that a move is adding.
func (p Partition) Factor() int { return len(p.Replicas) - len(p.Adding) }

// Quorum is the size below which the ISR commits nothing. A minimum that the
// partition could never meet refuses acks=all, but does not hide other writes.
func (p Partition) Quorum() int { return max(1, min(p.MinISR, p.Factor())) }

// Moving reports whether a move is in progress.
func (p Partition) Moving() bool { return len(p.Adding)+len(p.Removing) > 0 }

// Candidates returns the replicas that are known to hold every committed record.
func (p Partition) Candidates() Nodes { return p.ISR.With(p.Eligible...) }

// Equal reports whether two values say the same.
func (p Partition) Equal(q Partition) bool {
	lists := func(p Partition) []Nodes {
		return []Nodes{p.Replicas, p.ISR, p.Eligible, p.Adding, p.Removing, p.Offline, p.Created}
	}
	return p.MinISR == q.MinISR && p.Leader == q.Leader && p.LeaderEpoch == q.LeaderEpoch && p.Epoch == q.Epoch &&
		slices.EqualFunc(lists(p), lists(q), slices.Equal)
}

// Nodes is an ordered set of brokers. No method changes its receiver.
type Nodes []NodeID

// Has reports whether id is a member.
func (n Nodes) Has(id NodeID) bool { return slices.Contains(n, id) }

// With returns n followed by those ids that it lacks.
func (n Nodes) With(ids ...NodeID) Nodes {
	n = slices.Clip(n)
	for _, id := range ids {
		if !n.Has(id) {
			n = append(n, id)
		}
	}
	return n
}

// Without returns the members that are not among ids.
func (n Nodes) Without(ids ...NodeID) Nodes {
	return n.Where(func(id NodeID) bool { return !slices.Contains(ids, id) })
}

// Where returns the members that keep accepts.
func (n Nodes) Where(keep func(NodeID) bool) Nodes {
	drop := func(id NodeID) bool { return !keep(id) }
	if !slices.ContainsFunc(n, drop) {
		return n
	}
	return slices.DeleteFunc(slices.Clone(n), drop)
}
