//go:build integration

package e2e

import (
	"context"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

func TestAWorkerAReplayAndVerifyOutlastTheLossOfABroker(t *testing.T) {
	t.Parallel()
	c, random := newCluster(newProject(t, ""), "broker"), seeded(t)
	d := localFolder(t).from(c.seeds())
	p := newProjectAt(t, d, d.topicAndSource()+d.sink(2, "500ms"))
	run, written := p.run(), 0

	ctx, stop := context.WithCancel(t.Context())
	var writing sync.WaitGroup
	defer writing.Wait()
	defer stop()
	writing.Go(func() {
		for tick := time.Tick(50 * time.Millisecond); ctx.Err() == nil; <-tick {
			p.appendRecords(written, written+10, event)
			written += 10
		}
	})
	run.await(`msg=committed`)

	const survivable = 3 // A kill, a freeze and an isolation, each of one node.
	for round := range scale(survivable, 4*survivable) {
		heal := c.strike(random, round%survivable)
		p.succeed("replay", "pipeline.yaml", "--from", "earliest", "--yes")
		if report := p.succeed("verify", "pipeline.yaml", "--json"); strings.Contains(report, "lag_unknown") {
			t.Errorf("verify could not compare the table with the log:\n%s", report)
		}
		before := len(run.stderr.String())
		eventually(t, "the sink commits", func() bool { return committed.MatchString(run.stderr.String()[before:]) })
		heal()
		c.whole(3)
	}
	stop()
	writing.Wait()
	run.signal(syscall.SIGTERM)
	run.summary()
	p.once()
	p.wantSequence("the records", p.column("n"), int64(written))
	p.wantSound()
}
