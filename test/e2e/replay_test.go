package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/logchute/logchute/connect"
)

func TestAReplayChangesItsRangeAndNoOtherRow(t *testing.T) {
	t.Parallel()
	replayARange(t, localFolder(t))
}

// replayARange lands offsets 0 to 99 in five commits, and replays 20 to 59.
func replayARange(t *testing.T, d destination) {
	r := newReplayed(t, d, "", d.sink(1, "1h"))
	r.commit(5, 20)
	r.setVersion(2)
	if result := r.replay("--from", "0:20", "--to", "0:60"); result.Plan.Commits != 2 || result.Plan.Rows != 40 || result.Landed != 40 {
		t.Errorf("got %+v", result)
	}
	r.wantVersions("0-19:1 20-59:2 60-99:1")
	r.wantAll()

	// A range that cuts commits widens to them, whether or not they were replayed.
	r.setVersion(3)
	plan := r.replay("--from", "0:59", "--to", "0:61").Plan
	if !slices.Equal(plan.Asked, []connect.Range{{Topic: d.topic(), From: 59, To: 61}}) || !slices.Equal(plan.Ranges, []connect.Range{{Topic: d.topic(), From: 40, To: 80}}) {
		t.Errorf("got %+v", plan)
	}
	r.commit(1, 10)
	r.wantVersions("0-19:1 20-39:2 40-79:3 80-99:1 100-109:3")
	r.wantAll()
}

func TestAKilledReplayLeavesTheOldRowsOrTheNew(t *testing.T) {
	t.Parallel()
	killReplays(t, localFolder(t))
}

// killReplays ends replays with SIGKILL, and looks at the table after each next start.
func killReplays(t *testing.T, d destination) {
	r, random := newReplayed(t, d, "partitions: 3", d.sink(1, "1h")), seeded(t)
	r.commit(4, 300)
	began := time.Now()
	r.replay("--from", "earliest")
	whole, current, outcomes := time.Since(began), 1, [2]int{}
	for round := range scale(12, 150) {
		version, before := round+2, r.files(".parquet")
		r.setVersion(version)
		replay, window := r.startReplay("--from", "earliest"), whole
		// The swap is a small part of a replay, so a third of the kills wait for it.
		if round%3 == 0 {
			eventually(t, "the replay publishes", func() bool { return !replay.running() || !slices.Equal(r.files(".parquet"), before) })
			window = whole / 20
		}
		<-time.After(time.Duration(random.Int64N(int64(window))))
		replay.kill()
		r.once()
		which := r.wantVersions(r.throughout(current), r.throughout(version))
		current = []int{current, version}[which]
		outcomes[which]++
		r.verify(0)
	}
	t.Logf("%d kills left the old rows, and %d the new", outcomes[0], outcomes[1])
	// Only a later replay shows that a killed one is dead, and its staged files garbage.
	r.replay("--from", "earliest")
	r.wantAll()
}

func TestTwoReplaysAtOnceDoubleNothing(t *testing.T) {
	t.Parallel()
	raceReplays(t, localFolder(t))
}

// raceReplays starts two replays of the same commits together.
func raceReplays(t *testing.T, d destination) {
	r := newReplayed(t, d, "partitions: 2", d.sink(1, "1h"))
	r.commit(3, 300)
	for round := range scale(4, 40) {
		replays := map[int]*process{}
		for _, version := range []int{2*round + 2, 2*round + 3} {
			file := fmt.Sprintf("version-%d.yaml", version)
			check(t, os.WriteFile(r.path(file), []byte(r.pipeline(version)), 0o600))
			replays[version] = r.start("replay", file, "--from", "earliest", "--yes")
		}
		var winners []string
		for version, replay := range replays {
			if replay.exitCode() == 0 {
				winners = append(winners, r.throughout(version))
			} else {
				replay.await(`The table is unchanged`)
			}
		}
		r.wantVersions(winners...)
		r.wantAll()
	}
}

// besideLiveSink calls start once a sink is committing, keeps it committing until
// the replay that start returns has succeeded, and lets it land the rest.
func (r *replayed) besideLiveSink(start func() *process) {
	run := r.run()
	for r.produced < 1000 || len(committed.FindAllString(run.stderr.String(), 10)) < 10 {
		r.produce(20)
	}
	replay := start()
	for replay.running() {
		r.produce(5)
	}
	if code := replay.exitCode(); code != 0 {
		r.t.Fatalf("replay: exit code %d", code)
	}
	r.produce(100)
	eventually(r.t, "the same sink lands the rest", func() bool {
		if !run.running() {
			r.t.Fatal("the sink stopped")
		}
		return r.verify(0).Rows >= int64(r.produced)
	})
	run.signal(syscall.SIGTERM)
	run.summary()
	r.once()
	r.wantAll()
}

func TestAReplayRunsBesideACommittingSink(t *testing.T) {
	t.Parallel()
	replayBesideASink(t, localFolder(t))
}

// replayBesideASink replays everything while the sink goes on.
func replayBesideASink(t *testing.T, d destination) {
	r := newReplayed(t, d, "partitions: 4", d.sink(2, "10ms"))
	r.commit(1, 500)
	r.besideLiveSink(func() *process {
		r.setVersion(2)
		return r.startReplay("--from", "earliest")
	})
	if versions := r.versions(); !strings.HasPrefix(versions, "0-") || !strings.HasSuffix(strings.Fields(versions)[0], ":2") || !strings.HasSuffix(versions, ":1") {
		t.Errorf("the versions are %s; want the replay's first and the live sink's last", versions)
	}
}

func TestAColumnChangesTypeBesideACommittingSink(t *testing.T) {
	t.Parallel()
	d := localFolder(t)
	r := newReplayed(t, d, "partitions: 2", d.sink(2, "10ms"))
	r.commit(2, 100)
	retyped := r.pipeline(1) + "    columns: {version: int32}\n"
	r.setPipeline(retyped)
	r.wantRefused(`version`, "--from", "0:0", "--to", "0:1")

	r.setVersion(1)
	var replay *process
	r.besideLiveSink(func() *process {
		r.setPipeline(retyped)
		replay = r.startReplay("--from", "earliest")
		return replay
	})
	if plan := replay.stdout.String(); !strings.Contains(plan, `"to": "int32"`) {
		t.Errorf("the plan does not name the change:\n%s", plan)
	}
	r.wantVersions(r.throughout(1))
	r.wantInt32("version")
}

func TestASignalBeforeTheCommitLeavesTheTableAsItWas(t *testing.T) {
	t.Parallel()
	d := localFolder(t)
	r := newReplayed(t, d, "", d.sink(1, "1h"))
	r.commit(2, 20)
	r.setVersion(2)
	// With the broker frozen once the plan is out, the replay cannot reach its commit.
	replay, answer := r.startOnTerminal("replay", "pipeline.yaml", "--from", "earliest")
	replay.await(`Replace 40 rows\? \[y/N\]`)
	r.broker.signal(syscall.SIGSTOP)
	ledger := r.files("")
	answer("y")
	eventually(t, "the replay takes its slot", func() bool { return !slices.Equal(r.files(""), ledger) })
	replay.signal(syscall.SIGINT)
	if replay.await(`stopped by a signal\s+The table is unchanged`); replay.exitCode() != 1 {
		t.Error("want exit code 1")
	}
	r.broker.signal(syscall.SIGCONT)
	r.wantVersions(r.throughout(1))
	r.wantAll()
	if left, err := os.ReadDir(r.temp); err != nil || len(left) > 0 {
		t.Errorf("the temporary folder holds %v (%v)", left, err)
	}
}

func TestAStoreThatFailsInTheSwapIsReportedAndTheNextStartFinishesIt(t *testing.T) {
	t.Parallel()
	r := newFiveCommits(t, "")
	r.setPipeline(r.pipeline(2) + `      - set: {ts: '"2030-01-01T00:00:00Z"'}` + "\n")
	// A file is in the way of the folder that the new rows are published to.
	obstacle := filepath.Join(r.destination.path, "dt=2030-01-01")
	check(t, os.WriteFile(obstacle, nil, 0o600))
	replay := r.startReplay("--from", "earliest")
	if replay.await(`(?s)may or may not have been committed.*dt=2030-01-01.*sink next starts`); replay.exitCode() != 1 {
		t.Error("want exit code 1")
	}
	r.wantVersions(r.throughout(1))

	check(t, os.Remove(obstacle))
	r.once()
	r.wantVersions(r.throughout(2))
	r.wantAll()
}

func TestATerminalIsAskedAndShownProgress(t *testing.T) {
	t.Parallel()
	r := newFiveCommits(t, "")
	r.setVersion(2)
	declined, answer := r.startOnTerminal("replay", "pipeline.yaml", "--from", "earliest")
	declined.await(`\[y/N\]`)
	answer("")
	if declined.await(`not confirmed`); declined.exitCode() != 1 {
		t.Error("want exit code 1")
	}
	r.wantVersions(r.throughout(1))

	confirmed, answer := r.startOnTerminal("replay", "pipeline.yaml", "--from", "earliest")
	confirmed.await(`\[y/N\]`)
	answer("yes")
	if confirmed.await(`100%  100 of 100 offsets read`); confirmed.exitCode() != 0 {
		t.Error("want exit code 0")
	}
	r.wantVersions(r.throughout(2))
}

func TestAReplayPastRetentionIsRefused(t *testing.T) {
	t.Parallel()
	replayPastRetention(t, localFolder(t))
}

// replayPastRetention asks for records that the log has deleted.
func replayPastRetention(t *testing.T, d destination) {
	r := newFiveCommitsAt(t, d, "")
	_, err := r.client.Admin.DeleteRecords(t.Context(), kadm.Offsets{d.topic(): {0: {Topic: d.topic(), At: 30}}})
	check(t, err)
	r.setVersion(2)
	// Offset 35 is in the log, but the start of its commit is not.
	for _, from := range []string{"earliest", "24h", "0:0", "0:35"} {
		r.wantRefused(`\b30\b.*\b40\b`, "--from", from, "--allow-fewer", "--restore")
	}
	r.replay("--from", "0:40")
	r.wantVersions("0-39:1 40-99:2")
	r.wantAll()
}

func TestAReplayOfCompactedRecordsNeedsAllowFewer(t *testing.T) {
	t.Parallel()
	replayCompacted(t, localFolder(t))
}

// replayCompacted asks for records that compaction has thinned.
func replayCompacted(t *testing.T, d destination) {
	r := newFiveCommitsAt(t, d, "config: {cleanup.policy: compact, segment.ms: 1, min.cleanable.dirty.ratio: 0}")
	// All of the second commit goes, and half of the third.
	r.overwrite(20, 50)
	<-time.After(5 * time.Millisecond) // Only a record stamped later closes their segment.
	r.produce(20)
	eventually(t, "the log is compacted", func() bool {
		return strings.Count(r.succeed("consume", d.topic(), "--once"), "\n") == r.produced-30
	})
	r.setVersion(2)
	r.wantRefused(`--allow-fewer`, "--from", "earliest")
	r.wantVersions("0-99:1")

	if result := r.replay("--from", "earliest", "--allow-fewer"); result.Plan.Records != 100 || result.Read != 70 {
		t.Errorf("got %+v", result)
	}
	r.once()
	r.wantVersions("0-19:2 50-149:2")
	r.verify(0)
}

func TestAReplayFromARecreatedTopicIsRefused(t *testing.T) {
	t.Parallel()
	replayRecreated(t, localFolder(t))
}

// replayRecreated asks for the records of a topic that was deleted.
func replayRecreated(t *testing.T, d destination) {
	r := newFiveCommitsAt(t, d, "")
	r.succeed("topic", "delete", d.topic())
	r.wantRefused(`topic `+d.topic()+` does not exist`, "--from", "earliest")
	if result := r.verify(0); !strings.Contains(result.LagUnknown, "does not exist") {
		t.Errorf("got %+v", result)
	}

	r.succeed("topic", "create", d.topic())
	r.client = dial(t, strings.Join(r.client.Brokers(), ","))
	r.produce(150)
	r.wantRefused(`made again`, "--from", "earliest", "--allow-fewer")
	if result := r.verify(0); len(result.Notes) != 1 || !strings.Contains(result.Notes[0], "made again") || *result.Partitions[0].Lag != 150 {
		t.Errorf("got %+v", result)
	}

	// Once the sink has gone on, offsets are those of the new topic.
	r.head += "    on_gap: skip\n"
	r.setVersion(1)
	r.once()
	if result := r.verify(0); len(result.Skipped) != 1 || len(result.Notes) != 0 {
		t.Errorf("got %+v", result)
	}
	r.setVersion(2)
	r.replay("--from", "0:0")
	r.wantVersions("0-99:1 100-249:2")
}

func TestVerifyNamesEachBadFileAndItsRepairWorks(t *testing.T) {
	t.Parallel()
	r := newFiveCommits(t, "")
	files := r.files(".parquet")
	at := func(path string) string { return filepath.Join(r.destination.path, path) }
	missing, cut, stray := files[0], files[2], filepath.Join(filepath.Dir(files[0]), "copy.parquet")
	check(t, os.Rename(at(missing), at(stray)))
	check(t, os.Truncate(at(cut), 100))

	var named []string
	for _, problem := range r.verify(1).Problems {
		named = append(named, problem.Path)
	}
	if want := slices.Sorted(slices.Values([]string{missing, cut, stray})); !slices.Equal(named, want) {
		t.Fatalf("verify names %q; want %q", named, want)
	}
	r.wantRefused(`--restore`, "--from", "earliest")

	verify := r.start("verify", "pipeline.yaml")
	verify.exitCode()
	for line := range strings.Lines(verify.stdout.String()) {
		if command, ok := strings.CutPrefix(line, "  logchute "); ok {
			r.succeed(append(strings.Fields(command), "--yes")...)
		}
	}
	if problems := r.verify(1).Problems; len(problems) != 1 || problems[0].Path != stray {
		t.Fatalf("after the repairs, verify finds %+v; want only the stray file", problems)
	}
	check(t, os.Remove(at(stray)))
	r.wantAll()
}

func TestVerifyShowsTheLagAndRetentionThatHasPassedTheTable(t *testing.T) {
	t.Parallel()
	r := newFiveCommits(t, "")
	r.produce(50)
	if result := r.verify(0); *result.Partitions[0].Lag != 50 || len(result.Notes) != 0 {
		t.Errorf("got %+v", result)
	}
	_, err := r.client.Admin.DeleteRecords(t.Context(), kadm.Offsets{"t": {0: {Topic: "t", At: 120}}})
	check(t, err)
	if result := r.verify(0); *result.Partitions[0].Lag != 30 || len(result.Notes) != 1 || !strings.Contains(result.Notes[0], "100 to 119") {
		t.Errorf("got %+v", result)
	}
	r.broker.kill()
	if result := r.verify(0); result.Partitions[0].Lag != nil || result.LagUnknown == "" || result.Rows != 100 {
		t.Errorf("got %+v", result)
	}
}
