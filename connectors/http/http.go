// Package http is the source that takes JSON records from POST requests.
//
// A request is all or nothing. Its body is checked whole before any record goes
// on, its records travel in one batch, and it is answered 200 only when that
// batch has been acknowledged. Its Idempotency-Key is stored with that batch.
//
// Of Logchute the package imports only plugins/sdk.
package http

import (
	"context"
	"errors"
	"net/netip"
	"regexp"
	"strings"
	"time"

	"github.com/logchute/logchute/plugins/sdk"
)

// Connector describes the `http` source.
func Connector() sdk.SourceConnector {
	return sdk.SourceConnector{
		Spec: sdk.Spec{
			Name:    "http",
			Summary: "Takes JSON records from POST requests, and answers once they are durable.",
			Options: []sdk.Option{
				{Name: "listen", Type: sdk.String, Default: "127.0.0.1:8080", Doc: "The IP address and port to bind. One that is not loopback needs token or insecure."},
				{Name: "token", Type: sdk.String, Secret: true, Doc: "The bearer token that every request must carry."},
				{Name: "insecure", Type: sdk.Bool, Default: "false", Doc: "Lets anyone who can reach the address write to the topic."},
				{Name: "tls", Type: sdk.Object, Doc: "Serves HTTPS instead of HTTP.", Options: []sdk.Option{
					{Name: "cert", Type: sdk.String, Required: true, Doc: "The PEM file of the certificate and its chain."},
					{Name: "key", Type: sdk.String, Required: true, Doc: "The PEM file of its private key."},
				}},
				{Name: "max_body", Type: sdk.Size, Default: "16MiB", Doc: "The largest body, before and after gzip is undone."},
				{Name: "timeout", Type: sdk.Duration, Default: "30s", Doc: "How long a request may wait for its turn, for its body to arrive, and then for the log."},
				{Name: "idempotency_window", Type: sdk.Duration, Default: "24h", Doc: "How long a repeated Idempotency-Key is dropped, among the last 100,000. 0s ignores the header."},
			},
		},
		Local:    true,
		Delivery: sdk.AtLeastOnce,
		New:      newSource,
	}
}

// tokenSyntax is what passes through a header unchanged.
var tokenSyntax = regexp.MustCompile(`^[!-~]+$`)

type options struct {
	Listen   string                      `json:"listen"`
	Token    *string                     `json:"token"`
	Insecure bool                        `json:"insecure"`
	TLS      *struct{ Cert, Key string } `json:"tls"`
	MaxBody  int64                       `json:"max_body"`
	Timeout  time.Duration               `json:"timeout"`

	IdempotencyWindow time.Duration `json:"idempotency_window"`
}

type source struct {
	options
	durablePages
	config sdk.Config
}

// KeepsNotes asks the runtime to commit keys together with their records.
func (s *source) KeepsNotes() bool { return s.IdempotencyWindow > 0 }

func newSource(config sdk.Config) (sdk.Source, error) {
	s := &source{config: config}
	if err := config.Decode(&s.options); err != nil {
		return nil, err
	}
	var mistakes []error
	refuse := func(option, why string) {
		mistakes = append(mistakes, &sdk.OptionError{Path: []string{option}, Err: errors.New(why)})
	}
	if port, ok := strings.CutPrefix(s.Listen, "localhost:"); ok {
		s.Listen = "127.0.0.1:" + port
	}
	if address, err := netip.ParseAddrPort(s.Listen); err != nil {
		refuse("listen", "want an IP address and a port, such as 127.0.0.1:8080, or 0.0.0.0:8080 for every interface")
	} else if !address.Addr().IsLoopback() && s.Token == nil && !s.Insecure {
		refuse("listen", "is not a loopback address, so others could write to the topic; set a token, or insecure: true to allow that")
	}
	// An empty variable must not pass for a wish to have no token.
	if s.Token != nil && !tokenSyntax.MatchString(*s.Token) {
		refuse("token", "want one or more ASCII characters, with no spaces or line ends; leave the key out to have no token")
	}
	if s.MaxBody < 1<<10 || s.MaxBody > 1<<30 {
		refuse("max_body", "must be from 1KiB to 1GiB")
	}
	if s.Timeout <= 0 {
		refuse("timeout", "must be above zero")
	}
	if s.IdempotencyWindow < 0 {
		refuse("idempotency_window", "must not be negative; 0s ignores the header")
	}
	if mistakes != nil {
		return nil, errors.Join(mistakes...)
	}
	return s, nil
}

func (s *source) Splits(context.Context) ([]sdk.Split, error) {
	return []sdk.Split{{ID: "http", Endless: true}}, nil
}

func (s *source) Open(_ context.Context, task sdk.SourceTask) (sdk.Reader, error) {
	if task.Once {
		task.Log.Info("not listening, since the run is to end with what there is now")
		return nothing{}, nil
	}
	return s.serve(task)
}
