package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"path/filepath"
	"sync"

	"github.com/logchute/logchute/broker"
	"github.com/logchute/logchute/cmd/logchute/internal/api"
	"github.com/logchute/logchute/cmd/logchute/internal/console"
	"github.com/logchute/logchute/cmd/logchute/internal/metrics"
	"github.com/logchute/logchute/connect"
	"github.com/logchute/logchute/internal/logclient"
)

// monitor is the HTTP side of `run` and `broker`. It listens before anything else
// starts: a port that is taken then disturbs no cluster, and a node that waits for
// its cluster is seen to be alive.
type monitor struct {
	*api.Server
	flags *serverFlags
	log   *slog.Logger
	// plan is nil if HTTP is off, and otherwise has the address that was bound.
	plan     *httpPlan
	http     *httpServer
	folder   string
	withdraw func() error
	console  lazyConsole
}

// watched is what a monitor shows.
type watched struct {
	// broker is nil under --brokers, and runtime where there are no pipelines.
	broker  *broker.Broker
	runtime *connect.Runtime
	// brokers and access are the process's own way into the log.
	brokers []string
	access  logclient.Access
	// reach are the flags that take a command there, if there is no broker.
	reach []string
}

// noticeFolders are where a worker and a broker post their notices, since the two
// may share a data directory.
func noticeFolders(dataDir string) (worker, broker string) {
	return filepath.Join(dataDir, "worker"), dataDir
}

// startMonitor answers /healthz and /readyz from now until close.
func (f *serverFlags) startMonitor(folder string, log *slog.Logger) (*monitor, error) {
	plan, err := f.planHTTP(log)
	if err != nil {
		return nil, err
	}
	m := &monitor{flags: f, log: log, plan: plan, folder: folder, withdraw: nothingToRelease}
	m.Server = api.NewServer(api.Config{Version: releaseName(), Loopback: plan != nil && api.IsLoopback(plan.host), Pages: console.Assets()})
	m.http = newHTTPServer(m.Server, log)
	if plan == nil {
		return m, nil
	}
	if plan.httpAddress, err = m.http.listen(plan.httpAddress, plan.tls); err != nil {
		if holder, _ := api.Find(folder); holder != nil { // That says more than that the port is taken.
			return nil, fmt.Errorf("data directory %s is in use by process %d, which serves %s; stop it, or choose another --data-dir and --http",
				f.dataDir, holder.PID, holder.URL)
		}
		return nil, err
	}
	log.Info("serving HTTP", "address", net.JoinHostPort(plan.host, plan.port), "console", plan.url())
	return m, nil
}

// open serves the rest, and tells commands where. The process holds its data directory by now.
func (m *monitor) open(ctx context.Context, w watched) (err error) {
	if m.plan == nil {
		return nil
	}
	context.AfterFunc(ctx, m.Stopping)
	dataDir, err := filepath.Abs(m.flags.dataDir)
	if err != nil {
		return err
	}
	if w.broker != nil {
		w.reach = []string{"--data-dir", dataDir}
	}
	m.console.watched = w
	process := api.Process{
		DataDir: dataDir, Broker: w.broker, Runtime: w.runtime,
		Metrics: metrics.Handler(m.Status, w.broker), Console: &m.console,
	}
	var own string
	if m.plan.token != "" {
		process.Tokens = append(process.Tokens, m.plan.token)
	}
	if m.needsToken(w.access) {
		own = rand.Text()
		process.Tokens = append(process.Tokens, own)
		m.log.Info("HTTP needs a token", "one_is_in", filepath.Join(m.folder, api.TokenFile))
	}

	local := m.plan.httpAddress
	if m.plan.tls != nil { // Commands know neither the certificate's names nor its authority.
		if local, err = m.http.listen(httpAddress{host: "127.0.0.1", port: "0"}, nil); err != nil {
			return err
		}
	}
	withdraw, err := api.Post(ctx, m.folder, local.url(), own)
	if err == nil {
		m.withdraw = withdraw
	} else { // On a full disk, say, the log must still be served.
		m.log.Warn("commands will not find this process by its data directory; give them --http", "cause", err)
	}
	m.Open(process)
	return nil
}

// needsToken holds on loopback too where the log asks who its clients are: the console
// reads it with the process's own rights.
func (m *monitor) needsToken(access logclient.Access) bool {
	signsIn := access.User != "" || access.TLS != nil && len(access.TLS.Certificates) > 0
	return m.plan.token != "" || !api.IsLoopback(m.plan.host) || signsIn || m.flags.requireClientCert
}

func (m *monitor) close() error {
	m.http.close()
	m.console.close()
	return m.withdraw()
}

// lazyConsole connects to the log at the first question, so that a console which
// nobody opens costs nothing.
type lazyConsole struct {
	watched

	mu     sync.Mutex
	client *logclient.Client
	routes http.Handler
	closed bool
}

func (c *lazyConsole) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if routes, err := c.dial(r.Context()); err != nil {
		api.Reply(w, http.StatusBadGateway, err)
	} else {
		routes.ServeHTTP(w, r)
	}
}

func (c *lazyConsole) dial(ctx context.Context) (_ http.Handler, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return nil, errors.New("the process is stopping")
	} else if c.routes != nil {
		return c.routes, nil
	}
	if c.client, err = logclient.Dial(ctx, c.brokers, c.access); err != nil {
		return nil, err
	}
	cfg := console.Config{Client: c.client, Flags: c.reach}
	if c.runtime != nil {
		cfg.Pipelines = c.runtime.Pipelines
	}
	c.routes = console.Routes(cfg)
	return c.routes, nil
}

func (c *lazyConsole) close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed = true; c.client != nil {
		c.client.Close()
	}
}
