package e2e

import (
	"context"
	"io"
	"math/rand/v2"
	"net"
	"sync"
	"sync/atomic"
	"testing"
)

// proxy relays TCP connections on loopback, and can lose replies and play an
// outage. It knows no protocol: a reply is what the server sends first after the
// client has sent something.
type proxy struct {
	// address is where clients connect.
	address string

	mu     sync.Mutex
	target string
	// up ends with the outage that it precedes, and cuts every connection.
	up     context.Context
	goDown context.CancelFunc
	random *rand.Rand
	oneIn  int
	streak int // The replies still to lose in a row.
	lost   int
}

// newProxy returns a proxy that relays faithfully to target, a loopback address,
// until the test ends.
func newProxy(t *testing.T, target string) *proxy {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	p := &proxy{address: listener.Addr().String(), target: target}
	p.endOutage()
	var relays sync.WaitGroup
	relays.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			relays.Go(func() { p.relay(client) })
		}
	})
	t.Cleanup(func() {
		listener.Close()
		p.startOutage()
		relays.Wait()
	})
	return p
}

// retarget sends later connections to a server that had to know the proxy's
// address before it could start.
func (p *proxy) retarget(target string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.target = target
}

// loseReplies makes about one reply in oneIn the first of a short streak that is
// lost, which can outlast a client library's own retries. Zero loses none.
func (p *proxy) loseReplies(seed uint64, oneIn int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.random, p.oneIn, p.streak = rand.New(rand.NewPCG(seed, 0)), oneIn, 0
}

func (p *proxy) lostReplies() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.lost
}

// startOutage cuts every connection, and each new one until endOutage.
func (p *proxy) startOutage() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.goDown()
}

func (p *proxy) endOutage() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.up, p.goDown = context.WithCancel(context.Background())
}

func (p *proxy) losesThisReply() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.streak == 0 && p.oneIn > 0 && p.random.IntN(p.oneIn) == 0 {
		p.streak = 1 + p.random.IntN(3)
	}
	if p.streak == 0 {
		return false
	}
	p.streak--
	p.lost++
	return true
}

func (p *proxy) relay(client net.Conn) {
	defer client.Close()
	p.mu.Lock()
	up, target := p.up, p.target
	p.mu.Unlock()
	server, err := new(net.Dialer).DialContext(up, "tcp", target)
	if err != nil {
		return
	}
	cut := func() {
		client.Close()
		server.Close()
	}
	defer context.AfterFunc(up, cut)()

	var asked atomic.Bool
	var requests sync.WaitGroup
	requests.Go(func() {
		defer cut()
		copyWhile(server, client, func() bool { asked.Store(true); return true })
	})
	copyWhile(client, server, func() bool { return !asked.Swap(false) || !p.losesThisReply() })
	cut()
	requests.Wait()
}

// copyWhile copies until either side fails, or pass refuses what was just read.
func copyWhile(to io.Writer, from io.Reader, pass func() bool) {
	buffer := make([]byte, 32<<10)
	for {
		n, err := from.Read(buffer)
		if err != nil || !pass() {
			return
		}
		if _, err := to.Write(buffer[:n]); err != nil {
			return
		}
	}
}
