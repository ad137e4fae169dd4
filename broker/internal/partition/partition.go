package partition

import (
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/logchute/logchute/broker/internal/batch"
	"github.com/logchute/logchute/broker/internal/controller"
	"github.com/logchute/logchute/broker/internal/errcode"
	"github.com/logchute/logchute/broker/internal/log"
	"github.com/logchute/logchute/broker/internal/meta"
	"github.com/logchute/logchute/broker/internal/replica"
	"github.com/logchute/logchute/broker/internal/settings"
)

// Partition is this broker's replica of a partition. It is safe for concurrent
// use, and its errors carry Kafka's codes.
type Partition struct {
	set     *Set
	id      meta.PartitionID
	name    string // its folder's
	logger  *slog.Logger
	traffic *Traffic

	// Only Reconcile uses these. unopened is set until opening has succeeded or
	// been given up, and repairs counts the folders that have been set aside.
	unopened bool
	repairs  int
	// log is set before the partition first goes online, and never changes.
	log *log.Log

	// writeMu is held across each write to the log and each change of leader, so
	// that nothing is written in a role that has ended.
	writeMu sync.Mutex

	mu       sync.Mutex // never held across an fsync
	offline  error      // nil while online
	failure  error      // why its storage does not work, if it does not
	made     bool       // its folder has been made in this life, durably
	assigned meta.Partition
	config   settings.Topic

	leader *replica.Leader // nil unless it is online and leads
	parked []fetch         // followers that have all that it has
	// unsent is where records start that a stream failed to send, if any has.
	unsent atomic.Pointer[batch.Offset]
	// As a follower, it is stalled when it could not take the leader's last answer,
	// and in doubt when that answer seemed damaged.
	stalled, doubt bool

	syncing    bool // the host is calling Sync
	unsynced   bool // there have been appends since its last fsync began
	complained time.Time
	watchers   map[chan struct{}]struct{}
}

func (s *Set) newPartition(t *meta.Topic, index int32, traffic *Traffic) *Partition {
	name := log.DirName(t.Name, index)
	return &Partition{
		set:      s,
		id:       meta.PartitionID{Topic: t.ID, Index: index},
		name:     name,
		logger:   s.cfg.Logger.With("partition", name),
		traffic:  traffic,
		unopened: true,
		offline:  errcode.Errorf(kerr.NotLeaderForPartition, "partition %s is not open yet", name),
	}
}

// update takes the partition's metadata and its topic's configs.
func (p *Partition) update(assigned meta.Partition, config settings.Topic) {
	if assigned.Equal(p.assigned) && config == p.config {
		return // Only Reconcile writes these, so it reads them without the lock.
	}
	p.writeMu.Lock()
	defer p.writeMu.Unlock()
	p.mu.Lock()
	defer p.mu.Unlock()
	sameTerm := assigned.Leader == p.assigned.Leader && assigned.LeaderEpoch == p.assigned.LeaderEpoch
	p.assigned, p.config = assigned, config
	if p.offline != nil {
		return
	}
	p.log.SetConfig(p.logConfig())
	if !sameTerm {
		p.assume()
	} else if p.leader != nil {
		p.leader.Update(assigned, p.set.cfg.Host.Now())
		p.propose()
		p.wake()
	}
}

// assume takes up the role that the metadata gives. The caller holds both locks.
func (p *Partition) assume() {
	p.resign()
	if p.assigned.Leader == p.set.cfg.Node {
		p.leader = replica.NewLeader(p.assigned, p.log.Committed(), p.log.EndOffset(), p.set.cfg.Host.Now())
		p.leader.Synced(p.log.SyncedOffset())
	}
	p.stalled, p.doubt = false, false
	p.tell(true)
}

// resign ends a leadership, and with it every request that waits on it.
func (p *Partition) resign() {
	if p.leader != nil {
		p.log.NoteCommitted(p.leader.HighWatermark())
	}
	p.leader, p.parked = nil, nil
	p.wake()
}

// leading returns the leadership, if this replica has it and a client that
// believes in that leader epoch may use it. The caller holds p.mu.
func (p *Partition) leading(believed batch.LeaderEpoch) (*replica.Leader, error) {
	switch {
	case p.offline != nil:
		return nil, p.offline
	case p.leader == nil:
		return nil, errcode.Errorf(kerr.NotLeaderForPartition, "this broker does not lead partition %s", p.name)
	}
	return p.leader, p.leader.CheckEpoch(believed)
}

func (p *Partition) propose() {
	if p.leader.Propose(p.set.latest.Load().state, p.id) {
		p.set.cfg.Host.News()
	}
}

func (p *Partition) tick(state *meta.State, now time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.stalled {
		p.stalled = false
		p.tell(true)
	}
	if p.leader == nil || len(p.assigned.Replicas) == 1 {
		return
	}
	before := p.leader.HighWatermark()
	p.leader.Tick(state, p.log.EndOffset(), p.set.cfg.Settings.Replication.MaxLag, now)
	p.propose()
	p.release(true)
	if p.leader.HighWatermark() > before || p.leader.CheckReachable() != nil {
		p.wake()
	}
}

func (p *Partition) report(r *controller.Report) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.made && !p.assigned.Created.Has(r.Broker) {
		r.Created = append(r.Created, p.id)
	}
	finding := controller.Finding{PartitionID: p.id, In: p.assigned.Epoch}
	switch known := p.assigned.Offline.Has(r.Broker); {
	case p.failure != nil && !known:
		r.Offline = append(r.Offline, finding)
	case p.offline == nil && known:
		r.Online = append(r.Online, finding)
	}
	if p.leader != nil && p.leader.Proposal() != nil {
		r.Proposals = append(r.Proposals, *p.leader.Proposal())
	}
}

// open recovers the log and takes up its role.
func (p *Partition) open() error {
	f := p.set.folders
	l, err := log.Open(log.Options{
		FS: f.fs, Dir: f.path(p.name), TopicID: p.id.Topic, Config: p.logConfig(), Logger: p.set.cfg.Logger,
	}, p.set.cfg.Host.Now())
	if err != nil {
		return err
	}
	p.writeMu.Lock()
	defer p.writeMu.Unlock()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.log, p.offline, p.failure = l, nil, nil
	p.assume()
	return nil
}

func (p *Partition) logConfig() log.Config {
	c, t := log.DefaultConfig(), p.config
	c.SegmentBytes, c.SegmentAge, c.LogAppendTime = t.SegmentBytes, t.SegmentAge, t.LogAppendTime
	c.Delete, c.RetentionAge, c.RetentionBytes = t.Delete, t.Retention, t.RetentionBytes
	c.Compact, c.TombstoneRetention = t.Compact, t.TombstoneRetention
	c.MinCompactionLag, c.MinDirtyRatio = t.MinCompactionLag, t.MinDirtyRatio
	c.ProducerExpiry, c.NoFsync = p.set.cfg.Settings.ProducerExpiry, p.set.cfg.NoFsync
	return c
}

// Err returns why the partition is offline, or nil.
func (p *Partition) Err() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.offline
}

// takeOffline stops serving a partition whose storage has failed. One that has been
// open keeps its first reason; one that is still being tried takes the latest.
func (p *Partition) takeOffline(cause error) {
	reason := errcode.Errorf(kerr.KafkaStorageError, "partition %s is offline: %w", p.name, cause)
	p.mu.Lock()
	news := p.offline == nil || p.log == nil && p.offline.Error() != reason.Error()
	if news {
		p.offline, p.failure = reason, cause
		p.resign()
	}
	p.mu.Unlock()
	if news {
		p.logger.Error("partition is offline", "error", cause)
		p.set.cfg.Host.News()
	}
}

// close fails every request with reason, from now on and parked, and closes the log.
func (p *Partition) close(reason error) error {
	p.mu.Lock()
	p.offline, p.failure = reason, nil
	p.resign()
	p.mu.Unlock()

	if p.log == nil {
		return nil
	}
	if err := p.log.Close(); err != nil {
		return fmt.Errorf("close partition %s: %w", p.name, err)
	}
	return nil
}
