package group

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// TestScripts runs testdata/*.txt. A line "== name" starts a scenario in a new
// world. Each command is followed, indented, by every reply that it causes.
//
// Most commands name a client, which like a real one remembers the member id and
// generation that it was last given. Options, as key=value, stay with the client:
// instance, group (g), type (consumer), protocols (range), topics (t), owned,
// session (10s), rebalance (30s), version (3, which needs no MEMBER_ID_REQUIRED
// round), member and generation.
func TestScripts(t *testing.T) {
	files, err := filepath.Glob("testdata/*.txt")
	if err != nil || len(files) == 0 {
		t.Fatalf("no scripts: %v", err)
	}
	for _, file := range files {
		text, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		for _, scenario := range strings.Split("\n"+string(text), "\n== ")[1:] {
			lines := strings.Split(scenario, "\n")
			t.Run(filepath.Base(file)+"/"+lines[0], func(t *testing.T) { runScript(t, lines[1:]) })
		}
	}
}

func runScript(t *testing.T, lines []string) {
	s := &script{world: newWorld(t), clients: map[string]options{}, names: map[string]string{}, senders: map[RequestID]string{}}
	lines = slices.DeleteFunc(lines, func(line string) bool { return line == "" || line[0] == '#' })
	for len(lines) > 0 {
		command := lines[0]
		var want []string
		for lines = lines[1:]; len(lines) > 0 && lines[0][0] == ' '; lines = lines[1:] {
			want = append(want, strings.TrimSpace(lines[0]))
		}
		got := s.run(strings.Fields(command))
		t.Log(strings.Join(append([]string{command}, got...), "\n  "))
		if !slices.Equal(got, want) {
			t.Fatalf("want\n  %s", strings.Join(want, "\n  "))
		}
	}
}

type script struct {
	*world
	clients map[string]options
	names   map[string]string // of clients, by member id
	senders map[RequestID]string
}

type options map[string]string

func (o options) group() string     { return cmp.Or(o["group"], "g") }
func (o options) generation() int32 { return int32(atoi(cmp.Or(o["generation"], "-1"))) }

func (o options) instance() *string {
	if o["instance"] == "" {
		return nil
	}
	return new(o["instance"])
}

func (o options) millis(key, fallback string) int32 {
	return int32(must(time.ParseDuration(cmp.Or(o[key], fallback))).Milliseconds())
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func atoi(s string) int { return must(strconv.Atoi(s)) }

func list(s string) []string { return strings.FieldsFunc(s, func(r rune) bool { return r == ',' }) }

// partitions reads "0,2".
func partitions(s string) (indexes []int32) {
	for _, index := range list(s) {
		indexes = append(indexes, int32(atoi(index)))
	}
	return indexes
}

func (s *script) run(words []string) (got []string) {
	var replies []Reply
	switch words[0] {
	case "wait":
		replies = s.wait(must(time.ParseDuration(words[1])))
	case "initial-delay":
		s.cfg.InitialRebalanceDelay = must(time.ParseDuration(words[1]))
		s.crash()
	case "crash":
		s.crash()
	case "compact":
		s.log = compacted(s.log)
	case "sweep":
		s.machine.Sweep(s.now)
	case "delete-topic":
		delete(s.topics, words[1])
	case "create-topic":
		s.topics[words[1]] = Topic{ID: [16]byte{3}, Partitions: 3}
	case "stored":
		return []string{fmt.Sprintf("keys: %d", len(compacted(s.log)))}
	default:
		replies = s.act(words[0], words[1], words[2:])
	}
	replies = append(replies, s.flush()...)
	for _, r := range replies {
		s.learn(r)
	}
	for _, r := range replies {
		got = append(got, s.senders[r.ID]+" "+s.format(r.Body))
	}
	return got
}

// act has a client do something. Words that are not options are its arguments.
func (s *script) act(verb, name string, words []string) []Reply {
	if s.clients[name] == nil {
		s.clients[name] = options{}
	}
	o := s.clients[name]
	var args []string
	for _, word := range words {
		if k, v, ok := strings.Cut(word, "="); ok {
			o[k] = v
		} else {
			args = append(args, word)
		}
	}
	switch verb {
	case "heartbeat":
		s.senders[0] = name
		return []Reply{{Body: s.machine.Heartbeat(s.now, &kmsg.HeartbeatRequest{
			Group: o.group(), Generation: o.generation(), MemberID: o["member"], InstanceID: o.instance(),
		})}}
	case "disconnect":
		s.machine.Cancel(s.now, o.group(), RequestID(atoi(o["request"])))
	default:
		id := s.step(s.request(verb, o, args))
		s.senders[id], o["request"] = name, fmt.Sprint(id)
	}
	return nil
}

func (s *script) request(verb string, o options, args []string) kmsg.Request {
	switch verb {
	case "join":
		metadata := kmsg.ConsumerMemberMetadata{
			Version:         1,
			Topics:          list(cmp.Or(o["topics"], "t")),
			OwnedPartitions: []kmsg.ConsumerMemberMetadataOwnedPartition{{Topic: "t", Partitions: partitions(o["owned"])}},
		}
		req := &kmsg.JoinGroupRequest{
			Version: int16(atoi(cmp.Or(o["version"], "3"))), Group: o.group(), MemberID: o["member"], InstanceID: o.instance(),
			SessionTimeoutMillis: o.millis("session", "10s"), RebalanceTimeoutMillis: o.millis("rebalance", "30s"),
			ProtocolType: cmp.Or(o["type"], consumerProtocolType),
		}
		for _, name := range list(cmp.Or(o["protocols"], "range")) {
			req.Protocols = append(req.Protocols, kmsg.JoinGroupRequestProtocol{Name: name, Metadata: metadata.AppendTo(nil)})
		}
		return req
	case "sync": // a:0,1 b:2
		req := &kmsg.SyncGroupRequest{Group: o.group(), Generation: o.generation(), MemberID: o["member"], InstanceID: o.instance()}
		for _, arg := range args {
			name, indexes, _ := strings.Cut(arg, ":")
			assignment := kmsg.ConsumerMemberAssignment{Topics: []kmsg.ConsumerMemberAssignmentTopic{{Topic: "t", Partitions: partitions(indexes)}}}
			req.GroupAssignment = append(req.GroupAssignment, kmsg.SyncGroupRequestGroupAssignment{
				MemberID: s.clients[name]["member"], MemberAssignment: assignment.AppendTo(nil),
			})
		}
		return req
	case "leave":
		return &kmsg.LeaveGroupRequest{Group: o.group(), Members: []kmsg.LeaveGroupRequestMember{{MemberID: o["member"], InstanceID: o.instance()}}}
	case "evict": // instance ids
		req := &kmsg.LeaveGroupRequest{Group: o.group()}
		for _, instance := range args {
			req.Members = append(req.Members, kmsg.LeaveGroupRequestMember{InstanceID: &instance})
		}
		return req
	case "commit": // t/0:offset[:leader epoch:metadata]
		req := &kmsg.OffsetCommitRequest{Group: o.group(), Generation: o.generation(), MemberID: o["member"], InstanceID: o.instance()}
		for _, arg := range args {
			topic, rest, _ := strings.Cut(arg, "/")
			f := append(strings.Split(rest, ":"), "-1", "")
			req.Topics = append(req.Topics, kmsg.OffsetCommitRequestTopic{Topic: topic, Partitions: []kmsg.OffsetCommitRequestTopicPartition{{
				Partition: int32(atoi(f[0])), Offset: int64(atoi(f[1])), LeaderEpoch: int32(atoi(f[2])), Metadata: &f[3],
			}}})
		}
		return req
	case "fetch": // t/0,1 or nothing for all
		asked := kmsg.OffsetFetchRequestGroup{Group: o.group()}
		for _, arg := range args {
			topic, indexes, _ := strings.Cut(arg, "/")
			asked.Topics = append(asked.Topics, kmsg.OffsetFetchRequestGroupTopic{Topic: topic, Partitions: partitions(indexes)})
		}
		return &kmsg.OffsetFetchRequest{Groups: []kmsg.OffsetFetchRequestGroup{asked}}
	case "delete-offsets": // t/0
		req := &kmsg.OffsetDeleteRequest{Group: o.group()}
		for _, arg := range args {
			topic, index, _ := strings.Cut(arg, "/")
			req.Topics = append(req.Topics, kmsg.OffsetDeleteRequestTopic{
				Topic: topic, Partitions: []kmsg.OffsetDeleteRequestTopicPartition{{Partition: int32(atoi(index))}},
			})
		}
		return req
	case "describe":
		return &kmsg.DescribeGroupsRequest{Groups: []string{o.group()}}
	case "list": // states
		return &kmsg.ListGroupsRequest{StatesFilter: args}
	case "delete":
		return &kmsg.DeleteGroupsRequest{Groups: []string{o.group()}}
	}
	panic("unknown command " + verb)
}

// learn has a client remember what a join told it.
func (s *script) learn(r Reply) {
	resp, ok := r.Body.(*kmsg.JoinGroupResponse)
	if !ok || resp.ErrorCode != 0 && resp.ErrorCode != kerr.MemberIDRequired.Code {
		return
	}
	name := s.senders[r.ID]
	s.names[resp.MemberID] = name
	s.clients[name]["member"], s.clients[name]["generation"] = resp.MemberID, fmt.Sprint(resp.Generation)
}

func status(code int16) string {
	if code == 0 {
		return "ok"
	}
	return kerr.TypedErrorForCode(code).Message
}

func (s *script) format(body kmsg.Response) string {
	var words []string
	say := func(format string, args ...any) { words = append(words, fmt.Sprintf(format, args...)) }
	switch resp := body.(type) {
	case *kmsg.JoinGroupResponse:
		if resp.ErrorCode != 0 {
			return status(resp.ErrorCode)
		}
		say("joined generation %d of %s under %s", resp.Generation, *resp.Protocol, s.names[resp.LeaderID])
		if len(resp.Members) > 0 {
			say("with")
		}
		for _, mem := range resp.Members {
			say("%s", s.names[mem.MemberID])
		}
		if resp.SkipAssignment {
			say("(skip assignment)")
		}
	case *kmsg.SyncGroupResponse:
		var assignment kmsg.ConsumerMemberAssignment
		switch {
		case resp.ErrorCode != 0:
			return status(resp.ErrorCode)
		case assignment.ReadFrom(resp.MemberAssignment) != nil:
			return "owns nothing"
		}
		say("owns %v", assignment.Topics[0].Partitions)
	case *kmsg.HeartbeatResponse:
		return status(resp.ErrorCode)
	case *kmsg.LeaveGroupResponse:
		for _, mem := range resp.Members {
			say("%s", status(mem.ErrorCode))
		}
	case *kmsg.OffsetCommitResponse:
		for _, t := range resp.Topics {
			say("%s", status(t.Partitions[0].ErrorCode))
		}
	case *kmsg.OffsetFetchResponse:
		for _, t := range resp.Groups[0].Topics {
			for _, p := range t.Partitions {
				say("%s", strings.TrimSuffix(fmt.Sprintf("%s/%d:%d:%d:%s", t.Topic, p.Partition, p.Offset, p.LeaderEpoch, *p.Metadata), ":-1:"))
			}
		}
	case *kmsg.OffsetDeleteResponse:
		if resp.ErrorCode != 0 {
			return status(resp.ErrorCode)
		}
		for _, t := range resp.Topics {
			say("%s", status(t.Partitions[0].ErrorCode))
		}
	case *kmsg.DescribeGroupsResponse:
		say("sees %s", resp.Groups[0].State)
		for _, mem := range resp.Groups[0].Members {
			say("%s", cmp.Or(s.names[mem.MemberID], "?"))
		}
	case *kmsg.ListGroupsResponse:
		for _, g := range resp.Groups {
			say("%s:%s", g.Group, g.GroupState)
		}
	case *kmsg.DeleteGroupsResponse:
		return status(resp.Groups[0].ErrorCode)
	}
	return cmp.Or(strings.Join(words, " "), "finds none")
}
