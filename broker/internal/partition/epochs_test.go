package partition_test

import (
	"errors"
	"log/slog"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/logchute/logchute/broker/internal/batch"
	"github.com/logchute/logchute/broker/internal/meta"
	"github.com/logchute/logchute/broker/internal/partition"
	"github.com/logchute/logchute/broker/internal/settings"
	"github.com/logchute/logchute/broker/internal/vfs"
)

// still is a host on which nothing happens by itself. With fsync off, nothing has to.
type still struct{}

func (still) Now() time.Time            { return time.Unix(1e9, 0) }
func (still) Sync(*partition.Partition) {}
func (still) News()                     {}

func (still) Each(count int, fn func(int)) {
	for i := range count {
		fn(i)
	}
}

// pair is brokers 1 and 2 with a replica each of one partition, led by 1.
type pair struct {
	t     *testing.T
	state *meta.State
	sets  map[meta.NodeID]*partition.Set
}

func newPair(t *testing.T) *pair {
	defaults, err := settings.Parse(nil)
	p := &pair{t: t, sets: map[meta.NodeID]*partition.Set{}}
	p.ok(err)
	both := meta.Nodes{1, 2}
	p.state, err = new(meta.State).Apply(meta.Command{CreateTopic: &meta.Topic{
		ID: meta.UUID{1}, Name: "t", Partitions: []meta.Partition{{Replicas: both, ISR: both, Leader: 1}},
	}})
	p.ok(err)
	for _, id := range both {
		p.sets[id], _, err = partition.NewSet(partition.Config{
			Node: id, Host: still{}, FS: vfs.NewMem(), Dir: "/data", Settings: defaults, NoFsync: true, Logger: slog.New(slog.DiscardHandler),
		})
		p.ok(err)
		p.sets[id].Reconcile(p.state)
	}
	p.elect(1, 1, 2)
	return p
}

func (p *pair) ok(err error) {
	p.t.Helper()
	if err != nil {
		p.t.Fatal(err)
	}
}

// elect begins a leader epoch, and tells only some of the brokers.
func (p *pair) elect(leader meta.NodeID, told ...meta.NodeID) {
	next := p.state.Topic("t").Partitions[0]
	next.Leader, next.LeaderEpoch, next.Created = leader, next.LeaderEpoch+1, next.Replicas
	var err error
	p.state, err = p.state.Apply(meta.Command{After: p.state.Version(), Partitions: []meta.PartitionChange{{PartitionID: meta.PartitionID{Topic: meta.UUID{1}}, To: next}}})
	p.ok(err)
	for _, id := range told {
		p.sets[id].Reconcile(p.state)
	}
}

func (p *pair) replica(id meta.NodeID) *partition.Partition {
	replica, err := p.sets[id].Partition("t", 0)
	p.ok(err)
	return replica
}

func (p *pair) write(id meta.NodeID, value string) partition.Receipt {
	var w batch.Builder
	w.Add(0, nil, []byte(value))
	r, err := p.replica(id).Append(batch.NoLeaderEpoch, w.Build(), partition.AllInSync)
	p.ok(err)
	return r
}

// link is a stream whose messages go only when they are carried.
type link struct {
	*pair
	fetcher *partition.Fetcher
	feed    *partition.Feed
}

func (p *pair) link(follower, leader meta.NodeID) link {
	return link{p, p.sets[follower].Follow(leader, func() {}), p.sets[leader].Feed(follower, 1, func() {})}
}

// ask carries the follower's progress, and returns what delivers the answer, or nil.
func (l link) ask() (deliver func()) {
	for at, ok := l.fetcher.Next(); ok; at, ok = l.fetcher.Next() {
		l.feed.Receive(at)
	}
	answer, span, ok := l.feed.Next()
	if !ok {
		return nil
	}
	defer span.Close()
	records, err := span.AppendTo(nil)
	l.ok(err)
	return func() { l.fetcher.Receive(answer, records) }
}

func (l link) catchUp() {
	for deliver := l.ask(); deliver != nil; deliver = l.ask() {
		deliver()
	}
}

func TestADeposedLeaderDoesNotAcknowledgeAnOffsetThatHasBeenOverwritten(t *testing.T) {
	p := newPair(t)
	lost := p.write(1, "lost")
	p.elect(2, 1, 2)
	p.write(2, "kept")
	l := p.link(1, 2)
	l.catchUp()
	p.sets[2].Tick()
	l.catchUp()
	for _, when := range []string{"as a follower", "as the leader again"} {
		if over, err := p.replica(1).Outcome(lost); !over || !errors.Is(err, kerr.NotLeaderForPartition) {
			t.Fatalf("%s: over is %v, with %v", when, over, err)
		}
		p.elect(1, 1, 2)
	}
}

func TestAnAnswerFromAnEpochThatIsOverIsDropped(t *testing.T) {
	p := newPair(t)
	p.write(1, "stale")
	deliver := p.link(2, 1).ask()
	p.elect(2, 2)
	deliver()
	if r := p.write(2, "first"); r.Base != 0 {
		t.Fatalf("the new leader's first record is at offset %d", r.Base)
	}
}

func TestAFollowerCountsOnlyOnceBothAreInOneEpoch(t *testing.T) {
	for _, first := range []meta.NodeID{1, 2} {
		p := newPair(t)
		l := p.link(2, 1)
		p.elect(1, first)
		r := p.write(1, "v")
		l.catchUp()
		if over, err := p.replica(1).Outcome(r); over {
			t.Fatalf("with only broker %d told of the epoch, the write ended with %v", first, err)
		}
		p.sets[3-first].Reconcile(p.state)
		r = p.write(1, "w")
		l.catchUp()
		if over, err := p.replica(1).Outcome(r); !over || err != nil {
			t.Fatalf("with broker %d told first: over is %v, with %v", first, over, err)
		}
	}
}
