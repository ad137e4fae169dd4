package broker

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/logchute/logchute/broker/internal/vfs"
)

const (
	groupTopic      = "events"
	groupPartitions = 4
)

// groupRig is a rig with groupTopic, which restarts at the same address.
type groupRig struct {
	*rig
	producer *kgo.Client
	tool     *kadm.Client
	produced int

	mu   sync.Mutex
	seen map[string]int // how often the members have read each value
}

func newGroupRig(t *testing.T, fsys vfs.FS, settings ...string) *groupRig {
	t.Parallel()
	r := &groupRig{rig: newRigOn(t, fsys, settings...), seen: map[string]int{}}
	r.cfg.Listen = r.Addr()
	r.createTopic(groupTopic, groupPartitions)
	r.producer, r.tool = r.client(kgo.RecordPartitioner(kgo.ManualPartitioner())), r.admin()
	return r
}

// feed adds ten new values to each partition.
func (r *groupRig) feed() {
	r.t.Helper()
	var records []*kgo.Record
	for range 10 * groupPartitions {
		records = append(records, &kgo.Record{
			Topic: groupTopic, Partition: int32(r.produced % groupPartitions), Value: []byte(strconv.Itoa(r.produced)),
		})
		r.produced++
	}
	r.ok(r.producer.ProduceSync(r.ctx, records...).FirstErr())
}

// flow produces, and checks that the group has read every value so far once.
func (r *groupRig) flow() {
	r.t.Helper()
	r.feed()
	r.eventually("every value is read", func() bool {
		r.mu.Lock()
		defer r.mu.Unlock()
		return len(r.seen) == r.produced
	})
	r.eventually("every value is committed", func() bool {
		var sum int64
		offsets := r.offsets("g")
		for partition := range groupPartitions {
			sum += offsets[fmt.Sprint(groupTopic, "/", partition)]
		}
		return sum == int64(r.produced)
	})
	r.mu.Lock()
	defer r.mu.Unlock()
	for value, times := range r.seen {
		if times != 1 {
			r.t.Fatalf("value %s was read %d times", value, times)
		}
	}
}

// commit sets an offset from outside the group.
func (r *groupRig) commit(group, topic string, partition int32, offset int64) error {
	var offsets kadm.Offsets
	offsets.AddOffset(topic, partition, offset, -1)
	return r.tool.CommitAllOffsets(r.ctx, group, offsets)
}

// offsets returns a group's offsets by "topic/partition".
func (r *groupRig) offsets(group string) map[string]int64 {
	r.t.Helper()
	fetched, err := r.tool.FetchOffsets(r.ctx, group)
	r.ok(errors.Join(err, fetched.Error()))
	offsets := map[string]int64{}
	fetched.Each(func(o kadm.OffsetResponse) { offsets[fmt.Sprintf("%s/%d", o.Topic, o.Partition)] = o.At })
	return offsets
}

func (r *groupRig) wantOffsets(group string, want map[string]int64) {
	r.t.Helper()
	if got := r.offsets(group); !maps.Equal(got, want) {
		r.t.Fatalf("group %s has offsets %v, want %v", group, got, want)
	}
}

func (r *groupRig) describeGroup(group string) kadm.DescribedGroup {
	r.t.Helper()
	described, err := r.tool.DescribeGroups(r.ctx, group)
	r.ok(errors.Join(err, described.Error()))
	return described[group]
}

// groupMember is a consumer in group "g" that reads until it is stopped.
type groupMember struct {
	client *kgo.Client
	stop   func()

	mu     sync.Mutex
	owned  map[int32]bool
	fenced bool
}

// join starts a member. Only its intervals differ from a default client's.
func (r *groupRig) join(opts ...kgo.Opt) *groupMember {
	m := &groupMember{owned: map[int32]bool{}}
	own := func(owned bool) func(context.Context, *kgo.Client, map[string][]int32) {
		return func(_ context.Context, _ *kgo.Client, partitions map[string][]int32) {
			m.mu.Lock()
			defer m.mu.Unlock()
			for _, p := range partitions[groupTopic] {
				m.owned[p] = owned
			}
		}
	}
	m.client = r.client(append(opts,
		kgo.ConsumerGroup("g"), kgo.ConsumeTopics(groupTopic),
		kgo.HeartbeatInterval(50*time.Millisecond), kgo.AutoCommitInterval(100*time.Millisecond), kgo.FetchMaxWait(100*time.Millisecond),
		kgo.OnPartitionsAssigned(own(true)), kgo.OnPartitionsRevoked(own(false)), kgo.OnPartitionsLost(own(false)),
	)...)

	ctx, cancel := context.WithCancel(r.ctx)
	var reading sync.WaitGroup
	reading.Go(func() {
		for ctx.Err() == nil {
			fetches := m.client.PollFetches(ctx)
			r.mu.Lock()
			fetches.EachRecord(func(record *kgo.Record) { r.seen[string(record.Value)]++ })
			r.mu.Unlock()
			if errors.Is(fetches.Err(), kerr.FencedInstanceID) {
				m.mu.Lock()
				m.fenced = true
				m.mu.Unlock()
				m.client.Close()
				return
			}
		}
	})
	m.stop = func() {
		cancel()
		reading.Wait()
		m.client.Close()
	}
	r.t.Cleanup(m.stop)
	return m
}

func (m *groupMember) partitions() []int32 {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.DeleteFunc(slices.Sorted(maps.Keys(m.owned)), func(p int32) bool { return !m.owned[p] })
}

func (m *groupMember) isFenced() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.fenced
}

// balanced waits until the members, and no others, share all of the partitions,
// and returns their generation.
func (r *groupRig) balanced(members ...*groupMember) (generation int32) {
	r.t.Helper()
	r.eventually("the members share the partitions", func() bool {
		_, generation = members[0].client.GroupMetadata()
		var all []int32
		for _, m := range members {
			owned := m.partitions()
			if _, g := m.client.GroupMetadata(); len(owned) == 0 || g != generation {
				return false
			}
			all = append(all, owned...)
		}
		slices.Sort(all)
		described := r.describeGroup("g")
		return slices.Equal(all, []int32{0, 1, 2, 3}) && described.State == "Stable" && len(described.Members) == len(members)
	})
	return generation
}
