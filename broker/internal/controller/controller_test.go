package controller_test

import (
	"errors"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/logchute/logchute/broker/internal/controller"
	"github.com/logchute/logchute/broker/internal/meta"
)

func sized(name string, partitions int32, replicas int16) controller.NewTopic {
	return controller.NewTopic{Name: name, Partitions: partitions, Replicas: replicas}
}

func assigned(assignment ...[]meta.NodeID) controller.NewTopic {
	return controller.NewTopic{Name: "t", Partitions: controller.Default, Replicas: controller.Default, Assignment: assignment}
}

func TestReplicasAndLeadersAreSpreadEvenly(t *testing.T) {
	w := newWorld(t, 3)
	for _, name := range []string{"a", "b", "c"} {
		w.ok(w.create(sized(name, controller.Default, 2)))
	}
	w.ok(w.grow("a", 5, nil))

	leads, holds := map[meta.NodeID]int{}, map[meta.NodeID]int{}
	for _, topic := range w.state.Topics() {
		for _, p := range topic.Partitions {
			if len(p.Replicas) != 2 || p.Replicas[0] == p.Replicas[1] || !slices.Equal(p.ISR, p.Replicas) {
				t.Fatalf("%s: %+v", topic.Name, p)
			}
			leads[p.Leader]++
			holds[p.Replicas[0]]++
			holds[p.Replicas[1]]++
		}
	}
	if !maps.Equal(leads, map[meta.NodeID]int{1: 3, 2: 3, 3: 3}) || !maps.Equal(holds, map[meta.NodeID]int{1: 6, 2: 6, 3: 6}) {
		t.Fatalf("leaders %v, replicas %v", leads, holds)
	}
}

func TestWrongRequestsGetKafkasCodes(t *testing.T) {
	w := newWorld(t, 2)
	offsets := controller.NewTopic{Name: controller.OffsetsTopic, Partitions: 1, Replicas: 1, Internal: true}
	w.ok(w.create(sized("taken", 2, 1)))
	w.ok(w.create(offsets))
	set := func(name, value string) controller.Edit { return controller.Edit{Name: name, Value: value} }

	for i, c := range []struct {
		got  error
		want *kerr.Error
		says string
	}{
		{w.create(sized("taken", 1, 1)), kerr.TopicAlreadyExists, "taken"},
		{w.create(sized("..", 1, 1)), kerr.InvalidTopicException, `".."`},
		{w.create(sized("a/b", 1, 1)), kerr.InvalidTopicException, "only ASCII"},
		{w.create(sized(strings.Repeat("x", 250), 1, 1)), kerr.InvalidTopicException, "249"},
		{w.create(sized("t", 0, 1)), kerr.InvalidPartitions, "at least one"},
		{w.create(sized("t", 1<<31-1, 1)), kerr.InvalidPartitions, "do not fit"},
		{w.create(sized("t", 1, 0)), kerr.InvalidReplicationFactor, "at least one"},
		{w.create(sized("t", 1, 3)), kerr.InvalidReplicationFactor, "the cluster has 2"},
		{w.create(assigned([]meta.NodeID{1, 1})), kerr.InvalidReplicaAssignment, "two replicas"},
		{w.create(assigned([]meta.NodeID{5})), kerr.InvalidReplicaAssignment, "broker 5"},
		{w.create(assigned([]meta.NodeID{1}, []meta.NodeID{1, 2})), kerr.InvalidReplicaAssignment, "same number"},
		{w.create(assigned([]meta.NodeID{})), kerr.InvalidReplicaAssignment, "at least one"},
		{newWorld(t, 1).create(sized(controller.OffsetsTopic, 1, 1)), kerr.InvalidTopicException, "internal"},
		{w.grow("taken", 2, nil), kerr.InvalidPartitions, "more than 2"},
		{w.grow("taken", 4, [][]meta.NodeID{{1}}), kerr.InvalidReplicaAssignment, "covers 1"},
		{w.grow("none", 2, nil), kerr.UnknownTopicOrPartition, "none"},
		{w.grow(offsets.Name, 2, nil), kerr.InvalidTopicException, "internal"},
		{w.delete(meta.UUID{99}), kerr.UnknownTopicID, "no topic"},
		{w.delete(w.state.Topic(offsets.Name).ID), kerr.InvalidTopicException, "internal"},
		{w.configure("taken", set("retention.m", "1")), kerr.InvalidConfig, "did you mean retention.ms"},
		{w.configure("taken", set("retention.ms", "1"), set("retention.ms", "2")), kerr.InvalidRequest, "twice"},
		{w.configure("taken", controller.Edit{Op: controller.Append, Name: "retention.ms"}), kerr.InvalidConfig, "not a list"},
		{w.configure(offsets.Name, set("cleanup.policy", "delete")), kerr.InvalidConfig, "must stay compact"},
	} {
		if !errors.Is(c.got, c.want) || !strings.Contains(c.got.Error(), c.says) {
			t.Errorf("case %d: got %v, want %s saying %q", i, c.got, c.want.Message, c.says)
		}
	}
}

func TestListConfigsAreEditedFromTheirEffectiveValue(t *testing.T) {
	w := newWorld(t, 1)
	w.ok(w.create(sized("t", 1, 1)))
	for _, step := range []struct {
		op          controller.Op
		value, want string
	}{
		{controller.Append, "compact", "delete,compact"},
		{controller.Append, "compact", "delete,compact"},
		{controller.Subtract, "delete", "compact"},
		{controller.Delete, "", ""},
	} {
		w.ok(w.configure("t", controller.Edit{Op: step.op, Name: "cleanup.policy", Value: step.value}))
		if got := w.state.Topic("t").Configs["cleanup.policy"]; got != step.want {
			t.Fatalf("after %+v: %q", step, got)
		}
	}
}
