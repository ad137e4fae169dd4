package group

import (
	"maps"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	// dead is the state in which Kafka describes a group that does not exist.
	dead = "Dead"
	// classic is Kafka's name for this protocol, as against that of KIP-848.
	classic = "classic"
)

func (m *Machine) describeGroups(req *kmsg.DescribeGroupsRequest) *kmsg.DescribeGroupsResponse {
	resp := &kmsg.DescribeGroupsResponse{}
	for _, id := range req.Groups {
		rg := kmsg.NewDescribeGroupsResponseGroup()
		rg.Group, rg.State = id, dead
		if g := m.groups[id]; g != nil {
			g.describe(&rg)
		}
		resp.Groups = append(resp.Groups, rg)
	}
	return resp
}

// describe shows a protocol and assignments only while they are in force.
func (g *group) describe(rg *kmsg.DescribeGroupsResponseGroup) {
	rg.State, rg.ProtocolType = string(g.state), g.protocolType
	if g.state == Stable {
		rg.Protocol = g.protocol
	}
	for _, mem := range g.members {
		rm := kmsg.DescribeGroupsResponseGroupMember{
			MemberID: mem.id, InstanceID: mem.instanceID, ClientID: mem.client.ID, ClientHost: mem.client.Host,
		}
		if g.state == Stable {
			rm.ProtocolMetadata, rm.MemberAssignment = mem.subscription, mem.assignment
		}
		rg.Members = append(rg.Members, rm)
	}
}

func (m *Machine) listGroups(req *kmsg.ListGroupsRequest) *kmsg.ListGroupsResponse {
	resp := &kmsg.ListGroupsResponse{}
	for _, id := range slices.Sorted(maps.Keys(m.groups)) {
		g := m.groups[id]
		if passes(req.StatesFilter, string(g.state)) && passes(req.TypesFilter, classic) {
			resp.Groups = append(resp.Groups, kmsg.ListGroupsResponseGroup{
				Group: id, ProtocolType: g.protocolType, GroupState: string(g.state), GroupType: classic,
			})
		}
	}
	return resp
}

func passes(filter []string, name string) bool {
	return len(filter) == 0 || slices.ContainsFunc(filter, func(f string) bool { return strings.EqualFold(f, name) })
}

func (m *Machine) deleteGroups(req *kmsg.DeleteGroupsRequest) *kmsg.DeleteGroupsResponse {
	resp := &kmsg.DeleteGroupsResponse{}
	for _, id := range req.Groups {
		rg := kmsg.DeleteGroupsResponseGroup{Group: id}
		switch g := m.groups[id]; {
		case g == nil:
			rg.ErrorCode = kerr.GroupIDNotFound.Code
		case g.state != Empty:
			rg.ErrorCode = kerr.NonEmptyGroup.Code
		default:
			m.dropGroup(g)
			m.settle(g)
		}
		resp.Groups = append(resp.Groups, rg)
	}
	return resp
}
