package e2e

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/logchute/logchute/internal/logclient"
)

const (
	topicAndSource = `
name: p
topics:
  t: {partitions: 4, config: {segment.bytes: 1048576}}
sources:
  - {name: in, type: file, paths: [in.jsonl], topic: t, key: user}
`
	sinkFormat = `
sinks:
  - name: out
    type: parquet
    topics: [t]
    path: table
    metadata: true
    tasks: %d
    partition: {time: ts, by: hour}
    flush: {every: %s}
`
)

var committed = regexp.MustCompile(`msg=committed`)

func sink(tasks int, flushEvery string) string { return fmt.Sprintf(sinkFormat, tasks, flushEvery) }

// ends returns the end offset of each partition of topic t.
func (p *project) ends(flags ...string) (ends []int64) {
	p.t.Helper()
	describe := p.start(append([]string{"topic", "describe", "t", "--json"}, flags...)...)
	if code := describe.exitCode(); code != 0 {
		p.t.Fatalf("topic describe: exit code %d", code)
	}
	var topic struct{ Partitions []struct{ End int64 } }
	check(p.t, json.Unmarshal([]byte(describe.stdout.String()), &topic))
	for _, partition := range topic.Partitions {
		ends = append(ends, partition.End)
	}
	return ends
}

func TestKillsAtRandomMomentsLandEveryOffsetOnce(t *testing.T) {
	for _, tasks := range []int{1, 3} {
		t.Run(fmt.Sprint(tasks, " tasks"), func(t *testing.T) {
			t.Parallel()
			p, random := newProject(t, topicAndSource+sink(tasks, "5ms")), seeded(t)
			written := 0
			for range scale(12, 150) {
				p.appendRecords(written, written+10_000, event)
				written += 10_000
				run := p.run()
				// A third of the kills fall in start-up and recovery, and the rest among commits.
				if random.IntN(3) > 0 {
					run.await(`msg=committed`)
				}
				<-time.After(time.Duration(random.Int64N(int64(120 * time.Millisecond))))
				if !run.running() {
					t.Fatal("the run ended by itself")
				}
				run.kill()
			}
			p.once()
			p.wantEachOffsetOnce(p.ends())
			// A killed source may repeat records, but never leaves one out.
			p.wantSequence("the distinct records", slices.Compact(slices.Sorted(slices.Values(p.column("n")))), int64(written))
			if staged := p.files("table/_logchute/staged", ""); len(staged) > 0 {
				t.Errorf("staged files were left: %q", staged)
			}
			if again := p.once(); again.Sources[0].Read+again.Sinks[0].Read+again.Sinks[0].Files != 0 {
				t.Errorf("another run did something: %+v", again)
			}
		})
	}
}

func TestSignalsCommitAndRepeatNothing(t *testing.T) {
	t.Parallel()
	p, random := newProject(t, topicAndSource+sink(2, "1h")), seeded(t)
	written, landed := 0, 0
	for round := range scale(6, 40) {
		p.appendRecords(written, written+50_000, event)
		written += 50_000
		run := p.run()
		run.await(`msg=running`)
		<-time.After(time.Duration(random.Int64N(int64(500 * time.Millisecond))))
		run.signal([]syscall.Signal{syscall.SIGINT, syscall.SIGTERM}[round%2])
		if sink := run.summary().Sinks[0]; sink.Landed != sink.Read || len(p.column("n")) != landed+int(sink.Landed) {
			t.Fatalf("the sink did not commit what it had read: %+v", sink)
		}
		landed = len(p.column("n"))
	}
	p.once()
	p.wantSequence("the records", p.column("n"), int64(written))
}

func produce(t *testing.T, client *logclient.Client, topic string, from, to int) {
	t.Helper()
	var records []*kgo.Record
	for i := from; i < to; i++ {
		records = append(records, &kgo.Record{Topic: topic, Key: fmt.Append(nil, i), Value: []byte(event(i))})
	}
	check(t, client.ProduceSync(t.Context(), records...).FirstErr())
}

func TestAFrozenWorkerWakesAndPublishesNothingStale(t *testing.T) {
	t.Parallel()
	p := newProject(t, "name: p\ntopics: {t: {partitions: 2}}"+sink(1, "3s"))
	address := p.start("broker").brokerAddress()
	client := dial(t, address)

	frozen := p.run("--brokers", address, "--data-dir", "first")
	frozen.await(`msg=running`)
	// The rejected record shows that the writer holds those before it.
	produce(t, client, "t", 0, 500)
	for partition := range int32(2) {
		manual, err := client.With(kgo.RecordPartitioner(kgo.ManualPartitioner()))
		check(t, err)
		check(t, manual.ProduceSync(t.Context(), &kgo.Record{Topic: "t", Partition: partition, Value: []byte("{")}).FirstErr())
		manual.Close()
	}
	frozen.await(`dead-letter topic`)
	frozen.signal(syscall.SIGSTOP)

	produce(t, client, "t", 500, 1000)
	p.once("--brokers", address, "--data-dir", "second")
	p.wantSequence("the records", p.column("n"), 1000)

	frozen.signal(syscall.SIGCONT)
	produce(t, client, "t", 1000, 1100)
	eventually(t, "the woken worker lands new records", func() bool { return len(p.column("n")) >= 1100 })
	frozen.signal(syscall.SIGTERM)
	frozen.summary()
	p.wantSequence("the records", p.column("n"), 1100)
}

func TestTasksJoinAndDieWhileRecordsLand(t *testing.T) {
	t.Parallel()
	p, random := newProject(t, "name: p\ntopics: {t: {partitions: 6}}"+sink(2, "20ms")), seeded(t)
	address := p.start("broker").brokerAddress()
	client := dial(t, address)
	worker := func(i int) *process { return p.run("--brokers", address, "--data-dir", fmt.Sprint("worker-", i)) }

	workers, produced := []*process{worker(0), worker(1)}, 0
	workers[0].await(`msg=running`)
	for range scale(6, 60) {
		i := random.IntN(2)
		before := len(workers[i].stderr.String())
		eventually(t, "the worker commits", func() bool {
			produce(t, client, "t", produced, produced+20)
			produced += 20
			return committed.MatchString(workers[i].stderr.String()[before:])
		})
		if random.IntN(2) == 0 {
			workers[i].kill()
		} else {
			workers[i].signal(syscall.SIGTERM)
			workers[i].summary()
		}
		workers[i] = worker(i)
	}
	p.once("--brokers", address, "--data-dir", "last")
	p.wantSequence("the records", p.column("n"), int64(produced))
	p.wantEachOffsetOnce(p.ends("--brokers", address))
}

func TestLostGroupOffsetsDoubleNothing(t *testing.T) {
	t.Parallel()
	p := newProject(t, topicAndSource+sink(1, "1h"))
	p.appendRecords(0, 1000, event)
	p.once()
	// This is what a kill between publishing and saving the offsets leaves.
	if code := p.start("group", "delete", "p.out").exitCode(); code != 0 {
		t.Fatalf("group delete: exit code %d", code)
	}
	p.once()
	p.wantSequence("the records", p.column("n"), 1000)
}
