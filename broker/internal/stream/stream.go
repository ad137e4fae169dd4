// Package stream carries replication between two brokers: all the partitions that
// one follows and the other leads, over one connection. It owns the wire format
// and the two goroutines at each end.
//
// Of the broker's packages it imports only partition and those that it does.
package stream

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/logchute/logchute/broker/internal/meta"
	"github.com/logchute/logchute/broker/internal/partition"
)

const (
	// An end that has had nothing to say for pulse says so, and one that hears
	// nothing for patience hangs up. TCP alone takes minutes over a cut cable.
	pulse    = time.Second
	patience = 5 * time.Second
	// bufferBytes is the most that is gathered for one write. Larger runs of
	// records go from their file to the socket.
	bufferBytes = 64 << 10
	// answersBytes is how much a follower reads at once. It stores the records that
	// fit from where they are.
	answersBytes = 512 << 10
	// keptBytes bounds the buffer that is reused, so that one huge batch does not pin its memory.
	keptBytes = 8 << 20
)

var errUnknownVerdict = errors.New("the leader's answer is of no known kind")

// Lead serves a follower until the connection fails or ctx ends, and closes it.
func Lead(ctx context.Context, conn net.Conn, set *partition.Set) error {
	e := newEnd(conn, bufferBytes)
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	greeting, err := e.read()
	if err != nil {
		return err
	}
	follower, life, err := parseGreeting(greeting)
	if err != nil {
		return err
	}
	feed := set.Feed(follower, life, e.wake)
	defer feed.Close()

	receive := func(message []byte) error {
		at, err := parseProgress(message)
		if err == nil {
			feed.Receive(at)
		}
		return err
	}
	return e.run(ctx, receive, func() (bool, error) {
		a, records, ok := feed.Next()
		if !ok {
			return false, nil
		}
		defer records.Close()
		var err error
		if e.out = appendAnswer(e.out, a, records.Len()); records.Len() < bufferBytes {
			e.out, err = records.AppendTo(e.out)
		} else if err = e.flush(); err == nil {
			_, err = records.WriteTo(conn)
		}
		if err != nil {
			feed.Unsent(a)
		}
		return true, err
	})
}

// Follow fetches from a leader until the connection fails or ctx ends, and closes it.
func Follow(ctx context.Context, conn net.Conn, set *partition.Set, self meta.NodeID, life meta.BrokerEpoch, leader meta.NodeID) error {
	e := newEnd(conn, answersBytes)
	e.out = appendGreeting(e.out, self, life)
	fetcher := set.Follow(leader, e.wake)
	defer fetcher.Close()

	var records bytes.Buffer
	receive := func(message []byte) error {
		a, size, err := parseAnswer(message)
		if err != nil {
			return err
		}
		if size <= answersBytes {
			inPlace, err := e.in.Peek(size)
			if err == nil {
				fetcher.Receive(a, inPlace)
				_, err = e.in.Discard(size)
			}
			return err
		}
		if records.Reset(); records.Cap() > keptBytes {
			records = bytes.Buffer{}
		}
		// The buffer grows with the bytes that arrive, not with the length claimed.
		if _, err = io.CopyN(&records, e.in, int64(size)); err == nil {
			fetcher.Receive(a, records.Bytes())
		}
		return err
	}
	return e.run(ctx, receive, func() (bool, error) {
		at, ok := fetcher.Next()
		if ok {
			e.out = appendProgress(e.out, at)
		}
		return ok, nil
	})
}

// end is one end of a connection.
type end struct {
	conn    net.Conn
	in      *bufio.Reader
	message [255]byte
	out     []byte
	due     chan struct{}
}

func newEnd(conn net.Conn, readBytes int) *end {
	return &end{conn: conn, in: bufio.NewReaderSize(impatient{conn}, readBytes), due: make(chan struct{}, 1)}
}

// impatient fails a read that gets nothing at all, however long a message takes.
type impatient struct{ net.Conn }

func (c impatient) Read(p []byte) (int, error) {
	if err := c.SetReadDeadline(time.Now().Add(patience)); err != nil {
		return 0, err
	}
	return c.Conn.Read(p)
}

func (e *end) wake() {
	select {
	case e.due <- struct{}{}:
	default:
	}
}

// read returns the next message that is not empty. It lasts until the next call.
func (e *end) read() ([]byte, error) {
	for {
		size, err := e.in.ReadByte()
		if err != nil {
			return nil, err
		}
		if size > 0 {
			_, err = io.ReadFull(e.in, e.message[:size])
			return e.message[:size], err
		}
	}
}

func (e *end) flush() error {
	if len(e.out) == 0 {
		return nil
	}
	_, err := e.conn.Write(e.out)
	e.out = e.out[:0]
	return err
}

// run passes each message to receive. At each wake it calls send, which adds to
// e.out, until that has no more.
func (e *end) run(ctx context.Context, receive func([]byte) error, send func() (more bool, err error)) error {
	g, ctx := errgroup.WithContext(ctx)
	defer e.conn.Close()
	defer context.AfterFunc(ctx, func() { e.conn.Close() })()
	g.Go(func() error {
		for {
			message, err := e.read()
			if err == nil {
				err = receive(message)
			}
			if err != nil {
				return err
			}
		}
	})
	g.Go(func() error {
		alive := time.NewTicker(pulse)
		defer alive.Stop()
		for {
			more, err := send()
			if err == nil && (!more || len(e.out) >= bufferBytes) {
				err = e.flush()
			}
			if err != nil {
				return err
			}
			if more {
				continue
			}
			select {
			case <-e.due:
			case <-alive.C:
				e.out = append(e.out, 0)
			case <-ctx.Done():
				return ctx.Err()
			}
		}
	})
	return g.Wait()
}
