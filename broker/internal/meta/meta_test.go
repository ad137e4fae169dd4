package meta_test

import (
	"bytes"
	"errors"
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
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
		c.After = s.Version()
		if s, err = s.Apply(c); err != nil {
			t.Fatal(err)
		}
	}
	return s
}

func TestACommandAppliesOnlyToTheStateThatItWasDecidedOn(t *testing.T) {
	s := apply(t, &meta.State{}, topic(1, "a", 1), topic(2, "b", 1))
	for after, want := range map[meta.Version]error{0: meta.ErrStale, 1: meta.ErrStale, 2: nil, 3: meta.ErrStale} {
		if _, err := s.Apply(meta.Command{After: after, DeleteTopic: meta.UUID{1}}); !errors.Is(err, want) {
			t.Errorf("after version %d: got %v, want %v", after, err, want)
		}
	}
}

func TestImpossibleCommandsAreRefusedWhole(t *testing.T) {
	s := apply(t, &meta.State{}, topic(1, "a", 1), topic(2, "gone", 1), meta.Command{DeleteTopic: meta.UUID{2}})
	for name, c := range map[string]meta.Command{
		"name taken":            topic(3, "a", 1),
		"id taken":              topic(1, "b", 1),
		"id of a deleted topic": topic(2, "b", 1),
		"no such partition":     {Partitions: []meta.PartitionChange{{PartitionID: meta.PartitionID{Topic: meta.UUID{1}, Index: 1}}}},
	} {
		c.After, c.Brokers = s.Version(), []meta.Broker{{ID: 1}}
		if _, err := s.Apply(c); err == nil || len(s.Brokers()) > 0 {
			t.Errorf("%s: got %v, and brokers %v", name, err, s.Brokers())
		}
	}
}

func TestTombstoneLastsUntilEveryReplicaHasRemovedItsFoldersOrGone(t *testing.T) {
	s := apply(t, &meta.State{}, meta.Command{Brokers: []meta.Broker{{ID: 2, Directory: meta.UUID{7}}}}, topic(1, "a", 1, 2),
		meta.Command{DeleteTopic: meta.UUID{1}}, meta.Command{Purged: []meta.Purge{{Topic: meta.UUID{1}, Broker: 1}}})
	if got := s.Tombstones(); len(got) != 1 || got[0].Name != "a" || s.Topic("a") != nil {
		t.Fatalf("with one replica pending: tombstones %+v, topic %+v", got, s.Topic("a"))
	}
	if s = apply(t, s, meta.Command{Retire: new(meta.NodeID(2))}); len(s.Tombstones()) != 0 || !s.Retired(meta.UUID{7}) {
		t.Fatalf("with none pending: %+v", s.Tombstones())
	}
}

func drawCommand(t *rapid.T, after meta.Version) meta.Command {
	small := func(label string) int32 { return rapid.Int32Range(0, 2).Draw(t, label) }
	id, node := meta.UUID{byte(small("topic") + 1)}, meta.NodeID(small("node"))
	nodes := meta.Nodes{node}
	login := meta.Login{User: fmt.Sprint("u", node), Mechanism: meta.SHA256}
	acl := meta.ACL{
		Resource: kmsg.ACLResourceTypeTopic + kmsg.ACLResourceType(node), Name: id.String(),
		Pattern: kmsg.ACLResourcePatternTypeLiteral, Operation: kmsg.ACLOperationRead, Permission: kmsg.ACLPermissionTypeAllow,
	}
	c := rapid.SampledFrom([]meta.Command{
		topic(id[0], fmt.Sprint("t", small("name")), node),
		{DeleteTopic: id},
		{AddPartitions: &meta.AddPartitions{Topic: id, Partitions: []meta.Partition{{Replicas: nodes}}}},
		{SetConfigs: &meta.SetConfigs{Topic: id, Configs: map[string]string{"k": fmt.Sprint(node)}}},
		{Purged: []meta.Purge{{Topic: id, Broker: node}}},
		{ProducerIDs: &meta.ProducerIDs{First: batch.ProducerID(small("first")), Count: 1}},
		{Retire: &node},
		{Access: &meta.AccessChange{SetCredentials: []meta.Credential{{Login: login, Salt: id[:]}}, AddACLs: []meta.ACL{acl}}},
		{Access: &meta.AccessChange{RemoveLogins: []meta.Login{login}, RemoveACLs: []meta.ACL{acl}}},
		{
			Cluster: meta.UUID{9}, Brokers: []meta.Broker{{ID: node, Directory: id, Fenced: after}},
			Partitions: []meta.PartitionChange{{
				PartitionID: meta.PartitionID{Topic: id, Index: small("index")},
				To:          meta.Partition{Replicas: nodes, Eligible: nodes, Adding: nodes, Removing: nodes, Offline: nodes, Created: nodes},
			}},
		},
	}).Draw(t, "command")
	c.After = after
	return c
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
			c, before := drawCommand(t, s.Version()), must(s.Snapshot())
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
			for _, listed := range next.Topics() {
				if listed != next.TopicByID(listed.ID) || listed != next.Topic(listed.Name) {
					t.Fatalf("the list has a stale %s", listed.Name)
				}
			}
			s = next
		}
	})
}

func TestVersionOneStaysReadable(t *testing.T) {
	c, err := meta.DecodeCommand([]byte(`{"version":1,"body":{"create_topic":{"id":"AQAAAAAAAAAAAAAAAAAAAA","name":"a",
		"partitions":[{"replicas":[1],"isr":[1],"min_isr":2,"leader":1,"leader_epoch":3,"epoch":4,"created":[1]}],"configs":{"k":"v"}}}}`))
	if err != nil {
		t.Fatal(err)
	}
	got := fmt.Sprint(*apply(t, &meta.State{}, c).TopicByID(meta.UUID{1}))
	if want := "{AQAAAAAAAAAAAAAAAAAAAA a [{[1] [1] [] 2 1 3 4 [] [] [] [1]}] map[k:v]}"; got != want {
		t.Fatalf("got %s, want %s", got, want)
	}
}

func TestVersionTwoStaysReadable(t *testing.T) {
	const stored = `{"version":2,"body":{"after":0,"access":{` +
		`"set_credentials":[{"user":"ann","mechanism":2,"iterations":4096,"salt":"AQ==","stored_key":"Ag==","server_key":"Aw=="}],` +
		`"add_acls":[{"resource":"TRANSACTIONAL_ID","name":"a","pattern":"PREFIXED","principal":"User:ann","host":"*","operation":"WRITE","permission":"DENY"}]}}}`
	c, err := meta.DecodeCommand([]byte(stored))
	if err != nil {
		t.Fatal(err)
	}
	if again, _ := c.Encode(); string(again) != stored {
		t.Errorf("it is now stored as %s", again)
	}
	access := apply(t, &meta.State{}, c).Access()
	got := fmt.Sprint(access.Credentials(), access.ACLs())
	if want := "[{{ann SCRAM-SHA-512} 4096 [1] [2] [3]}] [{TRANSACTIONAL_ID a PREFIXED User:ann * WRITE DENY}]"; got != want {
		t.Fatalf("got %s, want %s", got, want)
	}
}

// An older broker must be able to read what has no users, and must refuse the rest:
// it would ignore them, and leave them out of its own snapshots.
func TestTheFormatRisesOnlyWithTheFirstUserAndNeverFalls(t *testing.T) {
	login := meta.Login{User: "ann", Mechanism: meta.SHA256}
	s := &meta.State{}
	for i, step := range []struct {
		meta.Command
		entry, snapshot meta.Format
	}{
		{topic(1, "a", 1), 1, 1},
		{meta.Command{Access: &meta.AccessChange{SetCredentials: []meta.Credential{{Login: login}}}}, 2, 2},
		{topic(2, "b", 1), 1, 2},
		{meta.Command{Access: &meta.AccessChange{RemoveLogins: []meta.Login{login}}}, 2, 2},
	} {
		s = apply(t, s, step.Command)
		entry, _ := step.Encode()
		snapshot, _ := s.Snapshot()
		head := func(f meta.Format) []byte { return fmt.Appendf(nil, `{"version":%d,`, f) }
		if !bytes.HasPrefix(entry, head(step.entry)) || !bytes.HasPrefix(snapshot, head(step.snapshot)) {
			t.Errorf("step %d stored %s and %s", i, entry, snapshot)
		}
		if restored, err := meta.Restore(snapshot); err != nil || restored.Format() != step.snapshot {
			t.Errorf("step %d is not restored in format %d: %v", i, step.snapshot, err)
		}
	}
}

func TestUnreadableMetadataIsRefused(t *testing.T) {
	newer := []byte(`{"version":3,"body":[]}`)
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
