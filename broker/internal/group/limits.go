package group

import "github.com/twmb/franz-go/pkg/kmsg"

const (
	// maxNameBytes limits group ids, instance ids, protocol names and the part of a
	// member id that a client chooses. The protocol can carry longer strings than
	// the stored formats, and a group id is repeated in the key of every offset.
	maxNameBytes = 1024
	// maxProtocols limits how many protocols a member offers.
	maxProtocols = 64
	// maxGroupBytes limits a group's members with their metadata and, apart
	// from that, their assignments. Its record holds its present members with
	// the metadata and assignments of its last generation: three times this at
	// most, which the offsets topic's max.message.bytes must allow.
	maxGroupBytes = 4 << 20
	// memberOverhead covers a stored member's lengths, timeouts and id suffix.
	memberOverhead = 64
)

// withinLimits reports whether a join's names can be stored and sent back.
func withinLimits(req *kmsg.JoinGroupRequest) bool {
	longest := len(req.ProtocolType)
	if req.InstanceID != nil {
		longest = max(longest, len(*req.InstanceID))
	}
	for _, p := range req.Protocols {
		longest = max(longest, len(p.Name))
	}
	return longest <= maxNameBytes && len(req.Protocols) <= maxProtocols
}

func memberBytes(client Client, instanceID *string, protocols []kmsg.JoinGroupRequestProtocol) int {
	// The member id repeats the instance id or the client id.
	n := memberOverhead + 2*len(client.ID) + len(client.Host)
	if instanceID != nil {
		n += 2 * len(*instanceID)
	}
	for _, p := range protocols {
		n += len(p.Name) + len(p.Metadata)
	}
	return n
}

// hasRoom reports whether a join, by mem or by a newcomer, keeps the group small
// enough to store. A record that the log refused would fail every group's write.
func (g *group) hasRoom(client Client, req *kmsg.JoinGroupRequest, mem *member) bool {
	n := memberBytes(client, req.InstanceID, req.Protocols)
	for _, other := range g.members {
		if other != mem {
			n += memberBytes(other.client, other.instanceID, other.protocols)
		}
	}
	return n <= maxGroupBytes
}
