// Package kafka serves the Kafka wire protocol for a node. It owns the
// connections, their framing, and one file for each API, which translates
// between a request and calls on the node.
//
// It may import any of the broker's packages but datadir.
package kafka

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/logchute/logchute/broker/internal/auth"
	"github.com/logchute/logchute/broker/internal/coordinator"
	"github.com/logchute/logchute/broker/internal/node"
)

// acceptPause is the wait after a failed accept, as when descriptors run out.
const acceptPause = 100 * time.Millisecond

// Config is what a [Server] serves.
type Config struct {
	Node   *node.Node
	Groups *coordinator.Service
	Guard  *auth.Guard
	// TLS is nil for plaintext.
	TLS    *tls.Config
	Logger *slog.Logger
}

// Server answers Kafka clients on one listener.
type Server struct {
	node   *node.Node
	groups *coordinator.Service
	guard  *auth.Guard
	tls    *tls.Config
	logger *slog.Logger

	apis     map[kmsg.Key]api
	census   *census
	memory   *memory
	buffers  buffers
	refusals *refusals

	listener net.Listener
	pipes    chan *pipe
	closing  <-chan struct{}
	cancel   context.CancelFunc
	wg       sync.WaitGroup
}

// Serve accepts connections from listener, which it now owns, until Close.
func Serve(listener net.Listener, cfg Config) *Server {
	s := newServer(cfg)
	ctx, cancel := context.WithCancel(context.Background())
	s.listener, s.cancel = listener, cancel
	s.pipes, s.closing = make(chan *pipe), ctx.Done()
	s.wg.Go(func() { s.accept(ctx) })
	s.wg.Go(func() { s.acceptPipes(ctx) })
	return s
}

func newServer(cfg Config) *Server {
	s := &Server{
		node:   cfg.Node,
		groups: cfg.Groups,
		guard:  cfg.Guard,
		tls:    cfg.TLS,
		logger: cfg.Logger,

		census:   newCensus(cfg.Node.Settings()),
		memory:   newMemory(cfg.Node.Settings().Limits.RequestMemory),
		refusals: newRefusals(cfg.Logger),
	}
	s.apis = s.index(cfg.Node.Settings())
	return s
}

func (s *Server) accept(ctx context.Context) {
	for {
		socket, err := s.listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err == nil {
			s.welcome(ctx, socket)
			continue
		}
		s.logger.Error("cannot accept a connection", "error", err)
		select {
		case <-time.After(acceptPause):
		case <-ctx.Done():
			return
		}
	}
}

// welcome serves a connection, or closes it at once if there are too many.
func (s *Server) welcome(ctx context.Context, socket net.Conn) {
	host, _, _ := net.SplitHostPort(socket.RemoteAddr().String())
	if err := s.census.enter(host); err != nil {
		s.finish(socket, err)
		return
	}
	s.wg.Go(func() {
		why := s.serve(ctx, socket)
		s.census.leave(host)
		s.finish(socket, why)
	})
}

func (s *Server) finish(socket net.Conn, why error) {
	s.refusals.closed(socket.RemoteAddr().String(), why)
	socket.Close()
}

// Close drops every connection, which ends parked requests, and waits for
// their handlers to return.
func (s *Server) Close() error {
	err := s.listener.Close()
	s.cancel()
	s.wg.Wait()
	return err
}
