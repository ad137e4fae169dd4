package broker

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"syscall"
	"time"

	"github.com/logchute/logchute/broker/internal/settings"
	"github.com/logchute/logchute/internal/keys"
)

const (
	defaultListen = "127.0.0.1:9092"
	century       = 100 * 365 * 24 * time.Hour
)

// ErrConfig is wrapped by every error that a change to the [Config] would fix
// and that can be seen in it: a setting, an address, or a missing Insecure.
var ErrConfig = errors.New("wrong broker configuration")

// Config describes a broker. Only DataDir is required.
type Config struct {
	// DataDir holds the logs and the metadata. It is created if it is missing.
	DataDir string
	// Listen is the host and port to bind: 127.0.0.1:9092 by default. Port 0
	// picks a free one.
	Listen string
	// Advertise is the host and port that clients are told to dial. By default it
	// is the bound address, or this machine's name if that is every interface.
	// Port 0 stands for the bound port.
	Advertise string
	// Insecure allows addresses other than loopback without Auth and Keys. Whoever
	// can reach them can read, write and delete everything.
	Insecure bool
	// TLS, if set, is spoken on Listen. A client certificate that it verifies signs
	// the client in as the user that is its common name.
	TLS *tls.Config
	// Auth makes clients sign in, and refuses them whatever no ACL allows. The
	// setting super.users names those who need none. See also [Broker.Credentials].
	Auth bool
	// Keys is a folder made by `logchute keys`. With it, nodes encrypt their traffic
	// and admit only each other. In a cluster, TLS and Auth need it.
	Keys string
	// NoFsync acknowledges records before they are on disk, as Kafka does. A power
	// cut can then lose acknowledged records.
	NoFsync bool
	// KeepAll expires and compacts nothing. It is for a tool that opens a data
	// directory without knowing the settings that its owner starts it with.
	KeepAll bool
	// Settings holds broker settings under Kafka's names, such as num.partitions.
	Settings map[string]string
	// Logger is [slog.Default] if nil.
	Logger *slog.Logger

	// NodeID is the broker's id, from 1 up and unique in its cluster. A data
	// directory keeps the one that it first had, which is 1 by default.
	NodeID int32
	// Rack names what fails together. Replicas are spread over racks.
	Rack string

	// Setting any of the rest makes the broker a node of a cluster.

	// Serf is the host and port for gossip, TCP and UDP: 127.0.0.1:7946 by default.
	Serf string
	// Raft is the host and port for all other traffic between nodes, which is the
	// metadata and replication: 127.0.0.1:9093 by default.
	Raft string
	// SerfAdvertise and RaftAdvertise are where other nodes reach those two, if
	// that is not the bound address.
	SerfAdvertise, RaftAdvertise string
	// Join has the Serf addresses of other nodes. They need not be up yet.
	Join []string
	// BootstrapExpect is the number of nodes that a new cluster starts with. It
	// matters only to an empty data directory. Without it a new node joins a cluster
	// that exists, or, if Join is empty too, founds one by itself.
	BootstrapExpect int
}

// plan is a Config that has been checked.
type plan struct {
	Config
	settings *settings.Broker
	listen   netip.AddrPort
	// An empty host or a zero port is taken from the bound address.
	advertiseHost string
	advertisePort uint16

	// These are valid only in a cluster.
	serf, serfAdvertise, raft netip.AddrPort
	// keys is nil without Keys.
	keys *keys.Node
	// secret is what the holders of Keys share.
	secret []byte
}

func (c Config) check(ctx context.Context) (plan, error) {
	c.Listen = cmp.Or(c.Listen, defaultListen)
	c.Logger = cmp.Or(c.Logger, slog.Default())
	p := plan{Config: c}

	var dirErr, listenErr, settingsErr error
	p.listen, listenErr = p.resolveListen(ctx, "listen", p.Listen)
	if c.DataDir == "" {
		dirErr = errors.New("no data directory: set one with --data-dir")
	}
	if p.settings, settingsErr = settings.Parse(c.Settings); settingsErr == nil && c.KeepAll {
		p.settings.Groups.OffsetsRetention = century
	}
	err := errors.Join(dirErr, listenErr, p.checkAdvertise(), p.checkCluster(ctx), p.checkSecurity(), settingsErr)
	if ctx.Err() != nil {
		return plan{}, context.Cause(ctx)
	}
	if err != nil {
		return plan{}, fmt.Errorf("%w: %w", ErrConfig, err)
	}
	return p, nil
}

// resolveListen resolves a name once, so that the address judged is the one bound.
func (p *plan) resolveListen(ctx context.Context, kind, addr string) (netip.AddrPort, error) {
	resolved, err := resolve(ctx, kind, addr)
	guarded, guard := p.Keys != "", "--keys"
	if kind == "listen" {
		guarded, guard = p.Auth, "--auth"
	}
	if err == nil && !resolved.Addr().IsLoopback() && !guarded && !p.Insecure {
		err = fmt.Errorf("%s address %s is not loopback, and the broker has no authentication: "+
			"anyone who can reach it could read and delete every topic; pass %s, or pass --insecure to accept that", kind, addr, guard)
	}
	return resolved, err
}

func (p *plan) checkSecurity() error {
	switch t := p.TLS; {
	case t != nil && len(t.Certificates) == 0 && t.GetCertificate == nil && t.GetConfigForClient == nil:
		return errors.New("TLS has no certificate for the broker to show")
	case (t != nil || p.Auth) && p.clustered() && p.Keys == "":
		return errors.New("in a cluster, TLS and authentication need --keys, or anyone could join as a node and get around them; make keys with `logchute keys`")
	}
	return nil
}

func resolve(ctx context.Context, kind, addr string) (netip.AddrPort, error) {
	host, port, err := splitAddr(kind, addr)
	if err != nil || host == "" {
		return netip.AddrPortFrom(netip.IPv6Unspecified(), port), err
	}
	ips, err := net.DefaultResolver.LookupNetIP(ctx, "ip", host)
	if err != nil {
		return netip.AddrPort{}, fmt.Errorf("%s address %s: %w", kind, addr, err)
	}
	isV4 := func(ip netip.Addr) bool { return ip.Unmap().Is4() }
	return netip.AddrPortFrom(ips[max(0, slices.IndexFunc(ips, isV4))].Unmap(), port), nil
}

func (p *plan) checkAdvertise() error {
	if p.Advertise == "" {
		return nil
	}
	host, port, err := splitAddr("advertised", p.Advertise)
	if err != nil {
		return err
	}
	if ip, _ := netip.ParseAddr(host); host == "" || ip.IsUnspecified() {
		return fmt.Errorf("advertised address %s: clients cannot dial it; name a host", p.Advertise)
	}
	p.advertiseHost, p.advertisePort = host, port
	return nil
}

func splitAddr(kind, addr string) (host string, port uint16, err error) {
	host, portText, splitErr := net.SplitHostPort(addr)
	n, portErr := strconv.ParseUint(portText, 10, 16)
	if splitErr != nil || portErr != nil {
		return "", 0, fmt.Errorf("%s address %q: write a host and a port, such as %s", kind, addr, defaultListen)
	}
	return host, uint16(n), nil
}

func bind(addr netip.AddrPort, flag string) (net.Listener, error) {
	listener, err := net.Listen("tcp", addr.String())
	if errors.Is(err, syscall.EADDRINUSE) {
		return nil, fmt.Errorf("cannot listen on %s: %w; stop what holds the port, or choose another with %s", addr, syscall.EADDRINUSE, flag)
	}
	return listener, err
}

// advertised returns where clients are sent, given the address that was bound.
func (p *plan) advertised(bound netip.AddrPort) (host string, port int32) {
	host = p.advertiseHost
	if host == "" && bound.Addr().Unmap().IsUnspecified() {
		host, _ = os.Hostname() // without a name, loopback still serves this machine
	}
	return cmp.Or(host, dialable(bound).Addr().String()), int32(cmp.Or(p.advertisePort, bound.Port()))
}

// dialable returns an address at which this machine reaches a listener.
func dialable(bound netip.AddrPort) netip.AddrPort {
	ip := bound.Addr().Unmap()
	if ip.IsUnspecified() {
		ip = netip.AddrFrom4([4]byte{127, 0, 0, 1})
	}
	return netip.AddrPortFrom(ip, bound.Port())
}
