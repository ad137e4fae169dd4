package broker

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/logchute/logchute/broker/internal/controller"
	"github.com/logchute/logchute/broker/internal/meta"
	"github.com/logchute/logchute/broker/internal/vfs"
)

// failOffsetsTopic makes the chosen operations on the groups' own topic fail.
func failOffsetsTopic(disk *vfs.Faulty, err error, chosen func(vfs.Op) bool) {
	disk.Inject(func(op vfs.Op) error {
		if chosen(op) && strings.Contains(op.Path, controller.OffsetsTopic) {
			return err
		}
		return nil
	})
}

func TestGroupOffsetsThatWereAcknowledgedSurviveAPowerCut(t *testing.T) {
	disk := vfs.NewMem()
	r := newGroupRig(t, disk)
	for offset := range int64(3) {
		for group := range 8 {
			r.ok(r.commit(fmt.Sprint(group), groupTopic, 0, offset))
		}
		disk = disk.PowerCut(nil)
		r.fs = disk
		r.restart()
		for group := range 8 {
			r.wantOffsets(fmt.Sprint(group), map[string]int64{"events/0": offset})
		}
	}
}

func TestGroupStateSurvivesCompaction(t *testing.T) {
	r := newGroupRig(t, vfs.OS{}, "offsets.topic.num.partitions=1", "log.retention.check.interval.ms=20")
	r.ok(r.commit("deleted", groupTopic, 0, 1))
	altered, err := r.tool.AlterTopicConfigs(r.ctx, []kadm.AlterConfig{{Name: "segment.bytes", Value: new("1024")}}, controller.OffsetsTopic)
	r.ok(errors.Join(err, altered[0].Err))

	member := r.join(kgo.InstanceID("worker"), kgo.Balancers(kgo.RangeBalancer()))
	r.flow()
	generation := r.balanced(member)
	member.stop()
	_, err = r.tool.DeleteGroup(r.ctx, "deleted")
	r.ok(err)
	for offset := range int64(100) {
		r.ok(r.commit("busy", groupTopic, 0, offset))
	}
	r.eventually("the first record is compacted away", func() bool {
		reader := r.client(kgo.ConsumeTopics(controller.OffsetsTopic))
		defer reader.Close()
		fetches := reader.PollRecords(r.ctx, 1)
		r.ok(fetches.Err())
		return fetches.Records()[0].Offset > 0
	})

	r.restart()
	r.wantOffsets("busy", map[string]int64{"events/0": 99})
	r.wantOffsets("deleted", nil)
	if now := r.balanced(r.join(kgo.InstanceID("worker"), kgo.Balancers(kgo.RangeBalancer()))); now != generation {
		t.Fatalf("generation %d became %d", generation, now)
	}
	r.flow()
}

func TestGroupOffsetsGoWithTheirTopic(t *testing.T) {
	for _, crash := range []bool{false, true} {
		t.Run(fmt.Sprint("crash before the tombstones=", crash), func(t *testing.T) {
			mem := vfs.NewMem()
			disk := vfs.NewFaulty(mem)
			r := newGroupRig(t, disk)
			r.createTopic("other", groupPartitions)
			r.ok(r.commit("both", groupTopic, 0, 5))
			r.ok(r.commit("both", "other", 0, 6))
			r.ok(r.commit("one", groupTopic, 0, 7))

			if crash {
				failOffsetsTopic(disk, syscall.ENOSPC, func(op vfs.Op) bool { return op.Grows })
			}
			_, err := r.tool.DeleteTopic(r.ctx, groupTopic)
			r.ok(err)
			r.createTopic(groupTopic, groupPartitions)
			if crash {
				r.fs = mem.PowerCut(nil)
				r.restart()
			}

			r.wantOffsets("both", map[string]int64{"other/0": 6})
			if state := r.describeGroup("one").State; state != "Dead" {
				t.Fatalf("a group with no offsets left is %s", state)
			}
		})
	}
}

func TestGroupOffsetsStayReadableOnAFullDisk(t *testing.T) {
	disk := vfs.NewFaulty(vfs.NewMem())
	r := newGroupRig(t, disk)
	r.ok(r.commit("g", groupTopic, 0, 1))

	failOffsetsTopic(disk, syscall.ENOSPC, func(op vfs.Op) bool { return op.Grows })
	if err := r.commit("g", groupTopic, 0, 2); !errors.Is(err, kerr.RequestTimedOut) {
		t.Fatalf("a commit to a full disk gave %v", err)
	}
	r.wantOffsets("g", map[string]int64{"events/0": 1})

	disk.Inject(nil)
	r.ok(r.commit("g", groupTopic, 0, 3))
	r.wantOffsets("g", map[string]int64{"events/0": 3})
}

func TestGroupCommitWhoseFsyncFailsHasAnUnknownOutcome(t *testing.T) {
	disk := vfs.NewFaulty(vfs.NewMem())
	r := newGroupRig(t, disk)
	r.ok(r.commit("g", groupTopic, 0, 1))

	failOffsetsTopic(disk, syscall.EIO, func(op vfs.Op) bool { return op.Kind == vfs.OpSync })
	if err := r.commit("g", groupTopic, 0, 2); !errors.Is(err, kerr.RequestTimedOut) {
		t.Fatalf("a commit that was written but not synced gave %v", err)
	}
	// The partition is offline, and its groups are not mistaken for absent ones.
	r.code("OffsetFetch 8", groupAsk[*kmsg.OffsetFetchResponse](r, 8, groupFetch("g")).Groups[0].ErrorCode, kerr.CoordinatorNotAvailable)
	r.code("OffsetFetch 1", groupAsk[*kmsg.OffsetFetchResponse](r, 1, groupFetch("g")).Topics[0].Partitions[0].ErrorCode, kerr.CoordinatorNotAvailable)
	r.code("ListGroups", groupAsk[*kmsg.ListGroupsResponse](r, 5, &kmsg.ListGroupsRequest{}).ErrorCode, kerr.CoordinatorNotAvailable)
	r.eventually("the controller knows", func() bool {
		return slices.ContainsFunc(r.node.Metadata().Topic("__consumer_offsets").Partitions, func(p meta.Partition) bool { return p.Leader == meta.NoLeader })
	})
	r.code("ListGroups with no leader", groupAsk[*kmsg.ListGroupsResponse](r, 5, &kmsg.ListGroupsRequest{}).ErrorCode, kerr.CoordinatorNotAvailable)
}
