package e2e

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

func TestALoneRecordLandsByTheFlushInterval(t *testing.T) {
	t.Parallel()
	p := newProject(t, topicAndSource+sink(1, "2s"))
	p.run()
	p.appendRecords(0, 1, event)
	eventually(t, "the record is readable", func() bool { return len(p.column("n")) == 1 })
}

func TestRecordsThatAlternateBetweenTwoHoursMakeTwoFiles(t *testing.T) {
	t.Parallel()
	p := newProject(t, topicAndSource+sink(1, "1h"))
	p.appendRecords(0, 1000, func(i int) string { return fmt.Sprintf(`{"n":%d,"user":%d,"ts":"2026-01-01T0%d:00:00Z"}`, i, i, i%2) })
	p.once()
	p.wantSequence("the records", p.column("n"), 1000)
	if files := p.files("table", ".parquet"); len(files) != 2 {
		t.Fatalf("got the files %q; want two", files)
	}
}

func TestARecreatedTopicStopsTheSinkAndLandsOnceItMayGoOn(t *testing.T) {
	t.Parallel()
	p := newProject(t, topicAndSource+sink(1, "1h"))
	p.appendRecords(0, 100, event)
	p.once()
	if code := p.start("topic", "delete", "t").exitCode(); code != 0 {
		t.Fatalf("topic delete: exit code %d", code)
	}
	p.appendRecords(100, 250, event)
	stopped := p.run("--once")
	if stopped.await(`deleted and made again.*on_gap: skip`); stopped.exitCode() != 1 {
		t.Fatal("want exit code 1")
	}
	p.wantSequence("the records", p.column("n"), 100)

	check(t, os.WriteFile(p.path("pipeline.yaml"), []byte(topicAndSource+sink(1, "1h")+"    on_gap: skip\n"), 0o600))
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
	run := p.run("--once", "--memory", strconv.Itoa(budget))
	var peak int
	eventually(t, "the run ends", func() bool {
		peak = max(peak, peakMemory(run))
		return !run.running()
	})
	if landed := run.summary().Sinks[0]; landed.Files != values {
		t.Errorf("got %d files; want one for each of %d values", landed.Files, values)
	}
	if peak == 0 || peak > budget {
		t.Errorf("peak memory was %d MiB; want at most %d", peak>>20, budget>>20)
	}
	p.wantSequence("the records", p.column("n"), int64(records))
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

func TestEveryShippedPipelineLands(t *testing.T) {
	t.Parallel()
	p := newProject(t, "")
	for _, folder := range []string{"pipelines", "examples"} {
		shipped, err := filepath.Glob("../../" + folder + "/[a-z]*.*") // Not a .logchute that `make demo` left.
		check(t, err)
		check(t, os.Mkdir(p.path(folder), 0o750))
		for _, path := range shipped {
			data, err := os.ReadFile(path)
			check(t, err)
			check(t, os.WriteFile(filepath.Join(p.dir, folder, filepath.Base(path)), data, 0o600))
		}
	}
	tests := map[string]func(path string) (landed, want int64){
		"quickstart.yaml": func(path string) (int64, int64) {
			return p.start("run", path, "--once", "--json").summary().Sinks[0].Landed, 300
		},
		"kafka-to-parquet.yaml": func(path string) (int64, int64) {
			run := p.start("run", path, "--json")
			run.await(`msg=running`)
			produce(t, dial(t, run.brokerAddress()), "events", 0, 40)
			run.signal(syscall.SIGTERM)
			return run.summary().Sinks[0].Landed + p.start("run", path, "--once", "--json").summary().Sinks[0].Landed, 40
		},
	}
	for _, path := range p.files("pipelines", ".yaml") {
		test, ok := tests[filepath.Base(path)]
		if !ok {
			t.Fatalf("no test runs %s", strings.TrimPrefix(path, p.dir))
		}
		if landed, want := test(path); landed != want {
			t.Errorf("%s landed %d records; want %d", filepath.Base(path), landed, want)
		}
	}
}
