package cluster

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"syscall"
	"time"

	"github.com/logchute/logchute/broker/internal/meta"
	"github.com/logchute/logchute/broker/internal/timing"
)

// All traffic between nodes but gossip shares one port. A connection opens with a
// hello: the magic, its purpose, the caller's node id and the id of the data
// directory that it wants. The answer is one byte, and only that directory gives
// it, so a node that takes over an address never gets its predecessor's traffic.
const (
	magic        = "LGC1"
	helloSize    = len(magic) + 1 + 4 + len(meta.UUID{})
	helloTimeout = 2 * time.Second
	acceptPause  = 100 * time.Millisecond
)

type purpose byte

const (
	forRaft purpose = iota
	forCalls
	forReplication
	forBrokers
	purposes
)

// errUnreachable is wrapped by the error of a dial, which has sent nothing.
var errUnreachable = errors.New("cannot be reached")

// inbox is a listener for the connections of one purpose.
type inbox struct {
	conns  chan net.Conn
	closed chan struct{}
	once   sync.Once
	addr   directoryAddr
}

func (in *inbox) Accept() (net.Conn, error) {
	select {
	case conn := <-in.conns:
		return conn, nil
	case <-in.closed:
		return nil, net.ErrClosed
	}
}

func (in *inbox) Close() error {
	in.once.Do(func() { close(in.closed) })
	return nil
}

func (in *inbox) Addr() net.Addr { return in.addr }

// directoryAddr names a node by its data directory, which stays true wherever it
// comes to listen. It is the id and the address that raft stores.
type directoryAddr meta.UUID

func (directoryAddr) Network() string  { return "logchute" }
func (a directoryAddr) String() string { return meta.UUID(a).String() }

// Replications returns the connections of followers. Close closes it.
func (c *Cluster) Replications() net.Listener { return c.inboxes[forReplication] }

// DialReplication connects to a leader's [Cluster.Replications].
func (c *Cluster) DialReplication(ctx context.Context, directory meta.UUID) (net.Conn, error) {
	return c.dial(ctx, directory, forReplication)
}

func (c *Cluster) acceptPeers(ctx context.Context, listener net.Listener) {
	for {
		conn, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			c.cfg.Logger.Error("cannot accept a connection from another node", "error", err)
			timing.Sleep(ctx, acceptPause)
			continue
		}
		c.wg.Go(func() {
			if !c.admit(ctx, conn) {
				conn.Close()
			}
		})
	}
}

func (c *Cluster) admit(ctx context.Context, conn net.Conn) bool {
	ctx, cancel := context.WithTimeout(ctx, helloTimeout)
	defer cancel()
	stop := context.AfterFunc(ctx, func() { conn.Close() })
	defer stop()
	hello := make([]byte, helloSize)
	if _, err := io.ReadFull(conn, hello); err != nil {
		return false
	}
	theirs, use, caller := string(hello[:len(magic)]), purpose(hello[len(magic)]), binary.BigEndian.Uint32(hello[len(magic)+1:])
	if theirs == magic && c.keys() != nil {
		c.complaints.make(theyLackKeys, "addr", conn.RemoteAddr().String())
	} else if theirs == sealedMagic && c.keys() == nil {
		c.complaints.make(weLackKeys, "addr", conn.RemoteAddr().String())
	}
	if theirs != c.magic() || use >= purposes || !bytes.HasSuffix(hello, c.cfg.Directory[:]) || welcome(conn) != nil {
		return false
	}
	admitted, err := c.sealAnswer(conn, meta.NodeID(caller), hello)
	if err != nil || !stop() {
		return false
	}
	select {
	case c.inboxes[use].conns <- admitted:
		return true
	case <-c.inboxes[use].closed:
	case <-ctx.Done():
	}
	return false
}

func (c *Cluster) dial(ctx context.Context, directory meta.UUID, use purpose) (net.Conn, error) {
	callee, addr := c.locate(directory)
	if addr == "" {
		return nil, fmt.Errorf("node %s %w: its address is not known", directory, errUnreachable)
	}
	ctx, cancel := context.WithTimeout(ctx, helloTimeout)
	defer cancel()
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", addr)
	if err != nil {
		return nil, fmt.Errorf("%s %w: %w", addr, errUnreachable, err)
	}
	stop := context.AfterFunc(ctx, func() { conn.Close() })
	hello := binary.BigEndian.AppendUint32(append([]byte(c.magic()), byte(use)), uint32(c.cfg.Node))
	hello = append(hello, directory[:]...)
	var admitted net.Conn
	if err = greet(conn, hello); err == nil {
		admitted, err = c.sealCall(conn, callee, hello)
	}
	if !stop() || err != nil {
		conn.Close()
		return nil, fmt.Errorf("%s %w: it does not answer as the node that was there", addr, errUnreachable)
	}
	return admitted, nil
}

// greet says a hello, and waits for its answer.
func greet(conn net.Conn, hello []byte) error {
	_, err := conn.Write(hello)
	if err == nil {
		_, err = io.ReadFull(conn, make([]byte, 1))
	}
	return err
}

func welcome(conn net.Conn) error {
	_, err := conn.Write([]byte{1})
	return err
}

// locate prefers gossip, since a node needs its peers before it can register.
func (c *Cluster) locate(directory meta.UUID) (id meta.NodeID, addr string) {
	if c.gossip == nil {
		return 0, ""
	}
	if m, ok := c.gossip.find(directory); ok && m.alive {
		return m.id, m.peer
	}
	for _, b := range c.State().Brokers() {
		if b.Directory == directory {
			return b.ID, b.Peer
		}
	}
	return 0, ""
}

// Refuses reports whether a broker's machine says that nothing listens at its port.
func Refuses(ctx context.Context, b meta.Broker) bool {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", b.Peer)
	if err == nil {
		conn.Close()
	}
	return errors.Is(err, syscall.ECONNREFUSED)
}
