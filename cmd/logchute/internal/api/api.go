// Package api is the HTTP side of a process: who may ask, what they are told of the
// broker and the connectors, and how a command finds the process and asks. It may
// import broker, connect and internal.
package api

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/logchute/logchute/broker"
	"github.com/logchute/logchute/connect"
)

// Config is what is known of a process before it has started anything.
type Config struct {
	Version string
	// Loopback is set if only this machine can connect.
	Loopback bool
	// Pages serves the console's files, which hold no data.
	Pages http.Handler
}

// Process is what a process runs, once it has started.
type Process struct {
	DataDir string
	// Broker is nil under --brokers, and Runtime where there are no pipelines.
	Broker  *broker.Broker
	Runtime *connect.Runtime
	// Tokens each let a request in. With none, any from this machine is let in.
	Tokens []string
	// Metrics serves /metrics, and Console what else there is under /api/.
	Metrics, Console http.Handler
}

// Server is an [http.Handler]. Until [Server.Open] it says only that it is alive.
type Server struct {
	cfg      Config
	started  time.Time
	routes   *http.ServeMux
	process  atomic.Pointer[Process]
	stopping atomic.Bool
	reload   atomic.Pointer[Reload]
}

var (
	errStarting = errors.New("the process is still starting; a node of a cluster waits for most of the others")
	errStopping = errors.New("the process is stopping")
)

// NewServer returns the server of a process that is starting.
func NewServer(cfg Config) *Server {
	s := &Server{cfg: cfg, started: time.Now(), routes: http.NewServeMux()}
	s.routes.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	s.routes.HandleFunc("GET /readyz", s.readyz)
	s.routes.Handle("/", s.atHome(cfg.Pages))
	s.routes.Handle("GET /metrics", s.guard(func(w http.ResponseWriter, r *http.Request, p *Process) { p.Metrics.ServeHTTP(w, r) }))
	s.routes.Handle("/api/", s.guard(func(w http.ResponseWriter, r *http.Request, p *Process) { p.Console.ServeHTTP(w, r) }))

	const connector = "/api/v1/pipelines/{pipeline}/connectors/{connector}"
	s.route(http.MethodGet, "/api/v1/status", s.getStatus)
	s.route(http.MethodGet, "/api/v1/pipelines", getPipelines)
	s.route(http.MethodGet, "/api/v1/pipelines/{pipeline}", getPipeline)
	s.route(http.MethodGet, connector, getConnector)
	s.route(http.MethodPost, connector+"/pause", control((*connect.Runtime).Pause))
	s.route(http.MethodPost, connector+"/resume", control((*connect.Runtime).Resume))
	s.route(http.MethodPost, connector+"/restart", control((*connect.Runtime).Restart))
	return s
}

// Open starts to answer for a process.
func (s *Server) Open(p Process) { s.process.Store(&p) }

// Stopping makes the process unready for good, so that a balancer looks elsewhere.
func (s *Server) Stopping() { s.stopping.Store(true) }

// Reloaded notes the outcome of a reload.
func (s *Server) Reloaded(err error) {
	reload := &Reload{Time: time.Now()}
	if err != nil {
		reload.Error = err.Error()
	}
	s.reload.Store(reload)
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	header := w.Header()
	header.Set("Content-Security-Policy", "default-src 'self'; img-src 'self' data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'")
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Referrer-Policy", "same-origin")
	header.Set("Cache-Control", "no-store")
	s.routes.ServeHTTP(w, r)
}

// unready says why the process should be sent no work, in words fit for anyone. A
// failing sink is no reason: the log goes on taking records for it.
func (s *Server) unready() error {
	switch p := s.process.Load(); {
	case s.stopping.Load():
		return errStopping
	case p == nil:
		return errStarting
	case p.Broker != nil:
		return p.Broker.Ready()
	case p.Runtime.Outage() != nil:
		return errors.New("no broker can be reached")
	}
	return nil
}

func (s *Server) readyz(w http.ResponseWriter, _ *http.Request) {
	if err := s.unready(); err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
	} else {
		fmt.Fprintln(w, "ok")
	}
}

// answer returns a status code, and a value or an error to send as JSON.
type answer func(*http.Request, *Process) (int, any)

func (s *Server) route(method, path string, answer answer) {
	s.routes.Handle(method+" "+path, s.guard(func(w http.ResponseWriter, r *http.Request, p *Process) {
		code, body := answer(r, p)
		Reply(w, code, body)
	}))
	s.routes.Handle(path, s.guard(func(w http.ResponseWriter, r *http.Request, _ *Process) {
		w.Header().Set("Allow", method)
		Reply(w, http.StatusMethodNotAllowed, fmt.Errorf("%s takes %s, not %s", r.URL.Path, method, r.Method))
	}))
}

type failure struct {
	Error string `json:"error"`
}

// Reply sends a value as JSON, and an error as {"error": "..."}.
func Reply(w http.ResponseWriter, code int, body any) {
	if err, ok := body.(error); ok {
		body = failure{err.Error()}
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(body) // The client has gone.
}
