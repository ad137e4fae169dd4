package broker

import (
	"errors"
	"fmt"
	"io"
	"os"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/logchute/logchute/broker/internal/vfs"
)

// groupAsk sends a request once, with no client to retry or translate it.
func groupAsk[Resp kmsg.Response](r *groupRig, version int16, req kmsg.Request) Resp {
	r.t.Helper()
	req.SetVersion(version)
	return r.call(req).(Resp)
}

func groupCommit(group string, offset int64) *kmsg.OffsetCommitRequest {
	return &kmsg.OffsetCommitRequest{Group: group, Generation: -1, Topics: []kmsg.OffsetCommitRequestTopic{{
		Topic: groupTopic, Partitions: []kmsg.OffsetCommitRequestTopicPartition{{Offset: offset, LeaderEpoch: 3, Metadata: new("note")}},
	}}}
}

// groupFetch asks for partition 0, in the forms of every version.
func groupFetch(group string) *kmsg.OffsetFetchRequest {
	return &kmsg.OffsetFetchRequest{
		Group:  group,
		Topics: []kmsg.OffsetFetchRequestTopic{{Topic: groupTopic, Partitions: []int32{0}}},
		Groups: []kmsg.OffsetFetchRequestGroup{{Group: group, Topics: []kmsg.OffsetFetchRequestGroupTopic{{Topic: groupTopic, Partitions: []int32{0}}}}},
	}
}

func groupJoin(group string) *kmsg.JoinGroupRequest {
	return &kmsg.JoinGroupRequest{
		Group: group, SessionTimeoutMillis: 600_000, RebalanceTimeoutMillis: 600_000,
		ProtocolType: "test", Protocols: []kmsg.JoinGroupRequestProtocol{{Name: "only", Metadata: []byte("hello")}},
	}
}

func TestGroupLivesItsWholeLifeInEveryAdvertisedVersion(t *testing.T) {
	r := newGroupRig(t, vfs.OS{})
	apis := map[kmsg.Key]kmsg.ApiVersionsResponseApiKey{}
	for _, api := range r.call(&kmsg.ApiVersionsRequest{}).(*kmsg.ApiVersionsResponse).ApiKeys {
		apis[kmsg.Key(api.ApiKey)] = api
	}
	for version, more := int16(0), true; more; version++ {
		more = false
		r.liveAndDie(fmt.Sprint("version-", version), func(key kmsg.Key) int16 {
			more = more || version < apis[key].MaxVersion
			return min(max(version, apis[key].MinVersion), apis[key].MaxVersion)
		})
	}
}

// liveAndDie uses every group API on a new group, each in the version chosen for it.
func (r *groupRig) liveAndDie(group string, version func(kmsg.Key) int16) {
	check := func(resp kmsg.Response, ok bool) {
		r.t.Helper()
		if !ok {
			r.t.Fatalf("%s: unexpected %s response %+v", group, kmsg.NameForKey(resp.Key()), resp)
		}
	}

	found := groupAsk[*kmsg.FindCoordinatorResponse](r, version(kmsg.FindCoordinator), &kmsg.FindCoordinatorRequest{CoordinatorKey: group, CoordinatorKeys: []string{group}})
	if found.Version >= 4 {
		found.Host, found.Port = found.Coordinators[0].Host, found.Coordinators[0].Port
	}
	check(found, fmt.Sprintf("%s:%d", found.Host, found.Port) == r.Addr())

	join := groupJoin(group)
	joined := groupAsk[*kmsg.JoinGroupResponse](r, version(kmsg.JoinGroup), join)
	if joined.Version >= 4 {
		check(joined, joined.ErrorCode == kerr.MemberIDRequired.Code)
		join.MemberID = joined.MemberID
		joined = groupAsk[*kmsg.JoinGroupResponse](r, version(kmsg.JoinGroup), join)
	}
	me := joined.MemberID
	check(joined, joined.Generation == 1 && joined.LeaderID == me && *joined.Protocol == "only" && string(joined.Members[0].ProtocolMetadata) == "hello")

	synced := groupAsk[*kmsg.SyncGroupResponse](r, version(kmsg.SyncGroup), &kmsg.SyncGroupRequest{
		Group: group, Generation: 1, MemberID: me, ProtocolType: &join.ProtocolType, Protocol: joined.Protocol,
		GroupAssignment: []kmsg.SyncGroupRequestGroupAssignment{{MemberID: me, MemberAssignment: []byte("all")}},
	})
	check(synced, string(synced.MemberAssignment) == "all")

	beat := groupAsk[*kmsg.HeartbeatResponse](r, version(kmsg.Heartbeat), &kmsg.HeartbeatRequest{Group: group, Generation: 1, MemberID: me})
	check(beat, beat.ErrorCode == 0)

	commit := groupCommit(group, 42)
	commit.Generation, commit.MemberID = 1, me
	committed := groupAsk[*kmsg.OffsetCommitResponse](r, version(kmsg.OffsetCommit), commit)
	check(committed, committed.Topics[0].Partitions[0].ErrorCode == 0)

	fetched := groupAsk[*kmsg.OffsetFetchResponse](r, version(kmsg.OffsetFetch), groupFetch(group))
	var offset kmsg.OffsetFetchResponseTopicPartition
	if fetched.Version >= 8 {
		offset = kmsg.OffsetFetchResponseTopicPartition(fetched.Groups[0].Topics[0].Partitions[0])
	} else {
		offset = fetched.Topics[0].Partitions[0]
	}
	epoch := int32(-1)
	if committed.Version >= 6 {
		epoch = 3
	}
	check(fetched, offset.Offset == 42 && offset.LeaderEpoch == epoch && *offset.Metadata == "note")

	described := groupAsk[*kmsg.DescribeGroupsResponse](r, version(kmsg.DescribeGroups), &kmsg.DescribeGroupsRequest{Groups: []string{group, group}})
	check(described, len(described.Groups) == 1 && string(described.Groups[0].Members[0].MemberAssignment) == "all")

	listed := groupAsk[*kmsg.ListGroupsResponse](r, version(kmsg.ListGroups), &kmsg.ListGroupsRequest{StatesFilter: []string{"stable"}, TypesFilter: []string{"classic"}})
	check(listed, len(listed.Groups) == 1 && listed.Groups[0].Group == group)

	for _, want := range []int16{0, kerr.UnknownMemberID.Code} {
		left := groupAsk[*kmsg.LeaveGroupResponse](r, version(kmsg.LeaveGroup), &kmsg.LeaveGroupRequest{
			Group: group, MemberID: me, Members: []kmsg.LeaveGroupRequestMember{{MemberID: me}},
		})
		if left.Version >= 3 {
			left.ErrorCode = left.Members[0].ErrorCode
		}
		check(left, left.ErrorCode == want)
	}

	dropped := groupAsk[*kmsg.OffsetDeleteResponse](r, version(kmsg.OffsetDelete), &kmsg.OffsetDeleteRequest{
		Group: group, Topics: []kmsg.OffsetDeleteRequestTopic{{Topic: groupTopic, Partitions: []kmsg.OffsetDeleteRequestTopicPartition{{}}}},
	})
	check(dropped, dropped.Topics[0].Partitions[0].ErrorCode == 0 && len(r.offsets(group)) == 0)

	deleted := groupAsk[*kmsg.DeleteGroupsResponse](r, version(kmsg.DeleteGroups), &kmsg.DeleteGroupsRequest{Groups: []string{group}})
	check(deleted, deleted.Groups[0].ErrorCode == 0)
}

func TestGroupJoinThatIsParkedEndsWithItsConnectionOrTheBroker(t *testing.T) {
	r := newGroupRig(t, vfs.OS{})
	members := func(n int) func() bool { return func() bool { return len(r.describeGroup("g").Members) == n } }
	park := func() *wire {
		w := r.dial()
		w.send(groupJoin("g"))
		r.eventually("the join is parked", members(2))
		return w
	}
	r.call(groupJoin("g"))

	r.ok(park().Close())
	r.eventually("the newcomer is removed", members(1))

	w := park()
	r.stop()
	// A refusal may just beat the end of the connection.
	if _, err := io.Copy(io.Discard, w); errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatal("the connection is still open")
	}
}

func TestShareGroupsHaveNoCoordinator(t *testing.T) {
	r := newGroupRig(t, vfs.OS{})
	resp := groupAsk[*kmsg.FindCoordinatorResponse](r, 3, &kmsg.FindCoordinatorRequest{CoordinatorKey: "share", CoordinatorType: 2})
	if resp.ErrorCode != kerr.InvalidRequest.Code || resp.NodeID != -1 {
		t.Fatalf("asking for a share group's coordinator gave %+v", resp)
	}
}
