// Package partition keeps one broker's replicas. It brings their folders and logs
// into line with the metadata, serves them as leader, and copies them as follower.
//
// It starts no goroutine, reads no clock and opens no socket: a [Host] does those,
// so that the simulator runs the very code that a broker does. It may import any
// of the broker's packages but cluster, node, coordinator and kafka.
//
// Locks are taken in this order: Partition.writeMu, Partition.mu, and then one of
// Set.mu, Feed.mu and Fetcher.mu, or the log's.
package partition

import (
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/logchute/logchute/broker/internal/controller"
	"github.com/logchute/logchute/broker/internal/errcode"
	"github.com/logchute/logchute/broker/internal/meta"
	"github.com/logchute/logchute/broker/internal/settings"
	"github.com/logchute/logchute/broker/internal/vfs"
)

// Host is what a [Set] runs on. It may be called with a lock held, so only Each blocks.
type Host interface {
	Now() time.Time
	// Each calls fn for every index below count, in any order, and waits.
	Each(count int, fn func(int))
	// Sync has [Partition.Sync] called until it returns false.
	Sync(*Partition)
	// News says that [Set.Report] may have something new in it.
	News()
}

// Config describes a [Set].
type Config struct {
	Node meta.NodeID
	Host Host
	// Dir is the data directory, on FS.
	FS       vfs.FS
	Dir      string
	Settings *settings.Broker
	NoFsync  bool
	Logger   *slog.Logger
}

// Set is all the replicas on one broker. It is safe for concurrent use, except
// that Reconcile and Close are for one goroutine.
type Set struct {
	cfg     Config
	folders folders

	// latest is what Reconcile is working on. It becomes view once the disk's part
	// is done, so that a client is not told of a partition here that is not ready.
	latest, view atomic.Pointer[view]

	mu       sync.Mutex
	feeds    []*Feed
	fetchers map[meta.NodeID]*Fetcher // by leader
}

// view is the metadata together with the replicas kept for it.
type view struct {
	state *meta.State
	// topics has nil for each partition that has no replica here.
	topics  map[meta.UUID][]*Partition
	all     []*Partition
	traffic map[meta.UUID]*Traffic

	// These are the folders that are gone while the metadata says otherwise. They
	// are set before the view is published as Set.view.
	removed []meta.PartitionID
	purged  []meta.UUID
}

// NewSet returns an empty set, and the partitions' folders that it found.
func NewSet(cfg Config) (_ *Set, found []string, _ error) {
	s := &Set{cfg: cfg, folders: folders{fs: cfg.FS, dir: cfg.Dir}, fetchers: map[meta.NodeID]*Fetcher{}}
	empty := &view{state: &meta.State{}}
	s.latest.Store(empty)
	s.view.Store(empty)

	found, err := s.folders.list()
	if err == nil && len(found) == 0 {
		err = s.folders.anchor()
	}
	if err == nil {
		err = s.folders.sweep()
	}
	return s, found, err
}

// Close fails every request, and syncs and closes every log.
func (s *Set) Close() error {
	all := s.latest.Load().all
	errs := make([]error, len(all))
	s.cfg.Host.Each(len(all), func(i int) {
		errs[i] = all[i].close(errcode.Errorf(kerr.NotLeaderForPartition, "the broker is stopping"))
	})
	return errors.Join(errs...)
}

// Metadata returns the metadata that the set has acted on.
func (s *Set) Metadata() *meta.State { return s.view.Load().state }

// Partition returns a replica that is online. Errors carry Kafka's codes.
func (s *Set) Partition(topic string, index int32) (*Partition, error) {
	v := s.view.Load()
	t, err := controller.Topic(v.state, topic)
	if err != nil {
		return nil, err
	}
	return v.online(t, index)
}

// PartitionByID is [Set.Partition] for a topic's id.
func (s *Set) PartitionByID(topic meta.UUID, index int32) (*Partition, error) {
	v := s.view.Load()
	t, err := controller.TopicByID(v.state, topic)
	if err != nil {
		return nil, err
	}
	return v.online(t, index)
}

func (v *view) online(t *meta.Topic, index int32) (*Partition, error) {
	if index < 0 || int(index) >= len(t.Partitions) {
		return nil, errcode.Errorf(kerr.UnknownTopicOrPartition, "topic %s has partitions 0 to %d, not %d", t.Name, len(t.Partitions)-1, index)
	}
	p := v.topics[t.ID][index]
	if p == nil {
		return nil, errcode.Errorf(kerr.NotLeaderForPartition, "%s/%d has no replica on this broker", t.Name, index)
	}
	if err := p.Err(); err != nil {
		return nil, err
	}
	return p, nil
}

// find returns a replica in any condition, or nil.
func (v *view) find(id meta.PartitionID) *Partition {
	if partitions := v.topics[id.Topic]; id.Index >= 0 && int(id.Index) < len(partitions) {
		return partitions[id.Index]
	}
	return nil
}

// Tick does what time alone makes due. Call it every replica.TickInterval.
func (s *Set) Tick() {
	v, now := s.latest.Load(), s.cfg.Host.Now()
	for _, p := range v.all {
		p.tick(v.state, now)
	}
}

// Report returns what the controller has yet to learn from this broker.
func (s *Set) Report(life meta.BrokerEpoch) *controller.Report {
	done := s.view.Load()
	r := &controller.Report{Broker: s.cfg.Node, Epoch: life, Removed: done.removed, Purged: done.purged}
	for _, p := range s.latest.Load().all {
		p.report(r)
	}
	return r
}
