package sim

import (
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"runtime/debug"
	"slices"
	"testing"
	"time"

	"github.com/logchute/logchute/broker/internal/batch"
	"github.com/logchute/logchute/broker/internal/controller"
	"github.com/logchute/logchute/broker/internal/meta"
	"github.com/logchute/logchute/broker/internal/settings"
	"github.com/logchute/logchute/broker/internal/vfs"
)

var (
	seedFlag  = flag.Uint64("seed", 0, "run only this seed, and with -v print its trace")
	firstFlag = flag.Uint64("first", 0, "the first of the seeds to run (default 1, or under LOGCHUTE_SOAK a random one)")
	seedsFlag = flag.Int("seeds", 0, "how many seeds to run")
)

// simulate runs one seed, and returns what went wrong or "".
func simulate(seed uint64, trace io.Writer) (*world, string) {
	return play(seed, trace, func(w *world) { w.torment(15 * time.Second) })
}

// play is simulate with a plot of the caller's, which ends with the world healed.
func play(seed uint64, trace io.Writer, plot func(*world)) (w *world, problem string) {
	w = &world{rng: rand.New(rand.NewPCG(seed, 0)), trace: trace, observed: map[string]int{}}
	defer func() {
		switch p := recover().(type) {
		case nil:
		case violation:
			problem = string(p)
		default:
			problem = fmt.Sprintf("%v\n%s", p, debug.Stack())
		}
	}()
	w.build()
	plot(w)
	for _, l := range w.ledgers {
		w.runUntil(l.unsettled)
	}
	w.runFor(6 * time.Second) // for the last messages that were held up
	for _, l := range w.ledgers {
		w.runUntil(l.unsettled)
		l.checkHistory()
	}
	return w, ""
}

// build starts three to five brokers, a topic, and its clients.
func (w *world) build() {
	var err error
	w.settings, err = settings.Parse(map[string]string{
		"broker.session.timeout.ms":               pick(w, []string{"1000", "3000"}),
		"replica.lag.time.max.ms":                 pick(w, []string{"1000", "3000"}),
		"leader.imbalance.check.interval.seconds": pick(w, []string{"0", "2"}),
		"log.segment.bytes":                       pick(w, []string{"2048", "1000000"}),
	})
	w.must(err)
	w.noFsync = w.chance(0.25)
	w.network = network{
		latency: pick(w, []time.Duration{time.Millisecond, 30 * time.Millisecond, 150 * time.Millisecond}),
		stall:   pick(w, []float64{0, 0.005, 0.05}),
		cut:     map[[2]meta.NodeID]time.Duration{}, slow: map[[2]meta.NodeID]time.Duration{},
	}
	w.log("fsync %v, latency %v, stalls %v", !w.noFsync, w.network.latency, w.network.stall)
	w.quorum = newQuorum(w)
	for i := range pick(w, []int{3, 3, 4, 5}) {
		w.brokers = append(w.brokers, &broker{world: w, id: meta.NodeID(i + 1), disk: vfs.NewMem(), directory: meta.UUID{byte(i + 1)}})
		w.brokers[i].start()
	}
	w.runUntil(func() string {
		if slices.ContainsFunc(w.brokers, func(b *broker) bool { return !w.quorum.state().Serving(b.id) }) {
			return "the brokers are starting"
		}
		return ""
	})

	for index := range 1 + w.rng.Int32N(2) {
		l := &ledger{world: w, index: index, values: map[batch.Offset]string{}, offsets: map[string]batch.Offset{}}
		l.consumer = &consumer{ledger: l}
		w.every(150*time.Millisecond, func() bool { l.consumer.poll(); return true })
		w.every(time.Second, func() bool { l.checkCandidates(); return true })
		for id := range batch.ProducerID(2) {
			l.producers = append(l.producers, &producer{ledger: l, id: id})
			w.after(0, l.producers[id].attempt)
		}
		w.ledgers = append(w.ledgers, l)
	}
	w.must(w.quorum.decide(controller.Request{CreateTopic: &controller.NewTopic{
		ID: w.ledgers[0].id().Topic, Name: topic, Partitions: int32(len(w.ledgers)), Replicas: controller.Default,
	}}))
}

func seeds() (first uint64, count int) {
	first, count = *firstFlag, 300
	info, _ := debug.ReadBuildInfo()
	switch {
	case *seedFlag != 0:
		return *seedFlag, 1
	case *seedsFlag != 0:
		count = *seedsFlag
	case os.Getenv("LOGCHUTE_SOAK") != "":
		count = 3000
	case slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}):
		count = 20 // One goroutine has no races, and the detector is slow.
	}
	// The short run is a regression test, and the long one explores.
	if first == 0 && os.Getenv("LOGCHUTE_SOAK") != "" {
		first = rand.Uint64N(1e12)
	}
	return max(first, 1), count
}

func TestSeeds(t *testing.T) {
	first, count := seeds()
	runSeeds(t, simulate, first, count, 300, "acknowledged", "elections", "diverged", "expired", "moves", "losses")
}

// runSeeds also wants some things to have been observed, if there are enough seeds.
func runSeeds(t *testing.T, simulate func(uint64, io.Writer) (*world, string), first uint64, count, enough int, wanted ...string) {
	var trace io.Writer
	if *seedFlag != 0 && testing.Verbose() {
		trace = t.Output()
	}
	total := map[string]int{}
	for seed := first; seed < first+uint64(count); seed++ {
		w, problem := simulate(seed, trace)
		if problem != "" {
			t.Fatalf("%s\nrepeat it with: go test ./broker/internal/sim -run %s -seed %d -v", problem, t.Name(), seed)
		}
		for what, n := range w.observed {
			total[what] += n
		}
	}
	t.Logf("%d seeds from %d: %v", count, first, total)
	for _, what := range wanted {
		if count >= enough && total[what] == 0 {
			t.Errorf("no run saw any %s, so the runs prove less than they seem to", what)
		}
	}
}

func TestASeedRepeatsExactly(t *testing.T) {
	for seed := range uint64(3) {
		first, _ := simulate(seed, nil)
		if second, _ := simulate(seed, nil); first.digest() != second.digest() {
			t.Errorf("seed %d ran in two ways", seed)
		}
	}
}
