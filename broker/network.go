package broker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strconv"

	"github.com/logchute/logchute/broker/internal/cluster"
	"github.com/logchute/logchute/internal/keys"
)

const (
	defaultSerf = "127.0.0.1:7946"
	defaultRaft = "127.0.0.1:9093"
)

func (c Config) clustered() bool {
	return cmp.Or(c.Serf, c.Raft, c.SerfAdvertise, c.RaftAdvertise) != "" || len(c.Join) > 0 || c.BootstrapExpect != 0
}

func (p *plan) checkCluster(ctx context.Context) error {
	errs := []error{p.loadKeys()}
	fail := func(format string, args ...any) { errs = append(errs, fmt.Errorf(format, args...)) }
	if p.NodeID < 0 {
		fail("node id %d: ids start at 1", p.NodeID)
	}
	if !p.clustered() {
		return errors.Join(errs...)
	}
	if p.BootstrapExpect < 0 || p.BootstrapExpect == 1 && len(p.Join) > 0 {
		fail("--bootstrap-expect %d: give the number of nodes that start the cluster, or leave it out to join one that exists", p.BootstrapExpect)
	}

	var serfErr, raftErr, advertiseErr error
	p.serf, serfErr = p.resolveListen(ctx, "serf", cmp.Or(p.Serf, defaultSerf))
	p.raft, raftErr = p.resolveListen(ctx, "raft", cmp.Or(p.Raft, defaultRaft))
	if p.SerfAdvertise != "" {
		p.serfAdvertise, advertiseErr = resolve(ctx, "advertised serf", p.SerfAdvertise)
	}
	errs = append(errs, serfErr, raftErr, advertiseErr)
	if serfErr == nil && !p.serf.Addr().IsLoopback() && p.Raft == "" && p.RaftAdvertise == "" {
		fail("other machines can reach serf address %s, but not the default raft address %s; set --raft too", p.Serf, defaultRaft)
	}

	dialable := func(kind, addr string) {
		host, port, err := splitAddr(kind, addr)
		if ip, _ := netip.ParseAddr(host); err == nil && (host == "" || port == 0 || ip.IsUnspecified()) {
			fail("%s address %s cannot be dialled; name a host and a port", kind, addr)
		}
		errs = append(errs, err)
	}
	for _, addr := range p.Join {
		dialable("join", addr)
	}
	if p.SerfAdvertise != "" && advertiseErr == nil {
		dialable("advertised serf", p.SerfAdvertise)
	}
	if p.RaftAdvertise != "" {
		dialable("advertised raft", p.RaftAdvertise)
	}
	return errors.Join(errs...)
}

// loadKeys also gives the node the id in its certificate.
func (p *plan) loadKeys() (err error) {
	if p.Keys == "" {
		return nil
	}
	if p.keys, err = keys.LoadNode(p.Keys, p.Logger); err != nil {
		return err
	}
	if p.NodeID = cmp.Or(p.NodeID, p.keys.ID); p.NodeID != p.keys.ID {
		return fmt.Errorf("the keys in %s are those of node %d, not %d; check --keys and --node-id", p.Keys, p.keys.ID, p.NodeID)
	}
	p.secret = p.keys.Derive("built-in user")
	return nil
}

// network binds the port that nodes talk on. It returns nil for a broker that stands alone.
func (p *plan) network() (*cluster.Network, error) {
	if !p.clustered() {
		return nil, nil
	}
	listener, err := bind(p.raft, "--raft")
	if err != nil {
		return nil, err
	}
	n := &cluster.Network{Listener: listener, Gossip: p.serf, AdvertiseGossip: p.serfAdvertise, Join: p.Join, Expect: p.BootstrapExpect, Keys: p.keys}
	if p.serf.Addr().IsUnspecified() {
		// For this address alone, serf gives out one of the machine's private ones.
		n.Gossip = netip.AddrPortFrom(netip.IPv4Unspecified(), p.serf.Port())
	}
	bound := listener.Addr().(*net.TCPAddr).AddrPort()
	n.Peer = cmp.Or(p.RaftAdvertise, netip.AddrPortFrom(bound.Addr().Unmap(), bound.Port()).String())
	if p.RaftAdvertise == "" && p.raft.Addr().IsUnspecified() {
		n.Peer = ":" + strconv.Itoa(int(bound.Port()))
	}
	if n.Expect == 0 && len(p.Join) == 0 {
		n.Expect = 1
	}
	return n, nil
}
