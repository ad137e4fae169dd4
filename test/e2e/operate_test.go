package e2e

import (
	"crypto/tls"
	"encoding/json"
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/prometheus/client_golang/prometheus/testutil/promlint"

	"github.com/logchute/logchute/connect"
	"github.com/logchute/logchute/internal/keys"
)

func TestEachRecordLandsOnceThroughPausesRestartsReloadsAndKills(t *testing.T) {
	t.Parallel()
	p, random, written := newProject(t, topicAndSource+sink(1, "20ms")), seeded(t), 0
	var run *operated
	orders := func() {
		for range 6 {
			p.appendRecords(written, written+500, event)
			written += 500
			name := []string{"in", "out"}[random.IntN(2)]
			if random.IntN(2) == 0 { // So that orders meet connectors at work, and not only at their start.
				eventually(t, name+" has started", func() bool { return run.connector(name).State != connect.Starting })
			}
			run.order(name, []string{"pause", "resume", "restart"}[random.IntN(3)])
		}
		run.order("in", "resume")
		run.order("out", "resume")
	}
	for round := range scale(2, 12) {
		run = p.operate("run", "pipeline.yaml")
		orders()
		p.setPipeline(topicAndSource + sink(2+round%2, "30ms"))
		if refusal := run.reload(orders); refusal != "" {
			t.Fatal(refusal)
		}
		p.setPipeline(topicAndSource + sink(1, "20ms"))
		run.signal(syscall.SIGHUP)
		orders()
		run.kill()
	}
	p.once()
	p.wantSound()
	p.wantSequence("the records", p.column("n"), int64(written))
}

func TestAWrongFileLeavesTheOldPipelineRunning(t *testing.T) {
	t.Parallel()
	right := topicAndSource + sink(1, "20ms")
	p, written := newProject(t, right), 0
	run := p.operate("run", "pipeline.yaml")
	landMore := func() {
		p.appendRecords(written, written+10, event)
		written += 10
		eventually(t, "more lands", func() bool { return len(p.column("n")) >= written })
	}
	landMore()
	for want, wrong := range map[string]string{
		"pipeline.yaml:":       "name: [",
		`did you mean "tasks"`: strings.Replace(right, "tasks", "taks", 1),
		"cannot start":         strings.Replace(right, "by: hour", "by: day", 1), // Only the table can tell.
	} {
		p.setPipeline(wrong)
		if got := run.reload(nil); !strings.Contains(got, want) {
			t.Errorf("the refusal is %q; want one with %q", got, want)
		}
		landMore()
	}
	check(t, os.Remove(p.path("pipeline.yaml")))
	run.reload(nil)
	run.awaitMetrics("logchute_reload_failed 1")
	if said := p.succeed("status"); !strings.Contains(said, "A reload was refused") || !strings.Contains(said, "no such file") {
		t.Errorf("status says:\n%s", said)
	}

	p.setPipeline(right + "  - {name: copy, type: parquet, topics: [t], path: copy, flush: {every: 20ms}}\n")
	run.reload(nil)
	landMore()
	run.awaitMetrics("logchute_reload_failed 0", `logchute_connector_landed_records_total{connector="copy",kind="sink",pipeline="p"} 50`)
	p.wantSequence("the records", p.column("n"), 50)
}

func TestMetricsCountWhatHappened(t *testing.T) {
	t.Parallel()
	p := newProject(t, `
name: p
sources: [{name: in, type: file, paths: [in.jsonl], topic: t, delivery: at-least-once}]
sinks: [{name: out, type: parquet, topics: [t], path: table, columns: {n: long}, flush: {every: 20ms}}]
`)
	p.appendRecords(0, 3, func(i int) string { return []string{`{"n":1}`, `{"n":"one"}`, "one"}[i] })
	run := p.operate("run", "pipeline.yaml", "--log-format", "json", "--log-level", "debug")
	const out = `{connector="out",kind="sink",pipeline="p"}`
	run.awaitMetrics(
		"logchute_connector_landed_records_total"+out+" 2", "logchute_connector_rescued_records_total"+out+" 1",
		"logchute_connector_dead_records_total"+out+" 1", "logchute_connector_lag_records"+out+" 0", "logchute_connector_lag_seconds"+out+" 0",
	)
	run.order("out", "pause")
	p.appendRecords(0, 7, event)
	run.awaitMetrics(
		"logchute_connector_lag_records"+out+" 7", `logchute_connector_state{connector="out",kind="sink",pipeline="p",state="paused"} 1`,
		`logchute_topic_produced_records_total{topic="t"} 10`, `logchute_partition_in_sync_replicas{partition="0",topic="t"} 1`, "logchute_ready 1",
	)

	scrape := run.want("GET", "/metrics", http.StatusOK)
	problems, err := promlint.New(strings.NewReader(scrape)).Lint()
	check(t, err)
	for _, problem := range problems {
		if strings.HasPrefix(problem.Metric, "logchute_") {
			t.Errorf("%+v", problem)
		}
	}
	manual, err := os.ReadFile("../../docs/operations/metrics.md")
	check(t, err)
	for line := range strings.Lines(scrape) {
		if family, ok := strings.CutPrefix(line, "# TYPE logchute_"); ok && !strings.Contains(string(manual), "`"+strings.Fields(family)[0]+"`") {
			t.Errorf("the manual leaves out %s", family)
		}
	}

	if got := run.want("POST", connectorRoute+"outt/pause", http.StatusNotFound); !strings.Contains(got, "did you mean out?") {
		t.Errorf("got %s", got)
	}
	run.signal(syscall.SIGTERM)
	run.exitCode()
	for line := range strings.Lines(run.stderr.String()) {
		var entry struct{ Time, Level, Msg string }
		if err := json.Unmarshal([]byte(line), &entry); err != nil || entry.Time == "" || entry.Level == "" || entry.Msg == "" {
			t.Errorf("this is no JSON log entry: %s", line)
		}
	}
}

func TestANodeIsAliveButNotReadyWithoutItsCluster(t *testing.T) {
	t.Parallel()
	c := emptyCluster(newProject(t, ""), "broker", "--http", "127.0.0.1:0")
	first := operating(c.boot(1))
	first.want("GET", "/healthz", http.StatusOK)
	first.want("GET", "/readyz", http.StatusServiceUnavailable)
	first.signal(syscall.SIGHUP)
	c.boot(2)
	c.boot(3)
	first.awaitCode("/readyz", http.StatusOK)
	first.awaitMetrics("logchute_cluster_brokers 3")
	first.want("GET", "/api/v1/cluster", http.StatusOK)
	c.nodes[2].kill()
	c.nodes[3].kill()
	first.awaitCode("/readyz", http.StatusServiceUnavailable)
}

func TestABrokerAndAWorkerShareADataDirectory(t *testing.T) {
	t.Parallel()
	p := newProject(t, topicAndSource+sink(1, "1h"))
	broker := p.operate("broker")
	p.start("broker", "--http", broker.url).wantFailure(`data directory .logchute is in use by process \d+`)
	worker := p.operate("run", "pipeline.yaml", "--brokers", broker.await(`broker is serving" addr=(\S+)`))
	if said := p.succeed("status"); !strings.Contains(said, worker.url) || !strings.Contains(said, "p.out") {
		t.Errorf("status says:\n%s", said)
	}
	worker.kill()
	if said := p.succeed("status"); !strings.Contains(said, broker.url) {
		t.Errorf("with the worker gone, status says:\n%s", said)
	}
}

func TestHTTPSWithAToken(t *testing.T) {
	t.Parallel()
	p := newProject(t, "")
	p.succeed("keys", "init", "keys", "127.0.0.1")
	check(t, os.WriteFile(p.path("token"), []byte("sesame\n"), 0o600))
	broker := operating(p.start("broker", "--http", "https://127.0.0.1:0", "--http-token-file", "token",
		"--tls-cert", "keys/node-1/node.pem", "--tls-key", "keys/node-1/node.key"))
	authorities, err := keys.ReadAuthorities(p.path("keys/ca.pem"))
	check(t, err)
	broker.client = &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: authorities}}}
	broker.awaitCode("/readyz", http.StatusOK)
	broker.want("GET", "/", http.StatusOK)
	broker.want("GET", "/api/v1/topics", http.StatusUnauthorized)
	broker.token = "sesame"
	broker.want("GET", "/api/v1/topics", http.StatusOK)

	p.succeed("status")
	fromAfar := []string{"status", "--http", broker.url, "--tls-ca", "keys/ca.pem"}
	p.start(fromAfar...).wantFailure(`token is needed.*--http-token-file`)
	p.succeed(append(fromAfar, "--http-token-file", "token")...)
}
