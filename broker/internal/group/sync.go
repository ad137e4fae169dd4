package group

import (
	"bytes"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func (m *Machine) sync(id RequestID, req *kmsg.SyncGroupRequest) {
	g := m.group(req.Group)
	defer m.settle(g)

	mem, err := g.checkSync(req)
	if err != nil {
		m.reply(id, syncRefusal(err))
		return
	}
	mem.owesSync = false
	m.unpark(mem, kerr.RebalanceInProgress)
	if g.state == Stable {
		m.reply(id, g.syncResponse(mem))
		return
	}
	mem.syncing = id
	if mem == g.leader {
		m.assign(g, req.GroupAssignment)
	}
}

func (g *group) checkSync(req *kmsg.SyncGroupRequest) (*member, *kerr.Error) {
	if req.Group == "" {
		return nil, kerr.InvalidGroupID
	}
	mem, err := g.current(req.MemberID, req.InstanceID, req.Generation)
	switch {
	case err != nil:
		return nil, err
	case req.ProtocolType != nil && *req.ProtocolType != g.protocolType, req.Protocol != nil && *req.Protocol != g.protocol:
		return nil, kerr.InconsistentGroupProtocol
	case g.state == PreparingRebalance:
		return nil, kerr.RebalanceInProgress
	}
	return mem, nil
}

// assign takes the leader's assignment and answers the parked syncs. A member
// that it leaves out gets an empty one.
func (m *Machine) assign(g *group, assignments []kmsg.SyncGroupRequestGroupAssignment) {
	byMember := make(map[string][]byte, len(g.members))
	size := 0
	for _, a := range assignments {
		byMember[a.MemberID] = a.MemberAssignment
		size += len(a.MemberAssignment)
	}
	if size > maxGroupBytes {
		m.unpark(g.leader, kerr.GroupMaxSizeReached)
		m.prepareRebalance(g, "the assignment is too large to store")
		return
	}
	for _, mem := range g.members {
		mem.assignment = bytes.Clone(byMember[mem.id])
		if mem.syncing != 0 {
			m.reply(mem.syncing, g.syncResponse(mem))
			mem.syncing = 0
			mem.renew(m.now)
		}
	}
	m.enter(g, Stable, "the leader has assigned")
}

func (g *group) syncResponse(mem *member) *kmsg.SyncGroupResponse {
	return &kmsg.SyncGroupResponse{
		ProtocolType: new(g.protocolType), Protocol: new(g.protocol), MemberAssignment: mem.assignment,
	}
}

func syncRefusal(err *kerr.Error) *kmsg.SyncGroupResponse {
	return &kmsg.SyncGroupResponse{ErrorCode: err.Code}
}
