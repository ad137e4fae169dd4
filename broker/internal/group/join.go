package group

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// The first versions of JoinGroup whose clients understand a feature.
const (
	memberIDRequiredVersion = 4 // KIP-394
	skipAssignmentVersion   = 9 // KIP-814
)

func (m *Machine) join(id RequestID, client Client, req *kmsg.JoinGroupRequest) {
	g := m.group(req.Group)
	defer m.settle(g)

	mem, err := m.admit(g, client, req)
	switch {
	case err != nil:
		m.reply(id, joinRefusal(req.MemberID, err))
	case mem == nil && req.MemberID == "" && req.InstanceID == nil && req.Version >= memberIDRequiredVersion:
		// A client learns its id before it is parked, so that its retries do
		// not each add a member.
		memberID := m.newMemberID(client, nil)
		g.invited[memberID] = m.now.Add(millis(req.SessionTimeoutMillis))
		m.reply(id, joinRefusal(memberID, kerr.MemberIDRequired))
	case mem == nil:
		m.joinNewcomer(g, id, client, req)
	case req.MemberID == "":
		m.joinReturning(g, mem, id, client, req)
	default:
		m.joinAgain(g, mem, id, client, req)
	}
}

// admit checks a join, and returns the member that it is for: nil for a newcomer.
func (m *Machine) admit(g *group, client Client, req *kmsg.JoinGroupRequest) (mem *member, err *kerr.Error) {
	session := millis(req.SessionTimeoutMillis)
	switch {
	case req.Group == "" || len(req.Group) > maxNameBytes:
		return nil, kerr.InvalidGroupID
	case session <= 0 || session < m.cfg.MinSessionTimeout || session > m.cfg.MaxSessionTimeout:
		return nil, kerr.InvalidSessionTimeout
	case !withinLimits(req):
		return nil, kerr.InvalidRequest
	}

	_, invited := g.invited[req.MemberID]
	switch {
	case req.MemberID == "" && req.InstanceID != nil:
		mem = g.instance(*req.InstanceID)
	case req.MemberID != "" && (!invited || req.InstanceID != nil):
		if mem, err = g.identify(req.MemberID, req.InstanceID); err != nil {
			return nil, err
		}
	}

	switch {
	case req.ProtocolType == "" || !g.accepts(req, mem):
		return nil, kerr.InconsistentGroupProtocol
	case !g.hasRoom(client, req, mem):
		return nil, kerr.GroupMaxSizeReached
	}
	return mem, nil
}

func (m *Machine) joinNewcomer(g *group, id RequestID, client Client, req *kmsg.JoinGroupRequest) {
	mem := &member{id: req.MemberID}
	if mem.id == "" {
		mem.id = m.newMemberID(client, req.InstanceID)
	}
	if req.InstanceID != nil {
		mem.instanceID = new(*req.InstanceID)
	}
	delete(g.invited, mem.id)
	m.update(g, mem, client, req)

	gathering := g.state == Empty || !g.gatherEnds.IsZero()
	g.protocolType = req.ProtocolType
	g.members = append(g.members, mem)
	m.parkJoin(g, mem, id, "joined")
	if gathering {
		g.gatherEnds = m.now.Add(m.cfg.InitialRebalanceDelay)
	}
}

// joinAgain serves a member that knows its id.
func (m *Machine) joinAgain(g *group, mem *member, id RequestID, client Client, req *kmsg.JoinGroupRequest) {
	unchanged := sameProtocols(mem.protocols, req.Protocols)
	m.update(g, mem, client, req)

	// A member with nothing new to say has only lost its reply, except that
	// joining is how the leader of a stable group asks to assign again.
	if unchanged && (g.state == CompletingRebalance || g.state == Stable && mem != g.leader) {
		m.reply(id, g.joinResponse(mem))
		return
	}
	m.parkJoin(g, mem, id, "joined again")
}

// joinReturning gives a static member's place to a new process with its instance
// id, under a new member id that fences the old process (KIP-345).
func (m *Machine) joinReturning(g *group, mem *member, id RequestID, client Client, req *kmsg.JoinGroupRequest) {
	m.unpark(mem, kerr.FencedInstanceID)
	oldID := mem.id
	mem.id = m.newMemberID(client, mem.instanceID)
	mem.owesSync = false
	m.update(g, mem, client, req)
	m.groupChanged(g)

	// While a rebalance is completing, the leader is assigning to the old id.
	if g.state != Stable || !g.assignmentStillFits(mem) {
		m.parkJoin(g, mem, id, "returned")
		return
	}
	mem.subscription, _ = mem.metadata(g.protocol)
	resp := g.joinResponse(mem)
	if mem == g.leader {
		// A stable group takes no new assignment, so the leader must not make
		// one. A client too old to be told so is told that another leads.
		if req.Version >= skipAssignmentVersion {
			resp.SkipAssignment = true
		} else {
			resp.LeaderID, resp.Members = oldID, nil
		}
	}
	m.reply(id, resp)
}

// assignmentStillFits reports whether a returning member can carry on with what
// it had. Its metadata cannot be compared whole: that names what it owned.
func (g *group) assignmentStillFits(mem *member) bool {
	if g.vote() != g.protocol {
		return false
	}
	if g.protocolType != consumerProtocolType {
		return true
	}
	metadata, _ := mem.metadata(g.protocol)
	before, _ := subscribedTopics(mem.subscription)
	after, _ := subscribedTopics(metadata)
	return slices.Equal(before, after) && !g.handingOver(mem)
}

// update takes a member's profile and protocols from its latest join.
func (m *Machine) update(g *group, mem *member, client Client, req *kmsg.JoinGroupRequest) {
	p := profile{
		client:           client,
		sessionTimeout:   millis(req.SessionTimeoutMillis),
		rebalanceTimeout: millis(req.RebalanceTimeoutMillis),
	}
	if p.rebalanceTimeout <= 0 { // version 0 has none
		p.rebalanceTimeout = p.sessionTimeout
	}
	if mem.seated && mem.profile != p {
		m.groupChanged(g)
	}
	mem.profile = p
	mem.protocols = make([]kmsg.JoinGroupRequestProtocol, len(req.Protocols))
	for i, p := range req.Protocols {
		mem.protocols[i] = kmsg.JoinGroupRequestProtocol{Name: p.Name, Metadata: bytes.Clone(p.Metadata)}
	}
	mem.renew(m.now)
}

// parkJoin holds a join until the next generation starts.
func (m *Machine) parkJoin(g *group, mem *member, id RequestID, why string) {
	m.unpark(mem, kerr.RebalanceInProgress)
	mem.joining = id
	m.prepareRebalance(g, "member "+mem.id+" "+why)
}

// newMemberID follows Kafka's pattern, which clients rely on to recognise a
// static leader.
func (m *Machine) newMemberID(client Client, instanceID *string) string {
	prefix := strings.ToValidUTF8(client.ID[:min(len(client.ID), maxNameBytes)], "")
	if instanceID != nil {
		prefix = *instanceID
	}
	hi, lo := m.cfg.Rand.Uint64(), m.cfg.Rand.Uint64()
	return fmt.Sprintf("%s-%08x-%04x-%04x-%04x-%012x", prefix, hi>>32, uint16(hi>>16), uint16(hi), lo>>48, lo<<16>>16)
}

// joinResponse tells a member of the current generation, and the leader of its members.
func (g *group) joinResponse(mem *member) *kmsg.JoinGroupResponse {
	resp := &kmsg.JoinGroupResponse{
		Generation:   g.generation,
		ProtocolType: new(g.protocolType),
		Protocol:     new(g.protocol),
		LeaderID:     g.leader.id,
		MemberID:     mem.id,
	}
	if mem == g.leader {
		for _, mem := range g.members {
			resp.Members = append(resp.Members, kmsg.JoinGroupResponseMember{
				MemberID: mem.id, InstanceID: mem.instanceID, ProtocolMetadata: mem.subscription,
			})
		}
	}
	return resp
}

func joinRefusal(memberID string, err *kerr.Error) *kmsg.JoinGroupResponse {
	return &kmsg.JoinGroupResponse{ErrorCode: err.Code, Generation: -1, MemberID: memberID}
}

func millis(n int32) time.Duration { return time.Duration(n) * time.Millisecond }
