package e2e

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

func TestTheRestTakeOverFromAKilledAndAFrozenWorker(t *testing.T) {
	t.Parallel()
	loseWorkers(t, localFolder(t).from(newProject(t, "").brokers()))
}

// loseWorkers runs a sink and a shared source on three workers each. Of each three it
// kills one and freezes another, and then wakes that one.
func loseWorkers(t *testing.T, d destination) {
	sinks, sources := startSinkWorkers(t, d), startSourceWorkers(t, destination{}.from(d.brokers))
	sinks.feedUntil("each worker commits", func() bool { return sinks.commitsSince(0, 0) && sinks.commitsSince(1, 0) && sinks.commitsSince(2, 0) })
	eventually(t, "each worker has splits", func() bool {
		return sources.shared(0, 1, 2) && len(sources.open(0))*len(sources.open(1))*len(sources.open(2)) > 0
	})
	sources.count(10)

	kept, logged := sources.open(0), len(sources.workers[0].stderr.String())
	for _, workers := range [][]*process{sinks.workers, sources.workers} {
		workers[1].kill()
		workers[2].signal(syscall.SIGSTOP)
	}
	lost, before := time.Now(), len(sinks.workers[0].stderr.String())
	sinks.feedUntil("the survivor lands its own partitions meanwhile", func() bool { return sinks.commitsSince(0, before) })
	sinks.feed(100)
	sources.count(20)
	t.Logf("the splits moved within %s", time.Since(lost).Round(100*time.Millisecond))
	sinks.awaitLanded()
	t.Logf("the partitions moved within %s", time.Since(lost).Round(100*time.Millisecond))
	for _, split := range kept {
		if strings.Contains(sources.workers[0].stderr.String()[logged:], "msg=closed source="+sources.destination.pipeline()+".in split="+split+" ") {
			t.Errorf("split %s stayed with its worker, and was interrupted", split)
		}
	}

	before, logged = len(sinks.workers[2].stderr.String()), len(sources.workers[2].stderr.String())
	sinks.workers[2].signal(syscall.SIGCONT)
	sources.workers[2].signal(syscall.SIGCONT)
	eventually(t, "the woken worker has splits again", func() bool {
		return strings.Contains(sources.workers[2].stderr.String()[logged:], "msg=opened") && sources.shared(0, 2)
	})
	sources.count(30)
	sinks.feedUntil("the woken worker commits", func() bool { return sinks.commitsSince(2, before) })
	sinks.awaitLanded()

	for _, i := range []int{0, 2} {
		sinks.workers[i].signal(syscall.SIGTERM)
		sinks.workers[i].summary()
		if sources.workers[i].signal(syscall.SIGTERM); sources.workers[i].exitCode() != 0 {
			t.Error("want exit code 0")
		}
	}
	sinks.once()
	sinks.wantSequence("the records", sinks.column("n"), int64(sinks.produced))
	sinks.wantSound()
	sources.wantEachOnceInOrder(30)
}

// sinkWorkers is three runs of one pipeline file.
type sinkWorkers struct {
	*project
	workers  []*process
	feed     func(records int)
	produced int
}

func startSinkWorkers(t *testing.T, d destination) *sinkWorkers {
	s := &sinkWorkers{project: newProjectAt(t, d, d.head("partitions: 6")+d.sink(1, "200ms"))}
	for i := range 3 { // They race to create the topic.
		s.workers = append(s.workers, s.run("--data-dir", fmt.Sprint("worker-", i)))
	}
	for _, worker := range s.workers {
		worker.await(`msg=running`)
	}
	client := dial(t, d.brokers)
	s.feed = func(records int) {
		produce(t, client, d.topic(), s.produced, s.produced+records)
		s.produced += records
	}
	return s
}

func (s *sinkWorkers) feedUntil(what string, holds func() bool) {
	s.t.Helper()
	eventually(s.t, what, func() bool {
		s.feed(10)
		return holds()
	})
}

func (s *sinkWorkers) commitsSince(worker, logged int) bool {
	return committed.MatchString(s.workers[worker].stderr.String()[logged:])
}

func (s *sinkWorkers) awaitLanded() {
	s.t.Helper()
	eventually(s.t, "every record lands", func() bool { return len(s.column("n")) >= s.produced })
}

// sourceWorkers is three workers that share [counters].
type sourceWorkers struct {
	*project
	workers []*process
}

func startSourceWorkers(t *testing.T, d destination) *sourceWorkers {
	s := &sourceWorkers{project: newProjectAt(t, d, "")}
	self, err := os.Executable()
	check(t, err)
	for range 3 {
		s.workers = append(s.workers, s.startProgram(self, counterWorkerArg, d.suffix))
	}
	return s
}

var splitEvent = regexp.MustCompile(`msg=(opened|closed|acked) .*split=(\w+) at=(\d+)`)

// open returns the splits that a worker is reading.
func (s *sourceWorkers) open(worker int) (splits []string) {
	for _, event := range splitEvent.FindAllStringSubmatch(s.workers[worker].stderr.String(), -1) {
		switch event[1] {
		case "opened":
			splits = append(splits, event[2])
		case "closed":
			splits = slices.DeleteFunc(splits, func(split string) bool { return split == event[2] })
		}
	}
	return splits
}

// shared reports whether some workers are reading each split once between them.
func (s *sourceWorkers) shared(workers ...int) bool {
	var splits []string
	for _, worker := range workers {
		splits = append(splits, s.open(worker)...)
	}
	slices.Sort(splits)
	return len(splits) == counterSplits && len(slices.Compact(splits)) == counterSplits
}

// count has every split count up to a limit, and waits until its position is stored.
func (s *sourceWorkers) count(limit int) {
	s.t.Helper()
	check(s.t, os.WriteFile(s.path("limit"), fmt.Append(nil, limit), 0o600))
	eventually(s.t, fmt.Sprint("every split has counted to ", limit), func() bool {
		done := map[string]bool{}
		for _, worker := range s.workers {
			for _, event := range splitEvent.FindAllStringSubmatch(worker.stderr.String(), -1) {
				if event[1] == "acked" && event[3] == strconv.Itoa(limit) {
					done[event[2]] = true
				}
			}
		}
		return len(done) == counterSplits
	})
}

func (s *sourceWorkers) wantEachOnceInOrder(limit int) {
	s.t.Helper()
	next, records := map[string]int{}, 0
	for line := range strings.Lines(s.succeed("consume", s.destination.topic(), "--once")) {
		split, count, _ := strings.Cut(strings.TrimSpace(line), " ")
		if count != strconv.Itoa(next[split]) {
			s.t.Fatalf("split %s has %s where %d belongs", split, count, next[split])
		}
		next[split]++
		records++
	}
	if records != counterSplits*limit {
		s.t.Fatalf("the topic has %d records; want %d", records, counterSplits*limit)
	}
}
