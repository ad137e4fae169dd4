// Package meta owns the cluster's replicated metadata: brokers, topics,
// partitions, producer ids, users and ACLs, the commands that change them, and
// the stored form of both.
//
// It is a state machine with no I/O, clock or goroutine. Of the broker's
// packages it imports only batch, for the types of offsets and epochs.
package meta

import (
	"cmp"
	"iter"
	"maps"
	"slices"

	"github.com/logchute/logchute/broker/internal/batch"
)

type (
	// Version counts the commands that a [State] has applied.
	Version int64
	// NodeID names a broker.
	NodeID int32
	// BrokerEpoch rises each time a broker registers, which fences its earlier lives.
	BrokerEpoch int64
)

// Broker is a node's latest registration.
type Broker struct {
	ID        NodeID      `json:"id"`
	Epoch     BrokerEpoch `json:"epoch"`
	Directory UUID        `json:"directory"`
	Rack      string      `json:"rack,omitempty"`
	// Host and Port are where clients dial.
	Host string `json:"host"`
	Port int32  `json:"port"`
	// Peer is where other nodes dial. A node that stands alone has none.
	Peer string `json:"peer,omitempty"`
	// Fenced is the version at which the broker was taken out of service, and zero
	// while it is in. A fenced broker leads nothing and is in no ISR.
	Fenced Version `json:"fenced,omitempty"`
}

// Topic is a named set of partitions. A name can be used again; an ID never is.
type Topic struct {
	ID         UUID              `json:"id"`
	Name       string            `json:"name"`
	Partitions []Partition       `json:"partitions"`
	Configs    map[string]string `json:"configs,omitempty"`
}

// Tombstone is the record of a deleted topic, and the only thing that
// authorises removing its folders. It lasts until every replica has done so.
type Tombstone struct {
	ID         UUID   `json:"id"`
	Name       string `json:"name"`
	Partitions int32  `json:"partitions"`
	Pending    Nodes  `json:"pending"`
}

// State is the metadata at one point of the raft log. The zero State is empty.
//
// A State and everything reached through it are immutable, so readers share it
// without locks. A topic that a command leaves alone keeps its pointer.
type State struct {
	version        Version
	clusterID      UUID
	retired        []UUID
	nextProducerID batch.ProducerID
	brokers        map[NodeID]Broker
	topics         map[UUID]*Topic
	names          map[string]UUID
	ordered        []*Topic // by name
	tombstones     map[UUID]Tombstone
	access         *Access // nil until the first [AccessChange]
}

// Version is zero for the empty state.
func (s *State) Version() Version { return s.version }

// ClusterID is zero until the first broker registers.
func (s *State) ClusterID() UUID { return s.clusterID }

// NextProducerID is the lowest producer id that no broker has been given.
func (s *State) NextProducerID() batch.ProducerID { return s.nextProducerID }

// Access returns the users and the ACLs.
func (s *State) Access() *Access { return s.access }

// Broker returns a broker's registration.
func (s *State) Broker(id NodeID) (Broker, bool) {
	b, ok := s.brokers[id]
	return b, ok
}

// Serving reports whether a broker is registered and not fenced.
func (s *State) Serving(id NodeID) bool {
	b, ok := s.brokers[id]
	return ok && b.Fenced == 0
}

// Retired reports whether a data directory's broker has been removed or replaced.
func (s *State) Retired(directory UUID) bool { return slices.Contains(s.retired, directory) }

// Brokers returns every broker, by id.
func (s *State) Brokers() []Broker {
	return slices.SortedFunc(maps.Values(s.brokers), func(a, b Broker) int { return cmp.Compare(a.ID, b.ID) })
}

// Topic returns the topic of that name, or nil.
func (s *State) Topic(name string) *Topic { return s.topics[s.names[name]] }

// TopicByID returns the topic with that id, or nil.
func (s *State) TopicByID(id UUID) *Topic { return s.topics[id] }

// Topics returns every topic, by name.
func (s *State) Topics() []*Topic { return slices.Clip(s.ordered) }

// position returns where a name is, or would be, in [State.Topics].
func (s *State) position(name string) int {
	i, _ := slices.BinarySearchFunc(s.ordered, name, func(t *Topic, name string) int { return cmp.Compare(t.Name, name) })
	return i
}

// Partition returns a partition, if it exists.
func (s *State) Partition(id PartitionID) (Partition, bool) {
	t := s.topics[id.Topic]
	if t == nil || id.Index < 0 || int(id.Index) >= len(t.Partitions) {
		return Partition{}, false
	}
	return t.Partitions[id.Index], true
}

// Partitions yields every partition, in the order of [State.Topics].
func (s *State) Partitions() iter.Seq2[PartitionID, Partition] {
	return func(yield func(PartitionID, Partition) bool) {
		for _, t := range s.Topics() {
			for i, p := range t.Partitions {
				if !yield(PartitionID{t.ID, int32(i)}, p) {
					return
				}
			}
		}
	}
}

// PartitionCount is the number of partitions in all topics.
func (s *State) PartitionCount() int {
	n := 0
	for _, t := range s.ordered {
		n += len(t.Partitions)
	}
	return n
}

// Tombstones returns the deleted topics that still have folders somewhere, by id.
func (s *State) Tombstones() []Tombstone {
	return slices.SortedFunc(maps.Values(s.tombstones), func(a, b Tombstone) int { return slices.Compare(a.ID[:], b.ID[:]) })
}
