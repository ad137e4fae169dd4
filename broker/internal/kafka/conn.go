package kafka

import (
	"bufio"
	"context"
	"errors"
	"net"
	"sync"

	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	// maxInFlight bounds a connection's unanswered requests. Beyond it the
	// server stops reading, and TCP slows the client down.
	maxInFlight = 64
	// maxKeptBuffer bounds the buffers that are reused, so that one huge
	// request or response does not pin its memory.
	maxKeptBuffer = 8 << 20
)

// conn is one client's connection, served by two goroutines.
//
// The reader appends each produce request as it arrives and queues the wait
// for its acknowledgement, so pipelined requests share an fsync. It queues any
// other request whole, and so is free to notice a client that leaves during a
// long poll. The writer takes the queue in order.
type conn struct {
	server *Server
	socket net.Conn
	in     *bufio.Reader
	caller *caller

	queue chan turn
	// unfinished counts queued requests other than produces. A produce waits for
	// them, so that requests take effect in the order sent.
	unfinished sync.WaitGroup
	out        []byte // the writer's buffer
}

// turn is a place in the order of responses. It holds a frame to be handled,
// or a produce that has been appended.
type turn struct {
	frame       frame
	produced    *produced
	correlation int32
}

func (s *Server) serve(ctx context.Context, socket net.Conn) {
	ctx, end := context.WithCancelCause(ctx)
	// This closes the socket beneath any TLS, which waits for no client.
	stop := context.AfterFunc(ctx, func() { socket.Close() })

	c := &conn{server: s}
	var err error
	if c.socket, c.in, c.caller, err = s.greet(ctx, socket); err != nil {
		end(err)
	} else {
		c.run(ctx, end)
	}
	stop()
	socket.Close()

	if err := context.Cause(ctx); errors.Is(err, errProtocol) {
		s.logger.Warn("closed a connection", "client", socket.RemoteAddr().String(), "error", err)
	}
}

func (c *conn) run(ctx context.Context, end context.CancelCauseFunc) {
	c.queue = make(chan turn, maxInFlight)
	var wg sync.WaitGroup
	wg.Go(func() {
		defer close(c.queue)
		end(c.read(ctx))
	})
	// The reader ends when the socket closes. The writer outlasts it, to release
	// whatever it has queued.
	for t := range c.queue {
		if ctx.Err() == nil {
			if err := c.answer(ctx, t); err != nil {
				end(err)
			}
		}
		if t.produced == nil {
			c.unfinished.Done()
		}
	}
	wg.Wait()
}

func (c *conn) read(ctx context.Context) error {
	r := c.in
	for {
		f, err := c.server.readPrefix(r)
		if err == nil {
			err = c.caller.checkRevoked()
		}
		if err != nil {
			return err
		}
		if f.api.key == kmsg.Produce {
			err = c.readProduce(ctx, r, f)
		} else if err = f.readData(r, nil); err == nil {
			c.unfinished.Add(1)
			c.queue <- turn{frame: f}
		}
		if err != nil {
			return err
		}
	}
}

func (c *conn) readProduce(ctx context.Context, r *bufio.Reader, f frame) error {
	buf := c.server.frames.Get().(*[]byte)
	defer func() {
		if cap(f.data) <= maxKeptBuffer {
			*buf = f.data
			c.server.frames.Put(buf)
		}
	}()
	if err := f.readData(r, *buf); err != nil {
		return err
	}
	req, err := f.decode()
	if err != nil {
		return err
	}
	c.unfinished.Wait()

	produce := req.body.(*kmsg.ProduceRequest)
	p := c.server.produce(ctx, client{req.clientID, c.caller}, produce)
	if produce.Acks == 0 {
		return p.unacknowledged()
	}
	c.queue <- turn{produced: p, correlation: req.correlation}
	return nil
}

func (c *conn) answer(ctx context.Context, t turn) error {
	if t.produced != nil {
		return c.write(ctx, t.correlation, t.produced.await(ctx))
	}
	req, err := t.frame.decode()
	if err != nil {
		return err
	}
	if req.body == nil {
		return c.write(ctx, req.correlation, c.server.unsupportedAPIVersions())
	}
	resp := t.frame.api.handler(ctx, client{req.clientID, c.caller}, req.body)
	resp.SetVersion(t.frame.version)
	return c.write(ctx, req.correlation, resp)
}

func (c *conn) write(ctx context.Context, correlation int32, resp kmsg.Response) error {
	if ctx.Err() != nil {
		// The response may be that of a wait cut short, so it must not get out
		// ahead of the close. It still goes the usual way, which releases its files.
		c.socket.Close()
	}
	out := appendHeader(c.out[:0], correlation, resp)
	var err error
	if fetched, ok := resp.(*fetchResponse); ok {
		out, err = fetched.send(c.socket, out)
	} else {
		out = resp.AppendTo(out)
		setLength(out, 0)
		_, err = c.socket.Write(out)
	}
	if cap(out) <= smallRequest {
		c.out = out
	}
	return err
}
