package meta

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/logchute/logchute/broker/internal/batch"
)

// ErrStale reports a command that was decided on a state that has since
// changed. The command has no effect.
var ErrStale = errors.New("the metadata changed while the request was being decided")

// Command is one entry of the raft log. Its parts apply together, in this order.
//
// A command carries a finished decision. Policy stays in the controller, so that
// it can change between versions while old logs still replay to the same state.
type Command struct {
	// After is the version that the decision was made on, and the only one that it
	// applies to. A controller that is behind or deposed can thus do no harm.
	After Version `json:"after"`

	// Cluster names the cluster, once.
	Cluster UUID `json:"cluster,omitzero"`
	// Retire removes a broker, and bars its data directory for good.
	Retire *NodeID `json:"retire,omitempty"`
	// Brokers are added or replaced.
	Brokers []Broker `json:"brokers,omitempty"`

	CreateTopic *Topic `json:"create_topic,omitempty"`
	// DeleteTopic replaces a topic with a [Tombstone].
	DeleteTopic   UUID           `json:"delete_topic,omitzero"`
	AddPartitions *AddPartitions `json:"add_partitions,omitempty"`
	SetConfigs    *SetConfigs    `json:"set_configs,omitempty"`
	// Partitions are replaced.
	Partitions []PartitionChange `json:"partitions,omitempty"`
	// Purged are the folders of deleted topics that have been removed.
	Purged []Purge `json:"purged,omitempty"`

	ProducerIDs *ProducerIDs  `json:"producer_ids,omitempty"`
	Access      *AccessChange `json:"access,omitempty"`
}

// AddPartitions extends a topic.
type AddPartitions struct {
	Topic      UUID        `json:"topic"`
	Partitions []Partition `json:"partitions"`
}

// SetConfigs replaces all of a topic's configs.
type SetConfigs struct {
	Topic   UUID              `json:"topic"`
	Configs map[string]string `json:"configs"`
}

// PartitionChange gives a partition a new value.
type PartitionChange struct {
	PartitionID
	To Partition `json:"to"`
}

// Purge says that a broker has no folder of a deleted topic left.
type Purge struct {
	Topic  UUID   `json:"topic"`
	Broker NodeID `json:"broker"`
}

// ProducerIDs hands the ids [First, First+Count) to the broker that asked.
type ProducerIDs struct {
	First batch.ProducerID `json:"first"`
	Count int32            `json:"count"`
}

// Empty reports whether the command changes nothing.
func (c Command) Empty() bool {
	c.After = 0
	return reflect.ValueOf(c).IsZero()
}

// Apply returns the state that follows s under c. A command applies whole or
// not at all, and s never changes.
func (s *State) Apply(c Command) (*State, error) {
	if c.After != s.version {
		return nil, ErrStale
	}
	d := draft{State: *s}
	d.version++
	if d.clusterID.IsZero() {
		d.clusterID = c.Cluster
	}
	if c.Retire != nil {
		d.retire(*c.Retire)
	}
	for _, b := range c.Brokers {
		d.brokers = with(d.brokers, b.ID, b)
	}
	if err := d.changeTopics(c); err != nil {
		return nil, err
	}
	for _, p := range c.Purged {
		d.purge(p)
	}
	if ids := c.ProducerIDs; ids != nil {
		d.nextProducerID = ids.First + batch.ProducerID(ids.Count)
	}
	if c.Access != nil {
		d.access = d.access.With(*c.Access)
	}
	next := d.State
	return &next, nil
}

// draft is a State under construction. It shares its maps and topics with the
// state before it, and copies each before the first write.
type draft struct {
	State
	copied map[UUID]bool
}

func (d *draft) changeTopics(c Command) error {
	if t := c.CreateTopic; t != nil {
		if _, deleted := d.tombstones[t.ID]; t.ID.IsZero() || deleted || d.topics[t.ID] != nil || d.Topic(t.Name) != nil {
			return fmt.Errorf("create topic %s: its name or id is taken", t.Name)
		}
		d.topics, d.names = with(d.topics, t.ID, t), with(d.names, t.Name, t.ID)
		i := d.position(t.Name)
		d.ordered = slices.Concat(d.ordered[:i], []*Topic{t}, d.ordered[i:])
	}
	if t := d.topics[c.DeleteTopic]; t != nil {
		d.bury(t)
	}
	if add := c.AddPartitions; add != nil {
		if t := d.edit(add.Topic); t != nil {
			t.Partitions = append(t.Partitions, add.Partitions...)
		}
	}
	if set := c.SetConfigs; set != nil {
		if t := d.edit(set.Topic); t != nil {
			t.Configs = set.Configs
		}
	}
	for _, change := range c.Partitions {
		if _, ok := d.Partition(change.PartitionID); !ok {
			return fmt.Errorf("change partition %d of topic %s: it does not exist", change.Index, change.Topic)
		}
		d.edit(change.Topic).Partitions[change.Index] = change.To
	}
	return nil
}

// edit returns a topic that the draft may write to, or nil if there is none.
func (d *draft) edit(id UUID) *Topic {
	old := d.topics[id]
	if old == nil || d.copied[id] {
		return old
	}
	if d.copied == nil {
		d.copied = map[UUID]bool{}
		d.topics, d.ordered = maps.Clone(d.topics), slices.Clone(d.ordered)
	}
	t := *old
	t.Partitions = slices.Clone(t.Partitions)
	d.topics[id], d.ordered[d.position(t.Name)], d.copied[id] = &t, &t, true
	return &t
}

func (d *draft) bury(t *Topic) {
	var holders Nodes
	for _, p := range t.Partitions {
		holders = holders.With(p.Replicas...).With(p.Created...)
	}
	d.tombstones = with(d.tombstones, t.ID, Tombstone{ID: t.ID, Name: t.Name, Partitions: int32(len(t.Partitions)), Pending: holders})
	d.topics, d.names = without(d.topics, t.ID), without(d.names, t.Name)
	i := d.position(t.Name)
	d.ordered = slices.Concat(d.ordered[:i], d.ordered[i+1:])
}

func (d *draft) purge(p Purge) {
	t := d.tombstones[p.Topic]
	if t.Pending = t.Pending.Without(p.Broker); len(t.Pending) == 0 {
		d.tombstones = without(d.tombstones, p.Topic)
	} else {
		d.tombstones = with(d.tombstones, p.Topic, t)
	}
}

func (d *draft) retire(id NodeID) {
	b, ok := d.brokers[id]
	if !ok {
		return
	}
	d.brokers, d.retired = without(d.brokers, id), append(slices.Clip(d.retired), b.Directory)
	for _, t := range d.Tombstones() {
		d.purge(Purge{t.ID, id})
	}
}

func with[K comparable, V any](m map[K]V, k K, v V) map[K]V {
	if m == nil {
		return map[K]V{k: v}
	}
	m = maps.Clone(m)
	m[k] = v
	return m
}

func without[K comparable, V any](m map[K]V, k K) map[K]V {
	m = maps.Clone(m)
	delete(m, k)
	return m
}
