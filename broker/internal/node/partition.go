package node

import (
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/logchute/logchute/broker/internal/errcode"
	"github.com/logchute/logchute/broker/internal/log"
	"github.com/logchute/logchute/broker/internal/meta"
	"github.com/logchute/logchute/broker/internal/replica"
	"github.com/logchute/logchute/broker/internal/settings"
)

// Partition is this broker's replica of a partition. It is safe for concurrent
// use, and its errors carry Kafka's codes.
type Partition struct {
	node   *Node
	id     meta.PartitionID
	name   string // its folder's
	logger *slog.Logger

	// unopened is set until opening has succeeded or been given up. It is guarded
	// by Node.control.
	unopened bool
	// log is set before the partition first goes online, and never changes.
	log *log.Log
	// background counts the syncLoop that close must wait for. It is
	// added to under mu, while the partition is online.
	background sync.WaitGroup

	mu         sync.Mutex // never held across I/O
	offline    error      // nil while online
	assigned   meta.Partition
	config     settings.Topic
	leader     *replica.Leader
	syncing    bool // a goroutine is running syncLoop
	unsynced   bool // there have been appends since its last fsync began
	complained time.Time
	watchers   map[chan struct{}]struct{}
}

func (n *Node) newPartition(t *meta.Topic, index int32) *Partition {
	name := log.DirName(t.Name, index)
	return &Partition{
		node:     n,
		id:       meta.PartitionID{Topic: t.ID, Index: index},
		name:     name,
		logger:   n.logger.With("partition", name),
		unopened: true,
		offline:  errcode.Errorf(kerr.NotLeaderForPartition, "partition %s is not open yet", name),
		watchers: map[chan struct{}]struct{}{},
	}
}

// update takes the partition's metadata and its topic's configs.
func (p *Partition) update(assigned meta.Partition, config settings.Topic) {
	p.mu.Lock()
	p.assigned, p.config = assigned, config
	online := p.offline == nil
	if online && p.leader.Update(assigned, config.MinISR) {
		p.wake()
	}
	p.mu.Unlock()
	if online {
		p.log.SetConfig(p.logConfig(config))
	}
}

// open recovers the log and starts to lead. The caller holds Node.control.
func (p *Partition) open(f folders) error {
	l, err := log.Open(log.Options{
		FS: f.fs, Dir: f.path(p.name), TopicID: p.id.Topic, Config: p.logConfig(p.config), Logger: p.node.logger,
	}, time.Now())
	if err != nil {
		return err
	}
	leader := replica.NewLeader(p.assigned, p.config.MinISR, l.StartOffset())
	leader.Durable(p.node.id, l.SyncedOffset())

	p.mu.Lock()
	defer p.mu.Unlock()
	p.log, p.leader, p.offline = l, leader, nil
	return nil
}

func (p *Partition) logConfig(t settings.Topic) log.Config {
	c := log.DefaultConfig()
	c.SegmentBytes, c.SegmentAge, c.LogAppendTime = t.SegmentBytes, t.SegmentAge, t.LogAppendTime
	c.Delete, c.RetentionAge, c.RetentionBytes = t.Delete, t.Retention, t.RetentionBytes
	c.Compact, c.TombstoneRetention = t.Compact, t.TombstoneRetention
	c.MinCompactionLag, c.MinDirtyRatio = t.MinCompactionLag, t.MinDirtyRatio
	c.ProducerExpiry, c.NoFsync = p.node.settings.ProducerExpiry, p.node.noFsync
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
		p.offline = reason
		p.wake()
	}
	p.mu.Unlock()
	if news {
		p.logger.Error("partition is offline", "error", cause)
	}
}

// close fails every request with reason, from now on and parked, and closes the log.
func (p *Partition) close(reason error) error {
	p.mu.Lock()
	p.offline = reason
	p.wake()
	p.mu.Unlock()

	p.background.Wait()
	if p.log == nil {
		return nil
	}
	if err := p.log.Close(); err != nil {
		return fmt.Errorf("close partition %s: %w", p.name, err)
	}
	return nil
}
