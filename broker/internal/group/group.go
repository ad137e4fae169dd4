package group

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// State is a group's place in the rebalance cycle, under Kafka's name for it.
type State string

// A group goes round these in order. Any change of membership sends it back to
// PreparingRebalance, and from there to Empty if no member is left.
const (
	Empty               State = "Empty"               // no members; it may hold offsets
	PreparingRebalance  State = "PreparingRebalance"  // waiting for the members to join
	CompletingRebalance State = "CompletingRebalance" // waiting for the leader's assignment
	Stable              State = "Stable"              // every member has an assignment
)

type group struct {
	id         string
	state      State
	since      time.Time // when it entered the state
	generation int32

	protocolType string    // empty until the first member joins
	protocol     string    // chosen for this generation
	leader       *member   // nil while there is none
	members      []*member // oldest first

	// invited holds the ids given out with MEMBER_ID_REQUIRED, and when each
	// lapses. No rebalance waits for them.
	invited map[string]time.Time
	// phaseEnds is when members that have not joined, or not synced, are given
	// up on. gatherEnds is the end of the initial delay. Zero means no timer.
	phaseEnds  time.Time
	gatherEnds time.Time

	offsets map[partition]committed
	pending map[partition][]pending // in the order written
}

type member struct {
	id         string
	instanceID *string // set for a static member
	profile
	protocols []kmsg.JoinGroupRequestProtocol // in order of preference

	// seated is set once the member is part of a generation. Only then is it
	// stored, with its metadata for that generation's protocol.
	seated       bool
	subscription []byte
	assignment   []byte

	joining, syncing RequestID // its parked requests, or zero
	owesSync         bool
	sessionEnds      time.Time
}

// profile is what a member says of itself each time that it joins.
type profile struct {
	client           Client
	sessionTimeout   time.Duration
	rebalanceTimeout time.Duration
}

func (mem *member) renew(now time.Time) { mem.sessionEnds = now.Add(mem.sessionTimeout) }

// parked members cannot heartbeat, so their sessions do not run out.
func (mem *member) parked() bool { return mem.joining != 0 || mem.syncing != 0 }

func (mem *member) hasJoined() bool { return mem.joining != 0 }

// stored reports whether the group has a record of its own. One that never had
// members is only its offsets.
func (g *group) stored() bool { return g.protocolType != "" }

func (g *group) find(match func(*member) bool) *member {
	if i := slices.IndexFunc(g.members, match); i >= 0 {
		return g.members[i]
	}
	return nil
}

func (g *group) instance(id string) *member {
	return g.find(func(mem *member) bool { return mem.instanceID != nil && *mem.instanceID == id })
}

// identify finds the member that a request claims to be from. An instance id
// under any member id but its latest belongs to a zombie.
func (g *group) identify(memberID string, instanceID *string) (*member, *kerr.Error) {
	var mem *member
	if instanceID != nil {
		mem = g.instance(*instanceID)
	} else {
		mem = g.find(func(mem *member) bool { return mem.id == memberID })
	}
	switch {
	case mem == nil:
		return nil, kerr.UnknownMemberID
	case mem.id != memberID:
		return nil, kerr.FencedInstanceID
	}
	return mem, nil
}

// current is identify for requests that must also be of this generation.
func (g *group) current(memberID string, instanceID *string, generation int32) (*member, *kerr.Error) {
	mem, err := g.identify(memberID, instanceID)
	if err == nil && generation != g.generation {
		return nil, kerr.IllegalGeneration
	}
	return mem, err
}

// rebalanceTimeout is that of the most patient member.
func (g *group) rebalanceTimeout() time.Duration {
	var longest time.Duration
	for _, mem := range g.members {
		longest = max(longest, mem.rebalanceTimeout)
	}
	return longest
}

// deadlineBefore returns the group's first timer, or limit if that is sooner.
func (g *group) deadlineBefore(limit time.Time) time.Time {
	consider := func(t time.Time) {
		if !t.IsZero() && t.Before(limit) {
			limit = t
		}
	}
	consider(g.phaseEnds)
	consider(g.gatherEnds)
	for _, lapses := range g.invited {
		consider(lapses)
	}
	for _, mem := range g.members {
		if !mem.parked() {
			consider(mem.sessionEnds)
		}
	}
	return limit
}
