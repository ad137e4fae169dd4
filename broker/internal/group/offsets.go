package group

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

type partition struct {
	topic string
	index int32
}

func (p partition) compare(q partition) int {
	return cmp.Or(cmp.Compare(p.topic, q.topic), cmp.Compare(p.index, q.index))
}

// committed is a group's position in one partition. The broker does not
// interpret the offset, leader epoch or metadata.
type committed struct {
	topicID     [16]byte
	offset      int64
	leaderEpoch int32
	metadata    string
	at          time.Time
}

func (m *Machine) commitOffsets(req *kmsg.OffsetCommitRequest) *kmsg.OffsetCommitResponse {
	g := m.group(req.Group)
	defer m.settle(g)

	refused := m.admitCommit(g, req)
	resp := &kmsg.OffsetCommitResponse{}
	for _, t := range req.Topics {
		rt := kmsg.OffsetCommitResponseTopic{Topic: t.Topic}
		for _, p := range t.Partitions {
			err := refused
			if err == nil {
				err = m.commit(g, t.Topic, p)
			}
			rt.Partitions = append(rt.Partitions, kmsg.OffsetCommitResponseTopicPartition{
				Partition: p.Partition, ErrorCode: code(err),
			})
		}
		resp.Topics = append(resp.Topics, rt)
	}
	return resp
}

// admitCommit keeps zombies and outsiders from moving a live group's offsets.
func (m *Machine) admitCommit(g *group, req *kmsg.OffsetCommitRequest) *kerr.Error {
	switch {
	case len(req.Group) > maxNameBytes:
		return kerr.InvalidGroupID
	case req.Generation < 0 && g.state == Empty:
		return nil // from a tool, or a consumer that assigns its own partitions
	case !g.stored() && len(g.offsets) == 0 && len(g.pending) == 0:
		return kerr.IllegalGeneration // of a group that is gone
	}
	mem, err := g.current(req.MemberID, req.InstanceID, req.Generation)
	if err != nil {
		return err
	}
	// Members commit what they give up while a rebalance is prepared, but own
	// nothing in the new generation until it is assigned.
	if g.state == CompletingRebalance {
		return kerr.RebalanceInProgress
	}
	mem.renew(m.now)
	return nil
}

func (m *Machine) commit(g *group, topic string, req kmsg.OffsetCommitRequestTopicPartition) *kerr.Error {
	p := partition{topic, req.Partition}
	c, err := m.position(p, req.Offset, req.LeaderEpoch, req.Metadata)
	if err == nil {
		g.offsets[p] = c
		delete(g.pending, p)
		m.offsetChanged(g, p)
	}
	return err
}

// position checks what a client asks to commit.
func (m *Machine) position(p partition, offset int64, leaderEpoch int32, metadata *string) (committed, *kerr.Error) {
	topicID, exists := m.topicID(p)
	c := committed{topicID: topicID, offset: offset, leaderEpoch: leaderEpoch, at: m.now}
	if metadata != nil {
		c.metadata = *metadata
	}
	switch {
	case !exists:
		return c, kerr.UnknownTopicOrPartition
	case len(c.metadata) > m.cfg.MaxMetadataBytes:
		return c, kerr.OffsetMetadataTooLarge
	}
	return c, nil
}

// topicID returns the id of the topic that has the partition now, if one does.
func (m *Machine) topicID(p partition) ([16]byte, bool) {
	t, ok := m.cfg.Topic(p.topic)
	return t.ID, ok && 0 <= p.index && p.index < t.Partitions
}

// orphaned reports whether an offset's topic has been deleted. The offset means
// nothing in a new topic of the same name, and is hidden until it is swept.
func (m *Machine) orphaned(p partition, c committed) bool {
	id, exists := m.topicID(p)
	return !exists || id != c.topicID
}

func (m *Machine) fetchOffsets(req *kmsg.OffsetFetchRequest) *kmsg.OffsetFetchResponse {
	resp := &kmsg.OffsetFetchResponse{}
	for _, asked := range req.Groups {
		var offsets map[partition]committed
		var unstable map[partition][]pending
		if g := m.groups[asked.Group]; g != nil {
			if offsets = g.offsets; req.RequireStable {
				unstable = g.pending
			}
		}
		rg := kmsg.OffsetFetchResponseGroup{Group: asked.Group}
		for _, p := range m.partitionsToFetch(asked.Topics, offsets, unstable) {
			c, ok := offsets[p]
			var err *kerr.Error
			if unstable[p] != nil {
				err = kerr.UnstableOffsetCommit
			}
			if !ok || err != nil || m.orphaned(p, c) {
				c = committed{offset: -1, leaderEpoch: -1}
			}
			if n := len(rg.Topics); n == 0 || rg.Topics[n-1].Topic != p.topic {
				rg.Topics = append(rg.Topics, kmsg.OffsetFetchResponseGroupTopic{Topic: p.topic})
			}
			rt := &rg.Topics[len(rg.Topics)-1]
			rt.Partitions = append(rt.Partitions, kmsg.OffsetFetchResponseGroupTopicPartition{
				Partition: p.index, Offset: c.offset, LeaderEpoch: c.leaderEpoch, Metadata: new(c.metadata), ErrorCode: code(err),
			})
		}
		resp.Groups = append(resp.Groups, rg)
	}
	return resp
}

// partitionsToFetch lists each partition once, so that a small request cannot ask
// for a huge response. Null topics mean all that have an offset, or may be about to.
func (m *Machine) partitionsToFetch(topics []kmsg.OffsetFetchRequestGroupTopic, offsets map[partition]committed, unstable map[partition][]pending) []partition {
	var asked []partition
	if topics == nil {
		asked = slices.DeleteFunc(slices.Collect(maps.Keys(offsets)), func(p partition) bool { return m.orphaned(p, offsets[p]) })
		asked = slices.AppendSeq(asked, maps.Keys(unstable))
	}
	for _, t := range topics {
		for _, index := range t.Partitions {
			asked = append(asked, partition{t.Topic, index})
		}
	}
	slices.SortFunc(asked, partition.compare)
	return slices.Compact(asked)
}

func (m *Machine) deleteOffsets(req *kmsg.OffsetDeleteRequest) *kmsg.OffsetDeleteResponse {
	g := m.groups[req.Group]
	switch {
	case g == nil:
		return &kmsg.OffsetDeleteResponse{ErrorCode: kerr.GroupIDNotFound.Code}
	case g.state != Empty && g.protocolType != consumerProtocolType:
		return &kmsg.OffsetDeleteResponse{ErrorCode: kerr.NonEmptyGroup.Code}
	}
	defer m.settle(g)

	subscribed := g.subscriptions()
	resp := &kmsg.OffsetDeleteResponse{}
	for _, t := range req.Topics {
		rt := kmsg.OffsetDeleteResponseTopic{Topic: t.Topic}
		for _, asked := range t.Partitions {
			rp := kmsg.OffsetDeleteResponseTopicPartition{Partition: asked.Partition}
			p := partition{t.Topic, asked.Partition}
			switch _, exists := m.topicID(p); {
			case !exists:
				rp.ErrorCode = kerr.UnknownTopicOrPartition.Code
			case subscribed(t.Topic):
				rp.ErrorCode = kerr.GroupSubscribedToTopic.Code
			default:
				m.dropOffset(g, p)
			}
			rt.Partitions = append(rt.Partitions, rp)
		}
		resp.Topics = append(resp.Topics, rt)
	}
	return resp
}

func (m *Machine) dropOffset(g *group, p partition) {
	if _, ok := g.offsets[p]; ok || g.pending[p] != nil {
		delete(g.offsets, p)
		delete(g.pending, p)
		m.offsetChanged(g, p)
	}
}
