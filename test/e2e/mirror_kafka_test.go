//go:build integration

package e2e

import (
	"crypto/rand"
	"fmt"
	"os"
	"testing"

	"github.com/logchute/logchute/internal/logclient"
)

func mirroredKafka(t *testing.T) string {
	address := os.Getenv("KAFKA_BROKERS")
	if address == "" {
		t.Fatal("KAFKA_BROKERS is not set; run the tests under `test/services/with kafka --`")
	}
	return address
}

func TestMirrorOfApacheKafkaLosesNothingToKills(t *testing.T) { killAMirror(t, mirroredKafka(t)) }

func TestMirrorShippedPipelineLands(t *testing.T) {
	p := shippedProject(t)
	p.ordersInKafka()
	for _, want := range []int64{300, 0} {
		if landed := p.start("run", "pipelines/mirror.yaml", "--once", "--json").summary().Sinks[0].Landed; landed != want {
			t.Errorf("%d records landed; want %d", landed, want)
		}
	}
}

func TestMirrorLooksTheSameToKcat(t *testing.T) {
	upstream, topic := mirroredKafka(t), "mirrored-"+rand.Text()
	_, err := dial(t, upstream).EnsureTopic(t.Context(), topic, logclient.Topic{Partitions: 1})
	check(t, err)
	p := newProject(t, fmt.Sprintf("{name: p, sources: [{name: in, type: kafka, brokers: %q, topics: %s, topic: t}]}", upstream, topic))
	for _, codec := range []string{"none", "gzip", "snappy", "lz4", "zstd"} {
		// With -Z an empty key or value is null.
		p.client(fmt.Sprintf("a:%0500d\n:no key\ntombstone:\n", 1), "kcat", "-P", "-b", upstream, "-t", topic, "-K:", "-Z", "-z", codec, "-H", "codec="+codec, "-H", "bare")
	}
	if read := p.once().Sources[0].Read; read != 15 {
		t.Errorf("mirrored %d records; want 15", read)
	}
	show := func(address, topic string) string {
		return p.client("", "kcat", "-C", "-b", address, "-t", topic, "-e", "-f", `%T %K %k %h %S %s\n`)
	}
	if want, got := show(upstream, topic), show(p.start("broker").brokerAddress(), "t"); got != want {
		t.Errorf("the mirror has\n%s\nand the upstream\n%s", got, want)
	}
}
