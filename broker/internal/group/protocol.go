package group

import (
	"bytes"
	"slices"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// consumerProtocolType is the one kind of group whose metadata the broker reads.
const consumerProtocolType = "consumer"

// metadata returns what the member sent for a protocol, if it offers it.
func (mem *member) metadata(protocol string) ([]byte, bool) {
	for _, p := range mem.protocols {
		if p.Name == protocol {
			return p.Metadata, true
		}
	}
	return nil, false
}

// allOffer reports whether every member but one, which may be nil, offers a protocol.
func (g *group) allOffer(protocol string, except *member) bool {
	return g.find(func(mem *member) bool {
		_, offers := mem.metadata(protocol)
		return !offers && mem != except
	}) == nil
}

// accepts reports whether a join, by mem or by a newcomer, leaves the group
// with a protocol in common. Refusing the rest is what lets vote always succeed.
func (g *group) accepts(req *kmsg.JoinGroupRequest, mem *member) bool {
	if len(g.members) > 0 && req.ProtocolType != g.protocolType {
		return false
	}
	return slices.ContainsFunc(req.Protocols, func(p kmsg.JoinGroupRequestProtocol) bool {
		return g.allOffer(p.Name, mem)
	})
}

// vote picks a protocol. Each member votes for its favourite of those that all
// offer, and a tie goes to the protocol that reached the count first.
func (g *group) vote() string {
	votes := map[string]int{} // has a key for each common protocol
	for _, p := range g.members[0].protocols {
		if g.allOffer(p.Name, nil) {
			votes[p.Name] = 0
		}
	}
	var winner string
	most := 0
	for _, mem := range g.members {
		for _, p := range mem.protocols {
			if n, common := votes[p.Name]; common {
				votes[p.Name] = n + 1
				if n+1 > most {
					winner, most = p.Name, n+1
				}
				break
			}
		}
	}
	return winner
}

func sameProtocols(a, b []kmsg.JoinGroupRequestProtocol) bool {
	return slices.EqualFunc(a, b, func(a, b kmsg.JoinGroupRequestProtocol) bool {
		return a.Name == b.Name && bytes.Equal(a.Metadata, b.Metadata)
	})
}

// subscribedTopics reads the sorted topics from a consumer's metadata. Every
// version of it begins the same way, and the rest is left unread.
func subscribedTopics(metadata []byte) (topics []string, ok bool) {
	r := kbin.Reader{Src: metadata}
	r.Int16()
	for n := r.ArrayLen(); n > 0 && r.Ok(); n-- {
		topics = append(topics, r.String())
	}
	if !r.Ok() {
		return nil, false
	}
	slices.Sort(topics)
	return topics, true
}

// subscriptions returns a test for whether a member may be reading a topic.
// Where the broker cannot tell, every topic passes.
func (g *group) subscriptions() func(topic string) bool {
	subscribed := map[string]bool{}
	for _, mem := range g.members {
		for _, p := range mem.protocols {
			topics, ok := subscribedTopics(p.Metadata)
			if !ok || g.protocolType != consumerProtocolType {
				return func(string) bool { return true }
			}
			for _, topic := range topics {
				subscribed[topic] = true
			}
		}
	}
	return func(topic string) bool { return subscribed[topic] }
}

// handingOver reports whether a consumer owned a partition when it joined that is
// now assigned to nobody. Under the cooperative protocol (KIP-429) it then owes
// the group a second rebalance, which a new process would not know to start.
func (g *group) handingOver(mem *member) bool {
	var metadata kmsg.ConsumerMemberMetadata
	if metadata.ReadFrom(mem.subscription) != nil {
		return false
	}
	unassigned := map[partition]bool{}
	for _, t := range metadata.OwnedPartitions {
		for _, index := range t.Partitions {
			unassigned[partition{t.Topic, index}] = true
		}
	}
	for _, other := range g.members {
		var assignment kmsg.ConsumerMemberAssignment
		if assignment.ReadFrom(other.assignment) != nil {
			continue
		}
		for _, t := range assignment.Topics {
			for _, index := range t.Partitions {
				delete(unassigned, partition{t.Topic, index})
			}
		}
	}
	return len(unassigned) > 0
}
