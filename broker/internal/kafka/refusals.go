package kafka

import (
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"sync"
	"time"
)

// cause is why a client was turned away. Its text is a label of a metric.
type cause string

const (
	badRequest       cause = "bad_request"
	signIn           cause = "sign_in"
	connections      cause = "connections"
	connectionsPerIP cause = "connections_per_ip"
	requestSize      cause = "request_size"
	decompressedSize cause = "decompressed_size"
	requestMemory    cause = "request_memory"
	slowRequest      cause = "slow_request"
	slowResponse     cause = "slow_response"
	idle             cause = "idle"
)

// At most this many refusals of one cause are logged in a period, so that a
// client that retries at once cannot fill the disk.
const (
	linesPerPeriod = 20
	logPeriod      = time.Minute
)

// refusal ends a connection for a cause other than [errProtocol].
type refusal struct {
	cause cause
	text  string
}

func (e *refusal) Error() string { return e.text }

func (c cause) errorf(format string, args ...any) error {
	return &refusal{c, fmt.Sprintf(format, args...)}
}

// refusals counts and logs what a server turns away.
type refusals struct {
	logger *slog.Logger

	mu     sync.Mutex
	counts map[string]int64
	lines  map[cause]int // logged in this period
	period time.Time     // when it began
}

func newRefusals(logger *slog.Logger) *refusals {
	r := &refusals{logger: logger, counts: map[string]int64{}, lines: map[cause]int{}}
	for _, c := range []cause{
		badRequest, signIn, connections, connectionsPerIP, requestSize, decompressedSize, requestMemory, slowRequest, slowResponse, idle,
	} {
		r.counts[string(c)] = 0
	}
	return r
}

// count is for a refusal that the response explains. It returns how many there have been.
func (r *refusals) count(c cause) int64 {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.counts[string(c)]++
	return r.counts[string(c)]
}

// closed takes note of why a connection ended, if that was a refusal. Only the log
// can explain it: the protocol has no way to.
func (r *refusals) closed(client string, err error) {
	c := badRequest
	if refused, ok := errors.AsType[*refusal](err); ok {
		c = refused.cause
	} else if !errors.Is(err, errProtocol) {
		return
	}
	total := r.count(c)
	if c == idle { // It is routine, and the client dials again when it has to.
		r.logger.Debug("closed a connection", "client", client, "error", err)
	} else if r.mayLog(c, time.Now()) {
		r.logger.Warn("closed a connection", "client", client, "error", err, "cause", string(c), "total", total)
	}
}

func (r *refusals) mayLog(c cause, now time.Time) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if now.Sub(r.period) >= logPeriod {
		r.period = now
		clear(r.lines)
	}
	r.lines[c]++
	return r.lines[c] <= linesPerPeriod
}

// Refusals returns how often each cause has turned a client away.
func (s *Server) Refusals() map[string]int64 {
	s.refusals.mu.Lock()
	defer s.refusals.mu.Unlock()
	return maps.Clone(s.refusals.counts)
}
