//go:build integration

package e2e

import (
	"crypto/rand"
	"net"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/logchute/logchute/internal/logclient"
)

// shippedProject returns a copy of the shipped pipelines, whose listeners take free ports.
func shippedProject(t *testing.T, env ...string) *project {
	p := newProjectAt(t, destination{env: append(env, "HTTP_LISTEN=127.0.0.1:0", "SYSLOG_LISTEN=127.0.0.1:0")}, "")
	p.copyShipped()
	return p
}

// client runs a real client in the project's folder, and returns what it printed.
func (p *project) client(input, name string, args ...string) string {
	p.t.Helper()
	var complaints strings.Builder
	command := exec.CommandContext(p.t.Context(), name, args...)
	command.Dir, command.Stdin, command.Stderr = p.dir, strings.NewReader(input), &complaints
	printed, err := command.Output()
	if err != nil {
		p.t.Fatalf("%s %q: %v\n%s", name, args, err, &complaints)
	}
	return string(printed)
}

// curl returns the reply's body, and then its status.
func (p *project) curl(input, address string, args ...string) string {
	p.t.Helper()
	return p.client(input, "curl", append([]string{"--disable", "--noproxy", "*", "--no-progress-meter", "--write-out", "%{http_code}", address}, args...)...)
}

func (p *project) logger(address string, args ...string) {
	p.t.Helper()
	host, port, err := net.SplitHostPort(address)
	check(p.t, err)
	p.client("", "logger", append([]string{"--server", host, "--port", port}, args...)...)
}

// ordersInKafka puts the sample orders in a new topic of Apache Kafka.
func (p *project) ordersInKafka() {
	address, topic := mirroredKafka(p.t), "orders-"+rand.Text()
	_, err := dial(p.t, address).EnsureTopic(p.t.Context(), topic, logclient.Topic{Partitions: 2})
	check(p.t, err)
	p.client("", "kcat", "-P", "-b", address, "-t", topic, "-l", "examples/orders.jsonl")
	p.destination.env = append(p.destination.env, "KAFKA_BROKERS="+address, "KAFKA_TOPIC="+topic)
}

// awaitTopic returns a topic's values once a run's broker has so many.
func (p *project) awaitTopic(run *process, topic string, count int) (values []string) {
	p.t.Helper()
	eventually(p.t, "topic "+topic+" has every record", func() bool {
		printed := p.succeed("consume", topic, "--from", "earliest", "--once", "--brokers", run.brokerAddress())
		values = strings.FieldsFunc(printed, func(r rune) bool { return r == '\n' })
		return len(values) >= count
	})
	return values
}

// wantLandedBy stops a run, lands the rest, and checks how much each sink landed in all.
func (p *project) wantLandedBy(run *process, pipeline string, want ...int64) {
	p.t.Helper()
	run.signal(syscall.SIGTERM)
	first := run.summary()
	for i, sink := range p.start("run", pipeline, "--once", "--json").summary().Sinks {
		if landed := first.Sinks[i].Landed + sink.Landed; landed != want[i] {
			p.t.Errorf("sink %d landed %d records; want %d", i+1, landed, want[i])
		}
	}
	p.succeed("verify", pipeline)
}

func TestThreeSystemsLandInHDFSTogether(t *testing.T) {
	hdfs, folder := sharedHDFS(t).table.(webHDFS), "/e2e-"+rand.Text()
	p := shippedProject(t, "HDFS_URL="+os.Getenv("HDFS_URL")+folder)
	p.ordersInKafka()
	run := p.start("run", "pipelines/systems.yaml", "--json")
	p.curl("", run.listening("http"), "--json", `[{"page": "/", "user": 7}, {"page": "/cart", "user": 8}]`)
	p.logger(run.listening("tcp"), "--tcp", "--tag", "shop", "order 7 was paid")
	p.awaitTopic(run, "systems-logs", 1)
	p.wantLandedBy(run, "pipelines/systems.yaml", 2, 1, 300)

	for _, name := range []string{"logs", "orders", "clicks"} {
		p.destination.table = hdfsTable("", hdfs.server, folder+"/logchute/systems/"+name).table
		if len(p.files(".parquet")) == 0 {
			t.Errorf("Hadoop lists no files in the table %s", name)
		}
	}
	if users := p.column("user"); len(users) != 2 || users[0]+users[1] != 7+8 {
		t.Errorf("the clicks are of the users %v; want 7 and 8", users)
	}
}
