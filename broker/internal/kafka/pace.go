package kafka

import (
	"errors"
	"net"
	"os"
	"sync/atomic"
	"time"

	"github.com/logchute/logchute/broker/internal/settings"
)

// stallsPerTransfer is how many times sooner a request that has stopped arriving
// is given up, if others are waiting for its memory.
const stallsPerTransfer = 12

// pace holds a client to the limits on time. It is the socket's reader.
type pace struct {
	socket net.Conn
	limits *settings.Limits
	busy   func() bool // a request is unanswered

	started   time.Time
	responded atomic.Int64 // the time from then to the last response

	// Only the reader uses these.
	due   time.Time // of the request that is arriving; zero if none is
	lease lease
}

func (p *pace) start(socket net.Conn, limits *settings.Limits, busy func() bool) {
	p.socket, p.limits, p.busy, p.started = socket, limits, busy, time.Now()
}

func (p *pace) betweenRequests() { p.due = time.Time{} }

func (p *pace) inRequest(holding lease) { p.due, p.lease = time.Now().Add(p.limits.Transfer), holding }

func (p *pace) Read(buf []byte) (int, error) {
	if p.due.IsZero() {
		return p.readFirst(buf)
	}
	for stall := p.limits.Transfer / stallsPerTransfer; ; {
		left := time.Until(p.due)
		switch n, err := p.readWithin(buf, min(left, stall)); {
		case !errors.Is(err, os.ErrDeadlineExceeded):
			return n, err
		case left <= stall:
			return 0, slowRequest.errorf("its request did not arrive within %v; send smaller ones, or raise socket.transfer.timeout.ms", p.limits.Transfer)
		case p.lease.wanted():
			return 0, slowRequest.errorf("its request stopped arriving for %v while others waited for memory; "+
				"raise queued.max.request.bytes or socket.transfer.timeout.ms", stall)
		}
	}
}

// readFirst waits for a request. A client that waits for a response is not idle.
func (p *pace) readFirst(buf []byte) (int, error) {
	for left := p.limits.Idle; left > 0; {
		if n, err := p.readWithin(buf, left); !errors.Is(err, os.ErrDeadlineExceeded) {
			return n, err
		}
		if left = p.limits.Idle; !p.busy() {
			left -= time.Since(p.started) - time.Duration(p.responded.Load())
		}
	}
	return 0, idle.errorf("it was idle for %v (connections.max.idle.ms)", p.limits.Idle)
}

func (p *pace) readWithin(buf []byte, d time.Duration) (int, error) {
	if err := p.socket.SetReadDeadline(time.Now().Add(d)); err != nil {
		return 0, err
	}
	return p.socket.Read(buf)
}

// respond runs write, which sends to the socket.
func (p *pace) respond(write func() error) error {
	err := p.socket.SetWriteDeadline(time.Now().Add(p.limits.Transfer))
	if err == nil {
		err = write()
	}
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return slowResponse.errorf("it did not read a response within %v; fetch less at a time, or raise socket.transfer.timeout.ms", p.limits.Transfer)
	}
	p.responded.Store(int64(time.Since(p.started)))
	return err
}
