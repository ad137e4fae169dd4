package main

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"
)

const defaultHTTP = "127.0.0.1:9090"

func (f *serverFlags) checkHTTP() error {
	if f.http == "" || f.http == "off" {
		return nil
	}
	host, _, err := net.SplitHostPort(f.http)
	if err != nil {
		return usagef("--http is %q; write HOST:PORT, or off", f.http)
	}
	if host != "localhost" && !net.ParseIP(host).IsLoopback() && !f.insecure {
		return usagef("--http %s is not a loopback address, and there is no authentication; add --insecure to allow that", f.http)
	}
	return nil
}

// serveHTTP answers /healthz for as long as the process is up.
func (f *serverFlags) serveHTTP(log *slog.Logger) (stop func(), err error) {
	if f.http == "off" {
		return func() {}, nil
	}
	listener, err := net.Listen("tcp", cmp.Or(f.http, defaultHTTP))
	if err != nil {
		return nil, fmt.Errorf("serve HTTP: %w; choose another address with --http, or pass --http off", err)
	}
	routes := http.NewServeMux()
	routes.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	server := &http.Server{Handler: routes, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: time.Minute}
	log.Info("serving HTTP", "address", listener.Addr().String())

	var serving sync.WaitGroup
	serving.Go(func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			log.Error("stopped serving HTTP", "cause", err)
		}
	})
	return func() { _ = server.Close(); serving.Wait() }, nil
}
