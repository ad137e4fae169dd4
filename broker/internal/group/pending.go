package group

import (
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/logchute/logchute/broker/internal/batch"
)

// pending is an offset in a transaction that has yet to end.
//
// Of two offsets for one partition, the one that was written later wins, whenever
// its transaction commits. That is what compaction makes of the same records.
type pending struct {
	producer batch.ProducerID
	committed
}

// commitInTransaction takes offsets from a producer that the caller has found to be
// in a transaction with this machine's partition.
func (m *Machine) commitInTransaction(req *kmsg.TxnOffsetCommitRequest) *kmsg.TxnOffsetCommitResponse {
	g := m.group(req.Group)
	defer m.settle(g)
	m.recordChanges()

	refused := admitInTransaction(g, req)
	producer := &batch.Producer{ID: batch.ProducerID(req.ProducerID), Epoch: batch.ProducerEpoch(req.ProducerEpoch), Sequence: batch.NoSequence}
	resp := &kmsg.TxnOffsetCommitResponse{}
	for _, t := range req.Topics {
		rt := kmsg.TxnOffsetCommitResponseTopic{Topic: t.Topic}
		for _, asked := range t.Partitions {
			p := partition{t.Topic, asked.Partition}
			c, err := m.position(p, asked.Offset, asked.LeaderEpoch, asked.Metadata)
			if refused != nil {
				err = refused
			} else if err == nil {
				m.hold(g, p, pending{producer.ID, c})
				m.records = append(m.records, Record{Key: key{g.id, p}.encodeOffset(), Value: c.encode(), Producer: producer})
			}
			rt.Partitions = append(rt.Partitions, kmsg.TxnOffsetCommitResponseTopicPartition{Partition: p.index, ErrorCode: code(err)})
		}
		resp.Topics = append(resp.Topics, rt)
	}
	return resp
}

// admitInTransaction fences a zombie by its membership (KIP-447). A producer that
// names no member has only its transactional id to fence it.
func admitInTransaction(g *group, req *kmsg.TxnOffsetCommitRequest) *kerr.Error {
	switch {
	case len(req.Group) > maxNameBytes:
		return kerr.InvalidGroupID
	case req.Generation < 0 && (g.state == Empty || req.MemberID == "" && req.InstanceID == nil):
		return nil
	case !g.stored() && len(g.offsets) == 0 && len(g.pending) == 0:
		return kerr.IllegalGeneration
	}
	_, err := g.current(req.MemberID, req.InstanceID, req.Generation)
	return err
}

func (m *Machine) hold(g *group, p partition, offset pending) {
	g.pending[p] = append(g.pending[p], offset)
	if m.held[offset.producer] == nil {
		m.held[offset.producer] = map[key]struct{}{}
	}
	m.held[offset.producer][key{g.id, p}] = struct{}{}
}

// EndTransaction takes a marker that the caller has found the log will accept. Its
// Reply has no Body.
func (m *Machine) EndTransaction(now time.Time, id RequestID, marker batch.Marker) {
	m.now = now
	m.recordChanges()
	m.records = append(m.records, Record{Marker: &marker})
	for _, g := range m.release(marker) {
		m.settle(g)
	}
	m.reply(id, nil)
}

// release commits or drops a producer's pending offsets, and returns their groups.
func (m *Machine) release(marker batch.Marker) (groups []*group) {
	for _, k := range slices.SortedFunc(maps.Keys(m.held[marker.ProducerID]), key.compare) {
		g := m.groups[k.group]
		if g == nil {
			continue
		}
		var left []pending
		for _, offset := range g.pending[k.partition] {
			if offset.producer != marker.ProducerID {
				left = append(left, offset)
			} else if marker.Commit {
				g.offsets[k.partition], left = offset.committed, nil
			}
		}
		if g.pending[k.partition] = left; left == nil {
			delete(g.pending, k.partition)
		}
		groups = append(groups, g)
	}
	delete(m.held, marker.ProducerID)
	return slices.Compact(groups)
}
