//go:build integration

package clients

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
)

func TestKafkasOwnTools(t *testing.T) {
	t.Parallel()
	jvm := startJVM(t)
	one := startBrokers(t, 1, nil)
	// Left to itself, the cluster would hold the election before the tool could.
	three := startBrokers(t, 3, map[string]string{"auto.leader.rebalance.enable": "false"})
	for _, test := range []struct {
		name  string
		nodes []node
		run   func(shell)
	}{
		{"manage topics", one, manageTopics},
		{"change configs", one, changeConfigs},
		{"produce, consume and reset a group", one, consumeInAGroup},
		{"measure and delete records", one, measureAndDelete},
		{"dump every codec", one, dumpEveryCodec},
		{"describe, read and dump transactions", one, inspectTransactions},
		{"move a partition and elect its leader", three, moveAndElect},
	} {
		t.Run(test.name, func(t *testing.T) { test.run(shell{jvm: jvm, t: t, nodes: test.nodes}) })
	}
}

func manageTopics(s shell) {
	s.run(topics, "--create --topic orders --partitions 2 --config retention.ms=60000").has("Created topic orders")
	s.try("", topics, "--create --topic orders").has("TopicExistsException")
	s.run(topics, "--alter --topic orders --partitions 3")
	s.run(topics, "--list").has("^orders$")
	s.run(topics, "--describe --topic orders --partition-size-limit-per-response 2").has(
		"PartitionCount: 3 ReplicationFactor: 1 Configs: retention.ms=60000", "Partition: 2 Leader: 1 Replicas: 1 Isr: 1")
	s.run(topics, "--delete --topic orders")
	s.try("", topics, "--describe --topic orders").has("does not exist")
}

func changeConfigs(s shell) {
	s.run(topics, "--create --topic tuned")
	s.run(configs, "--topic tuned --alter --add-config retention.ms=5000,cleanup.policy=[compact,delete]")
	s.run(configs, "--topic tuned --describe").has("retention.ms=5000 ", "cleanup.policy=compact,delete ")
	s.run(configs, "--topic tuned --alter --delete-config retention.ms")
	s.run(configs, "--topic tuned --describe --all").has("^ retention.ms=604800000 ")
	s.run(configs, "--entity-type topics --describe").has("cleanup.policy=compact,delete ")
	s.run(configs, "--broker 1 --describe --all").has("num.partitions=1 ")
	s.try("", configs, "--topic tuned --alter --add-config retention.mss=1").has(`did you mean retention.ms\?`)
}

func consumeInAGroup(s shell) {
	s.feed("a\nb\nc\nd\n", producer, "--topic letters")
	s.run(consumer, "--topic letters --group readers --from-beginning --max-messages 3").has("^a\nb\nc\n")
	s.run(groups, "--list").has("^readers$")
	s.run(groups, "--describe --group readers").has("readers letters 0 3 4 1 ")
	s.run(groups, "--describe --group readers --state").has(" Empty 0")

	reset := "--reset-offsets --group readers --topic letters "
	s.run(groups, reset+"--to-latest --dry-run").has("readers letters 0 4")
	s.run(groups, reset+"--shift-by -1 --execute").has("readers letters 0 2")
	s.run(groups, reset+"--to-datetime 2001-01-01T00:00:00.000 --execute").has("readers letters 0 0")
	s.run(groups, reset+"--to-offset 1 --execute").has("readers letters 0 1")
	s.run(consumer, "--topic letters --group readers --max-messages 3").has("^b\nc\nd\n")

	s.run(groups, "--delete-offsets --group readers --topic letters").has("letters 0 Successful")
	s.run(groups, "--delete --group readers").has("was successful")
}

func measureAndDelete(s shell) {
	s.feed("a\nb\nc\n", producer, "--topic measured")
	segment, err := os.Stat(s.firstSegment("measured"))
	check(s.t, err)
	s.run(logDirs, "--describe --topic-list measured").has(fmt.Sprintf(`"partitions":\[\{"partition":"measured-0","size":%d,[^{]*\]`, segment.Size()))

	s.run(deleteRecords, "--offset-json-file "+s.file(`{"version":1,"partitions":[{"topic":"measured","partition":0,"offset":2}]}`)).has("low_watermark: 2")
	s.run(getOffsets, "--topic measured --time earliest").has("^measured:0:2$")
	s.run(getOffsets, "--topic measured").has("^measured:0:3$")
}

func dumpEveryCodec(s shell) {
	var want []string
	for offset, codec := range []string{"none", "gzip", "snappy", "lz4", "zstd"} {
		s.feed(codec+"\n", producer, "--topic codecs --compression-codec "+codec)
		want = append(want, fmt.Sprintf(`^baseOffset: %d .* compresscodec: %s crc: \d+ isvalid: true\n\| offset: %[1]d .* payload: %[2]s$`, offset, codec))
	}
	s.run(dumpLog, "--print-data-log --files "+s.firstSegment("codecs")).has(want...)
}

func inspectTransactions(s shell) {
	ctx := s.t.Context()
	client, err := kgo.NewClient(kgo.SeedBrokers(s.nodes[0].Addr()), kgo.TransactionalID("teller"), kgo.TransactionTimeout(patience),
		kgo.DefaultProduceTopic("ledger"), kgo.AllowAutoTopicCreation())
	check(s.t, err)
	defer client.Close()
	write := func(value string) {
		check(s.t, client.BeginTransaction())
		check(s.t, client.ProduceSync(ctx, kgo.StringRecord(value)).FirstErr())
	}
	write("aborted")
	check(s.t, client.EndTransaction(ctx, kgo.TryAbort))
	write("committed")
	s.run(transactions, "list").has(`^teller 1 \d+ Ongoing`)
	s.run(transactions, "describe --transactional-id teller").has(" Ongoing .* ledger-0")
	s.run(transactions, "describe-producers --topic ledger --partition 0").has(`^(-?\d+ ){5}2 ?$`)
	check(s.t, client.EndTransaction(ctx, kgo.TryCommit))

	s.run(consumer, "--topic ledger --from-beginning --max-messages 1 --isolation-level read_committed").has("^committed$")
	batch := `^baseOffset: %d .* isTransactional: true isControl: %t .* isvalid: true\n\| offset: %[1]d .* %[3]s`
	s.run(dumpLog, "--print-data-log --files "+s.firstSegment("ledger")).has(
		fmt.Sprintf(batch, 0, false, "payload: aborted"), fmt.Sprintf(batch, 1, true, "endTxnMarker: ABORT"),
		fmt.Sprintf(batch, 2, false, "payload: committed"), fmt.Sprintf(batch, 3, true, "endTxnMarker: COMMIT"))
}

func moveAndElect(s shell) {
	s.await(quorum, "describe --status", `^LeaderId: [123]$`, `^CurrentVoters: (.*"id": \d){3}`)
	s.run(topics, "--create --topic moved --replica-assignment 1:2")
	s.feed("a\nb\n", producer, "--topic moved")

	plan := "--reassignment-json-file " + s.file(`{"version":1,"partitions":[{"topic":"moved","partition":0,"replicas":[3,1]}]}`)
	s.run(reassign, plan+" --execute").has("Successfully started partition reassignment for moved-0")
	s.await(reassign, plan+" --verify", "Reassignment of partition moved-0 is completed")
	s.run(reassign, plan+" --verify").has("Clearing topic-level throttles")
	s.await(topics, "--describe --topic moved", "Leader: 1 Replicas: 3,1 Isr: (1,3|3,1)")

	s.run(leaderElection, "--election-type preferred --topic moved --partition 0").has("Successfully completed leader election")
	s.await(topics, "--describe --topic moved", "Leader: 3 ")
	s.run(consumer, "--topic moved --partition 0 --offset earliest --max-messages 2").has("^a\nb\n")
}

func (s shell) firstSegment(topic string) string {
	return filepath.Join(s.nodes[0].dir, topic+"-0", strings.Repeat("0", 20)+".log")
}

func (s shell) file(text string) string {
	path := filepath.Join(s.t.TempDir(), "file.json")
	check(s.t, os.WriteFile(path, []byte(text), 0o644))
	return path
}
