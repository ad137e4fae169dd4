package meta

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/logchute/logchute/broker/internal/batch"
)

// ErrStale reports a command that was decided on a state that has since
// changed. The command has no effect.
var ErrStale = errors.New("the metadata changed while the request was being decided")

// Command is one entry of the raft log. Exactly one field is set.
//
// A command carries a finished decision and what that decision assumed. Policy
// stays in the controller, so that it can change between versions while old
// logs still replay to the same state.
type Command struct {
	RegisterBroker      *RegisterBroker      `json:"register_broker,omitempty"`
	CreateTopic         *Topic               `json:"create_topic,omitempty"`
	DeleteTopic         *DeleteTopic         `json:"delete_topic,omitempty"`
	AddPartitions       *AddPartitions       `json:"add_partitions,omitempty"`
	SetConfigs          *SetConfigs          `json:"set_configs,omitempty"`
	ReportFolders       *ReportFolders       `json:"report_folders,omitempty"`
	AllocateProducerIDs *AllocateProducerIDs `json:"allocate_producer_ids,omitempty"`
}

// RegisterBroker starts a new life of a broker. The first one names the cluster.
type RegisterBroker struct {
	Cluster UUID              `json:"cluster"`
	Broker  Broker            `json:"broker"`
	Changes []PartitionChange `json:"changes,omitempty"`
}

// PartitionChange replaces a partition's leadership if its epoch is still From.
type PartitionChange struct {
	PartitionID
	From        PartitionEpoch    `json:"from"`
	Leader      NodeID            `json:"leader"`
	LeaderEpoch batch.LeaderEpoch `json:"leader_epoch"`
	ISR         []NodeID          `json:"isr"`
}

// DeleteTopic replaces a topic with a [Tombstone].
type DeleteTopic struct {
	Topic UUID `json:"topic"`
}

// AddPartitions extends a topic that has From partitions.
type AddPartitions struct {
	Topic      UUID        `json:"topic"`
	From       int32       `json:"from"`
	Partitions []Partition `json:"partitions"`
}

// SetConfigs replaces all of a topic's configs.
type SetConfigs struct {
	Topic   UUID              `json:"topic"`
	Configs map[string]string `json:"configs"`
}

// ReportFolders records that a broker has durably made the folders of new
// partitions, and removed those of deleted topics.
type ReportFolders struct {
	Broker  NodeID        `json:"broker"`
	Created []PartitionID `json:"created,omitempty"`
	Removed []UUID        `json:"removed,omitempty"`
}

// AllocateProducerIDs hands the ids [First, First+Count) to the proposer.
type AllocateProducerIDs struct {
	First batch.ProducerID `json:"first"`
	Count int32            `json:"count"`
}

// Apply returns the state that follows s under c. A command applies whole or
// not at all, and s never changes.
func (s *State) Apply(c Command) (*State, error) {
	d := draft{State: *s}
	var err error
	switch {
	case c.RegisterBroker != nil:
		err = d.registerBroker(c.RegisterBroker)
	case c.CreateTopic != nil:
		err = d.createTopic(c.CreateTopic)
	case c.DeleteTopic != nil:
		err = d.deleteTopic(c.DeleteTopic)
	case c.AddPartitions != nil:
		err = d.addPartitions(c.AddPartitions)
	case c.SetConfigs != nil:
		err = d.setConfigs(c.SetConfigs)
	case c.ReportFolders != nil:
		d.reportFolders(c.ReportFolders)
	case c.AllocateProducerIDs != nil:
		err = d.allocateProducerIDs(c.AllocateProducerIDs)
	default:
		err = errors.New("empty metadata command")
	}
	if err != nil {
		return nil, err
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

// edit returns a topic that the draft may write to, or nil if there is none.
func (d *draft) edit(id UUID) *Topic {
	old := d.topics[id]
	if old == nil || d.copied[id] {
		return old
	}
	if d.copied == nil {
		d.copied = map[UUID]bool{}
		d.topics = maps.Clone(d.topics)
	}
	t := *old
	t.Partitions = slices.Clone(t.Partitions)
	d.topics[id], d.copied[id] = &t, true
	return &t
}

func (d *draft) editPartition(id PartitionID) *Partition {
	t := d.edit(id.Topic)
	if t == nil || id.Index < 0 || int(id.Index) >= len(t.Partitions) {
		return nil
	}
	return &t.Partitions[id.Index]
}

func (d *draft) registerBroker(c *RegisterBroker) error {
	if !d.clusterID.IsZero() && d.clusterID != c.Cluster || c.Broker.Epoch <= d.brokers[c.Broker.ID].Epoch {
		return fmt.Errorf("register broker %d: %w", c.Broker.ID, ErrStale)
	}
	for _, change := range c.Changes {
		p := d.editPartition(change.PartitionID)
		if p == nil || p.Epoch != change.From {
			return fmt.Errorf("change partition %d of topic %s: %w", change.Index, change.Topic, ErrStale)
		}
		p.Leader, p.LeaderEpoch, p.ISR = change.Leader, change.LeaderEpoch, change.ISR
		p.Epoch++
	}
	d.clusterID = c.Cluster
	d.brokers = with(d.brokers, c.Broker.ID, c.Broker)
	return nil
}

func (d *draft) createTopic(t *Topic) error {
	_, deleted := d.tombstones[t.ID]
	if t.ID.IsZero() || deleted || d.topics[t.ID] != nil || d.Topic(t.Name) != nil {
		return fmt.Errorf("create topic %s: %w", t.Name, ErrStale)
	}
	d.topics = with(d.topics, t.ID, t)
	d.names = with(d.names, t.Name, t.ID)
	return nil
}

func (d *draft) deleteTopic(c *DeleteTopic) error {
	t := d.topics[c.Topic]
	if t == nil {
		return fmt.Errorf("delete topic %s: %w", c.Topic, ErrStale)
	}
	var holders []NodeID
	for _, p := range t.Partitions {
		holders = append(holders, p.Replicas...)
	}
	slices.Sort(holders)
	d.tombstones = with(d.tombstones, t.ID, Tombstone{
		ID: t.ID, Name: t.Name, Partitions: int32(len(t.Partitions)), Pending: slices.Compact(holders),
	})
	d.topics = without(d.topics, t.ID)
	d.names = without(d.names, t.Name)
	return nil
}

func (d *draft) addPartitions(c *AddPartitions) error {
	t := d.edit(c.Topic)
	if t == nil || len(t.Partitions) != int(c.From) {
		return fmt.Errorf("add partitions to topic %s: %w", c.Topic, ErrStale)
	}
	t.Partitions = append(t.Partitions, c.Partitions...)
	return nil
}

func (d *draft) setConfigs(c *SetConfigs) error {
	t := d.edit(c.Topic)
	if t == nil {
		return fmt.Errorf("configure topic %s: %w", c.Topic, ErrStale)
	}
	t.Configs = c.Configs
	return nil
}

// reportFolders cannot be stale: it states facts, and those about topics that
// have gone since no longer matter.
func (d *draft) reportFolders(c *ReportFolders) {
	for _, id := range c.Created {
		if p := d.editPartition(id); p != nil && !slices.Contains(p.Created, c.Broker) {
			p.Created = append(slices.Clip(p.Created), c.Broker)
		}
	}
	d.tombstones = maps.Clone(d.tombstones)
	for _, id := range c.Removed {
		t := d.tombstones[id]
		t.Pending = slices.DeleteFunc(slices.Clone(t.Pending), func(n NodeID) bool { return n == c.Broker })
		if len(t.Pending) == 0 {
			delete(d.tombstones, id)
		} else {
			d.tombstones[id] = t
		}
	}
}

func (d *draft) allocateProducerIDs(c *AllocateProducerIDs) error {
	if c.First < d.nextProducerID || c.Count <= 0 {
		return fmt.Errorf("allocate producer ids from %d: %w", c.First, ErrStale)
	}
	d.nextProducerID = c.First + batch.ProducerID(c.Count)
	return nil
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
