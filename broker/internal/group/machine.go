package group

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/logchute/logchute/broker/internal/batch"
)

// Settings are the broker's limits on groups.
type Settings struct {
	// InitialRebalanceDelay is how long a group that was empty waits for one
	// more member before it starts a generation.
	InitialRebalanceDelay time.Duration
	MinSessionTimeout     time.Duration
	MaxSessionTimeout     time.Duration
	// OffsetsRetention is how long an offset outlives its last use.
	OffsetsRetention time.Duration
	// MaxMetadataBytes limits the string that a client commits with an offset.
	MaxMetadataBytes int
}

// Config is all that a Machine knows of the world.
type Config struct {
	Settings
	// Topic looks up a topic that exists now. It must not block, and must know
	// of every topic that an earlier coordinator knew of: offsets of a topic
	// that it does not find are dropped.
	Topic func(name string) (Topic, bool)
	// Rand makes member ids unique.
	Rand *rand.Rand
}

// Topic is what committed offsets are checked against.
type Topic struct {
	// ID tells the topic from an earlier one with the same name.
	ID         [16]byte
	Partitions int32
}

// RequestID pairs a Reply with its Request. The caller never reuses one, and
// never uses zero.
type RequestID uint64

// Client says who sent a request.
type Client struct {
	ID   string
	Host string
}

// Request is a JoinGroup, SyncGroup, LeaveGroup, OffsetCommit, TxnOffsetCommit,
// OffsetFetch, OffsetDelete, DescribeGroups, ListGroups or DeleteGroups request.
// LeaveGroup and OffsetFetch are read in their batched forms, whatever their
// version. The machine keeps no reference to Body.
type Request struct {
	ID     RequestID
	Client Client
	Body   kmsg.Request
}

// Reply answers a Request. Its Body has no version set, and shares bytes with
// the machine that neither side changes.
type Reply struct {
	ID   RequestID
	Body kmsg.Response
}

// Transition reports that a group changed state, for the broker's log.
type Transition struct {
	Group      string
	State      State
	Generation int32
	Members    int
	Reason     string
}

// Output is what a Machine asks of its caller.
type Output struct {
	// Records must be durable before any of Replies is delivered.
	Records     []Record
	Replies     []Reply
	Transitions []Transition
	// Deadline is when to call Tick. It may be early, but is never late.
	Deadline time.Time
}

// Machine holds the groups of one partition. It is not safe for concurrent use.
type Machine struct {
	cfg    Config
	groups map[string]*group
	held   map[batch.ProducerID]map[key]struct{} // where each may have pending offsets

	now       time.Time // as of the call in progress
	deadline  time.Time
	nextSweep time.Time

	records     []Record
	changed     map[key]struct{} // since the last of records
	replies     []Reply
	transitions []Transition
}

// New returns a machine with no groups.
func New(cfg Config) *Machine {
	return &Machine{cfg: cfg, groups: map[string]*group{}, held: map[batch.ProducerID]map[key]struct{}{}, changed: map[key]struct{}{}}
}

// Start ends restoring. Every member gets a whole session, and every rebalance
// a whole timeout, since clients have had no coordinator to talk to.
func (m *Machine) Start(now time.Time) {
	m.now = now
	m.nextSweep = now.Add(m.sweepInterval())
	m.deadline = m.nextSweep
	for _, g := range m.groups {
		for _, mem := range g.members {
			mem.renew(now)
		}
		if g.state == PreparingRebalance {
			g.phaseEnds = now.Add(g.rebalanceTimeout())
		}
		m.settle(g)
	}
}

// Step takes a request, which gets exactly one Reply: in the next Output, or,
// for a join or sync that is parked to wait for other members, in a later one.
// It fails only for a kind of request that the machine does not serve.
func (m *Machine) Step(now time.Time, req Request) error {
	m.now = now
	switch body := req.Body.(type) {
	case *kmsg.JoinGroupRequest:
		m.join(req.ID, req.Client, body)
	case *kmsg.SyncGroupRequest:
		m.sync(req.ID, body)
	case *kmsg.LeaveGroupRequest:
		m.reply(req.ID, m.leave(body))
	case *kmsg.OffsetCommitRequest:
		m.reply(req.ID, m.commitOffsets(body))
	case *kmsg.TxnOffsetCommitRequest:
		m.reply(req.ID, m.commitInTransaction(body))
	case *kmsg.OffsetFetchRequest:
		m.reply(req.ID, m.fetchOffsets(body))
	case *kmsg.OffsetDeleteRequest:
		m.reply(req.ID, m.deleteOffsets(body))
	case *kmsg.DescribeGroupsRequest:
		m.reply(req.ID, m.describeGroups(body))
	case *kmsg.ListGroupsRequest:
		m.reply(req.ID, m.listGroups(body))
	case *kmsg.DeleteGroupsRequest:
		m.reply(req.ID, m.deleteGroups(body))
	default:
		return fmt.Errorf("%s is not a group request", kmsg.NameForKey(body.Key()))
	}
	return nil
}

// Tick ends the sessions, rebalances and offsets whose time is up.
func (m *Machine) Tick(now time.Time) {
	if now.Before(m.deadline) {
		return
	}
	m.now = now
	if !now.Before(m.nextSweep) {
		m.Sweep(now)
	}
	// Heartbeats only move deadlines later, so a scan of all groups is rare
	// enough to need no heap.
	m.deadline = m.nextSweep
	for _, id := range slices.Sorted(maps.Keys(m.groups)) {
		g := m.groups[id]
		m.expireSessions(g)
		m.expirePhase(g)
		m.settle(g)
	}
}

// Flush hands over what the calls since the last Flush have produced. A key
// that changed several times gets one record.
func (m *Machine) Flush() Output {
	m.recordChanges()
	out := Output{Records: m.records, Replies: m.replies, Transitions: m.transitions, Deadline: m.deadline}
	m.records, m.replies, m.transitions = nil, nil, nil
	return out
}

// recordChanges also precedes a transaction's records, whose place in the log matters.
func (m *Machine) recordChanges() {
	for _, k := range slices.SortedFunc(maps.Keys(m.changed), key.compare) {
		m.records = append(m.records, m.record(k))
	}
	clear(m.changed)
}

// group returns the named group, made if need be. The caller must settle it.
func (m *Machine) group(id string) *group {
	g := m.groups[id]
	if g == nil {
		g = &group{id: id, state: Empty, invited: map[string]time.Time{}, offsets: map[partition]committed{}, pending: map[partition][]pending{}}
		m.groups[id] = g
	}
	return g
}

// settle follows every change to a group: it moves a rebalance on if it can,
// forgets a group that holds nothing, and brings the deadline forward.
func (m *Machine) settle(g *group) {
	m.advance(g)
	if !g.stored() && len(g.offsets) == 0 && len(g.pending) == 0 && len(g.invited) == 0 {
		delete(m.groups, g.id)
		return
	}
	m.deadline = g.deadlineBefore(m.deadline)
}

func (m *Machine) reply(id RequestID, body kmsg.Response) {
	m.replies = append(m.replies, Reply{ID: id, Body: body})
}

// code is the wire form of a refusal, or of none.
func code(err *kerr.Error) int16 {
	if err == nil {
		return 0
	}
	return err.Code
}
