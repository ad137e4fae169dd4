package cluster

import (
	"cmp"
	"context"
	"fmt"
	"log"
	"log/slog"
	"maps"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/hashicorp/serf/serf"

	"github.com/logchute/logchute/broker/internal/meta"
	"github.com/logchute/logchute/broker/internal/timing"
	"github.com/logchute/logchute/internal/keys"
)

const (
	joinInterval = 250 * time.Millisecond
	// rejoinInterval mends a pool that has split into groups which have forgotten each other.
	rejoinInterval = 30 * time.Second
	// settleTime is for how long the first nodes must agree on who they are.
	settleTime = 500 * time.Millisecond
	// ComplaintInterval is how often a node that cannot get on says why.
	ComplaintInterval = 5 * time.Second
)

// Network says how a node meets others.
type Network struct {
	// Listener takes their connections, and belongs to the Cluster once given to Open.
	Listener net.Listener
	// Peer is the address at which they reach it. Without a host, it has gossip's.
	Peer string
	// Gossip is the address that serf binds, and AdvertiseGossip, if valid, the one that it gives out.
	Gossip, AdvertiseGossip netip.AddrPort
	// Join has the gossip addresses of other nodes. They need not be up.
	Join []string
	// Expect is the number of nodes that found the cluster, or zero never to found one.
	Expect int
	// Keys, if set, encrypts all traffic, and keeps out whoever lacks them.
	Keys *keys.Node
}

// gossip is this node's membership of the serf pool. It finds nodes and suspects
// them, and decides nothing: all that matters goes through raft.
type gossip struct {
	serf    *serf.Serf
	logger  *slog.Logger
	self    meta.UUID
	cluster atomic.Pointer[meta.UUID] // zero until this node has joined one
}

// member is one life of a node, as its tags describe it.
type member struct {
	id        meta.NodeID
	directory meta.UUID
	peer      string
	gossip    string
	born      int64
	formed    bool // it has metadata
	alive     bool
}

func startGossip(cfg Config, formed bool, complaints *complaints) (*gossip, error) {
	g := &gossip{logger: cfg.Logger, self: cfg.Directory}
	born := strconv.FormatInt(time.Now().UnixNano(), 10)
	conf := serf.DefaultConfig()
	// Serf lets no name move to another address, so each life has its own.
	conf.NodeName = fmt.Sprint(cfg.Node, "-", born)
	conf.Tags = map[string]string{"id": fmt.Sprint(cfg.Node), "dir": cfg.Directory.String(), "born": born}
	conf.Logger = log.New(gossipLog{cfg.Logger.With("component", "serf"), complaints}, "", 0)
	conf.Merge, conf.DisableCoordinates = g, true
	conf.ReconnectInterval, conf.ReconnectTimeout = 2*time.Second, time.Hour
	if !cfg.Cluster.IsZero() {
		conf.Tags["cluster"] = cfg.Cluster.String()
	}

	list := conf.MemberlistConfig
	list.Logger, list.TCPTimeout = conf.Logger, helloTimeout
	list.ProbeInterval, list.ProbeTimeout, list.SuspicionMult = 500*time.Millisecond, 250*time.Millisecond, 3
	list.BindAddr, list.BindPort = cfg.Network.Gossip.Addr().String(), int(cfg.Network.Gossip.Port())
	if addr := cfg.Network.AdvertiseGossip; addr.IsValid() {
		list.AdvertiseAddr, list.AdvertisePort = addr.Addr().String(), int(addr.Port())
	}
	if keys := cfg.Network.Keys; keys != nil {
		list.SecretKey = keys.Derive("gossip")
	}
	g.cluster.Store(&cfg.Cluster)
	var err error
	if g.serf, err = serf.Create(conf); err != nil {
		return nil, fmt.Errorf("cannot gossip on %s: %w; stop what holds the port, or choose another with --serf", cfg.Network.Gossip, err)
	}

	host, port, _ := net.SplitHostPort(cfg.Network.Peer)
	tags := map[string]string{"peer": net.JoinHostPort(cmp.Or(host, g.serf.LocalMember().Addr.String()), port)}
	if formed {
		tags["formed"] = "1"
	}
	g.tag(tags)
	return g, nil
}

// foreign is how serf's error, which keeps only its causes' text, is recognised.
const foreign = "belongs to another cluster"

// NotifyMerge keeps the nodes of two clusters out of one pool.
func (g *gossip) NotifyMerge(members []*serf.Member) error {
	own := g.cluster.Load()
	for _, m := range members {
		if theirs := m.Tags["cluster"]; theirs != "" && !own.IsZero() && theirs != own.String() {
			return fmt.Errorf("node %s %s", m.Name, foreign)
		}
	}
	return nil
}

// tag adds to this node's tags.
func (g *gossip) tag(more map[string]string) {
	tags := maps.Clone(g.serf.LocalMember().Tags)
	maps.Copy(tags, more)
	// An error means only that the news is slow to spread.
	_ = g.serf.SetTags(tags)
}

func (g *gossip) addr() string {
	self := g.serf.LocalMember()
	return net.JoinHostPort(self.Addr.String(), strconv.Itoa(int(self.Port)))
}

// members returns the latest life of each data directory, by node id.
func (g *gossip) members() []member {
	latest := map[meta.UUID]member{}
	for _, raw := range g.serf.Members() {
		m := member{peer: raw.Tags["peer"], formed: raw.Tags["formed"] != "", alive: raw.Status == serf.StatusAlive}
		m.gossip = net.JoinHostPort(raw.Addr.String(), strconv.Itoa(int(raw.Port)))
		id, idErr := strconv.ParseInt(raw.Tags["id"], 10, 32)
		m.id = meta.NodeID(id)
		m.born, _ = strconv.ParseInt(raw.Tags["born"], 10, 64)
		if idErr != nil || m.peer == "" || m.directory.UnmarshalText([]byte(raw.Tags["dir"])) != nil {
			continue
		}
		if other, seen := latest[m.directory]; !seen || m.alive && !other.alive || m.alive == other.alive && m.born > other.born {
			latest[m.directory] = m
		}
	}
	return slices.SortedFunc(maps.Values(latest), func(a, b member) int {
		return cmp.Or(cmp.Compare(a.id, b.id), slices.Compare(a.directory[:], b.directory[:]))
	})
}

func (g *gossip) find(directory meta.UUID) (member, bool) {
	members := g.members()
	if i := slices.IndexFunc(members, func(m member) bool { return m.directory == directory }); i >= 0 {
		return members[i], true
	}
	return member{}, false
}

// keepJoining tries each address until it answers, and now and then after that.
func (g *gossip) keepJoining(ctx context.Context, addr string) {
	warned := false
	for pause := joinInterval; ; {
		_, err := g.serf.Join([]string{addr}, true)
		if err == nil {
			pause = rejoinInterval
		} else if pause = min(pause+joinInterval/4, rejoinInterval); strings.Contains(err.Error(), foreign) && !warned {
			warned = true
			g.logger.Warn("cannot join a node of another cluster; only a node with an empty data directory can change clusters", "addr", addr)
		}
		if !timing.Sleep(ctx, pause) {
			return
		}
	}
}

// meet waits until this new node has a cluster to join, or is to found one. Of
// the first expect nodes, the one with the lowest id founds it, and the rest join.
func (g *gossip) meet(ctx context.Context, expect int) (found bool, err error) {
	var last []member
	since, complained := time.Now(), time.Now()
	for {
		alive := slices.DeleteFunc(g.members(), func(m member) bool { return !m.alive })
		if !slices.Equal(alive, last) {
			last, since = alive, time.Now()
		}
		switch {
		case slices.ContainsFunc(alive, func(m member) bool { return m.formed }):
			return false, nil
		case expect > 0 && len(alive) >= expect && alive[0].directory == g.self && time.Since(since) >= settleTime:
			return true, nil
		case time.Since(complained) >= ComplaintInterval:
			complained = time.Now()
			g.logger.Warn("waiting for other nodes; check --join and --bootstrap-expect", "nodes_seen", len(alive), "expected", expect)
		}
		if !timing.Sleep(ctx, joinInterval/5) {
			return false, context.Cause(ctx)
		}
	}
}
