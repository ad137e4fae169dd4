//go:build integration

package e2e

import (
	"crypto/rand"
	"os"
	"regexp"
	"syscall"
	"testing"

	"github.com/logchute/logchute/test/services/hdfscluster"
)

func TestHDFSKillsLandEveryOffsetOnce(t *testing.T) { killAtRandomMoments(t, sharedHDFS(t), 2) }

func TestHDFSFrozenWorkerPublishesNothingStale(t *testing.T) {
	t.Parallel()
	freezeAndWake(t, sharedHDFS(t))
}

// A claim and a commit take a NameNode about a hundred calls, of which none can be
// repeated, so at the rate of [loseReplies] the sink would do little but back off.
func TestHDFSLostRepliesDoubleNothing(t *testing.T) {
	t.Parallel()
	d, between := throughProxy(t, sharedHDFS(t))
	f := startFeed(t, d)
	between.loseReplies(seeded(t).Uint64(), 250)
	for between.lostReplies() < scale(20, 300) {
		f.awaitMore(`msg=committed|level=WARN`)
	}
	between.loseReplies(0, 0)
	f.finish()
}

func TestHDFSOutageIsOutlasted(t *testing.T) {
	t.Parallel()
	d, between := throughProxy(t, sharedHDFS(t))
	outlastAnOutage(t, d, between)
}

func TestHDFSOutageEndsARunOnce(t *testing.T) {
	t.Parallel()
	d, between := throughProxy(t, sharedHDFS(t))
	giveUpOnAnOutage(t, d, between)
}

func TestHDFSReplayChangesItsRangeAndNoOtherRow(t *testing.T) { replayARange(t, sharedHDFS(t)) }

func TestHDFSDeadLettersLandOnce(t *testing.T) { retryPastRetention(t, sharedHDFS(t)) }

func TestHDFSKilledReplayLeavesTheOldRowsOrTheNew(t *testing.T) { killReplays(t, sharedHDFS(t)) }

func TestHDFSTwoReplaysAtOnceDoubleNothing(t *testing.T) { raceReplays(t, sharedHDFS(t)) }

func TestHDFSShippedPipelineLands(t *testing.T) {
	d, folder := sharedHDFS(t), "/e2e-"+rand.Text()
	d.env = []string{"HDFS_URL=" + os.Getenv("HDFS_URL") + folder}
	d.table = hdfsTable("", d.table.(webHDFS).server, folder+"/logchute/orders").table
	p := newProjectAt(t, d, "")
	p.copyShipped()
	if landed := p.start("run", "pipelines/hdfs.yaml", "--once", "--json").summary().Sinks[0].Landed; landed != 300 || len(p.files(".parquet")) == 0 {
		t.Errorf("%d records landed in %q; want 300", landed, p.files(".parquet"))
	}
	p.succeed("verify", "pipelines/hdfs.yaml")
}

func TestHDFSLandsThroughDataNodeKillsAndANameNodeRestart(t *testing.T) {
	cluster := hdfscluster.New(t, hdfscluster.Options{DataNodes: 3})
	d := privateHDFS(cluster)
	d.path = "hdfs://" + d.table.(webHDFS).root // The configuration names the NameNode.
	d.options = []string{"block_size: 64KiB", "compression: none"}
	f := startFeed(t, d)

	for round := range scale(1, 6) {
		// The NameNode goes on offering the dead DataNode for longer than the test lasts.
		f.amidCommits(func() error { return cluster.KillDataNode(round % 3) })
		for range 3 { // Each of the two tasks may have had a commit all but done.
			f.commitMore()
		}
		check(t, cluster.StartDataNode(round%3))

		f.amidCommits(func() error { return cluster.KillNameNode(0) })
		f.awaitMore(`no NameNode is available`)
		check(t, cluster.StartNameNode(0))
		check(t, cluster.Await(t.Context(), 3))
		f.commitMore()
	}
	f.finish()
}

func TestHDFSLandsThroughFailovers(t *testing.T) {
	cluster := hdfscluster.New(t, hdfscluster.Options{DataNodes: 1, HA: true})
	f := startFeed(t, privateHDFS(cluster))

	for round := range scale(1, 4) {
		active, standby := round%2, 1-round%2
		f.amidCommits(func() error { return cluster.KillNameNode(active) })
		f.awaitMore(`it is a standby`)
		check(t, cluster.Activate(t.Context(), standby))
		f.commitMore()
		check(t, cluster.StartNameNode(active))
	}
	// In a planned failover the old NameNode keeps its connections, and refuses their calls.
	active := scale(1, 4) % 2
	f.amidCommits(func() error { return cluster.StandBy(t.Context(), active) })
	check(t, cluster.Activate(t.Context(), 1-active))
	f.commitMore()
	f.finish()
}

// feed is a running pipeline, whose input a test adds to.
type feed struct {
	*project
	worker  *process
	written int
}

func startFeed(t *testing.T, d destination) *feed {
	f := &feed{project: newProjectAt(t, d, topicAndSource+d.sink(2, "20ms"))}
	f.add(1000)
	f.worker = f.run()
	f.worker.await(`msg=committed`)
	return f
}

func (f *feed) add(count int) {
	f.appendRecords(f.written, f.written+count, event)
	f.written += count
}

// awaitMore adds records, and waits until the worker logs a pattern anew.
func (f *feed) awaitMore(pattern string) {
	f.t.Helper()
	before, expression := len(f.worker.stderr.String()), regexp.MustCompile(pattern)
	f.add(1000)
	eventually(f.t, "the worker logs "+pattern, func() bool {
		if !f.worker.running() {
			f.t.Fatal("the run ended by itself")
		}
		return expression.MatchString(f.worker.stderr.String()[before:])
	})
}

func (f *feed) commitMore() {
	f.t.Helper()
	f.awaitMore(`msg=committed`)
}

// amidCommits causes a fault while the sink is working through a backlog.
func (f *feed) amidCommits(fault func() error) {
	f.t.Helper()
	f.add(10_000)
	f.commitMore()
	check(f.t, fault())
}

// finish checks that the one run lands everything, each record once.
func (f *feed) finish() {
	f.t.Helper()
	eventually(f.t, "every record lands", func() bool { return len(f.column("n")) >= f.written })
	f.worker.signal(syscall.SIGTERM)
	f.worker.summary()
	f.once() // Its claim cleans up after writers that a fault cut off.
	f.wantSound()
	f.wantSequence("the records", f.column("n"), int64(f.written))
}
