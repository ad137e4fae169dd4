//go:build integration

package e2e

import (
	"net/http"
	"strings"
	"testing"

	"github.com/logchute/logchute/connect"
)

func TestHDFSOutageShowsThoughNoFlushIsDue(t *testing.T) {
	t.Parallel()
	d, between := throughProxy(t, sharedHDFS(t))
	reportAnIdleOutage(t, d, between)
}

func TestS3AnOutageShowsThoughNoFlushIsDue(t *testing.T) {
	t.Parallel()
	d, between := onS3ThroughAProxy(t)
	reportAnIdleOutage(t, d, between)
}

// reportAnIdleOutage takes a store away from a sink that has no flush due.
func reportAnIdleOutage(t *testing.T, d destination, between *proxy) {
	p := newProjectAt(t, d, topicAndSource+d.sink(1, "1h"))
	p.appendRecords(0, 100, event)
	run := p.operate("run", "pipeline.yaml")
	eventually(t, "the sink has read", func() bool { return run.connector("out").Counters.Read == 100 })

	between.startOutage()
	run.awaitState("out", connect.Retrying)
	if said := p.succeed("status"); !strings.Contains(said, "p.out has been failing") || !strings.Contains(said, strings.TrimSuffix(d.path, "/")) {
		t.Errorf("status says:\n%s", said)
	}
	run.want("GET", "/readyz", http.StatusOK) // The log still takes records.
	p.appendRecords(100, 200, event)

	between.endOutage()
	run.awaitState("out", connect.Running)
	if fault := run.connector("out").LastError; fault == nil || fault.Active {
		t.Errorf("the last error is %+v; want one that is over", fault)
	}
	run.kill()
	p.once()
	p.wantSequence("the records", p.column("n"), 200)
}
