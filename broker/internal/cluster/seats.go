package cluster

import (
	"context"
	"net"
	"time"

	"github.com/hashicorp/raft"

	"github.com/logchute/logchute/broker/internal/controller"
	"github.com/logchute/logchute/broker/internal/meta"
	"github.com/logchute/logchute/broker/internal/timing"
)

// redialInterval is how often a leader looks for a member that is down.
const redialInterval = 200 * time.Millisecond

// Lead calls term each time that this node has become the raft leader and has
// applied its whole log, with a context that ends with the leadership.
func (c *Cluster) Lead(ctx context.Context, term func(context.Context)) {
	for leads := false; ctx.Err() == nil; {
		termCtx, end := context.WithCancel(ctx)
		over := make(chan struct{})
		go func(leads bool) {
			defer close(over)
			for leads && c.raft.State() == raft.Leader && termCtx.Err() == nil {
				if c.raft.Barrier(raftTimeout).Error() == nil && c.fsm.failure() == nil {
					term(termCtx)
				}
				timing.Sleep(termCtx, redialInterval)
			}
		}(leads)
		select {
		case leads = <-c.raft.LeaderCh():
		case <-ctx.Done():
		}
		end()
		<-over
	}
}

// Leader returns the data directory of the raft leader, as far as this node knows.
func (c *Cluster) Leader() (directory meta.UUID, known bool) {
	_, id := c.raft.LeaderWithID()
	return directory, directory.UnmarshalText([]byte(id)) == nil
}

// Term is raft's: it rises with each election.
func (c *Cluster) Term() uint64 { return c.raft.CurrentTerm() }

// Seats returns the members of the raft group.
func (c *Cluster) Seats() []controller.Seat {
	var seats []controller.Seat
	for _, server := range c.raft.GetConfiguration().Configuration().Servers {
		seat := controller.Seat{Role: controller.Observer}
		if server.Suffrage == raft.Voter {
			seat.Role = controller.Voter
		}
		if seat.Directory.UnmarshalText([]byte(server.ID)) == nil {
			seats = append(seats, seat)
		}
	}
	return seats
}

// Reseat makes one change to the raft group, as its leader.
func (c *Cluster) Reseat(seat controller.Seat) error {
	id, addr := raft.ServerID(seat.Directory.String()), raft.ServerAddress(seat.Directory.String())
	switch {
	case seat.Role == controller.Voter:
		return c.raft.AddVoter(id, addr, 0, raftTimeout).Error()
	case seat.Role == controller.Vacant:
		return c.raft.RemoveServer(id, 0, raftTimeout).Error()
	case controller.Votes(c.Seats(), seat.Directory):
		return c.raft.DemoteVoter(id, 0, raftTimeout).Error()
	}
	return c.raft.AddNonvoter(id, addr, 0, raftTimeout).Error()
}

// Abdicate hands the raft leadership, if this node has it, to a voter in service.
func (c *Cluster) Abdicate() {
	seats := c.Seats()
	for _, b := range c.State().Brokers() {
		if controller.Votes(seats, b.Directory) && b.Fenced == 0 && b.Directory != c.cfg.Directory && c.raft.State() == raft.Leader {
			// If none takes it, the others hold an election.
			_ = c.raft.LeadershipTransferToServer(raft.ServerID(b.Directory.String()), raft.ServerAddress(b.Directory.String())).Error()
		}
	}
}

// raftLayer is raft's share of the port.
type raftLayer struct {
	*inbox
	cluster *Cluster
	open    context.Context
}

// Dial, on the leader, waits for a member that is down. Raft backs off from one
// that fails, for up to ten seconds, and so would be slow to notice its return.
func (l raftLayer) Dial(addr raft.ServerAddress, _ time.Duration) (net.Conn, error) {
	var directory meta.UUID
	if err := directory.UnmarshalText([]byte(addr)); err != nil {
		return nil, err
	}
	for c := l.cluster; ; {
		conn, err := c.dial(l.open, directory, forRaft)
		if err == nil {
			return l.tie(conn), nil
		}
		if !timing.Sleep(l.open, redialInterval) || !c.leading() || c.State().Retired(directory) {
			return nil, err
		}
	}
}

func (l raftLayer) Accept() (net.Conn, error) {
	conn, err := l.inbox.Accept()
	if err != nil {
		return nil, err
	}
	return l.tie(conn), nil
}

// tie closes a connection with the cluster. Raft would wait out its timeout.
func (l raftLayer) tie(conn net.Conn) net.Conn {
	return tiedConn{conn, context.AfterFunc(l.open, func() { conn.Close() })}
}

type tiedConn struct {
	net.Conn
	untie func() bool
}

func (c tiedConn) Close() error {
	c.untie()
	return c.Conn.Close()
}

func (c *Cluster) leading() bool {
	select {
	case <-c.started:
		return c.raft.State() == raft.Leader
	default:
		return false
	}
}
