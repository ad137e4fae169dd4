package main

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"strings"
	"sync"
	"time"

	"golang.org/x/net/netutil"

	"github.com/logchute/logchute/cmd/logchute/internal/api"
)

const (
	defaultHTTP = "127.0.0.1:9090"
	// tokenVariable has no flag, since any user of a machine can read a command line.
	tokenVariable = "LOGCHUTE_HTTP_TOKEN"
	// maxHTTPConnections keeps HTTP's clients from taking the files that the log needs.
	maxHTTPConnections = 1024
)

// httpAddress is a value of --http other than off.
type httpAddress struct {
	// scheme is empty if none was written.
	scheme, host, port string
}

func parseHTTP(text string) (a httpAddress, err error) {
	hostPort := strings.TrimSuffix(text, "/")
	if scheme, rest, ok := strings.Cut(hostPort, "://"); ok {
		a.scheme, hostPort = scheme, rest
	}
	a.host, a.port, err = net.SplitHostPort(hostPort)
	if err != nil || a.scheme != "" && a.scheme != "http" && a.scheme != "https" {
		return a, usagef("--http is %q; write HOST:PORT, with or without http:// or https://, or off", text)
	}
	return a, nil
}

// url is where this machine can ask.
func (a httpAddress) url() string {
	if a.host == "" || net.ParseIP(a.host).IsUnspecified() {
		a.host = "127.0.0.1" // Go listens on both kinds of address, whichever was written.
	}
	return cmp.Or(a.scheme, "http") + "://" + net.JoinHostPort(a.host, a.port)
}

// readToken returns the token in a file or else in its variable, or nothing.
func readToken(file string) (string, error) {
	text, origin := os.Getenv(tokenVariable), tokenVariable
	if file != "" {
		content, err := os.ReadFile(file)
		if err != nil {
			return "", usagef("--http-token-file: %w", err)
		}
		text, origin = string(content), "--http-token-file "+file
	} else if text == "" {
		return "", nil
	}
	token := strings.TrimSpace(text)
	if token == "" || strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return "", usagef("%s must hold one word of ASCII; `openssl rand -hex 24` makes a good one", origin)
	}
	return token, nil
}

// httpPlan is what the flags say of HTTP, once they have been checked.
type httpPlan struct {
	httpAddress
	// token is empty if none was given, and tls nil for plain HTTP.
	token string
	tls   *tls.Config
}

// planHTTP returns nil if HTTP is off.
func (f *serverFlags) planHTTP(log *slog.Logger) (p *httpPlan, err error) {
	if f.http == "off" {
		return nil, nil
	}
	p = new(httpPlan)
	if p.httpAddress, err = parseHTTP(cmp.Or(f.http, defaultHTTP)); err != nil {
		return nil, err
	}
	if p.token, err = readToken(f.httpTokenFile); err != nil {
		return nil, err
	}
	exposed := !api.IsLoopback(p.host)
	if exposed && p.token == "" && !f.insecure {
		return nil, usagef("--http %s is not a loopback address, so it needs a token; give --http-token-file or %s, "+
			"or add --insecure to have one made", f.http, tokenVariable)
	}
	// A browser would refuse a node's certificate at localhost, where nobody can listen in.
	if p.scheme == "https" || p.scheme == "" && exposed {
		if p.tls, err = f.serverTLS(log); err != nil {
			return nil, err
		}
	}
	switch {
	case p.tls != nil:
		p.scheme = "https"
	case p.scheme == "https":
		return nil, usagef("--http %s needs a certificate; add --tls-cert or --keys", f.http)
	case exposed && p.scheme == "" && !f.insecure:
		log.Warn("the HTTP token will cross the network unencrypted; add --tls-cert or --keys")
	}
	return p, nil
}

// httpServer serves one handler on any number of listeners.
type httpServer struct {
	server  http.Server
	log     *slog.Logger
	serving sync.WaitGroup
}

func newHTTPServer(handler http.Handler, log *slog.Logger) *httpServer {
	return &httpServer{log: log, server: http.Server{
		Handler: handler, MaxHeaderBytes: 64 << 10, ErrorLog: slog.NewLogLogger(log.Handler(), slog.LevelDebug),
		ReadHeaderTimeout: 10 * time.Second, ReadTimeout: time.Minute, WriteTimeout: time.Minute, IdleTimeout: time.Minute,
	}}
}

// listen returns the address with the port that it got. secure may be nil.
func (s *httpServer) listen(a httpAddress, secure *tls.Config) (httpAddress, error) {
	listener, err := net.Listen("tcp", net.JoinHostPort(a.host, a.port))
	if err != nil {
		return a, fmt.Errorf("serve HTTP: %w; choose another address with --http, or pass --http off", err)
	}
	a.host, a.port, _ = net.SplitHostPort(listener.Addr().String()) // It is a TCP address.
	if listener = netutil.LimitListener(listener, maxHTTPConnections); secure != nil {
		listener = tls.NewListener(listener, secure)
	}
	s.serving.Go(func() {
		if err := s.server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			s.log.Error("stopped serving HTTP", "cause", err)
		}
	})
	return a, nil
}

func (s *httpServer) close() {
	_ = s.server.Close() // It has nothing to flush.
	s.serving.Wait()
}
