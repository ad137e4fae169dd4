// Package node is one running broker. It owns the goroutines, timers and
// connections that drive the state machines and the replicas: it registers with the
// controller, acts on the metadata, replicates, and is the controller when elected.
//
// It may import any of the broker's packages but coordinator and kafka.
package node

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/logchute/logchute/broker/internal/batch"
	"github.com/logchute/logchute/broker/internal/cluster"
	"github.com/logchute/logchute/broker/internal/datadir"
	"github.com/logchute/logchute/broker/internal/meta"
	"github.com/logchute/logchute/broker/internal/partition"
	"github.com/logchute/logchute/broker/internal/settings"
	"github.com/logchute/logchute/broker/internal/vfs"
)

// ErrRemoved is why a node ends once it has been removed from its cluster.
var ErrRemoved = errors.New("this broker has been removed from the cluster")

// Config describes a node.
type Config struct {
	// Dir is the data directory, which the caller has locked.
	Dir string
	// FS holds the partitions' folders. The metadata is always on the real disk.
	FS vfs.FS
	// ID is zero to take the directory's.
	ID   meta.NodeID
	Rack string
	// Host and Port are where clients are told to dial.
	Host string
	Port int32
	// Network is nil for a node that stands alone. Open takes over its listener.
	Network  *cluster.Network
	Settings *settings.Broker
	NoFsync  bool
	// KeepAll turns retention and compaction off.
	KeepAll bool
	Logger  *slog.Logger
}

// Node is one broker's metadata and partitions. It is safe for concurrent use.
type Node struct {
	cfg      Config
	identity datadir.Identity
	life     meta.BrokerEpoch // zero until it has registered
	logger   *slog.Logger

	cluster    *cluster.Cluster
	partitions *partition.Set
	// applied is the metadata that the partitions have acted on.
	applied *cluster.News
	// inService is closed once the partitions and the metadata first agree.
	inService chan struct{}
	// term is set while this node is the controller.
	term atomic.Pointer[term]

	ready, stopping atomic.Bool
	beat, news      nudge
	// syncSlots bounds the fsyncs in progress, each of which occupies a thread.
	syncSlots chan struct{}
	syncs     sync.WaitGroup

	listeners struct {
		sync.Mutex
		all []func(old, now *meta.State)
	}
	producerIDs struct {
		sync.Mutex
		next, end batch.ProducerID
	}

	// running ends, with the cause, when the node closes or can go on no longer.
	running context.Context
	end     context.CancelCauseFunc
	wg      sync.WaitGroup
}

// Open registers a new life of this broker, recovers its partitions, and returns
// once it is in service. In a cluster that takes a majority of the voters. A
// partition that cannot be recovered is offline, and no error.
func Open(ctx context.Context, cfg Config) (*Node, error) {
	n := &Node{
		cfg: cfg, logger: cfg.Logger, applied: cluster.NewNews(&meta.State{}), inService: make(chan struct{}),
		beat: newNudge(), news: newNudge(), syncSlots: make(chan struct{}, diskParallelism),
	}
	if err := n.load(ctx); err != nil {
		return nil, err
	}
	n.running, n.end = context.WithCancelCause(context.Background())
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(n.running, func() { cancel(n.Err()) })()
	if err := n.join(ctx); err != nil {
		return nil, errors.Join(fmt.Errorf("data directory %s: %w", cfg.Dir, err), n.Close())
	}
	return n, nil
}

// load reads the data directory, and starts to take part in the cluster.
func (n *Node) load(ctx context.Context) (err error) {
	cfg := n.cfg
	var found []string
	if n.identity, err = datadir.Identify(cfg.Dir, cfg.ID); err == nil {
		n.partitions, found, err = partition.NewSet(partition.Config{
			Node: n.identity.Node, Host: host{n}, FS: cfg.FS, Dir: cfg.Dir, Settings: cfg.Settings, NoFsync: cfg.NoFsync, Logger: cfg.Logger,
		})
	}
	if err != nil {
		if cfg.Network != nil {
			cfg.Network.Listener.Close()
		}
		return err
	}
	n.cluster, err = cluster.Open(ctx, cluster.Config{
		Dir: datadir.RaftDir(cfg.Dir), Node: n.identity.Node, Directory: n.identity.Directory, Cluster: n.identity.Cluster,
		New: n.identity.Cluster.IsZero() && len(found) == 0, Network: cfg.Network, Logger: cfg.Logger,
	})
	if errors.Is(err, cluster.ErrNoMetadata) {
		return fmt.Errorf("%w, yet %s has been used; restore the metadata from a backup, or start on an empty directory", err, cfg.Dir)
	}
	return err
}

// Done is closed when the node can go on no longer, and should be closed.
func (n *Node) Done() <-chan struct{} { return n.running.Done() }

// Err says why the node is done.
func (n *Node) Err() error { return context.Cause(n.running) }

// Close syncs and closes every log, and the metadata. Calls that change the
// metadata must have returned.
func (n *Node) Close() error {
	n.end(nil)
	n.wg.Wait()
	err := n.partitions.Close()
	n.syncs.Wait()
	if err == nil && n.ready.Load() {
		err = datadir.MarkSynced(n.cfg.Dir)
	}
	return errors.Join(err, n.cluster.Close())
}

// ID is this broker's id.
func (n *Node) ID() meta.NodeID { return n.identity.Node }

// Settings returns the broker's settings.
func (n *Node) Settings() *settings.Broker { return n.cfg.Settings }

// Cluster returns the node's membership of its cluster.
func (n *Node) Cluster() *cluster.Cluster { return n.cluster }

// Metadata returns the metadata that this node has acted on.
func (n *Node) Metadata() *meta.State { return n.partitions.Metadata() }

// Partition returns a replica that is online. Errors carry Kafka's codes.
func (n *Node) Partition(topic string, index int32) (*partition.Partition, error) {
	return n.partitions.Partition(topic, index)
}

// PartitionByID is [Node.Partition] for a topic's id.
func (n *Node) PartitionByID(topic meta.UUID, index int32) (*partition.Partition, error) {
	return n.partitions.PartitionByID(topic, index)
}

// OnChange has fn called each time that [Node.Metadata] changes from now on, before
// the request that changed it is answered. Later changes wait for it.
func (n *Node) OnChange(fn func(old, now *meta.State)) {
	n.listeners.Lock()
	defer n.listeners.Unlock()
	n.listeners.all = append(n.listeners.all, fn)
}
