package kafka

import (
	"context"
	"io"
	"net"
)

// pipeChunk is how much of a file crosses a pipe at a time: enough to make the two
// goroutines' turns few, and little enough to stay in a core's cache.
const pipeChunk = 256 << 10

// pipe is the server's end of a connection from its own process. It needs no TLS, and
// takes the kernel out of the way of records, which halves what moving them costs.
type pipe struct {
	net.Conn
	chunk []byte
}

// RemoteAddr is what ACLs and the descriptions of groups take the client's host from.
func (*pipe) RemoteAddr() net.Addr { return &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)} }

func (p *pipe) ReadFrom(r io.Reader) (int64, error) {
	if p.chunk == nil {
		p.chunk = make([]byte, pipeChunk)
	}
	return io.CopyBuffer(p.Conn, r, p.chunk)
}

// Connect returns a connection that stays within the process, or nil once the server
// is closing. The limit on connections leaves it out.
func (s *Server) Connect() net.Conn {
	client, server := net.Pipe()
	select {
	case s.pipes <- &pipe{Conn: server}:
		return client
	case <-s.closing:
		return nil
	}
}

func (s *Server) acceptPipes(ctx context.Context) {
	for {
		select {
		case p := <-s.pipes:
			s.wg.Go(func() { s.finish(p, s.serve(ctx, p)) })
		case <-ctx.Done():
			return
		}
	}
}
