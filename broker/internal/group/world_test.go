package group

import (
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// fataler is what testing.T and rapid.T share.
type fataler interface {
	Helper()
	Fatalf(format string, args ...any)
}

// world is a machine with the clock, topics and log that its caller would own.
type world struct {
	t        fataler
	cfg      Config
	machine  *Machine
	now      time.Time
	deadline time.Time
	topics   map[string]Topic
	log      []Record
	lastID   RequestID
}

// newWorld has topics t and u, of three partitions each.
func newWorld(t fataler) *world {
	w := &world{
		t:      t,
		now:    time.UnixMilli(1_700_000_000_000),
		topics: map[string]Topic{"t": {ID: [16]byte{1}, Partitions: 3}, "u": {ID: [16]byte{2}, Partitions: 3}},
	}
	w.cfg = Config{
		Settings: Settings{
			MinSessionTimeout: time.Second,
			MaxSessionTimeout: 1000 * time.Hour,
			OffsetsRetention:  24 * time.Hour,
			MaxMetadataBytes:  8,
		},
		Topic: func(name string) (Topic, bool) { t, ok := w.topics[name]; return t, ok },
		Rand:  rand.New(rand.NewPCG(1, 2)),
	}
	w.crash()
	return w
}

func (w *world) load(records []Record) *Machine {
	m := New(w.cfg)
	for _, r := range records {
		if err := m.Restore(r); err != nil {
			w.t.Fatalf("restore: %v", err)
		}
	}
	m.Start(w.now)
	return m
}

// crash replaces the machine with one that knows only the log.
func (w *world) crash() {
	w.machine = w.load(w.log)
	w.flush()
}

func (w *world) step(body kmsg.Request) RequestID {
	w.lastID++
	req := Request{ID: w.lastID, Client: Client{ID: "client", Host: "/127.0.0.1"}, Body: body}
	if err := w.machine.Step(w.now, req); err != nil {
		w.t.Fatalf("step: %v", err)
	}
	return w.lastID
}

func (w *world) flush() []Reply {
	out := w.machine.Flush()
	w.log = append(w.log, out.Records...)
	w.deadline = out.Deadline
	return out.Replies
}

// wait ticks only at the deadlines that the machine names, so a deadline that it
// leaves out shows as a timer that never fires.
func (w *world) wait(d time.Duration) []Reply {
	replies := w.flush()
	end := w.now.Add(d)
	for !w.deadline.After(end) {
		w.now = w.deadline
		w.machine.Tick(w.now)
		replies = append(replies, w.flush()...)
		if !w.deadline.After(w.now) {
			w.t.Fatalf("after a tick at %v the deadline is %v", w.now, w.deadline)
		}
	}
	w.now = end
	return replies
}

// compacted is what the log cleaner would leave, in key order.
func compacted(log []Record) []Record {
	latest := map[string]Record{}
	for _, r := range log {
		latest[string(r.Key)] = r
	}
	var live []Record
	for _, k := range slices.Sorted(maps.Keys(latest)) {
		if r := latest[k]; r.Value != nil {
			live = append(live, r)
		}
	}
	return live
}
