package broker

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/logchute/logchute/broker/internal/vfs"
)

func TestGroupOfDefaultClientsResumesWhereItLeftOff(t *testing.T) {
	r := newGroupRig(t, vfs.OS{})
	seen := map[string]bool{}
	for range 2 {
		r.feed()
		consumer := r.client(kgo.ConsumerGroup("g"), kgo.ConsumeTopics(groupTopic))
		for len(seen) < r.produced {
			fetches := consumer.PollFetches(r.ctx)
			r.ok(fetches.Err())
			for record := range fetches.RecordsAll() {
				if seen[string(record.Value)] {
					t.Fatalf("value %s was read twice", record.Value)
				}
				seen[string(record.Value)] = true
			}
		}
		r.ok(consumer.CommitUncommittedOffsets(r.ctx))
		consumer.Close()
	}
}

func TestGroupReadsEachRecordOnceAsMembersComeAndGo(t *testing.T) {
	for _, balancer := range []kgo.GroupBalancer{kgo.CooperativeStickyBalancer(), kgo.RangeBalancer()} {
		t.Run(balancer.ProtocolName(), func(t *testing.T) {
			r := newGroupRig(t, vfs.OS{})
			a := r.join(kgo.Balancers(balancer))
			r.flow()
			b, c := r.join(kgo.Balancers(balancer)), r.join(kgo.Balancers(balancer))
			r.balanced(a, b, c)
			r.flow()
			a.stop()
			r.balanced(b, c)
			r.flow()
			if got := r.describeGroup("g").Protocol; got != balancer.ProtocolName() {
				t.Fatalf("the group's protocol is %q", got)
			}
		})
	}
}

func TestGroupDoesNotRebalanceWhenStaticMembersRestart(t *testing.T) {
	r := newGroupRig(t, vfs.OS{})
	// A returning kgo leader works out the assignment again, and asks for a
	// rebalance if it differs. By range it never does.
	join := func(instance string) *groupMember {
		return r.join(kgo.InstanceID(instance), kgo.Balancers(kgo.RangeBalancer()))
	}
	instances := []string{"leader", "follower"}
	members := []*groupMember{join(instances[0])}
	r.balanced(members...)
	members = append(members, join(instances[1]))
	generation := r.balanced(members...)
	r.flow()

	for i, instance := range instances {
		owned := members[i].partitions()
		members[i].stop()
		members[i] = join(instance)
		r.flow()
		if now := r.balanced(members...); now != generation || !slices.Equal(members[i].partitions(), owned) {
			t.Fatalf("the %s had %v in generation %d, and has %v in %d", instance, owned, generation, members[i].partitions(), now)
		}
	}
}

func TestGroupFencesAZombie(t *testing.T) {
	r := newGroupRig(t, vfs.OS{})
	zombie := r.join(kgo.InstanceID("worker"))
	r.flow()
	memberID, generation := zombie.client.GroupMetadata()

	successor := r.join(kgo.InstanceID("worker"))
	r.eventually("the zombie is fenced", zombie.isFenced)
	r.balanced(successor)
	r.flow()

	before := r.offsets("g")
	successorID, _ := successor.client.GroupMetadata()
	for _, attempt := range []struct {
		memberID   string
		instanceID *string
		generation int32
		want       *kerr.Error
	}{
		{memberID, new("worker"), generation, kerr.FencedInstanceID},
		{memberID, nil, generation, kerr.UnknownMemberID},
		{successorID, new("worker"), generation - 1, kerr.IllegalGeneration},
		{"", nil, -1, kerr.UnknownMemberID},
	} {
		req := groupCommit("g", 1)
		req.MemberID, req.InstanceID, req.Generation = attempt.memberID, attempt.instanceID, attempt.generation
		resp := groupAsk[*kmsg.OffsetCommitResponse](r, 8, req)
		r.code("commit by "+attempt.memberID, resp.Topics[0].Partitions[0].ErrorCode, attempt.want)
	}
	r.wantOffsets("g", before)
}

func TestGroupDoesNotWaitForEvictedInstances(t *testing.T) {
	r := newGroupRig(t, vfs.OS{})
	// Its session outlasts the test, so only the eviction can free its partitions.
	dead := r.join(kgo.InstanceID("dead"), kgo.SessionTimeout(10*time.Minute), kgo.RebalanceTimeout(10*time.Minute))
	r.flow()
	dead.stop()
	r.restart()

	live := r.join(kgo.InstanceID("live"))
	r.eventually("the join is parked", func() bool { return r.describeGroup("g").State == "PreparingRebalance" })
	left, err := r.tool.LeaveGroup(r.ctx, kadm.LeaveGroup("g").InstanceIDs("dead"))
	r.ok(errors.Join(err, left.Error()))
	r.balanced(live)
	r.flow()
}

func TestGroupCarriesOnThroughABrokerRestart(t *testing.T) {
	r := newGroupRig(t, vfs.OS{})
	a, b := r.join(), r.join(kgo.InstanceID("b"))
	defer a.stop()
	generation := r.balanced(a, b)
	r.flow()
	r.restart()
	r.flow()
	if now := r.balanced(a, b); now != generation {
		t.Fatalf("generation %d became %d", generation, now)
	}
}

func TestGroupAdministration(t *testing.T) {
	r := newGroupRig(t, vfs.OS{})
	wantListed := func(state string, want ...string) {
		t.Helper()
		listed, err := r.tool.ListGroups(r.ctx, strings.Fields(state)...)
		r.ok(err)
		if !slices.Equal(listed.Groups(), want) {
			t.Fatalf("groups in state %q are %v, want %v", state, listed.Groups(), want)
		}
	}
	wantListed("")

	r.createTopic("other", groupPartitions)
	r.ok(r.commit("g", "other", 0, 3))
	r.ok(r.commit("idle", groupTopic, 1, 4))
	member := r.join(kgo.ClientID("reader"))
	r.flow()
	wantListed("", "g", "idle")
	wantListed("Stable", "g")

	described := r.describeGroup("g").Members[0]
	assigned, _ := described.Assigned.AsConsumer()
	if described.ClientID != "reader" || described.ClientHost != "/127.0.0.1" || len(assigned.Topics[0].Partitions) != groupPartitions {
		t.Errorf("the member is described as %+v", described)
	}
	lags, err := r.tool.Lag(r.ctx, "g", "idle")
	r.ok(errors.Join(err, lags.Error()))
	if lag := lags["idle"].Lag[groupTopic][1].Lag; lag != 6 {
		t.Errorf("the idle group lags by %d, want 6", lag)
	}

	dropped, err := r.tool.DeleteOffsets(r.ctx, "g", kadm.TopicsSet{groupTopic: {0: {}}, "other": {0: {}}})
	r.ok(err)
	if !errors.Is(dropped[groupTopic][0], kerr.GroupSubscribedToTopic) || dropped["other"][0] != nil {
		t.Errorf("deleting offsets gave %v", dropped)
	}
	r.wantOffsets("g", map[string]int64{"events/0": 10, "events/1": 10, "events/2": 10, "events/3": 10})

	deleted, err := r.tool.DeleteGroups(r.ctx, "g", "idle", "absent")
	r.ok(err)
	if !errors.Is(deleted["g"].Err, kerr.NonEmptyGroup) || deleted["idle"].Err != nil || !errors.Is(deleted["absent"].Err, kerr.GroupIDNotFound) {
		t.Errorf("deleting groups gave %v", deleted)
	}
	member.stop()
	r.restart()
	wantListed("", "g")
	wantListed("Empty", "g")
}
