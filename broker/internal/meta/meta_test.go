package meta_test

import (
	"bytes"
	"errors"
	"fmt"
	"testing"

	"pgregory.net/rapid"

	"github.com/logchute/logchute/broker/internal/batch"
	"github.com/logchute/logchute/broker/internal/meta"
)

func topic(id byte, name string, replicas ...meta.NodeID) meta.Command {
	return meta.Command{CreateTopic: &meta.Topic{
		ID: meta.UUID{id}, Name: name,
		Partitions: []meta.Partition{{Replicas: replicas, ISR: replicas, Leader: replicas[0]}},
	}}
}

func apply(t *testing.T, s *meta.State, cmds ...meta.Command) *meta.State {
	t.Helper()
	for _, c := range cmds {
		var err error
		if s, err = s.Apply(c); err != nil {
			t.Fatal(err)
		}
	}
	return s
}

func TestStaleCommandsAreRefused(t *testing.T) {
	register := func(cluster byte, epoch meta.BrokerEpoch, changes ...meta.PartitionChange) meta.Command {
		return meta.Command{RegisterBroker: &meta.RegisterBroker{
			Cluster: meta.UUID{cluster}, Broker: meta.Broker{ID: 1, Epoch: epoch}, Changes: changes,
		}}
	}
	s := apply(t, &meta.State{}, register(9, 1), topic(1, "a", 1), topic(2, "gone", 1),
		meta.Command{DeleteTopic: &meta.DeleteTopic{Topic: meta.UUID{2}}},
		meta.Command{AllocateProducerIDs: &meta.AllocateProducerIDs{Count: 10}})

	for name, c := range map[string]meta.Command{
		"same broker epoch":     register(9, 1),
		"other cluster":         register(8, 2),
		"old partition epoch":   register(9, 2, meta.PartitionChange{PartitionID: meta.PartitionID{Topic: meta.UUID{1}}, From: 7}),
		"name taken":            topic(3, "a", 1),
		"id taken":              topic(1, "b", 1),
		"id of a deleted topic": topic(2, "b", 1),
		"delete twice":          {DeleteTopic: &meta.DeleteTopic{Topic: meta.UUID{2}}},
		"grown meanwhile":       {AddPartitions: &meta.AddPartitions{Topic: meta.UUID{1}, From: 2}},
		"configure deleted":     {SetConfigs: &meta.SetConfigs{Topic: meta.UUID{2}}},
		"producer ids taken":    {AllocateProducerIDs: &meta.AllocateProducerIDs{Count: 10}},
	} {
		if _, err := s.Apply(c); !errors.Is(err, meta.ErrStale) {
			t.Errorf("%s: got %v, want ErrStale", name, err)
		}
	}
}

func TestTombstoneLastsUntilEveryReplicaHasRemovedItsFolders(t *testing.T) {
	removed := func(broker meta.NodeID) meta.Command {
		return meta.Command{ReportFolders: &meta.ReportFolders{Broker: broker, Removed: []meta.UUID{{1}}}}
	}
	s := apply(t, &meta.State{}, topic(1, "a", 1, 2), meta.Command{DeleteTopic: &meta.DeleteTopic{Topic: meta.UUID{1}}}, removed(1))
	if got := s.Tombstones(); len(got) != 1 || got[0].Name != "a" || s.Topic("a") != nil {
		t.Fatalf("with one replica pending: tombstones %+v, topic %+v", got, s.Topic("a"))
	}
	if got := apply(t, s, removed(2)).Tombstones(); len(got) != 0 {
		t.Fatalf("with none pending: %+v", got)
	}
}

func drawCommand(t *rapid.T) meta.Command {
	small := func(label string) int32 { return rapid.Int32Range(0, 2).Draw(t, label) }
	id, node := meta.UUID{byte(small("topic") + 1)}, meta.NodeID(small("node"))
	partition := meta.PartitionID{Topic: id, Index: small("index")}
	return rapid.SampledFrom([]meta.Command{
		topic(id[0], fmt.Sprint("t", small("name")), node),
		{DeleteTopic: &meta.DeleteTopic{Topic: id}},
		{AddPartitions: &meta.AddPartitions{Topic: id, From: small("from"), Partitions: []meta.Partition{{Replicas: []meta.NodeID{node}}}}},
		{SetConfigs: &meta.SetConfigs{Topic: id, Configs: map[string]string{"k": fmt.Sprint(node)}}},
		{ReportFolders: &meta.ReportFolders{Broker: node, Created: []meta.PartitionID{partition}, Removed: []meta.UUID{id}}},
		{AllocateProducerIDs: &meta.AllocateProducerIDs{First: batch.ProducerID(small("first")), Count: 1}},
		{RegisterBroker: &meta.RegisterBroker{
			Cluster: meta.UUID{9}, Broker: meta.Broker{ID: node, Epoch: meta.BrokerEpoch(small("epoch"))},
			Changes: []meta.PartitionChange{{PartitionID: partition, Leader: node, LeaderEpoch: 1}},
		}},
	}).Draw(t, "command")
}

// One replica applies commands directly. The other gets each through its stored
// form, and is restored from a snapshot before every step.
func TestReplicasAgreeAndOldStatesNeverChange(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		must := func(data []byte, err error) []byte {
			if err != nil {
				t.Fatal(err)
			}
			return data
		}
		s := &meta.State{}
		for range 40 {
			c, before := drawCommand(t), must(s.Snapshot())
			restored, restoreErr := meta.Restore(before)
			decoded, decodeErr := meta.DecodeCommand(must(c.Encode()))
			must(nil, errors.Join(restoreErr, decodeErr))

			next, err := s.Apply(c)
			other, otherErr := restored.Apply(decoded)
			if !bytes.Equal(before, must(s.Snapshot())) {
				t.Fatal("Apply changed the old state")
			}
			if (err == nil) != (otherErr == nil) {
				t.Fatalf("one replica got %v, the other %v", err, otherErr)
			}
			if err != nil {
				continue
			}
			if a, b := must(next.Snapshot()), must(other.Snapshot()); !bytes.Equal(a, b) {
				t.Fatalf("replicas differ:\n%s\n%s", a, b)
			}
			s = next
		}
	})
}

func TestVersionOneStaysReadable(t *testing.T) {
	c, err := meta.DecodeCommand([]byte(`{"version":1,"body":{"create_topic":{"id":"AQAAAAAAAAAAAAAAAAAAAA","name":"a",
		"partitions":[{"replicas":[1],"isr":[1],"leader":1,"leader_epoch":3,"epoch":4,"created":[1]}],"configs":{"k":"v"}}}}`))
	if err != nil {
		t.Fatal(err)
	}
	got := fmt.Sprint(*apply(t, &meta.State{}, c).TopicByID(meta.UUID{1}))
	if want := "{AQAAAAAAAAAAAAAAAAAAAA a [{[1] [1] 1 3 4 [1]}] map[k:v]}"; got != want {
		t.Fatalf("got %s, want %s", got, want)
	}
}

func TestUnreadableMetadataIsRefused(t *testing.T) {
	newer := []byte(`{"version":2,"body":[]}`)
	if _, err := meta.DecodeCommand(newer); !errors.Is(err, meta.ErrNewerFormat) {
		t.Errorf("newer command: %v", err)
	}
	if _, err := meta.Restore(newer); !errors.Is(err, meta.ErrNewerFormat) {
		t.Errorf("newer snapshot: %v", err)
	}
	for _, data := range []string{``, `{}`, `{"version":1}`, `{"version":1,"body":{"topics":[null]}}`} {
		_, commandErr := meta.DecodeCommand([]byte(data))
		_, snapshotErr := meta.Restore([]byte(data))
		if commandErr == nil || snapshotErr == nil {
			t.Errorf("%q: command error %v, snapshot error %v", data, commandErr, snapshotErr)
		}
	}
}
