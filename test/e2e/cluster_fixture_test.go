package e2e

import (
	"context"
	encoding "encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

// freePorts returns the first of count ports in a row that nothing holds. They lie
// below those that the system hands out, so a node that restarts finds its own free.
func freePorts(count int) int {
	for {
		first := 10_000 + count*rand.IntN(20_000/count)
		taken := false
		for port := first; port < first+count && !taken; port++ {
			listener, err := net.Listen("tcp", loopback(port))
			if taken = err != nil; !taken {
				listener.Close()
			}
		}
		if !taken {
			return first
		}
	}
}

func loopback(port int) string { return fmt.Sprint("127.0.0.1:", port) }

// cluster is processes that talk to each other through a switchboard.
type cluster struct {
	*project
	command []string
	board   *switchboard
	ports   int
	nodes   map[int]*process
	// keys is the folder that `logchute keys init` made, if the nodes are to use one.
	keys string
}

const maxNodes = 5

// newCluster starts nodes 1 to 3 of a command: `broker`, or `run` and its file.
func newCluster(p *project, command ...string) *cluster {
	c := emptyCluster(p, command...)
	for id := 1; id <= 3; id++ {
		c.boot(id)
	}
	c.whole(3)
	return c
}

func emptyCluster(p *project, command ...string) *cluster {
	return &cluster{project: p, command: command, board: newSwitchboard(p.t), ports: freePorts(3 * maxNodes), nodes: map[int]*process{}}
}

func (c *cluster) address(id int) string { return loopback(c.ports + id - 1) }

// seeds is the value of --brokers.
func (c *cluster) seeds() string { return c.address(1) + "," + c.address(2) + "," + c.address(3) }

func (c *cluster) boot(id int) *process {
	serf := func(id int) string { return loopback(c.ports + maxNodes + id - 1) }
	raft := loopback(c.ports + 2*maxNodes + id - 1)
	command := slices.Clone(c.command)
	if c.keys != "" {
		command = append(command, "--keys", fmt.Sprint(c.keys, "/node-", id))
	}
	c.nodes[id] = c.start(append(command,
		"--node-id", fmt.Sprint(id), "--data-dir", fmt.Sprint("node-", id), "--listen", c.address(id),
		"--serf", serf(id), "--join", serf(1)+","+serf(2), "--bootstrap-expect", "3",
		"--raft", raft, "--raft-advertise", c.board.line(id, raft),
		"--config", "leader.imbalance.check.interval.seconds=1", "--config", "replica.lag.time.max.ms=3000",
	)...)
	return c.nodes[id]
}

type clusterMember struct {
	ID, Leads, Replicas int
	State, Role         string
	OutOfSync           int `json:"out_of_sync"`
}

func (c *cluster) members(via string) (members []clusterMember) {
	c.t.Helper()
	check(c.t, json.Unmarshal([]byte(c.succeed("cluster", "members", "--json", "--brokers", via)), &members))
	return members
}

// whole waits until each running node sees size brokers in service and in sync.
func (c *cluster) whole(size int) (members []clusterMember) {
	c.t.Helper()
	for id, node := range c.nodes {
		if !node.running() {
			continue
		}
		node.await(`broker is serving`)
		eventually(c.t, "the cluster is whole", func() bool {
			members = c.members(c.address(id))
			observers := len(slices.DeleteFunc(slices.Clone(members), func(m clusterMember) bool { return m.Role != "observer" }))
			unwell := slices.ContainsFunc(members, func(m clusterMember) bool { return m.State != "up" || m.OutOfSync > 0 })
			if len(members) == size && !unwell && observers == 1-size%2 {
				return true
			}
			<-time.After(100 * time.Millisecond) // Each look is a process.
			return false
		})
	}
	return members
}

// switchboard relays the connections between nodes, and can cut any pair apart. A
// cut holds bytes back and closes nothing, as a network that drops packets does.
type switchboard struct {
	t      *testing.T
	open   context.Context
	relays sync.WaitGroup
	// tap is given all that is relayed after a hello.
	tap io.Writer

	mu      sync.Mutex
	lines   map[int]string
	cuts    map[[2]int]bool
	changed *sync.Cond
}

func newSwitchboard(t *testing.T) *switchboard {
	open, closeAll := context.WithCancel(context.Background())
	b := &switchboard{t: t, open: open, tap: io.Discard, lines: map[int]string{}, cuts: map[[2]int]bool{}}
	b.changed = sync.NewCond(&b.mu)
	t.Cleanup(func() {
		closeAll()
		b.heal()
		b.relays.Wait()
	})
	return b
}

// line returns the address through which other nodes reach a node's.
func (b *switchboard) line(id int, target string) string {
	if b.lines[id] == "" {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		check(b.t, err)
		context.AfterFunc(b.open, func() { listener.Close() })
		b.lines[id] = listener.Addr().String()
		b.relays.Go(func() {
			for caller, err := listener.Accept(); err == nil; caller, err = listener.Accept() {
				b.relays.Go(func() { b.relay(caller, id, target) })
			}
		})
	}
	return b.lines[id]
}

func (b *switchboard) cut(one, other int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.cuts[[2]int{one, other}], b.cuts[[2]int{other, one}] = true, true
}

func (b *switchboard) heal() {
	b.mu.Lock()
	defer b.mu.Unlock()
	clear(b.cuts)
	b.changed.Broadcast()
}

func (b *switchboard) relay(caller net.Conn, to int, target string) {
	defer caller.Close()
	defer context.AfterFunc(b.open, func() { caller.Close() })()
	// A node's hello has its id after five bytes.
	hello := make([]byte, 9)
	if _, err := io.ReadFull(caller, hello); err != nil {
		return
	}
	pair := [2]int{int(encoding.BigEndian.Uint32(hello[5:])), to}
	pass := func() bool {
		b.mu.Lock()
		defer b.mu.Unlock()
		for b.cuts[pair] {
			b.changed.Wait()
		}
		return true
	}
	pass()
	callee, err := net.Dial("tcp", target)
	if err != nil {
		return
	}
	defer callee.Close()
	if _, err := callee.Write(hello); err != nil {
		return
	}
	b.relays.Go(func() {
		copyWhile(callee, io.TeeReader(caller, b.tap), pass)
		pass()
		callee.Close()
	})
	copyWhile(caller, io.TeeReader(callee, b.tap), pass)
	pass()
}

// says runs a command that must succeed and print a text.
func (c *cluster) says(text string, args ...string) {
	c.t.Helper()
	if got := c.succeed(args...); !strings.Contains(got, text) {
		c.t.Fatalf("logchute %s printed %q, without %q", strings.Join(args, " "), got, text)
	}
}
