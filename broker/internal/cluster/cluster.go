// Package cluster keeps the metadata in hashicorp/raft. It owns raft's files
// and goroutines, and publishes each [meta.State] that the log produces.
//
// Of the broker's packages it imports only meta.
package cluster

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"

	"github.com/logchute/logchute/broker/internal/meta"
)

const (
	// snapshotAfter bounds the entries that a start replays.
	snapshotAfter = 512
	keptSnapshots = 2
	// enqueueTimeout bounds the wait for raft to accept an entry.
	enqueueTimeout = 10 * time.Second
)

// ErrNoMetadata reports that [Config.Dir] holds no raft state and that Open
// was not allowed to begin a new cluster.
var ErrNoMetadata = errors.New("no metadata")

// Config says where a node keeps its copy of the metadata.
type Config struct {
	Dir  string
	Node meta.NodeID
	// Bootstrap lets an empty Dir become a new cluster whose sole voter is Node.
	Bootstrap bool
	Logger    *slog.Logger
}

// Cluster is one node's membership of the raft group. It is safe for concurrent use.
type Cluster struct {
	raft  *raft.Raft
	fsm   *fsm
	store *raftboltdb.BoltStore
	terms *termStore
}

// Open joins the raft group, and returns once this node leads it and has
// applied its whole log.
func Open(ctx context.Context, cfg Config) (*Cluster, error) {
	c := &Cluster{fsm: newFSM()}
	err := c.start(cfg)
	if err == nil {
		err = c.lead(ctx)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("metadata in %s: %w", cfg.Dir, err), c.stop())
	}
	return c, nil
}

func (c *Cluster) start(cfg Config) (err error) {
	// Both bolt and raft panic on a file that they cannot read or write.
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("%v; check the disk's free space, or restore the folder from a backup", p)
		}
	}()
	if err := os.MkdirAll(cfg.Dir, 0o755); err != nil {
		return err
	}
	if c.store, err = raftboltdb.NewBoltStore(filepath.Join(cfg.Dir, "raft.db")); err != nil {
		return fmt.Errorf("open raft.db: %w", err)
	}

	conf := raft.DefaultConfig()
	conf.LocalID = raft.ServerID(strconv.Itoa(int(cfg.Node)))
	conf.Logger = newRaftLogger(cfg.Logger)
	conf.SnapshotThreshold = snapshotAfter
	conf.TrailingLogs = snapshotAfter
	conf.NoLegacyTelemetry = true
	snapshots, err := raft.NewFileSnapshotStoreWithLogger(cfg.Dir, keptSnapshots, conf.Logger)
	if err != nil {
		return err
	}
	// A sole voter sends nothing, so it needs no port. The address that raft
	// stores is the node id, which stays true wherever the node comes to listen.
	addr, transport := raft.NewInmemTransport(raft.ServerAddress(conf.LocalID))

	if err := c.bootstrap(cfg, snapshots, raft.Server{ID: conf.LocalID, Address: addr}); err != nil {
		return err
	}
	c.terms = &termStore{StableStore: c.store, logger: cfg.Logger, stopped: make(chan struct{})}
	c.raft, err = raft.NewRaft(conf, c.fsm, c.store, c.terms, snapshots, transport)
	c.terms.running.Store(true)
	return errors.Join(err, c.fsm.failure())
}

// bootstrap writes the first entry of a new cluster's log. It stands in for
// raft.BootstrapCluster, which stores the term and the entry in two steps and
// leaves a node that can never lead if it crashes between them.
func (c *Cluster) bootstrap(cfg Config, snapshots raft.SnapshotStore, self raft.Server) error {
	switch exists, err := raft.HasExistingState(c.store, c.store, snapshots); {
	case err != nil || exists:
		return err
	case !cfg.Bootstrap:
		return ErrNoMetadata
	}
	// Bolt syncs its file but not the names that lead to it.
	if err := errors.Join(syncDir(cfg.Dir), syncDir(filepath.Dir(cfg.Dir))); err != nil {
		return err
	}
	return c.store.StoreLog(&raft.Log{
		Index: 1,
		Term:  1,
		Type:  raft.LogConfiguration,
		Data:  raft.EncodeConfiguration(raft.Configuration{Servers: []raft.Server{self}}),
	})
}

func syncDir(dir string) error {
	f, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}

// lead makes the sole voter elect itself now rather than after a heartbeat
// timeout. Lowering that timeout by any amount makes a follower check at once
// whether it has heard from a leader; the timeouts stay fit for a network.
func (c *Cluster) lead(ctx context.Context) error {
	timeouts := c.raft.ReloadableConfig()
	timeouts.HeartbeatTimeout -= time.Millisecond
	if err := c.raft.ReloadConfig(timeouts); err != nil {
		return err
	}
	for c.raft.State() != raft.Leader {
		select {
		case <-c.raft.LeaderCh():
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	if err := c.raft.Barrier(enqueueTimeout).Error(); err != nil {
		return err
	}
	return c.fsm.failure()
}

// State returns the metadata as of the last applied entry.
func (c *Cluster) State() *meta.State { return c.fsm.state.Load() }

// Propose commits cmd and applies it. [meta.ErrStale] means that it had no
// effect; after any other error the outcome is unknown.
func (c *Cluster) Propose(cmd meta.Command) error {
	data, err := cmd.Encode()
	if err != nil {
		return err
	}
	future := c.raft.ApplyLog(raft.Log{Data: data, Extensions: checksum(data)}, enqueueTimeout)
	if err := future.Error(); err != nil {
		return fmt.Errorf("write to the metadata log: %w", err)
	}
	err, _ = future.Response().(error)
	return err
}

// Close leaves the raft group and closes its files.
func (c *Cluster) Close() error {
	// Raft looks at its log only every few minutes, which a process that always
	// exits sooner would never see.
	var err error
	if c.fsm.sinceSnapshot.Load() >= snapshotAfter {
		if err = c.raft.Snapshot().Error(); errors.Is(err, raft.ErrNothingNewToSnapshot) {
			err = nil
		}
	}
	return errors.Join(err, c.stop())
}

func (c *Cluster) stop() error {
	var err error
	if c.raft != nil {
		shutdown := c.raft.Shutdown()
		close(c.terms.stopped)
		err = shutdown.Error()
	}
	if c.store != nil {
		err = errors.Join(err, c.store.Close())
	}
	return err
}
