//go:build integration

package broker

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/logchute/logchute/broker/internal/batch"
)

func (r *rig) runKcat(stdin string, args ...string) string {
	r.t.Helper()
	cmd := exec.CommandContext(r.ctx, "kcat", append([]string{"-b", r.Addr()}, args...)...)
	var stderr strings.Builder
	cmd.Stdin, cmd.Stderr = strings.NewReader(stdin), &stderr
	out, err := cmd.Output()
	if err != nil {
		r.t.Fatalf("kcat %q: %v\n%s", args, err, &stderr)
	}
	return string(out)
}

func TestKcatProducesWithEveryCodecListsAndConsumes(t *testing.T) {
	r := newRig(t)
	// librdkafka sends a batch uncompressed unless compression shrinks it.
	var lines strings.Builder
	for i := range 500 {
		fmt.Fprintln(&lines, i, strings.Repeat("compressible ", 50))
	}
	for _, codec := range []batch.Codec{batch.None, batch.Gzip, batch.Snappy, batch.LZ4, batch.Zstd} {
		topic := codec.String()
		r.runKcat(lines.String(), "-P", "-t", topic, "-X", "compression.codec="+topic)
		for b, err := range batch.All(r.fetch(topic, 0).RecordBatches) {
			r.ok(err)
			r.equal("stored codec", b.Codec(), codec)
		}
		r.equal("consumed", r.runKcat("", "-C", "-t", topic, "-e", "-q"), lines.String())
	}

	listing := r.runKcat("", "-L")
	for _, want := range []string{"broker 1 at " + r.Addr(), `topic "zstd" with 1 partitions`, "partition 0, leader 1, replicas: 1, isrs: 1"} {
		if !strings.Contains(listing, want) {
			t.Errorf("%q is not in:\n%s", want, listing)
		}
	}
}

func TestKcatProducesIdempotently(t *testing.T) {
	r := newRig(t)
	r.runKcat("a\nb\n", "-P", "-t", "t", "-X", "enable.idempotence=true")
	r.equal("records", r.values("t"), "[a b]")
}

func TestKcatFindsOffsetsByTime(t *testing.T) {
	r := newRig(t)
	r.createTopic("t", 1)
	for i, value := range []string{"a", "b", "c"} {
		r.produce("t", recordAt(int64(1000*(i+1)), "k", value))
	}
	r.equal("query", r.runKcat("", "-Q", "-t", "t:0:1500"), "t [0] offset 1\n")
	r.equal("consumed", r.runKcat("", "-C", "-t", "t", "-o", "s@1500", "-e", "-q"), "b\nc\n")
}
