package group

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/logchute/logchute/broker/internal/batch"
)

// Record is a record of __consumer_offsets, in Kafka's formats. It holds the
// whole state of its key, so the topic can be compacted.
type Record struct {
	Key   []byte
	Value []byte // nil for a tombstone
	// Producer is set for an offset that is part of a transaction.
	Producer *batch.Producer
	// Marker, if set, is all that there is: the end of a transaction.
	Marker *batch.Marker
}

// Keys and values each begin with a version. A key's version is also its kind.
const (
	offsetKeyVersion   = 1 // 0 is the same
	groupKeyVersion    = 2
	offsetValueVersion = 4 // the first with a topic id
	groupValueVersion  = 3
)

// key names a group's offset in a partition or, with no partition, its membership.
type key struct {
	group string
	partition
}

func (k key) compare(l key) int {
	return cmp.Or(cmp.Compare(k.group, l.group), k.partition.compare(l.partition))
}

func (m *Machine) groupChanged(g *group)               { m.changed[key{group: g.id}] = struct{}{} }
func (m *Machine) offsetChanged(g *group, p partition) { m.changed[key{g.id, p}] = struct{}{} }

// record encodes the present state of a key.
func (m *Machine) record(k key) Record {
	g := m.groups[k.group]
	if k.topic == "" {
		r := Record{Key: (&kmsg.GroupMetadataKey{Version: groupKeyVersion, Group: k.group}).AppendTo(nil)}
		if g != nil && g.stored() {
			r.Value = g.encode()
		}
		return r
	}
	r := Record{Key: k.encodeOffset()}
	if g != nil {
		if c, ok := g.offsets[k.partition]; ok {
			r.Value = c.encode()
		}
	}
	return r
}

func (k key) encodeOffset() []byte {
	return (&kmsg.OffsetCommitKey{Version: offsetKeyVersion, Group: k.group, Topic: k.topic, Partition: k.index}).AppendTo(nil)
}

func (c committed) encode() []byte {
	return (&kmsg.OffsetCommitValue{
		Version:         offsetValueVersion,
		Offset:          c.offset,
		LeaderEpoch:     c.leaderEpoch,
		Metadata:        c.metadata,
		CommitTimestamp: c.at.UnixMilli(),
		TopicID:         c.topicID,
	}).AppendTo(nil)
}

// encode stores a group's seated members. The format has no field for the state:
// only a stable group names its leader, so members without one are rebalancing.
func (g *group) encode() []byte {
	v := kmsg.GroupMetadataValue{
		Version:               groupValueVersion,
		ProtocolType:          g.protocolType,
		Generation:            g.generation,
		CurrentStateTimestamp: g.since.UnixMilli(),
	}
	if g.state == Stable {
		v.Leader = &g.leader.id
	}
	for _, mem := range g.members {
		if !mem.seated {
			continue
		}
		v.Protocol = &g.protocol
		v.Members = append(v.Members, kmsg.GroupMetadataValueMember{
			MemberID:               mem.id,
			InstanceID:             mem.instanceID,
			ClientID:               mem.client.ID,
			ClientHost:             mem.client.Host,
			RebalanceTimeoutMillis: int32(mem.rebalanceTimeout.Milliseconds()),
			SessionTimeoutMillis:   int32(mem.sessionTimeout.Milliseconds()),
			Subscription:           mem.subscription,
			Assignment:             mem.assignment,
		})
	}
	return v.AppendTo(nil)
}

// Restore applies the next record of the partition, and keeps no reference to
// it. A record that it cannot read is an error: skipping one would serve stale
// state.
func (m *Machine) Restore(r Record) error {
	if r.Marker != nil {
		m.release(*r.Marker)
		return nil
	}
	if len(r.Key) < 2 {
		return errors.New("the record's key is too short to have a version")
	}
	if binary.BigEndian.Uint16(r.Key) <= offsetKeyVersion {
		return m.restoreOffset(r)
	}
	return m.restoreGroup(r)
}

func (m *Machine) restoreOffset(r Record) error {
	var k kmsg.OffsetCommitKey
	if err := decode(&k, r.Key, offsetKeyVersion); err != nil {
		return fmt.Errorf("key of an offset: %w", err)
	}
	g, p := m.group(k.Group), partition{k.Topic, k.Partition}
	if r.Producer == nil {
		delete(g.pending, p)
	}
	if r.Value == nil {
		delete(g.offsets, p)
		return nil
	}
	var v kmsg.OffsetCommitValue
	if err := decode(&v, r.Value, offsetValueVersion); err != nil {
		return fmt.Errorf("offset of group %q in %s/%d: %w", k.Group, k.Topic, k.Partition, err)
	}
	c := committed{
		topicID: v.TopicID, offset: v.Offset, leaderEpoch: v.LeaderEpoch,
		metadata: v.Metadata, at: time.UnixMilli(v.CommitTimestamp),
	}
	if r.Producer != nil {
		m.hold(g, p, pending{r.Producer.ID, c})
	} else {
		g.offsets[p] = c
	}
	return nil
}

func (m *Machine) restoreGroup(r Record) error {
	var k kmsg.GroupMetadataKey
	if err := decode(&k, r.Key, groupKeyVersion); err != nil {
		return fmt.Errorf("key: %w", err)
	}
	g := m.group(k.Group)
	*g = group{id: g.id, state: Empty, invited: g.invited, offsets: g.offsets, pending: g.pending}
	if r.Value == nil {
		return nil
	}
	var v kmsg.GroupMetadataValue
	if err := decode(&v, bytes.Clone(r.Value), groupValueVersion); err != nil {
		return fmt.Errorf("members of group %q: %w", k.Group, err)
	}
	g.protocolType, g.generation, g.since = v.ProtocolType, v.Generation, time.UnixMilli(v.CurrentStateTimestamp)
	if v.Protocol != nil {
		g.protocol = *v.Protocol
	}
	for _, stored := range v.Members {
		g.members = append(g.members, &member{
			id:         stored.MemberID,
			instanceID: stored.InstanceID,
			profile: profile{
				client:           Client{ID: stored.ClientID, Host: stored.ClientHost},
				sessionTimeout:   millis(stored.SessionTimeoutMillis),
				rebalanceTimeout: millis(stored.RebalanceTimeoutMillis),
			},
			protocols:    []kmsg.JoinGroupRequestProtocol{{Name: g.protocol, Metadata: stored.Subscription}},
			seated:       true,
			subscription: stored.Subscription,
			assignment:   stored.Assignment,
		})
	}
	g.leader = g.find(func(mem *member) bool { return v.Leader != nil && mem.id == *v.Leader })
	switch {
	case g.leader != nil:
		g.state = Stable
	case len(g.members) > 0:
		g.state = PreparingRebalance
	}
	return nil
}

func decode(into interface{ ReadFrom([]byte) error }, src []byte, newest uint16) error {
	if len(src) >= 2 {
		if version := binary.BigEndian.Uint16(src); version > newest {
			return fmt.Errorf("its format is version %d and this broker reads up to %d: run a newer Logchute", version, newest)
		}
	}
	if err := into.ReadFrom(src); err != nil {
		return fmt.Errorf("it is malformed: %w", err)
	}
	return nil
}
