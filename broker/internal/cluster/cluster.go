// Package cluster is a node's part in its cluster. It finds the other nodes with
// hashicorp/serf, keeps the metadata in hashicorp/raft, and owns the port on which
// nodes talk. It decides nothing: the raft leader runs the controller for that.
//
// Of the broker's packages it imports only meta, controller, timing and vfs, and
// of the project's internal/keys.
package cluster

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"

	"github.com/logchute/logchute/broker/internal/meta"
)

const (
	// snapshotAfter bounds the entries that a start replays.
	snapshotAfter = 512
	keptSnapshots = 2
	// snapshotPatience bounds a close's wait for one. Raft starts none while it is
	// waiting for space to store a term.
	snapshotPatience = 2 * time.Second
	// raftTimeout bounds the wait for raft to accept an entry, and for a peer to answer.
	raftTimeout = 10 * time.Second
	// electionTimeout is half of raft's own. An election that was not needed moves
	// no partition, while one that is late holds up every failover.
	electionTimeout = 500 * time.Millisecond
)

// ErrNoMetadata reports that [Config.Dir] holds no raft state though it should.
var ErrNoMetadata = errors.New("no metadata")

// Config describes a node.
type Config struct {
	// Dir holds its copy of the metadata.
	Dir       string
	Node      meta.NodeID
	Directory meta.UUID
	// Cluster is zero until the node has joined one.
	Cluster meta.UUID
	// New allows Dir to be empty.
	New bool
	// Network is nil for a node that stands alone.
	Network *Network
	Logger  *slog.Logger
}

// Cluster is one node's membership of its cluster. It is safe for concurrent use.
type Cluster struct {
	cfg   Config
	raft  *raft.Raft
	fsm   *fsm
	store *raftboltdb.BoltStore
	terms *termStore

	gossip     *gossip
	complaints *complaints
	inboxes    [purposes]*inbox
	transport  *raft.NetworkTransport
	caller     *http.Transport
	calls      atomic.Uint32
	started    chan struct{} // closed once raft is set

	cancel context.CancelFunc
	wg     sync.WaitGroup
}

// Open starts gossip and raft. A new node first waits until it has found a cluster
// to join, or enough nodes to found one. Open does not wait for a leader.
func Open(ctx context.Context, cfg Config) (*Cluster, error) {
	c := &Cluster{cfg: cfg, fsm: newFSM(), started: make(chan struct{})}
	c.caller = c.newCaller()
	c.complaints = &complaints{logger: cfg.Logger, last: map[string]time.Time{}}
	for i := range c.inboxes {
		c.inboxes[i] = &inbox{conns: make(chan net.Conn), closed: make(chan struct{}), addr: directoryAddr(cfg.Directory)}
	}
	var background context.Context
	background, c.cancel = context.WithCancel(context.Background())
	if err := c.start(ctx, background); err != nil {
		return nil, errors.Join(err, c.stop())
	}
	return c, nil
}

func (c *Cluster) start(ctx, background context.Context) error {
	var snapshots raft.SnapshotStore
	var formed bool
	logger := newRaftLogger(c.cfg.Logger)
	err := c.stored(func() (err error) {
		if err := os.MkdirAll(c.cfg.Dir, 0o700); err != nil {
			return err
		}
		// The metadata has hashes of passwords, and an earlier release left it open to all.
		if err := os.Chmod(c.cfg.Dir, 0o700); err != nil {
			c.cfg.Logger.Warn("other accounts may be able to read the metadata", "error", err)
		}
		if c.store, err = raftboltdb.NewBoltStore(filepath.Join(c.cfg.Dir, "raft.db")); err != nil {
			return fmt.Errorf("open raft.db: %w", err)
		}
		if snapshots, err = raft.NewFileSnapshotStoreWithLogger(c.cfg.Dir, keptSnapshots, logger); err != nil {
			return err
		}
		if formed, err = raft.HasExistingState(c.store, c.store, snapshots); err != nil || formed {
			return err
		}
		if !c.cfg.New {
			return ErrNoMetadata
		}
		// Bolt syncs its file but not the names that lead to it.
		return errors.Join(syncDir(c.cfg.Dir), syncDir(filepath.Dir(c.cfg.Dir)))
	})
	if err != nil {
		return err
	}

	found := !formed
	if network := c.cfg.Network; network != nil {
		if c.gossip, err = startGossip(c.cfg, formed, c.complaints); err != nil {
			return err
		}
		if network.Keys != nil {
			c.wg.Go(func() { c.watchExpiry(background) })
		}
		c.wg.Go(func() { c.acceptPeers(background, network.Listener) })
		book := addressBook(filepath.Join(c.cfg.Dir, "peers.txt"))
		for _, addr := range slices.Compact(slices.Sorted(slices.Values(append(book.read(), network.Join...)))) {
			c.wg.Go(func() { c.gossip.keepJoining(background, addr) })
		}
		c.wg.Go(func() { book.keep(background, c.gossip) })
		if !formed {
			if found, err = c.gossip.meet(ctx, network.Expect); err != nil {
				return err
			}
		}
	}
	err = c.stored(func() error {
		if found {
			if err := c.bootstrap(); err != nil {
				return err
			}
		}
		return c.startRaft(background, snapshots, logger)
	})
	if err == nil && found && c.gossip != nil {
		c.gossip.tag(map[string]string{"formed": "1"})
	}
	return err
}

// stored runs a step that reads or writes the metadata's files.
func (c *Cluster) stored(step func() error) (err error) {
	defer func() {
		// Both bolt and raft panic on a file that they cannot read or write.
		if p := recover(); p != nil {
			err = fmt.Errorf("%v; check the disk's free space, or restore the folder from a backup", p)
		}
		if err != nil {
			err = fmt.Errorf("metadata in %s: %w", c.cfg.Dir, err)
		}
	}()
	return step()
}

func (c *Cluster) startRaft(background context.Context, snapshots raft.SnapshotStore, logger hclog.Logger) (err error) {
	conf := raft.DefaultConfig()
	conf.LocalID = raft.ServerID(c.cfg.Directory.String())
	conf.Logger, conf.NoLegacyTelemetry = logger, true
	conf.SnapshotThreshold, conf.TrailingLogs = snapshotAfter, snapshotAfter
	conf.HeartbeatTimeout, conf.ElectionTimeout, conf.LeaderLeaseTimeout = electionTimeout+time.Millisecond, electionTimeout+time.Millisecond, electionTimeout
	conf.ShutdownOnRemove = false
	c.transport = raft.NewNetworkTransportWithLogger(raftLayer{c.inboxes[forRaft], c, background}, 2, raftTimeout, hclog.NewNullLogger())

	c.terms = &termStore{StableStore: c.store, logger: c.cfg.Logger, stopped: make(chan struct{})}
	c.raft, err = raft.NewRaft(conf, c.fsm, c.store, c.terms, snapshots, c.transport)
	c.terms.running.Store(true)
	if err = errors.Join(err, c.fsm.failure()); err != nil {
		return err
	}
	close(c.started)

	seats := c.Seats()
	if c.cfg.Network == nil && (len(seats) != 1 || seats[0].Directory != c.cfg.Directory) {
		return errors.New("this node is one of a cluster; start it with --serf and --raft, or reach the cluster with --brokers")
	}
	if len(seats) != 1 {
		return nil
	}
	// Lowering this timeout by any amount makes a follower check at once whether it
	// has heard from a leader, so that a sole voter elects itself without a wait.
	timeouts := c.raft.ReloadableConfig()
	timeouts.HeartbeatTimeout = electionTimeout
	return c.raft.ReloadConfig(timeouts)
}

// bootstrap writes the first entry of a new cluster's log. It stands in for
// raft.BootstrapCluster, which stores the term and the entry in two steps and
// leaves a node that can never lead if it crashes between them.
func (c *Cluster) bootstrap() error {
	id := c.cfg.Directory.String()
	self := raft.Server{ID: raft.ServerID(id), Address: raft.ServerAddress(id)}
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

// State returns the metadata as of the last applied entry.
func (c *Cluster) State() *meta.State { return c.fsm.states.Latest() }

// States tells of each new State.
func (c *Cluster) States() *News { return c.fsm.states }

// Broken is closed if the metadata turns out to be unreadable. [Cluster.Err] says why.
func (c *Cluster) Broken() <-chan struct{} { return c.fsm.broken }

// Err is nil until the cluster is [Cluster.Broken].
func (c *Cluster) Err() error { return c.stored(c.fsm.failure) }

// Addrs returns where other nodes reach this one, and where they gossip with it.
// Both are empty for one that stands alone.
func (c *Cluster) Addrs() (peer, gossip string) {
	if c.gossip == nil {
		return "", ""
	}
	return c.gossip.serf.LocalMember().Tags["peer"], c.gossip.addr()
}

// Joined tells gossip which cluster this new node has become part of.
func (c *Cluster) Joined(id meta.UUID) {
	if c.gossip != nil {
		c.gossip.cluster.Store(&id)
		c.gossip.tag(map[string]string{"formed": "1", "cluster": id.String()})
	}
}

// Suspected reports whether gossip has given up on a node.
func (c *Cluster) Suspected(directory meta.UUID) bool {
	if c.gossip == nil {
		return false
	}
	m, known := c.gossip.find(directory)
	return known && !m.alive
}

// Propose commits cmd and applies it. [meta.ErrStale] means that it had no
// effect; after any other error the outcome is unknown.
func (c *Cluster) Propose(cmd meta.Command) error {
	data, err := cmd.Encode()
	if err != nil {
		return err
	}
	future := c.raft.ApplyLog(raft.Log{Data: data, Extensions: checksum(data)}, raftTimeout)
	if err := future.Error(); err != nil {
		return fmt.Errorf("write to the metadata log: %w", err)
	}
	err, _ = future.Response().(error)
	return err
}

// Close stops taking part, and closes the files. The node stays a member.
func (c *Cluster) Close() error {
	// Raft looks at its log only every few minutes, which a process that always
	// exits sooner would never see.
	if c.fsm.sinceSnapshot.Load() >= snapshotAfter {
		over := make(chan struct{})
		c.wg.Go(func() {
			defer close(over)
			_ = c.raft.Snapshot().Error() // Raft logs a failure, which costs only a longer replay.
		})
		select {
		case <-over:
		case <-time.After(snapshotPatience):
		}
	}
	return c.stop()
}

func (c *Cluster) stop() error {
	var errs []error
	c.cancel()
	if c.cfg.Network != nil {
		errs = append(errs, c.cfg.Network.Listener.Close())
	}
	if c.raft != nil {
		shutdown := c.raft.Shutdown()
		close(c.terms.stopped)
		errs = append(errs, shutdown.Error())
	}
	if c.transport != nil {
		c.transport.CloseStreams()
		errs = append(errs, c.transport.Close())
	}
	for _, in := range c.inboxes {
		in.Close()
	}
	c.caller.CloseIdleConnections()
	c.wg.Wait()
	if c.gossip != nil {
		errs = append(errs, c.gossip.serf.Shutdown())
	}
	if c.store != nil {
		errs = append(errs, c.store.Close())
	}
	return errors.Join(errs...)
}
