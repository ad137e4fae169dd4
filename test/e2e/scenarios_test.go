package e2e

import (
	"fmt"
	"regexp"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/logchute/logchute/internal/logclient"
)

// The scenarios in this file show that every offset lands once. Each takes a
// destination, and runs on every store and every log.

const topicAndSource = `
name: p
topics:
  t: {partitions: 4, config: {segment.bytes: 1048576}}
sources:
  - {name: in, type: file, paths: [in.jsonl], topic: t, key: user}
`

var committed = regexp.MustCompile(`msg=committed`)

func produce(t *testing.T, client *logclient.Client, topic string, from, to int) {
	t.Helper()
	var records []*kgo.Record
	for i := from; i < to; i++ {
		records = append(records, &kgo.Record{Topic: topic, Key: fmt.Append(nil, i), Value: []byte(event(i))})
	}
	check(t, client.ProduceSync(t.Context(), records...).FirstErr())
}

// killAtRandomMoments runs a pipeline again and again, and ends each run with SIGKILL.
func killAtRandomMoments(t *testing.T, d destination, tasks int) {
	p, random := newProjectAt(t, d, d.topicAndSource()+d.sink(tasks, "5ms")), seeded(t)
	written := 0
	for range scale(12, 150) {
		p.appendRecords(written, written+10_000, event)
		written += 10_000
		run := p.run()
		// A third of the kills fall in start-up and recovery, and the rest among commits.
		if random.IntN(3) > 0 {
			run.await(`msg=committed`)
		}
		<-time.After(time.Duration(random.Int64N(int64(d.window))))
		if !run.running() {
			t.Fatal("the run ended by itself")
		}
		run.kill()
	}
	p.once()
	p.wantSound()
	p.wantEveryRecord(written)
	if again := p.once(); again.Sources[0].Read+again.Sinks[0].Read+again.Sinks[0].Files != 0 {
		t.Errorf("another run did something: %+v", again)
	}
}

// freezeAndWake stops a worker that holds records, lets another land them, and
// wakes the first.
func freezeAndWake(t *testing.T, d destination) {
	p := newProjectAt(t, d, d.head("partitions: 2")+d.sink(1, "3s"))
	address := p.brokers()
	client := dial(t, address)

	frozen := p.run("--brokers", address, "--data-dir", "first")
	frozen.await(`msg=running`)
	// The rejected record shows that the writer holds those before it.
	produce(t, client, d.topic(), 0, 500)
	for partition := range int32(2) {
		manual, err := client.With(kgo.RecordPartitioner(kgo.ManualPartitioner()))
		check(t, err)
		check(t, manual.ProduceSync(t.Context(), &kgo.Record{Topic: d.topic(), Partition: partition, Value: []byte("{")}).FirstErr())
		manual.Close()
	}
	frozen.await(`dead-letter topic`)
	frozen.signal(syscall.SIGSTOP)

	produce(t, client, d.topic(), 500, 1000)
	p.once("--brokers", address, "--data-dir", "second")
	p.wantSequence("the records", p.column("n"), 1000)

	frozen.signal(syscall.SIGCONT)
	produce(t, client, d.topic(), 1000, 1100)
	eventually(t, "the woken worker lands new records", func() bool { return len(p.column("n")) >= 1100 })
	frozen.signal(syscall.SIGTERM)
	frozen.summary()
	p.wantSequence("the records", p.column("n"), 1100)
	p.wantNothingStaged()
	p.wantVerified("--brokers", address)
}

// loseReplies lands records while a proxy, through which d reaches its store or
// its log, loses replies to requests that took effect.
func loseReplies(t *testing.T, d destination, between *proxy) {
	p := newProjectAt(t, d, d.topicAndSource()+d.sink(2, "5ms"))
	run, written := p.run(), 0
	run.await(`msg=running`) // A run that cannot reach its log at the start fails at once.
	between.loseReplies(seeded(t).Uint64(), 40)
	for rounds := 0; rounds < 10 || between.lostReplies() < scale(20, 300); rounds++ {
		before := len(run.stderr.String())
		p.appendRecords(written, written+500, event)
		written += 500
		eventually(t, "the sink commits", func() bool {
			if !run.running() {
				t.Fatal("the run ended by itself")
			}
			// A commit whose outcome the sink learns only by opening again is not logged.
			return committed.MatchString(run.stderr.String()[before:]) || len(run.stderr.String()) > before && len(p.column("n")) >= written
		})
	}
	between.loseReplies(0, 0)
	run.signal(syscall.SIGTERM)
	run.summary()
	p.once()
	p.wantSound()
	p.wantEveryRecord(written)
}

// outlastAnOutage cuts a running sink off from its store, which d reaches through
// a proxy, and lets it back.
func outlastAnOutage(t *testing.T, d destination, between *proxy) {
	p := newProjectAt(t, d, d.topicAndSource()+d.sink(1, "50ms"))
	p.appendRecords(0, 1000, event)
	run := p.run()
	run.await(`msg=committed`)
	between.startOutage()
	p.appendRecords(1000, 2000, event)
	run.await(`(?s)level=WARN.*level=WARN`)
	between.endOutage()
	eventually(t, "every record lands", func() bool { return len(p.column("n")) >= 2000 })
	run.signal(syscall.SIGTERM)
	run.summary()
	p.wantSound()
	p.wantSequence("the records", p.column("n"), 2000)
}

// giveUpOnAnOutage runs once while the store, which d reaches through a proxy, is
// away, and again when it is back.
func giveUpOnAnOutage(t *testing.T, d destination, between *proxy) {
	p := newProjectAt(t, d, d.topicAndSource()+d.sink(1, "1h"))
	p.appendRecords(0, 1000, event)
	between.startOutage()
	p.run("--once", "--retry-for", "1s").wantFailure(`gave up`)
	between.endOutage()
	p.once()
	p.wantSound()
	p.wantSequence("the records", p.column("n"), 1000)
}
