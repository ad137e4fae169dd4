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
	"github.com/logchute/logchute/broker/internal/settings"
)

// world is a cluster whose decisions are applied as soon as they are made.
type world struct {
	t        *testing.T
	state    *meta.State
	defaults *settings.Broker
	topics   byte
}

func newWorld(t *testing.T, brokers int) *world {
	defaults, err := settings.Parse(map[string]string{"num.partitions": "2"})
	if err != nil {
		t.Fatal(err)
	}
	w := &world{t: t, state: &meta.State{}, defaults: defaults}
	for id := range brokers {
		w.commit(w.register(meta.NodeID(id + 1)))
	}
	return w
}

func (w *world) register(id meta.NodeID) (meta.Command, error) {
	return controller.Register(w.state, meta.UUID{9}, meta.Broker{ID: id, Directory: meta.UUID{byte(id)}})
}

func (w *world) create(req controller.NewTopic) (meta.Command, error) {
	w.topics++
	return controller.CreateTopic(w.state, w.defaults, meta.UUID{w.topics}, req)
}

func (w *world) configure(topic string, edits ...controller.Edit) (meta.Command, error) {
	return controller.ConfigureTopic(w.state, w.defaults, controller.Reconfigure{Topic: topic, Edits: edits})
}

func (w *world) commit(cmd meta.Command, err error) {
	w.t.Helper()
	if err == nil {
		w.state, err = w.state.Apply(cmd)
	}
	if err != nil {
		w.t.Fatal(err)
	}
}

func refusal(_ meta.Command, err error) error { return err }

func sized(name string, partitions int32, replicas int16) controller.NewTopic {
	return controller.NewTopic{Name: name, Partitions: partitions, Replicas: replicas}
}

func assigned(assignment ...[]meta.NodeID) controller.NewTopic {
	return controller.NewTopic{Name: "t", Partitions: controller.Default, Replicas: controller.Default, Assignment: assignment}
}

func TestReplicasAndLeadersAreSpreadEvenly(t *testing.T) {
	w := newWorld(t, 3)
	for _, name := range []string{"a", "b", "c"} {
		w.commit(w.create(sized(name, controller.Default, 2)))
	}
	w.commit(controller.GrowTopic(w.state, "a", 5, nil))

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

func TestRegisteringRaisesTheEpochsOfWhatTheBrokerLeads(t *testing.T) {
	w := newWorld(t, 2)
	w.commit(w.create(assigned([]meta.NodeID{1, 2}, []meta.NodeID{2, 1})))
	w.commit(w.register(1))

	b, _ := w.state.Broker(1)
	p := w.state.Topic("t").Partitions
	if b.Epoch != 2 || p[0].LeaderEpoch != 1 || p[0].Epoch != 1 || p[1].LeaderEpoch != 0 {
		t.Fatalf("broker %+v, partitions %+v", b, p)
	}
}

func TestAnotherDirectoryOrClusterCannotRegister(t *testing.T) {
	w := newWorld(t, 1)
	if _, err := controller.Register(w.state, meta.UUID{9}, meta.Broker{ID: 1, Directory: meta.UUID{7}}); err == nil {
		t.Error("a broker came back with another directory")
	}
	if _, err := controller.Register(w.state, meta.UUID{8}, meta.Broker{ID: 2}); err == nil {
		t.Error("a broker of another cluster joined")
	}
}

func TestWrongRequestsGetKafkasCodes(t *testing.T) {
	w := newWorld(t, 2)
	offsets := controller.NewTopic{Name: controller.OffsetsTopic, Partitions: 1, Replicas: 1, Internal: true}
	w.commit(w.create(sized("taken", 2, 1)))
	w.commit(w.create(offsets))
	set := func(name, value string) controller.Edit { return controller.Edit{Name: name, Value: value} }

	for i, c := range []struct {
		got  error
		want *kerr.Error
		says string
	}{
		{refusal(w.create(sized("taken", 1, 1))), kerr.TopicAlreadyExists, "taken"},
		{refusal(w.create(sized("..", 1, 1))), kerr.InvalidTopicException, `".."`},
		{refusal(w.create(sized("a/b", 1, 1))), kerr.InvalidTopicException, "only ASCII"},
		{refusal(w.create(sized(strings.Repeat("x", 250), 1, 1))), kerr.InvalidTopicException, "249"},
		{refusal(w.create(sized("t", 0, 1))), kerr.InvalidPartitions, "at least one"},
		{refusal(w.create(sized("t", 1<<31-1, 1))), kerr.InvalidPartitions, "do not fit"},
		{refusal(w.create(sized("t", 1, 0))), kerr.InvalidReplicationFactor, "at least one"},
		{refusal(w.create(sized("t", 1, 3))), kerr.InvalidReplicationFactor, "the cluster has 2"},
		{refusal(w.create(assigned([]meta.NodeID{1, 1}))), kerr.InvalidReplicaAssignment, "two replicas"},
		{refusal(w.create(assigned([]meta.NodeID{5}))), kerr.InvalidReplicaAssignment, "broker 5"},
		{refusal(w.create(assigned([]meta.NodeID{1}, []meta.NodeID{1, 2}))), kerr.InvalidReplicaAssignment, "same number"},
		{refusal(w.create(assigned([]meta.NodeID{}))), kerr.InvalidReplicaAssignment, "at least one"},
		{refusal(newWorld(t, 1).create(sized(controller.OffsetsTopic, 1, 1))), kerr.InvalidTopicException, "internal"},
		{refusal(controller.GrowTopic(w.state, "taken", 2, nil)), kerr.InvalidPartitions, "more than 2"},
		{refusal(controller.GrowTopic(w.state, "taken", 4, [][]meta.NodeID{{1}})), kerr.InvalidReplicaAssignment, "covers 1"},
		{refusal(controller.GrowTopic(w.state, "none", 2, nil)), kerr.UnknownTopicOrPartition, "none"},
		{refusal(controller.GrowTopic(w.state, offsets.Name, 2, nil)), kerr.InvalidTopicException, "internal"},
		{refusal(controller.DeleteTopic(w.state, meta.UUID{99})), kerr.UnknownTopicID, "no topic"},
		{refusal(controller.DeleteTopic(w.state, w.state.Topic(offsets.Name).ID)), kerr.InvalidTopicException, "internal"},
		{refusal(w.configure("taken", set("retention.m", "1"))), kerr.InvalidConfig, "did you mean retention.ms"},
		{refusal(w.configure("taken", set("retention.ms", "1"), set("retention.ms", "2"))), kerr.InvalidRequest, "twice"},
		{refusal(w.configure("taken", controller.Edit{Op: controller.Append, Name: "retention.ms"})), kerr.InvalidConfig, "not a list"},
		{refusal(w.configure(offsets.Name, set("cleanup.policy", "delete"))), kerr.InvalidConfig, "must stay compact"},
	} {
		if !errors.Is(c.got, c.want) || !strings.Contains(c.got.Error(), c.says) {
			t.Errorf("case %d: got %v, want %s saying %q", i, c.got, c.want.Message, c.says)
		}
	}
}

func TestListConfigsAreEditedFromTheirEffectiveValue(t *testing.T) {
	w := newWorld(t, 1)
	w.commit(w.create(sized("t", 1, 1)))
	for _, step := range []struct {
		op          controller.Op
		value, want string
	}{
		{controller.Append, "compact", "delete,compact"},
		{controller.Append, "compact", "delete,compact"},
		{controller.Subtract, "delete", "compact"},
		{controller.Delete, "", ""},
	} {
		w.commit(w.configure("t", controller.Edit{Op: step.op, Name: "cleanup.policy", Value: step.value}))
		if got := w.state.Topic("t").Configs["cleanup.policy"]; got != step.want {
			t.Fatalf("after %+v: %q", step, got)
		}
	}
}
