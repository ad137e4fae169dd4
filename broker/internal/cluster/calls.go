package cluster

import (
	"bytes"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"sync"

	"github.com/logchute/logchute/broker/internal/meta"
)

// maxCall bounds a request or a reply. The largest is a report on every partition.
const maxCall = 64 << 20

// idleCalls is how many connections to one node are kept between calls.
const idleCalls = 64

// ErrNoController means that a call has reached no controller, and so done nothing.
var ErrNoController = errors.New("the cluster has no controller that this node can reach")

// Handler answers a call, or returns false if this node is not the controller.
type Handler func(ctx context.Context, request []byte) (reply []byte, ok bool)

// ServeCalls answers other nodes' calls until ctx ends.
func (c *Cluster) ServeCalls(ctx context.Context, handle Handler) { c.serve(ctx, forCalls, handle) }

// ServeBrokers answers [Cluster.CallBroker] until ctx ends, and waits for its handlers.
func (c *Cluster) ServeBrokers(ctx context.Context, handle Handler) {
	var running sync.RWMutex
	c.serve(ctx, forBrokers, func(ctx context.Context, request []byte) ([]byte, bool) {
		if !running.TryRLock() {
			return nil, false
		}
		defer running.RUnlock()
		return handle(ctx, request)
	})
	running.Lock() // for good
}

// CallBroker sends a request to another node. After an error it may have been acted on.
func (c *Cluster) CallBroker(ctx context.Context, directory meta.UUID, request []byte) ([]byte, error) {
	return c.call(ctx, directory, forBrokers, request)
}

func (c *Cluster) serve(ctx context.Context, use purpose, handle Handler) {
	server := &http.Server{
		BaseContext: func(net.Listener) context.Context { return ctx },
		ErrorLog:    slog.NewLogLogger(c.cfg.Logger.Handler(), slog.LevelDebug),
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			request, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxCall))
			if err != nil {
				w.WriteHeader(http.StatusBadRequest)
			} else if reply, ok := handle(r.Context(), request); ok {
				_, _ = w.Write(reply) // The caller notices for itself.
			} else {
				w.WriteHeader(http.StatusMisdirectedRequest)
			}
		}),
	}
	defer context.AfterFunc(ctx, func() { server.Close() })()
	_ = server.Serve(c.inboxes[use]) // An inbox fails only by being closed.
}

// newCaller dials addresses whose host is a data directory, and whose port is a purpose.
func (c *Cluster) newCaller() *http.Transport {
	return &http.Transport{DisableCompression: true, MaxIdleConnsPerHost: idleCalls, DialContext: func(ctx context.Context, _, addr string) (net.Conn, error) {
		var directory meta.UUID
		if _, err := hex.Decode(directory[:], []byte(addr[:hex.EncodedLen(len(directory))])); err != nil {
			return nil, err
		}
		return c.dial(ctx, directory, purpose(addr[len(addr)-1]-'0'))
	}}
}

// Call sends a request to the controller on another node. After any error but
// [ErrNoController], it may have been acted on.
func (c *Cluster) Call(ctx context.Context, request []byte) ([]byte, error) {
	// Raft tells only its members who leads, so one that is not in it asks around.
	var candidates []meta.UUID
	if leader, known := c.Leader(); known {
		candidates = append(candidates, leader)
	} else if c.gossip != nil {
		for _, m := range c.gossip.members() {
			if m.alive && m.formed {
				candidates = append(candidates, m.directory)
			}
		}
	}
	if candidates = slices.DeleteFunc(candidates, func(id meta.UUID) bool { return id == c.cfg.Directory }); len(candidates) == 0 {
		return nil, ErrNoController
	}
	// One that hangs must not always be asked first.
	turn := int(c.calls.Add(1)) % len(candidates)
	for _, directory := range slices.Concat(candidates[turn:], candidates[:turn]) {
		if reply, err := c.call(ctx, directory, forCalls, request); !errors.Is(err, ErrNoController) && !errors.Is(err, errUnreachable) {
			return reply, err
		}
	}
	return nil, ErrNoController
}

func (c *Cluster) call(ctx context.Context, directory meta.UUID, use purpose, request []byte) ([]byte, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, fmt.Sprintf("http://%x:%d/", directory[:], use), bytes.NewReader(request))
	if err != nil {
		return nil, err
	}
	resp, err := c.caller.RoundTrip(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	switch resp.StatusCode {
	case http.StatusOK:
		return io.ReadAll(io.LimitReader(resp.Body, maxCall))
	case http.StatusMisdirectedRequest:
		return nil, ErrNoController
	}
	return nil, fmt.Errorf("the node answered %s", resp.Status)
}
