// Package meta owns the cluster's replicated metadata: brokers, topics,
// partitions and producer ids, the commands that change them, and the stored
// form of both.
//
// It is a state machine with no I/O, clock or goroutine. Of the broker's
// packages it imports only batch, for the types of offsets and epochs.
package meta

import (
	"cmp"
	"maps"
	"slices"

	"github.com/logchute/logchute/broker/internal/batch"
)

type (
	// NodeID names a broker.
	NodeID int32
	// BrokerEpoch rises each time a broker registers, which fences its earlier lives.
	BrokerEpoch int64
	// PartitionEpoch rises with every change of a partition's leader or ISR.
	PartitionEpoch int32
)

// Broker is a node's latest registration.
type Broker struct {
	ID        NodeID      `json:"id"`
	Epoch     BrokerEpoch `json:"epoch"`
	Directory UUID        `json:"directory"`
	Host      string      `json:"host"`
	Port      int32       `json:"port"`
}

// Topic is a named set of partitions. A name can be used again; an ID never is.
type Topic struct {
	ID         UUID              `json:"id"`
	Name       string            `json:"name"`
	Partitions []Partition       `json:"partitions"`
	Configs    map[string]string `json:"configs,omitempty"`
}

// Partition says where a partition lives and who leads it.
type Partition struct {
	Replicas    []NodeID          `json:"replicas"`
	ISR         []NodeID          `json:"isr"`
	Leader      NodeID            `json:"leader"`
	LeaderEpoch batch.LeaderEpoch `json:"leader_epoch"`
	Epoch       PartitionEpoch    `json:"epoch"`
	// Created lists the replicas that have made their folder. It tells a folder
	// that a crash left unmade from one that has vanished with its records.
	Created []NodeID `json:"created,omitempty"`
}

// PartitionID names a partition of one incarnation of a topic.
type PartitionID struct {
	Topic UUID  `json:"topic"`
	Index int32 `json:"index"`
}

// Tombstone is the record of a deleted topic, and the only thing that
// authorises removing its folders. It lasts until every replica has done so.
type Tombstone struct {
	ID         UUID     `json:"id"`
	Name       string   `json:"name"`
	Partitions int32    `json:"partitions"`
	Pending    []NodeID `json:"pending"`
}

// State is the metadata at one point of the raft log. The zero State is empty.
//
// A State and everything reached through it are immutable, so readers share it
// without locks. A topic that a command leaves alone keeps its pointer.
type State struct {
	clusterID      UUID
	nextProducerID batch.ProducerID
	brokers        map[NodeID]Broker
	topics         map[UUID]*Topic
	names          map[string]UUID
	tombstones     map[UUID]Tombstone
}

// ClusterID is zero until the first broker registers.
func (s *State) ClusterID() UUID { return s.clusterID }

// NextProducerID is the lowest producer id that no broker has been given.
func (s *State) NextProducerID() batch.ProducerID { return s.nextProducerID }

// Broker returns a broker's registration.
func (s *State) Broker(id NodeID) (Broker, bool) {
	b, ok := s.brokers[id]
	return b, ok
}

// Brokers returns every broker, by id.
func (s *State) Brokers() []Broker {
	return slices.SortedFunc(maps.Values(s.brokers), func(a, b Broker) int { return cmp.Compare(a.ID, b.ID) })
}

// Topic returns the topic of that name, or nil.
func (s *State) Topic(name string) *Topic { return s.topics[s.names[name]] }

// TopicByID returns the topic with that id, or nil.
func (s *State) TopicByID(id UUID) *Topic { return s.topics[id] }

// Topics returns every topic, by name.
func (s *State) Topics() []*Topic {
	return slices.SortedFunc(maps.Values(s.topics), func(a, b *Topic) int { return cmp.Compare(a.Name, b.Name) })
}

// PartitionCount is the number of partitions in all topics.
func (s *State) PartitionCount() int {
	n := 0
	for _, t := range s.topics {
		n += len(t.Partitions)
	}
	return n
}

// Tombstones returns the deleted topics that still have folders somewhere, by id.
func (s *State) Tombstones() []Tombstone {
	return slices.SortedFunc(maps.Values(s.tombstones), func(a, b Tombstone) int { return slices.Compare(a.ID[:], b.ID[:]) })
}
