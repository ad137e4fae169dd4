// Package broker runs a Logchute broker: a partitioned, replicated log that
// speaks the Kafka protocol.
//
// It checks a [Config] and assembles the packages under internal. It imports
// nothing from the connect runtime, which reaches it as any Kafka client does.
package broker

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"sync"

	"github.com/logchute/logchute/broker/internal/auth"
	"github.com/logchute/logchute/broker/internal/coordinator"
	"github.com/logchute/logchute/broker/internal/datadir"
	"github.com/logchute/logchute/broker/internal/kafka"
	"github.com/logchute/logchute/broker/internal/meta"
	"github.com/logchute/logchute/broker/internal/node"
	"github.com/logchute/logchute/broker/internal/vfs"
)

// LockedError reports that another process holds a data directory.
type LockedError struct {
	Dir string
	// PID is the holder's process id.
	PID int
	// Addr is where the holder can be dialled. It is empty while the holder is
	// starting or stopping.
	Addr string
}

func (e *LockedError) Error() string {
	holder := "another process"
	if e.PID != 0 {
		holder = "process " + strconv.Itoa(e.PID)
	}
	if e.Addr != "" {
		holder += ", which serves " + e.Addr
	}
	return fmt.Sprintf("data directory %s is in use by %s; stop it, or choose another with --data-dir", e.Dir, holder)
}

// Broker is a running broker. It is safe for concurrent use.
type Broker struct {
	addr        string
	advertised  string
	node        *node.Node
	server      *kafka.Server
	credentials Credentials
	// stops undo the steps of starting, and run last first.
	stops    []func() error
	stopOnce sync.Once
	stopErr  error
}

// Start opens the data directory, recovers its logs, and returns once the
// broker serves. In a cluster it waits for a majority of the voting nodes. The
// context bounds start-up only.
//
// A mistake in cfg wraps [ErrConfig], and is found before anything is created
// or bound. A directory that is in use gives a [*LockedError].
func Start(ctx context.Context, cfg Config) (*Broker, error) {
	return start(ctx, cfg, vfs.OS{})
}

// start is [Start] with the partitions' folders on fsys.
func start(ctx context.Context, cfg Config, fsys vfs.FS) (*Broker, error) {
	p, err := cfg.check(ctx)
	if err != nil {
		return nil, err
	}
	b := &Broker{}
	if err := b.open(ctx, p, fsys); err != nil {
		return nil, errors.Join(err, b.Close())
	}
	return b, nil
}

func (b *Broker) open(ctx context.Context, p plan, fsys vfs.FS) error {
	// The lock comes before the port: a second start with the same flags is told
	// who has its directory, which says more than that the port is taken.
	lock, err := datadir.Acquire(p.DataDir)
	if held, ok := errors.AsType[*datadir.HeldError](err); ok {
		return &LockedError{Dir: p.DataDir, PID: held.PID, Addr: held.Addr}
	}
	if err != nil {
		return fmt.Errorf("data directory %s: %w", p.DataDir, err)
	}
	b.stops = append(b.stops, lock.Release)

	builtin := auth.NewBuiltin(p.secret)
	if err := b.share(p, builtin); err != nil {
		return fmt.Errorf("data directory %s: %w", p.DataDir, err)
	}

	if p.TLS != nil {
		if p.TLS, err = builtin.Listening(p.TLS); err != nil {
			return err
		}
	}

	listener, err := bind(p.listen, "--listen")
	if err != nil {
		return err
	}
	bound := listener.Addr().(*net.TCPAddr).AddrPort()
	b.addr = dialable(bound).String()
	host, port := p.advertised(bound)
	b.advertised = net.JoinHostPort(host, strconv.Itoa(int(port)))

	network, err := p.network()
	if err != nil {
		return errors.Join(err, listener.Close())
	}
	n, err := node.Open(ctx, node.Config{
		Dir: p.DataDir, FS: fsys, ID: meta.NodeID(p.NodeID), Rack: p.Rack, Host: host, Port: port, Network: network,
		Settings: p.settings, NoFsync: p.NoFsync, KeepAll: p.KeepAll, Logger: p.Logger,
	})
	if err != nil {
		return errors.Join(err, listener.Close())
	}
	b.node, b.stops = n, append(b.stops, n.Close)

	groups := coordinator.Start(n, p.Logger)
	b.stops = append(b.stops, groups.Close)

	// The node's own view of the metadata waits for its disk, and a revocation must not.
	guard := auth.NewGuard(auth.Config{Enforce: p.Auth, SuperUsers: p.settings.Security.SuperUsers, Builtin: builtin, Metadata: n.Cluster().State})
	b.server = kafka.Serve(listener, kafka.Config{Node: n, Groups: groups, Guard: guard, TLS: p.TLS, Logger: p.Logger})
	b.stops = append(b.stops, b.server.Close, n.HandOver, lock.Withdraw)

	if err := lock.Announce(b.addr); err != nil {
		return fmt.Errorf("data directory %s: %w", p.DataDir, err)
	}
	p.Logger.Info("broker is serving", "addr", b.addr, "node", n.ID(), "data_dir", p.DataDir, "cluster", n.Metadata().ClusterID().String(), "fsync", !p.NoFsync,
		"tls", p.TLS != nil, "auth", p.Auth)
	return nil
}

// Addr returns the host and port at which this machine can dial the broker.
func (b *Broker) Addr() string { return b.addr }

// Shortcut connects a client in this process to the broker with no socket and no TLS,
// which costs far less. It returns nil if the broker is closing, or if address is
// neither Addr nor the one that it advertises.
func (b *Broker) Shortcut(address string) net.Conn {
	if address != b.addr && address != b.advertised {
		return nil
	}
	return b.server.Connect()
}

// JoinAddr returns the address that other nodes can put in [Config.Join]. It is
// empty for a broker that stands alone.
func (b *Broker) JoinAddr() string {
	_, gossip := b.node.Cluster().Addrs()
	return gossip
}

// Done is closed when the broker has stopped, or should be closed because it can
// go on no longer: it has been removed from its cluster, or [Broker.Close] will
// say what is wrong.
func (b *Broker) Done() <-chan struct{} { return b.node.Done() }

// Close hands the broker's leaderships to others, drops the clients, syncs and
// closes every log, and unlocks the data directory. Later calls return the same result.
func (b *Broker) Close() error {
	b.stopOnce.Do(func() {
		if b.node != nil && !errors.Is(b.node.Err(), node.ErrRemoved) {
			b.stopErr = b.node.Err()
		}
		for _, stop := range slices.Backward(b.stops) {
			b.stopErr = errors.Join(b.stopErr, stop())
		}
	})
	return b.stopErr
}
