// Package node drives one broker's state machines, and owns their I/O and
// timers: it commits the controller's decisions, keeps the partitions' folders
// and logs in line with the metadata, syncs them, and cleans them.
//
// It may import any of the broker's packages but kafka.
//
// Locks are taken in this order: Node.producerIDs, Node.control, Partition.mu.
package node

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/logchute/logchute/broker/internal/batch"
	"github.com/logchute/logchute/broker/internal/cluster"
	"github.com/logchute/logchute/broker/internal/controller"
	"github.com/logchute/logchute/broker/internal/datadir"
	"github.com/logchute/logchute/broker/internal/errcode"
	"github.com/logchute/logchute/broker/internal/meta"
	"github.com/logchute/logchute/broker/internal/settings"
	"github.com/logchute/logchute/broker/internal/vfs"
)

// retryInterval is the wait before another try at what a full disk refused.
const retryInterval = time.Second

// Config describes a node.
type Config struct {
	// Dir is the data directory, which the caller has locked.
	Dir string
	// FS holds the partitions' folders. The metadata is always on the real disk.
	FS vfs.FS
	// Host and Port are where clients are told to dial.
	Host     string
	Port     int32
	Settings *settings.Broker
	NoFsync  bool
	// KeepAll turns retention and compaction off.
	KeepAll bool
	Logger  *slog.Logger
}

// Node is one broker's metadata and partitions. It is safe for concurrent use.
type Node struct {
	id       meta.NodeID
	settings *settings.Broker
	logger   *slog.Logger
	cluster  *cluster.Cluster
	folders  folders
	noFsync  bool
	keepAll  bool
	// syncSlots bounds the fsyncs in progress, each of which occupies a thread.
	syncSlots chan struct{}

	view atomic.Pointer[view]

	// control serialises changes to the metadata and to the set of partitions.
	control   sync.Mutex
	deleted   []*meta.Topic // not yet announced
	onDeleted []func(*meta.Topic)

	producerIDs struct {
		sync.Mutex
		next, end batch.ProducerID
	}

	retry  chan struct{}
	cancel context.CancelFunc
	wg     sync.WaitGroup
}

// view is the metadata together with the partitions opened for it, so that a
// client is never told of a partition that is not ready. It is immutable.
type view struct {
	state      *meta.State
	partitions map[meta.UUID][]*Partition
}

// Open loads the metadata, registers a new life of this broker, and recovers
// every partition. One that cannot be recovered is offline, and no error.
func Open(ctx context.Context, cfg Config) (*Node, error) {
	n := &Node{
		settings:  cfg.Settings,
		logger:    cfg.Logger,
		folders:   folders{fs: cfg.FS, dir: cfg.Dir},
		retry:     make(chan struct{}, 1),
		noFsync:   cfg.NoFsync,
		keepAll:   cfg.KeepAll,
		syncSlots: make(chan struct{}, diskParallelism),
	}
	n.view.Store(&view{state: &meta.State{}})

	found, err := n.folders.list()
	if err == nil && len(found) == 0 {
		err = n.folders.anchor()
	}
	if err != nil {
		return nil, fmt.Errorf("data directory %s: %w", cfg.Dir, err)
	}
	identity, err := datadir.Identify(cfg.Dir)
	if err != nil {
		return nil, err
	}
	n.id = identity.Node
	n.cluster, err = cluster.Open(ctx, cluster.Config{
		Dir: datadir.RaftDir(cfg.Dir), Node: n.id, Bootstrap: len(found) == 0, Logger: cfg.Logger,
	})
	if errors.Is(err, cluster.ErrNoMetadata) {
		return nil, fmt.Errorf("%w, yet %s holds partitions such as %s; restore the metadata from a backup, or move them elsewhere to start empty",
			err, cfg.Dir, found[0])
	}
	if err != nil {
		return nil, err
	}

	background, cancel := context.WithCancel(context.Background())
	n.cancel = cancel
	self := meta.Broker{ID: n.id, Directory: identity.Directory, Host: cfg.Host, Port: cfg.Port}
	_, err = n.change(ctx, false, func(s *meta.State) (meta.Command, error) {
		return controller.Register(s, identity.Cluster, self)
	})
	if err != nil {
		return nil, errors.Join(fmt.Errorf("data directory %s: %w", cfg.Dir, err), n.Close())
	}
	n.warnOfStrays()
	n.wg.Go(func() { n.retryLoop(background) })
	n.startCleaning(background)
	return n, nil
}

// Close syncs and closes every log, and the metadata. Calls that change the
// metadata must have returned.
func (n *Node) Close() error {
	n.cancel()
	n.wg.Wait()
	var all []*Partition
	for _, partitions := range n.view.Load().partitions {
		all = append(all, partitions...)
	}
	errs := make([]error, len(all))
	inParallel(len(all), func(i int) {
		errs[i] = all[i].close(errcode.Errorf(kerr.NotLeaderForPartition, "the broker is stopping"))
	})
	return errors.Join(errors.Join(errs...), n.cluster.Close())
}

// ID is this broker's id.
func (n *Node) ID() meta.NodeID { return n.id }

// Settings returns the broker's settings.
func (n *Node) Settings() *settings.Broker { return n.settings }

// Metadata returns the metadata that this node has acted on.
func (n *Node) Metadata() *meta.State { return n.view.Load().state }

// Partition returns a partition that is online. Errors carry Kafka's codes.
func (n *Node) Partition(topic string, index int32) (*Partition, error) {
	v := n.view.Load()
	t, err := controller.Topic(v.state, topic)
	if err != nil {
		return nil, err
	}
	return v.partition(t, index)
}

// PartitionByID is [Node.Partition] for a topic's id.
func (n *Node) PartitionByID(topic meta.UUID, index int32) (*Partition, error) {
	v := n.view.Load()
	t, err := controller.TopicByID(v.state, topic)
	if err != nil {
		return nil, err
	}
	return v.partition(t, index)
}

func (v *view) partition(t *meta.Topic, index int32) (*Partition, error) {
	if index < 0 || int(index) >= len(t.Partitions) {
		return nil, errcode.Errorf(kerr.UnknownTopicOrPartition, "topic %s has partitions 0 to %d, not %d", t.Name, len(t.Partitions)-1, index)
	}
	p := v.partitions[t.ID][index]
	if err := p.Err(); err != nil {
		return nil, err
	}
	return p, nil
}
