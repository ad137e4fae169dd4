package e2e

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"regexp"
	"strconv"
	"syscall"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/logchute/logchute/connect"
	"github.com/logchute/logchute/internal/logclient"
)

func TestALoneRecordLandsByTheFlushInterval(t *testing.T) {
	t.Parallel()
	landALoneRecord(t, localFolder(t))
}

// landALoneRecord writes one record, and then nothing.
func landALoneRecord(t *testing.T, d destination) {
	p := newProjectAt(t, d, d.topicAndSource()+d.sink(1, "2s"))
	p.run()
	p.appendRecords(0, 1, event)
	eventually(t, "the record is readable", func() bool { return len(p.column("n")) == 1 })
}

func TestRecordsThatAlternateBetweenTwoHoursMakeTwoFiles(t *testing.T) {
	t.Parallel()
	alternateBetweenHours(t, localFolder(t))
}

// alternateBetweenHours lands records whose times take turns.
func alternateBetweenHours(t *testing.T, d destination) {
	p := newProjectAt(t, d, d.topicAndSource()+d.sink(1, "1h"))
	p.appendRecords(0, 1000, func(i int) string { return fmt.Sprintf(`{"n":%d,"user":%d,"ts":"2026-01-01T0%d:00:00Z"}`, i, i, i%2) })
	p.once()
	p.wantSequence("the records", p.column("n"), 1000)
	if files := p.files(".parquet"); len(files) != 2 {
		t.Fatalf("got the files %q; want two", files)
	}
}

func TestARecreatedTopicStopsTheSinkAndLandsOnceItMayGoOn(t *testing.T) {
	t.Parallel()
	recreateTheTopic(t, localFolder(t))
}

// recreateTheTopic deletes the topic between two runs.
func recreateTheTopic(t *testing.T, d destination) {
	p := newProjectAt(t, d, d.topicAndSource()+d.sink(1, "1h"))
	p.appendRecords(0, 100, event)
	p.once()
	if code := p.start("topic", "delete", d.topic()).exitCode(); code != 0 {
		t.Fatalf("topic delete: exit code %d", code)
	}
	p.appendRecords(100, 250, event)
	stopped := p.run("--once")
	if stopped.await(`deleted and made again.*on_gap: skip`); stopped.exitCode() != 1 {
		t.Fatal("want exit code 1")
	}
	p.wantSequence("the records", p.column("n"), 100)

	p.setPipeline(d.topicAndSource() + d.sink(1, "1h") + "    on_gap: skip\n")
	p.once()
	p.once()
	p.wantSequence("the records", p.column("n"), 250)
}

func TestManyInterleavedPartitionValuesLandWithinTheBudget(t *testing.T) {
	const values, budget = 5000, 256 << 20
	records := scale(400_000, 2_000_000)
	p := newProject(t, topicAndSource+`
sinks:
  - {name: out, type: parquet, topics: [t], path: table, partition: {fields: [tenant]}, flush: {every: 1h, size: 1MiB}}
`)
	// More than the budget in all, so that holding it is not an option.
	for from := 0; from < records; from += values {
		p.appendRecords(from, from+values, func(i int) string {
			return fmt.Sprintf(`{"n":%d,"user":%d,"tenant":%d,"text":"%0700d"}`, i, i, i%values, i)
		})
	}
	if files := p.onceWithin(budget).Files; files != values {
		t.Errorf("got %d files; want one for each of %d values", files, values)
	}
	p.wantSequence("the records", p.column("n"), int64(records))
}

// onceWithin runs the pipeline with a memory budget, and holds it to that.
func (p *project) onceWithin(budget int, flags ...string) connect.SinkStatus {
	p.t.Helper()
	run, peak := p.run(append(flags, "--once", "--memory", strconv.Itoa(budget))...), 0
	eventually(p.t, "the run ends", func() bool {
		peak = max(peak, peakMemory(run))
		return !run.running()
	})
	p.t.Logf("peak memory: %d MiB", peak>>20)
	if peak == 0 || peak > budget {
		p.t.Errorf("peak memory was %d MiB; want at most %d", peak>>20, budget>>20)
	}
	return run.summary().Sinks[0]
}

var highWaterMark = regexp.MustCompile(`VmHWM:\s*(\d+) kB`)

// peakMemory returns a process's peak resident size so far. On Linux the one
// that wait reports would be at least this test's own.
func peakMemory(p *process) int {
	if status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.cmd.Process.Pid)); err == nil {
		if match := highWaterMark.FindSubmatch(status); match != nil {
			kib, _ := strconv.Atoi(string(match[1]))
			return kib << 10
		}
	}
	if _, err := os.Stat("/proc/self"); err != nil && !p.running() {
		return int(p.cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss) // In bytes on macOS.
	}
	return 0
}

func TestAPortInUseIsNamed(t *testing.T) {
	t.Parallel()
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	defer taken.Close()
	p := newProject(t, topicAndSource)
	for _, flag := range []string{"--listen", "--http"} {
		run := p.run(flag, taken.Addr().String())
		if run.await(regexp.QuoteMeta(taken.Addr().String()) + `.*in use.*` + flag); run.exitCode() != 1 {
			t.Errorf("%s: want exit code 1", flag)
		}
	}
}

func TestHealthIsServedOverHTTP(t *testing.T) {
	t.Parallel()
	address := newProject(t, "").start("broker", "--http", "127.0.0.1:0").await(`serving HTTP" address=(\S+)`)
	response, err := http.Get("http://" + address + "/healthz")
	check(t, err)
	defer response.Body.Close()
	if body, err := io.ReadAll(response.Body); err != nil || response.StatusCode != http.StatusOK || string(body) != "ok\n" {
		t.Fatalf("got %s, %q, %v", response.Status, body, err)
	}
}

func TestWellCompressedBatchesStayWithinTheBudget(t *testing.T) {
	const records, budget = 200_000, 128 << 20
	p := newProject(t, "name: p\ntopics: {t: {partitions: 4}}"+sink(1, "1h"))
	address := p.start("broker").brokerAddress()
	client, err := dial(t, address).With(kgo.ProducerBatchCompression(kgo.ZstdCompression()), kgo.AllowAutoTopicCreation())
	check(t, err)
	defer client.Close()
	value := fmt.Appendf(nil, `{"ts":"2026-01-01T00:00:00Z","text":"%02000d"}`, 0)
	for range records {
		client.Produce(t.Context(), &kgo.Record{Topic: "t", Value: value}, nil)
	}
	check(t, client.Flush(t.Context()))
	if landed := p.onceWithin(budget, "--brokers", address, "--data-dir", "worker").Landed; landed != records {
		t.Fatalf("landed %d records; want %d", landed, records)
	}
}

func TestAGuestFailsWhenTheHolderOfTheDataDirectoryStops(t *testing.T) {
	t.Parallel()
	p := newProject(t, "")
	holder := p.start("broker")
	client := dial(t, holder.brokerAddress())
	check(t, client.CreateTopic(t.Context(), "t", logclient.Topic{}))
	produce(t, client, "t", 0, 1)
	guest := p.start("consume", "t")
	eventually(t, "the guest reads", func() bool { return guest.stdout.String() != "" })
	holder.kill()
	if guest.await(`held the data directory stopped`); guest.exitCode() != 1 {
		t.Fatal("want exit code 1")
	}
}
