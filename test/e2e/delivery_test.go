package e2e

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"
)

// battlefield is a log of one node or three, and a pipeline's workers in processes of
// their own, any of which may be killed.
type battlefield struct {
	*project
	random *rand.Rand
	nodes  int
	// boot starts a node, from 1, and kill ends it.
	boot, kill func(node int)
	workers    []*process
}

// onOneNodeAndThree runs a test on each, with a project that has no pipeline yet.
func onOneNodeAndThree(t *testing.T, test func(*testing.T, *battlefield)) {
	t.Parallel()
	for _, nodes := range []int{1, 3} {
		t.Run(fmt.Sprint(nodes, " nodes"), func(t *testing.T) {
			t.Parallel()
			b, log := &battlefield{random: seeded(t), nodes: nodes}, newProject(t, "")
			var brokers string
			if nodes == 1 {
				var broker *process
				brokers = loopback(freePorts(1))
				b.boot = func(int) { broker = log.start("broker", "--listen", brokers); broker.brokerAddress() }
				b.kill = func(int) { broker.kill() }
				b.boot(1)
			} else {
				c := newCluster(log, "broker")
				b.boot, b.kill, brokers = func(node int) { c.boot(node) }, func(node int) { c.nodes[node].kill() }, c.seeds()
			}
			b.project = newProjectAt(t, localFolder(t).from(brokers), "")
			test(t, b)
		})
	}
}

func (b *battlefield) startWorker(i int) *process {
	return b.run("--data-dir", fmt.Sprint("worker-", i))
}

// landsMore waits until a worker commits to the table, and calls feed meanwhile. Like
// a supervisor, it starts a worker again that found no log to start on.
func (b *battlefield) landsMore(feed func()) {
	b.t.Helper()
	logged := make([]int, len(b.workers))
	for i, worker := range b.workers {
		logged[i] = len(worker.stderr.String())
	}
	eventually(b.t, "more records land", func() bool {
		feed()
		<-time.After(20 * time.Millisecond)
		for i, worker := range b.workers {
			switch running, said := worker.running(), worker.stderr.String(); {
			case !running && strings.Contains(said, "msg=running"):
				b.t.Fatal("a worker ended by itself")
			case !running:
				b.workers[i], logged[i] = b.startWorker(i), 0
			case committed.MatchString(said[logged[i]:]):
				return true
			}
		}
		return false
	})
}

// fight kills a worker, a node, or one of each, again and again, while records are
// on their way. feed adds about so many to the source's input.
func (b *battlefield) fight(workers int, feed func(records int)) {
	for i := range workers {
		b.workers = append(b.workers, b.startWorker(i))
	}
	trickle := func() { feed(5) }
	for fault := range scale(4, 51) {
		b.landsMore(trickle)
		feed(3000)
		<-time.After(time.Duration(b.random.Int64N(int64(300 * time.Millisecond))))
		worker, node := b.random.IntN(workers), 1+b.random.IntN(b.nodes)
		hitsWorker, hitsNode := fault%3 != 1, fault%3 != 0
		b.t.Logf("fault %d: worker %d %t, node %d %t", fault, worker, hitsWorker, node, hitsNode)
		if hitsNode {
			b.kill(node)
		}
		if hitsWorker {
			b.workers[worker].kill()
		}
		if hitsNode {
			b.boot(node)
		}
		if hitsWorker {
			b.workers[worker] = b.startWorker(worker)
		}
	}
	b.landsMore(trickle)
}

// finish ends the workers, and has one land what is left.
func (b *battlefield) finish() {
	for _, worker := range b.workers[1:] {
		worker.await(`msg=running`)
		worker.signal(syscall.SIGTERM)
		worker.exitCode()
	}
	b.workers[0].kill()
	b.once("--data-dir", "worker-0")
	b.wantSound()
}

func TestAFileLandsExactlyOnceThroughKillsOfWorkersAndBrokers(t *testing.T) {
	onOneNodeAndThree(t, func(_ *testing.T, b *battlefield) {
		b.setPipeline(b.destination.topicAndSource() + b.destination.sink(1, "100ms"))
		written := 0
		b.fight(1, func(records int) {
			b.appendRecords(written, written+records, event)
			written += records
		})
		b.finish()
		b.wantEveryRecord(written)
	})
}

func TestHTTPRequestsWithKeysLandExactlyOnceThroughKills(t *testing.T) {
	t.Parallel()
	const senders, perRequest = 4, 5
	address := loopback(freePorts(1))
	p := newProject(t, fmt.Sprintf("name: p\nsources: [{name: in, type: http, listen: %q, topic: t}]", address)+sink(1, "1h"))
	post := func(n int) (replayed, ok bool) {
		var body strings.Builder
		for i := range perRequest {
			body.WriteString(event(n*perRequest+i) + "\n")
		}
		request, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, "http://"+address, strings.NewReader(body.String())) // The URL is sound.
		request.Header.Set("Idempotency-Key", fmt.Sprint("request-", n))
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			return false, false
		}
		defer response.Body.Close()
		return response.Header.Get("Idempotent-Replayed") == "true", response.StatusCode == http.StatusOK
	}

	// Each sender has every fourth request, and stays at the one that a kill cut short.
	random, next := seeded(t), [senders]int{0, 1, 2, 3}
	for range scale(5, 50) {
		run := p.run()
		run.listening("http")
		stopped := make(chan struct{})
		for i := range senders {
			go func() {
				for _, ok := post(next[i]); ok; _, ok = post(next[i]) {
					next[i] += senders
				}
				stopped <- struct{}{}
			}()
		}
		<-time.After(time.Duration(random.Int64N(int64(300 * time.Millisecond))))
		run.kill()
		for range senders {
			<-stopped
		}
	}

	run, requests := p.run(), max(next[0], next[1], next[2], next[3])+1
	run.listening("http")
	for n := range requests {
		if answered := n < next[n%senders]; !answered || n < 20 {
			if replayed, ok := post(n); !ok || answered && !replayed {
				t.Fatalf("request %d, sent again: taken %t, known as a repeat %t", n, ok, replayed)
			}
		}
	}
	run.kill()
	p.once()
	p.wantSequence("the records", p.column("n"), int64(requests*perRequest))
}
