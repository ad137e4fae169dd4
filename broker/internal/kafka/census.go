package kafka

import (
	"math"
	"sync"
	"syscall"

	"github.com/logchute/logchute/broker/internal/settings"
)

// census counts the open connections, and keeps them within their limits.
type census struct {
	most, mostPerHost int

	mu      sync.Mutex
	open    int
	perHost map[string]int
}

func newCensus(s *settings.Broker) *census {
	files := syscall.Rlimit{Cur: math.MaxInt32}
	_ = syscall.Getrlimit(syscall.RLIMIT_NOFILE, &files) // If it is unknown, the setting stands.
	return &census{
		most:        s.MaxConnections(int(min(files.Cur, math.MaxInt32))),
		mostPerHost: s.Limits.ConnectionsPerIP,
		perHost:     map[string]int{},
	}
}

// enter counts a connection until leave, or refuses it.
func (c *census) enter(host string) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.perHost[host] >= c.mostPerHost:
		return connectionsPerIP.errorf("its address has %d connections already; close some, or raise max.connections.per.ip", c.mostPerHost)
	case c.open >= c.most:
		return connections.errorf("the broker has %d connections already; close some, or raise max.connections and the limit on open files", c.most)
	}
	c.open++
	c.perHost[host]++
	return nil
}

func (c *census) leave(host string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.open--
	if c.perHost[host]--; c.perHost[host] == 0 {
		delete(c.perHost, host)
	}
}

// Connections returns the number of clients that are connected.
func (s *Server) Connections() int {
	s.census.mu.Lock()
	defer s.census.mu.Unlock()
	return s.census.open
}
