package logclient

import (
	"context"
	"errors"
	"maps"
	"math/rand/v2"
	"net"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	// overdueAfter is how long an answer may take, beyond any wait that the request
	// asks for, before the other brokers are asked about its sender.
	overdueAfter = 500 * time.Millisecond
	// shunFor is how long an address is refused, unless it is listed again first.
	shunFor     = 10 * time.Second
	dialTimeout = 10 * time.Second
)

var errShunned = errors.New("it stopped answering, and the cluster no longer lists it")

// links is the connections of a client and of those made from it. A broker that
// freezes, or loses its power or its network, closes none of them, and requests
// would wait out their timeouts long after others had taken over its work. So a
// broker that owes an answer, and that the cluster has dropped, is hung up on
// and then refused, which makes it look like one that was killed.
type links struct {
	access Access

	mu      sync.Mutex
	open    map[*link]bool
	listed  map[string]int32 // The node at each address, as last heard.
	shunned map[string]time.Time
}

// link is one connection, from the start of its dialling.
type link struct {
	net.Conn
	links   *links
	address string
	// allowance is how long an answer may take, and due when the next is expected.
	allowance time.Duration
	due       atomic.Pointer[time.Time]
	cut       context.CancelFunc
}

func newLinks(access Access) *links {
	return &links{access: access, open: map[*link]bool{}, shunned: map[string]time.Time{}}
}

// dialer is for a client whose requests ask a broker to wait for up to longPoll.
func (ls *links) dialer(longPoll time.Duration) func(context.Context, string, string) (net.Conn, error) {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		if shortcut := ls.access.Shortcut; shortcut != nil {
			// That broker cannot freeze, or be cut off, and leave this process running.
			if conn := shortcut(address); conn != nil {
				return conn, nil
			}
		}
		alive, cut := context.WithCancel(context.Background())
		l := &link{links: ls, address: address, allowance: overdueAfter + longPoll, cut: cut}
		l.due.Store(new(time.Now().Add(overdueAfter)))
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(alive, cancel)()

		var err error
		if ls.add(l) {
			l.Conn, err = (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, network, address)
		}
		if l.Conn == nil {
			if err == nil || alive.Err() != nil {
				err = &net.OpError{Op: "dial", Net: network + " " + address, Err: errShunned}
			}
			ls.remove(l)
			return nil, err
		}
		l.due.Store(nil)
		context.AfterFunc(alive, func() { l.Conn.Close() })
		return ls.access.encrypt(ctx, l, address)
	}
}

func (l *link) Write(p []byte) (int, error) {
	l.due.CompareAndSwap(nil, new(time.Now().Add(l.allowance)))
	return l.Conn.Write(p)
}

// Read blocks only for the answer to a request, so one that begins is owed an
// answer even if the Write came before the previous Read's end.
func (l *link) Read(p []byte) (int, error) {
	l.due.CompareAndSwap(nil, new(time.Now().Add(l.allowance)))
	defer l.due.Store(nil)
	return l.Conn.Read(p)
}

func (l *link) Close() error {
	defer l.links.remove(l)
	return l.Conn.Close()
}

func (l *link) overdue() bool {
	due := l.due.Load()
	return due != nil && time.Now().After(*due)
}

func (ls *links) add(l *link) bool {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	ls.open[l] = true
	return time.Now().After(ls.shunned[l.address])
}

func (ls *links) remove(l *link) {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	l.cut()
	delete(ls.open, l)
}

// inDoubt reports whether news of the cluster could change anything.
func (ls *links) inDoubt() bool {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	maps.DeleteFunc(ls.shunned, func(_ string, until time.Time) bool { return time.Now().After(until) })
	return len(ls.shunned) > 0 || slices.ContainsFunc(slices.Collect(maps.Keys(ls.open)), (*link).overdue)
}

// hear takes in which brokers some answers list.
func (ls *links) hear(answers []*kmsg.MetadataResponse) {
	listed := map[string]int32{}
	for _, answer := range answers {
		for _, broker := range answer.Brokers {
			listed[net.JoinHostPort(broker.Host, strconv.Itoa(int(broker.Port)))] = broker.NodeID
		}
	}
	if len(listed) == 0 {
		return // A broker that has only just started knows of none.
	}
	ls.mu.Lock()
	defer ls.mu.Unlock()
	ls.listed = listed
	for l := range ls.open {
		if l.overdue() {
			ls.shunned[l.address] = time.Now().Add(shunFor)
		}
	}
	for address := range listed {
		delete(ls.shunned, address)
	}
	for l := range ls.open {
		if time.Now().Before(ls.shunned[l.address]) {
			l.cut()
		}
	}
}

// nodes returns all the listed brokers.
func (ls *links) nodes() []int32 {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	return slices.Collect(maps.Values(ls.listed))
}

// sample returns some listed brokers, picked at random.
func (ls *links) sample(count int) (addresses []string, nodes []int32) {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	addresses = slices.Collect(maps.Keys(ls.listed))
	rand.Shuffle(len(addresses), func(i, j int) { addresses[i], addresses[j] = addresses[j], addresses[i] })
	addresses = addresses[:min(count, len(addresses))]
	for _, address := range addresses {
		nodes = append(nodes, ls.listed[address])
	}
	return addresses, nodes
}

// watch keeps the list of brokers fresh while it matters.
func (c *Client) watch(ctx context.Context) {
	for tick := time.Tick(100 * time.Millisecond); ; {
		select {
		case <-tick:
		case <-ctx.Done():
			return
		}
		if c.links.inDoubt() {
			_ = c.Reach(ctx) // With no answer there is nobody else to turn to.
		}
	}
}
