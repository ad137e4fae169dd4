package sim

import (
	"container/heap"
	"fmt"
	"hash/fnv"
	"io"
	"math/rand/v2"
	"time"

	"github.com/logchute/logchute/broker/internal/meta"
	"github.com/logchute/logchute/broker/internal/settings"
)

const topic = "t"

var epoch = time.Unix(1_800_000_000, 0)

// world is one run.
type world struct {
	rng      *rand.Rand
	trace    io.Writer
	settings *settings.Broker
	noFsync  bool

	now    time.Duration
	events events
	steps  int

	network  network
	quorum   *quorum
	brokers  []*broker // broker i has the id i+1
	ledgers  []*ledger // by partition
	wounded  *broker   // has lost data, and is not yet made good
	healed   bool
	observed map[string]int
}

// violation ends a run.
type violation string

func (w *world) fail(format string, args ...any) {
	panic(violation(fmt.Sprintf("at %v: %s", w.now, fmt.Sprintf(format, args...))))
}

func (w *world) must(err error) {
	if err != nil {
		w.fail("%v", err)
	}
}

func (w *world) log(format string, args ...any) {
	if w.trace != nil {
		fmt.Fprintf(w.trace, "%9.3f %s\n", w.now.Seconds(), fmt.Sprintf(format, args...))
	}
}

func (w *world) clock() time.Time { return epoch.Add(w.now) }

func (w *world) chance(p float64) bool { return w.rng.Float64() < p }

func (w *world) upTo(d time.Duration) time.Duration { return time.Duration(w.rng.Int64N(int64(d)) + 1) }

func pick[T any](w *world, from []T) T { return from[w.rng.IntN(len(from))] }

func (w *world) broker(id meta.NodeID) *broker { return w.brokers[id-1] }

func (w *world) after(d time.Duration, do func()) {
	w.steps++
	heap.Push(&w.events, event{w.now + d, w.steps, do})
}

// every repeats do for as long as it returns true.
func (w *world) every(d time.Duration, do func() bool) {
	w.after(d/2+w.upTo(d), func() {
		if do() {
			w.every(d, do)
		}
	})
}

func (w *world) runFor(d time.Duration) {
	end := w.now + d
	for len(w.events) > 0 && w.events[0].at <= end {
		e := heap.Pop(&w.events).(event)
		w.now = e.at
		e.do()
	}
	w.now = end
}

// runUntil fails if waiting, which says what for, has not returned "" within a minute.
func (w *world) runUntil(waiting func() string) {
	for end := w.now + time.Minute; waiting() != ""; w.runFor(100 * time.Millisecond) {
		if w.now > end {
			w.fail("with no fault left, still waiting: %s", waiting())
		}
	}
}

// digest stands for all that happened.
func (w *world) digest() uint64 {
	h := fnv.New64a()
	fmt.Fprint(h, w.steps, w.now, w.rng.Uint64(), w.observed)
	return h.Sum64()
}

type event struct {
	at    time.Duration
	order int
	do    func()
}

type events []event

func (e events) Len() int      { return len(e) }
func (e events) Swap(i, j int) { e[i], e[j] = e[j], e[i] }
func (e *events) Push(x any)   { *e = append(*e, x.(event)) }

func (e events) Less(i, j int) bool {
	return e[i].at < e[j].at || e[i].at == e[j].at && e[i].order < e[j].order
}

func (e *events) Pop() any {
	last := (*e)[len(*e)-1]
	*e = (*e)[:len(*e)-1]
	return last
}
