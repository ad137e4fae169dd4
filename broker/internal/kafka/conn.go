package kafka

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"sync"

	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/semaphore"
)

// A connection has only so many places for unanswered requests. Beyond them the
// server stops reading, and TCP slows the client down. A produce request keeps
// nothing but its response, so it takes fewer than another.
const (
	allPlaces          = 64
	placesOfOther      = 8
	partitionsPerPlace = 256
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
	pace   pace

	queue  chan *turn
	places *semaphore.Weighted
	// unfinished counts queued requests other than produces. A produce waits for
	// them, so that requests take effect in the order sent.
	unfinished sync.WaitGroup
	// out is responses not yet sent. It is the writer's, but the reader may use it
	// while it holds every place.
	out []byte
}

// turn is a place in the order of responses. It holds a frame to be handled,
// or a produce that has been appended.
type turn struct {
	frame       frame
	lease       lease
	produced    *produced
	correlation int32
}

func (t *turn) places() int64 {
	if t.produced == nil {
		return placesOfOther
	}
	return min(1+int64(t.produced.partitions/partitionsPerPlace), allPlaces)
}

// serve returns why the connection ended.
func (s *Server) serve(ctx context.Context, socket net.Conn) error {
	ctx, end := context.WithCancelCause(ctx)
	// This closes the socket beneath any TLS, which waits for no client.
	defer context.AfterFunc(ctx, func() { socket.Close() })()

	c := &conn{server: s}
	var err error
	if c.socket, c.in, c.caller, err = s.greet(ctx, socket); err != nil {
		end(err)
	} else {
		c.run(ctx, end)
	}
	return context.Cause(ctx)
}

func (c *conn) run(ctx context.Context, end context.CancelCauseFunc) {
	c.queue, c.places = make(chan *turn, allPlaces), semaphore.NewWeighted(allPlaces)
	c.pace.start(c.socket, &c.server.node.Settings().Limits, c.busy)
	early, _ := c.in.Peek(c.in.Buffered())
	c.in.Reset(io.MultiReader(bytes.NewReader(bytes.Clone(early)), &c.pace))

	var wg sync.WaitGroup
	wg.Go(func() {
		defer close(c.queue)
		var err error
		for err == nil {
			err = c.read(ctx)
		}
		end(err)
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
			t.lease.release()
			c.unfinished.Done()
		}
		c.places.Release(t.places())
	}
	wg.Wait()
}

// busy reports whether a request is unanswered.
func (c *conn) busy() bool {
	free := c.places.TryAcquire(allPlaces)
	if free {
		c.places.Release(allPlaces)
	}
	return !free
}

// read takes one request.
func (c *conn) read(ctx context.Context) error {
	t := &turn{}
	err := c.admit(ctx, t)
	switch {
	case err != nil:
		return err
	case t.frame.api.key != kmsg.Produce:
		if err = t.frame.readData(c.in, nil); err == nil {
			err = c.enqueue(ctx, t)
		}
		if err != nil {
			t.lease.release()
		}
		return err
	}
	if err := c.produce(ctx, t); err != nil || t.produced == nil {
		return err
	}
	// With nothing to wait for, waking the writer would cost more than writing.
	if t.produced.poll() && c.places.TryAcquire(allPlaces) {
		defer c.places.Release(allPlaces)
		return c.answer(ctx, t)
	}
	return c.enqueue(ctx, t)
}

// admit waits for the start of a request, and then for the memory to read the rest.
func (c *conn) admit(ctx context.Context, t *turn) (err error) {
	c.pace.betweenRequests()
	if _, err := c.in.Peek(1); err != nil {
		return err
	}
	c.pace.inRequest(lease{})
	if t.frame, err = c.server.readPrefix(c.in); err != nil {
		return err
	}
	// A length that is only claimed reserves nothing.
	if _, err := c.in.Peek(min(t.frame.size, readBuffer-prefixSize)); err != nil {
		return err
	}
	if t.frame.api.key == kmsg.Produce {
		c.unfinished.Wait()
	}
	if err := errors.Join(ctx.Err(), c.caller.checkRevoked()); err != nil {
		return err
	}
	t.lease, err = c.server.memory.take(ctx, &t.frame, c.pace.limits.Transfer)
	c.pace.inRequest(t.lease) // That wait was not the client's doing.
	return err
}

// produce reads and appends a request, and gives up its memory. It sets
// t.produced if a response is due.
func (c *conn) produce(ctx context.Context, t *turn) error {
	buf := c.server.buffers.get(t.frame.capacity())
	defer func() {
		*buf, t.frame.data = t.frame.data, nil
		c.server.buffers.put(buf)
		t.lease.release()
	}()
	if err := t.frame.readData(c.in, *buf); err != nil {
		return err
	}
	req, err := t.frame.decode()
	if err != nil {
		return err
	}
	produce := req.body.(*kmsg.ProduceRequest)
	p := c.server.produce(ctx, client{req.clientID, c.caller}, produce)
	if produce.Acks == 0 {
		return p.unacknowledged()
	}
	t.produced, t.correlation = p, req.correlation
	return nil
}

func (c *conn) enqueue(ctx context.Context, t *turn) error {
	if err := c.places.Acquire(ctx, t.places()); err != nil {
		return err
	}
	if t.produced == nil {
		c.unfinished.Add(1)
	}
	c.queue <- t
	return nil
}

// answer lets the responses that one commit has settled share a write, and keeps
// none back while it waits for another.
func (c *conn) answer(ctx context.Context, t *turn) error {
	if t.produced == nil || !t.produced.poll() {
		if err := c.flush(); err != nil {
			return err
		}
	}
	correlation, resp, err := c.handle(ctx, t)
	if err != nil {
		return err
	}
	fetched, isFetch := resp.(*fetchResponse)
	if isFetch {
		defer fetched.release()
	}
	if ctx.Err() != nil {
		return ctx.Err() // The response may be that of a wait cut short.
	}

	start := len(c.out)
	c.out = appendHeader(c.out, correlation, resp)
	if isFetch {
		return c.send(func() error { return fetched.send(c.socket, &c.out) })
	}
	c.out = resp.AppendTo(c.out)
	setLength(c.out[start:], 0)
	if len(c.queue) > 0 && len(c.out) < readBuffer {
		return nil
	}
	return c.flush()
}

func (c *conn) handle(ctx context.Context, t *turn) (correlation int32, _ kmsg.Response, _ error) {
	if t.produced != nil {
		return t.correlation, t.produced.await(ctx), nil
	}
	req, err := t.frame.decode()
	if err != nil {
		return 0, nil, err
	}
	if req.body == nil {
		return req.correlation, c.server.unsupportedAPIVersions(), nil
	}
	resp := t.frame.api.handler(ctx, client{req.clientID, c.caller}, req.body)
	resp.SetVersion(t.frame.version)
	return req.correlation, resp, nil
}

func (c *conn) flush() error {
	if len(c.out) == 0 {
		return nil
	}
	return c.send(func() error {
		_, err := c.socket.Write(c.out)
		return err
	})
}

// send has write empty c.out, and lets go of a buffer that a large response has grown.
func (c *conn) send(write func() error) error {
	err := c.pace.respond(write)
	if c.out = c.out[:0]; cap(c.out) > 2*readBuffer {
		c.out = nil
	}
	return err
}
