package group

import (
	"maps"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Heartbeat renews a member's session. It stores nothing and promises nothing,
// so its response is sent at once: a slow disk must not cost a member its place.
func (m *Machine) Heartbeat(now time.Time, req *kmsg.HeartbeatRequest) *kmsg.HeartbeatResponse {
	return &kmsg.HeartbeatResponse{ErrorCode: code(m.heartbeat(now, req))}
}

func (m *Machine) heartbeat(now time.Time, req *kmsg.HeartbeatRequest) *kerr.Error {
	g := m.groups[req.Group]
	switch {
	case req.Group == "":
		return kerr.InvalidGroupID
	case g == nil:
		return kerr.UnknownMemberID
	}
	mem, err := g.current(req.MemberID, req.InstanceID, req.Generation)
	if err != nil {
		return err
	}
	mem.renew(now)
	if g.state == PreparingRebalance {
		return kerr.RebalanceInProgress
	}
	return nil
}

// Cancel says that the client of a request to a group has gone. If the request
// is parked it is refused, and its member has one session in which to come back.
// A newcomer owns nothing, so the group does not wait for it.
func (m *Machine) Cancel(now time.Time, groupID string, id RequestID) {
	m.now = now
	g := m.group(groupID)
	defer m.settle(g)

	switch mem := g.find(func(mem *member) bool { return mem.joining == id || mem.syncing == id }); {
	case mem == nil:
	case mem.seated:
		m.unpark(mem, kerr.RebalanceInProgress)
	default:
		m.remove(g, mem, "disconnected")
	}
}

func (m *Machine) expireSessions(g *group) {
	maps.DeleteFunc(g.invited, func(_ string, lapses time.Time) bool { return !m.now.Before(lapses) })
	m.removeAll(g, "missed its session timeout", func(mem *member) bool {
		return !mem.parked() && !m.now.Before(mem.sessionEnds)
	})
}

// leave removes the whole batch before the group settles, so that no generation
// starts with a member that is about to go.
func (m *Machine) leave(req *kmsg.LeaveGroupRequest) *kmsg.LeaveGroupResponse {
	if req.Group == "" {
		return &kmsg.LeaveGroupResponse{ErrorCode: kerr.InvalidGroupID.Code}
	}
	g := m.group(req.Group)
	defer m.settle(g)

	resp := &kmsg.LeaveGroupResponse{}
	for _, who := range req.Members {
		resp.Members = append(resp.Members, kmsg.LeaveGroupResponseMember{
			MemberID: who.MemberID, InstanceID: who.InstanceID, ErrorCode: code(m.leaveOne(g, who)),
		})
	}
	return resp
}

func (m *Machine) leaveOne(g *group, who kmsg.LeaveGroupRequestMember) *kerr.Error {
	if _, invited := g.invited[who.MemberID]; invited {
		delete(g.invited, who.MemberID)
		return nil
	}
	// An instance id alone evicts whichever process holds it.
	if who.MemberID == "" && who.InstanceID != nil {
		if mem := g.instance(*who.InstanceID); mem != nil {
			who.MemberID = mem.id
		}
	}
	mem, err := g.identify(who.MemberID, who.InstanceID)
	if err == nil {
		m.remove(g, mem, "left")
	}
	return err
}
