package group

import (
	"bytes"
	"fmt"
	"os"
	"reflect"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"pgregory.net/rapid"
)

// TestInvariantsHoldUnderRandomRequestsAndCrashes drives a group with clients that
// act in any order, on whatever they last heard.
func TestInvariantsHoldUnderRandomRequestsAndCrashes(t *testing.T) {
	rounds := 3
	if os.Getenv("LOGCHUTE_SOAK") != "" {
		rounds = 300
	}
	for range rounds {
		rapid.Check(t, func(t *rapid.T) {
			c := newChecker(t)
			t.Repeat(map[string]func(*rapid.T){
				"join": c.join, "sync": c.sync, "converge": c.converge, "heartbeat": c.heartbeat,
				"leave": c.leave, "disconnect": c.disconnect, "commit": c.commit, "delete": c.delete,
				"wait": c.pause, "crash": c.crashAndForget, "": c.check,
			})
			// With every client silent, timers alone must answer what is parked.
			c.receive(c.wait(9 * time.Minute))
			if len(c.unanswered) > 0 {
				t.Fatalf("requests never answered: %v", c.unanswered)
			}
			if g := c.machine.groups["g"]; g != nil && g.state != Empty {
				t.Fatalf("a silent group is still %s", g.state)
			}
		})
	}
}

type client struct {
	memberID   string
	instanceID *string
	generation int32
	protocols  []kmsg.JoinGroupRequestProtocol
	last       RequestID
}

type checker struct {
	*world
	clients    []*client
	unanswered map[RequestID]*client

	// What clients have been told since the group was last deleted.
	generation int32
	assigned   map[string][]byte // by generation and member id
	offset     int64
}

func newChecker(t *rapid.T) *checker {
	c := &checker{world: newWorld(t), unanswered: map[RequestID]*client{}, assigned: map[string][]byte{}, offset: -1}
	c.cfg.InitialRebalanceDelay = rapid.SampledFrom([]time.Duration{0, time.Second}).Draw(t, "initial delay")
	c.crash()
	for _, instanceID := range []*string{nil, nil, new("A"), new("A"), new("B")} {
		c.clients = append(c.clients, &client{instanceID: instanceID, generation: -1})
	}
	return c
}

func (c *checker) pick(t *rapid.T) *client {
	return c.clients[rapid.IntRange(0, len(c.clients)-1).Draw(t, "client")]
}

func (c *checker) send(from *client, body kmsg.Request) []Reply {
	from.last = c.step(body)
	c.unanswered[from.last] = from
	return c.receive(c.flush())
}

func (c *checker) receive(replies []Reply) []Reply {
	for _, r := range replies {
		to := c.unanswered[r.ID]
		if to == nil {
			c.t.Fatalf("request %d is answered twice", r.ID)
		}
		delete(c.unanswered, r.ID)
		switch resp := r.Body.(type) {
		case *kmsg.JoinGroupResponse:
			c.joined(to, resp)
		case *kmsg.SyncGroupResponse:
			if resp.ErrorCode != 0 {
				continue
			}
			seat := fmt.Sprint(to.generation, to.memberID)
			if before, told := c.assigned[seat]; told && !bytes.Equal(before, resp.MemberAssignment) {
				c.t.Fatalf("%s was assigned %q and then %q", seat, before, resp.MemberAssignment)
			}
			c.assigned[seat] = resp.MemberAssignment
		}
	}
	return replies
}

func (c *checker) joined(to *client, resp *kmsg.JoinGroupResponse) {
	switch resp.ErrorCode {
	case 0:
		if resp.Generation < c.generation {
			c.t.Fatalf("generation %d follows %d", resp.Generation, c.generation)
		}
		c.generation, to.generation, to.memberID = resp.Generation, resp.Generation, resp.MemberID
	case kerr.MemberIDRequired.Code:
		to.memberID = resp.MemberID
	case kerr.UnknownMemberID.Code, kerr.FencedInstanceID.Code:
		to.memberID = ""
	}
}

func (c *checker) join(t *rapid.T) {
	from := c.pick(t)
	from.protocols = nil
	for _, name := range rapid.SampledFrom([][]string{{"x"}, {"x", "y"}, {"y", "x"}, {"y"}}).Draw(t, "protocols") {
		from.protocols = append(from.protocols, kmsg.JoinGroupRequestProtocol{Name: name, Metadata: []byte(name)})
	}
	if rapid.IntRange(0, 4).Draw(t, "restart") == 4 {
		from.memberID = ""
	}
	c.rejoin(t, from)
}

func (c *checker) rejoin(t *rapid.T, from *client) {
	c.send(from, &kmsg.JoinGroupRequest{
		Version: rapid.SampledFrom([]int16{3, 9}).Draw(t, "version"), Group: "g", MemberID: from.memberID, InstanceID: from.instanceID,
		SessionTimeoutMillis:   rapid.SampledFrom([]int32{10_000, 40_000}).Draw(t, "session"),
		RebalanceTimeoutMillis: 20_000, ProtocolType: consumerProtocolType, Protocols: from.protocols,
	})
}

func (c *checker) sync(t *rapid.T) { c.syncAs(c.pick(t)) }

// syncAs never proposes the same assignment twice.
func (c *checker) syncAs(from *client) {
	req := &kmsg.SyncGroupRequest{Group: "g", Generation: from.generation, MemberID: from.memberID, InstanceID: from.instanceID}
	for _, to := range c.clients {
		req.GroupAssignment = append(req.GroupAssignment, kmsg.SyncGroupRequestGroupAssignment{
			MemberID: to.memberID, MemberAssignment: fmt.Append(nil, c.lastID),
		})
	}
	c.send(from, req)
}

// converge has clients behave, since chance alone seldom makes a group stable.
func (c *checker) converge(t *rapid.T) {
	for _, from := range c.clients {
		if from.memberID != "" && c.stateIs(PreparingRebalance) {
			c.rejoin(t, from)
		}
	}
	c.receive(c.wait(time.Second))
	for _, from := range c.clients {
		c.syncAs(from)
	}
}

func (c *checker) stateIs(state State) bool {
	g := c.machine.groups["g"]
	return g != nil && g.state == state
}

func (c *checker) heartbeat(t *rapid.T) {
	from := c.pick(t)
	c.machine.Heartbeat(c.now, &kmsg.HeartbeatRequest{
		Group: "g", Generation: from.generation, MemberID: from.memberID, InstanceID: from.instanceID,
	})
}

func (c *checker) leave(t *rapid.T) {
	from := c.pick(t)
	who := kmsg.LeaveGroupRequestMember{InstanceID: from.instanceID}
	if rapid.Bool().Draw(t, "by member id") {
		who.MemberID = from.memberID
	}
	c.send(from, &kmsg.LeaveGroupRequest{Group: "g", Members: []kmsg.LeaveGroupRequestMember{who}})
}

func (c *checker) disconnect(t *rapid.T) {
	if id := c.pick(t).last; id != 0 {
		c.machine.Cancel(c.now, "g", id)
		c.receive(c.flush())
		if c.unanswered[id] != nil {
			t.Fatalf("request %d is still parked", id)
		}
	}
}

func (c *checker) commit(t *rapid.T) {
	from, offset := c.pick(t), int64(c.lastID)
	replies := c.send(from, &kmsg.OffsetCommitRequest{
		Group: "g", Generation: from.generation, MemberID: from.memberID, InstanceID: from.instanceID,
		Topics: []kmsg.OffsetCommitRequestTopic{{Topic: "t", Partitions: []kmsg.OffsetCommitRequestTopicPartition{{Offset: offset}}}},
	})
	if replies[0].Body.(*kmsg.OffsetCommitResponse).Topics[0].Partitions[0].ErrorCode != 0 {
		return
	}
	if from.generation >= 0 && from.generation != c.generation {
		t.Fatalf("a member of generation %d committed in %d", from.generation, c.generation)
	}
	c.offset = offset
}

func (c *checker) delete(*rapid.T) {
	replies := c.send(&client{}, &kmsg.DeleteGroupsRequest{Groups: []string{"g"}})
	if replies[0].Body.(*kmsg.DeleteGroupsResponse).Groups[0].ErrorCode == 0 {
		c.offset = -1
	}
}

func (c *checker) pause(t *rapid.T) {
	c.receive(c.wait(rapid.SampledFrom([]time.Duration{time.Second, 9 * time.Second, 21 * time.Second}).Draw(t, "wait")))
}

func (c *checker) crashAndForget(t *rapid.T) {
	if rapid.Bool().Draw(t, "compact") {
		c.log = compacted(c.log)
	}
	c.crash()
	clear(c.unanswered) // their connections die with the broker
}

func (c *checker) check(t *rapid.T) {
	parked := 0
	if g := c.machine.groups["g"]; g == nil {
		c.generation = 0
	} else {
		if (g.state == Empty) != (len(g.members) == 0) {
			t.Fatalf("a group that is %s has %d members", g.state, len(g.members))
		}
		for _, mem := range g.members {
			if mem.parked() {
				parked++
			}
			if mem.instanceID != nil && g.instance(*mem.instanceID) != mem {
				t.Fatalf("instance %s is two members", *mem.instanceID)
			}
		}
	}
	if parked != len(c.unanswered) {
		t.Fatalf("%d requests are unanswered, but %d are parked", len(c.unanswered), parked)
	}

	want := durableState(c.machine)
	for _, log := range [][]Record{c.log, compacted(c.log)} {
		if got := durableState(c.load(log)); !reflect.DeepEqual(got, want) {
			t.Fatalf("a reload gives\n%q\nbut the machine holds\n%q", got, want)
		}
	}

	replies := c.send(&client{}, &kmsg.OffsetFetchRequest{Groups: []kmsg.OffsetFetchRequestGroup{{
		Group: "g", Topics: []kmsg.OffsetFetchRequestGroupTopic{{Topic: "t", Partitions: []int32{0}}},
	}}})
	if got := replies[0].Body.(*kmsg.OffsetFetchResponse).Groups[0].Topics[0].Partitions[0].Offset; got != c.offset {
		t.Fatalf("fetched offset %d, but %d was the last acknowledged", got, c.offset)
	}
}

// durableState spells out what must survive, without the help of the encoder.
func durableState(m *Machine) (facts []string) {
	g := m.groups["g"]
	if g == nil {
		return nil
	}
	if g.stored() {
		facts = append(facts, fmt.Sprint(g.protocolType, g.generation, g.since.UnixMilli()))
	}
	if g.state == Stable {
		facts = append(facts, "led by "+g.leader.id)
	}
	for _, mem := range g.members {
		if mem.seated {
			facts = append(facts, fmt.Sprintf("%s %s %t %v %q %q", g.protocol, mem.id, mem.instanceID != nil, mem.profile, mem.subscription, mem.assignment))
		}
	}
	if c, ok := g.offsets[partition{"t", 0}]; ok {
		facts = append(facts, fmt.Sprint(c.topicID, c.offset, c.at.UnixMilli()))
	}
	return facts
}
