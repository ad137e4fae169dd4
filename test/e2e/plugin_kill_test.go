package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

// buildServed builds the parquet sink as a plugin, beside the binary.
var buildServed = sync.OnceValues(func() ([]byte, error) {
	return exec.Command("go", "build", "-o", filepath.Join(filepath.Dir(binary), "logchute-served"), "../bench/plugin").CombinedOutput()
})

// servedFolder is localFolder, with the parquet sink in a process of its own.
func servedFolder(t *testing.T) destination {
	if output, err := buildServed(); err != nil {
		t.Fatalf("build: %v\n%s", err, output)
	}
	d := localFolder(t)
	d.kind, d.builtIn, d.window = "served", "parquet", 2*d.window
	d.env = []string{"LOGCHUTE_PLUGIN_DIR=" + filepath.Dir(binary)}
	return d
}

func TestAServedSinkLandsEveryOffsetOnceThroughKillsOfItsHost(t *testing.T) {
	t.Parallel()
	killAtRandomMoments(t, servedFolder(t), 3)
}

func TestAServedSinksFrozenHostPublishesNothingStale(t *testing.T) {
	t.Parallel()
	freezeAndWake(t, servedFolder(t))
}

func TestAServedSinkDoublesNothingWhenRepliesAreLost(t *testing.T) {
	t.Parallel()
	between := newProxy(t, "")
	between.retarget(newProject(t, "").start("broker", "--advertise", between.address).brokerAddress())
	d := servedFolder(t)
	d.env = append(d.env, "LOGCHUTE_BROKERS="+between.address)
	loseReplies(t, d, between)
}

func TestAServedSinkLandsEveryOffsetOnceWhileWorkersJoinAndDie(t *testing.T) {
	t.Parallel()
	restartWorkers(t, servedFolder(t))
}

func TestAServedSinkLandsEveryOffsetOnceThroughKillsOfItsOwnProcess(t *testing.T) {
	t.Parallel()
	d, random := servedFolder(t), seeded(t)
	d.env = nil
	p := newProjectAt(t, d, topicAndSource+d.sink(3, "5ms"))
	// Another process writes the script, or a fork here could find it still open, and busy.
	script := fmt.Sprintf("#!/bin/sh\necho $$ > plugin.pid\nexec %q\n", filepath.Join(filepath.Dir(binary), "logchute-served"))
	check(t, exec.Command("sh", "-c", `mkdir "${0%/*}" && printf %s "$1" > "$0" && chmod +x "$0"`, p.path("plugins/logchute-served"), script).Run())

	const restarting = `msg="restarting the plugin"`
	run, written, kills := p.run(), 0, scale(4, 12)
	// awaitCommit keeps records coming, since an idle sink takes seconds to notice a kill.
	awaitCommit := func(restarts int) {
		eventually(t, "the newest process commits", func() bool {
			p.appendRecords(written, written+1, event)
			written++
			lives := strings.Split(run.stderr.String(), restarting)
			return len(lives) > restarts && committed.MatchString(lives[restarts])
		})
	}
	killPlugin := func() {
		text, err := os.ReadFile(p.path("plugin.pid"))
		check(t, err)
		pid, err := strconv.Atoi(strings.TrimSpace(string(text)))
		check(t, err)
		check(t, syscall.Kill(pid, syscall.SIGKILL))
	}
	awaitCommit(0)
	for kill := range kills {
		p.appendRecords(written, written+20_000, event)
		written += 20_000
		<-time.After(time.Duration(random.Int64N(int64(d.window))))
		killPlugin()
		awaitCommit(kill + 1)
	}
	run.await(`plugin served crashed \(signal: killed\)`)
	eventually(t, "every record lands", func() bool { return len(p.column("n")) >= written })
	killPlugin()
	eventually(t, "the idle sink restarts it", func() bool { return strings.Count(run.stderr.String(), restarting) > kills })
	awaitCommit(kills + 1)
	run.signal(syscall.SIGTERM)
	run.summary()
	p.once()
	p.wantSound()
	p.wantSequence("the records", p.column("n"), int64(written))
}
