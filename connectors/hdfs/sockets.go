package hdfs

import (
	"context"
	"errors"
	"io"
	"net"
	"sync/atomic"
	"syscall"
	"time"
)

// greetingBytes is enough for a NameNode's first reply.
const greetingBytes = 1024

var errNameNodeLost = errors.New("the connection to the NameNode has ended")

// sockets makes the connections of one client, which knows nothing of contexts
// and waits for ever. It gives each a timeout, and can cut them all.
type sockets struct {
	timeout time.Duration
	// alive ends when the sockets are cut.
	alive context.Context
	cut   context.CancelFunc

	dialed atomic.Bool
	// greeting is the start of what the NameNode sent. The client drops what that
	// says of the security that the cluster requires.
	greeting atomic.Pointer[string]
}

func newSockets(timeout time.Duration) *sockets {
	s := &sockets{timeout: timeout}
	s.alive, s.cut = context.WithCancel(context.Background())
	s.greeting.Store(new(""))
	return s
}

// dialNameNode succeeds at most once. A NameNode shows a change before its
// journal has it, so what a store has read is sure to be durable only for a
// later change that enters the same journal behind it. Across a restart or a
// failover, a store could publish the files of an entry that was lost.
func (s *sockets) dialNameNode(_ context.Context, network, address string) (net.Conn, error) {
	if s.dialed.Swap(true) {
		return nil, errNameNodeLost
	}
	return s.dial(network, address, &s.greeting)
}

func (s *sockets) dialDataNode(_ context.Context, network, address string) (net.Conn, error) {
	return s.dial(network, address, nil)
}

func (s *sockets) dial(network, address string, greeting *atomic.Pointer[string]) (net.Conn, error) {
	conn, err := (&net.Dialer{Timeout: s.timeout}).DialContext(s.alive, network, address)
	if err != nil {
		return nil, err
	}
	release := context.AfterFunc(s.alive, func() { conn.Close() })
	return &socket{Conn: conn, timeout: s.timeout, release: release, greeting: greeting}, nil
}

// socket times out on silence, and not on the length of a transfer.
type socket struct {
	net.Conn
	timeout  time.Duration
	release  func() bool
	greeting *atomic.Pointer[string]
}

func (s *socket) Read(p []byte) (int, error) {
	if err := s.SetReadDeadline(time.Now().Add(s.timeout)); err != nil {
		return 0, err
	}
	n, err := s.Conn.Read(p)
	if s.greeting != nil {
		if start := *s.greeting.Load(); len(start) < greetingBytes {
			s.greeting.Store(new(start + string(p[:min(n, greetingBytes)])))
		}
	}
	return n, err
}

func (s *socket) Write(p []byte) (int, error) {
	if err := s.SetWriteDeadline(time.Now().Add(s.timeout)); err != nil {
		return 0, err
	}
	n, err := s.Conn.Write(p)
	// A NameNode that refuses a client says why and hangs up, at times before it is asked.
	if s.greeting != nil && (errors.Is(err, syscall.EPIPE) || errors.Is(err, syscall.ECONNRESET)) {
		_, _ = io.CopyN(io.Discard, s, greetingBytes)
	}
	return n, err
}

func (s *socket) Close() error {
	s.release()
	return s.Conn.Close()
}
