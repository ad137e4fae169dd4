package http

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	"golang.org/x/net/netutil"

	"github.com/logchute/logchute/plugins/sdk"
)

const (
	// maxConnections leaves any more waiting to be accepted.
	maxConnections = 1024
	maxHeaderBytes = 32 << 10
	// farewell is how long the last replies have to get out.
	farewell = 5 * time.Second
)

// server is the reader of the source's one split.
type server struct {
	*queue
	address net.Addr
	http    *http.Server
	// running counts the accepting goroutine and each connection's.
	running sync.WaitGroup
}

func (s *source) serve(task sdk.SourceTask) (sdk.Reader, error) {
	keys, err := s.open(s.IdempotencyWindow)
	if err != nil {
		return nil, err
	}
	listener, err := s.listen()
	if err != nil {
		return nil, err
	}
	v := &server{queue: newQueue(s.MaxBody, keys, &s.durablePages), address: listener.Addr()}
	v.http = &http.Server{
		Handler:           &handler{options: s.options, queue: v.queue, maxRecordBytes: task.MaxRecordBytes, log: task.Log},
		MaxHeaderBytes:    maxHeaderBytes,
		ReadHeaderTimeout: 10 * time.Second,
		// The handler moves these on as a request gets further.
		ReadTimeout:  s.Timeout,
		WriteTimeout: time.Minute,
		IdleTimeout:  time.Minute,
		ErrorLog:     slog.NewLogLogger(task.Log.Handler(), slog.LevelWarn),
		ConnState:    v.track,
	}
	v.running.Go(func() { v.stop(fmt.Errorf("serve %s: %w", v.address, v.http.Serve(listener))) })
	task.Log.Info("listening", "protocol", "http", "address", v.address.String(), "tls", s.TLS != nil)
	return v, nil
}

func (s *source) listen() (net.Listener, error) {
	var config *tls.Config
	if s.TLS != nil {
		certificate, err := tls.LoadX509KeyPair(s.config.Path(s.TLS.Cert), s.config.Path(s.TLS.Key))
		if err != nil {
			return nil, fmt.Errorf("load tls.cert and tls.key: %w", err)
		}
		config = &tls.Config{Certificates: []tls.Certificate{certificate}}
	}
	listener, err := net.Listen("tcp", s.Listen)
	if err != nil {
		return nil, fmt.Errorf("%w; free that address, or set listen to another", err)
	}
	if listener = netutil.LimitListener(listener, maxConnections); config != nil {
		listener = tls.NewListener(listener, config)
	}
	return listener, nil
}

func (v *server) track(_ net.Conn, state http.ConnState) {
	switch state {
	case http.StateNew:
		v.running.Add(1)
	case http.StateClosed:
		v.running.Done()
	}
}

// Close answers the requests that are still waiting, and then hangs up.
func (v *server) Close() (err error) {
	v.stop(http.ErrServerClosed)
	ctx, cancel := context.WithTimeout(context.Background(), farewell)
	defer cancel()
	if v.http.Shutdown(ctx) != nil {
		err = v.http.Close()
	}
	v.running.Wait()
	return err
}

// nothing is the reader of a run that does not wait for requests.
type nothing struct{}

func (nothing) Read(context.Context) (sdk.SourceBatch, error) { return sdk.SourceBatch{}, io.EOF }
func (nothing) Ack(context.Context, []byte) error             { return nil }
func (nothing) Close() error                                  { return nil }
