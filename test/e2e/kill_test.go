package e2e

import (
	"fmt"
	"syscall"
	"testing"
	"time"
)

func TestKillsAtRandomMomentsLandEveryOffsetOnce(t *testing.T) {
	for _, tasks := range []int{1, 3} {
		t.Run(fmt.Sprint(tasks, " tasks"), func(t *testing.T) {
			t.Parallel()
			killAtRandomMoments(t, localFolder(t), tasks)
		})
	}
}

func TestAFrozenWorkerWakesAndPublishesNothingStale(t *testing.T) {
	t.Parallel()
	freezeAndWake(t, localFolder(t))
}

// A local disk sends no replies, so here the ones that are lost are the broker's.
func TestLostRepliesDoubleNothing(t *testing.T) {
	t.Parallel()
	between := newProxy(t, "")
	between.retarget(newProject(t, "").start("broker", "--advertise", between.address).brokerAddress())
	d := localFolder(t)
	d.env = []string{"LOGCHUTE_BROKERS=" + between.address}
	loseReplies(t, d, between)
}

func TestSignalsCommitAndRepeatNothing(t *testing.T) {
	t.Parallel()
	signalAtRandomMoments(t, localFolder(t))
}

// signalAtRandomMoments ends each run with SIGINT or SIGTERM.
func signalAtRandomMoments(t *testing.T, d destination) {
	p, random := newProjectAt(t, d, d.topicAndSource()+d.sink(2, "1h")), seeded(t)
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
	p.wantVerified()
}

func TestTasksJoinAndDieWhileRecordsLand(t *testing.T) {
	t.Parallel()
	restartWorkers(t, localFolder(t))
}

// restartWorkers has two workers take turns to be killed or stopped, and come back.
func restartWorkers(t *testing.T, d destination) {
	p, random := newProjectAt(t, d, d.head("partitions: 6")+d.sink(2, "20ms")), seeded(t)
	address := p.brokers()
	client := dial(t, address)
	worker := func(i int) *process { return p.run("--brokers", address, "--data-dir", fmt.Sprint("worker-", i)) }

	workers, produced := []*process{worker(0), worker(1)}, 0
	workers[0].await(`msg=running`)
	for range scale(6, 60) {
		i := random.IntN(2)
		before := len(workers[i].stderr.String())
		eventually(t, "the worker commits", func() bool {
			produce(t, client, d.topic(), produced, produced+20)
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
	p.wantVerified("--brokers", address)
}

func TestLostGroupOffsetsDoubleNothing(t *testing.T) {
	t.Parallel()
	loseGroupOffsets(t, localFolder(t))
}

// loseGroupOffsets deletes a sink's group between two runs.
func loseGroupOffsets(t *testing.T, d destination) {
	p := newProjectAt(t, d, d.topicAndSource()+d.sink(1, "1h"))
	p.appendRecords(0, 1000, event)
	p.once()
	// This is what a kill between publishing and saving the offsets leaves.
	if code := p.start("group", "delete", d.pipeline()+".out").exitCode(); code != 0 {
		t.Fatalf("group delete: exit code %d", code)
	}
	p.once()
	p.wantSequence("the records", p.column("n"), 1000)
	p.wantVerified()
}
