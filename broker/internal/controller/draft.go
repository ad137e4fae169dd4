package controller

import (
	"fmt"
	"log/slog"
	"time"

	"github.com/logchute/logchute/broker/internal/meta"
	"github.com/logchute/logchute/broker/internal/settings"
)

// draft is a decision in the making: the metadata, with a command laid over it.
type draft struct {
	*Controller
	Decision
	state *meta.State
	now   time.Time

	changed  map[meta.PartitionID]int // indexes Partitions
	policies map[meta.UUID]settings.Topic
}

func (c *Controller) draft(s *meta.State, now time.Time) *draft {
	return &draft{Controller: c, state: s, now: now, changed: map[meta.PartitionID]int{}, policies: map[meta.UUID]settings.Topic{}}
}

func (d *draft) decision() Decision {
	d.After = d.state.Version()
	return d.Decision
}

func (d *draft) note(level slog.Level, message string, attrs ...any) {
	d.Notes = append(d.Notes, Note{level, message, attrs})
}

// serving is [meta.State.Serving] as it will be.
func (d *draft) serving(id meta.NodeID) bool {
	for _, b := range d.Brokers {
		if b.ID == id {
			return b.Fenced == 0
		}
	}
	return d.state.Serving(id) && (d.Retire == nil || *d.Retire != id)
}

func (d *draft) policy(topic meta.UUID) settings.Topic {
	policy, ok := d.policies[topic]
	if !ok {
		// Every broker warns of a stored config that it has to ignore.
		policy, _ = d.settings.Topic(d.state.TopicByID(topic).Configs)
		d.policies[topic] = policy
	}
	return policy
}

func (d *draft) name(id meta.PartitionID) string {
	return fmt.Sprintf("%s/%d", d.state.TopicByID(id.Topic).Name, id.Index)
}

// change edits a partition, if it exists, then settles it and raises its epochs.
func (d *draft) change(id meta.PartitionID, edit func(*meta.Partition)) {
	old, exists := d.state.Partition(id)
	if !exists {
		return
	}
	p := old
	at, again := d.changed[id]
	if again {
		p = d.Partitions[at].To
	}
	edit(&p)
	if d.settle(&p, d.policy(id.Topic)) {
		d.note(slog.LevelError, uncleanNote, "partition", d.name(id), "leader", p.Leader)
	}
	stamp(old, &p)
	switch {
	case again:
		d.Partitions[at].To = p
	case !p.Equal(old):
		d.changed[id] = len(d.Partitions)
		d.Partitions = append(d.Partitions, meta.PartitionChange{PartitionID: id, To: p})
	}
}

// stamp raises the epochs of p as its difference from old requires.
func stamp(old meta.Partition, p *meta.Partition) {
	// A new leader epoch also makes the leader forget its followers' progress. It
	// must when one of them may give up its log without leaving the cluster.
	mayLoseLog := len(old.Replicas.Without(p.Replicas...))+len(old.Offline.Without(p.Offline...))+len(p.Offline.Without(old.Offline...)) > 0
	if p.Leader != meta.NoLeader && (p.Leader != old.Leader || mayLoseLog) {
		p.LeaderEpoch = old.LeaderEpoch + 1
	}
	// A folder is no reason to void the leader's proposal.
	if old.Created = p.Created; !p.Equal(old) {
		p.Epoch = old.Epoch + 1
	}
}
