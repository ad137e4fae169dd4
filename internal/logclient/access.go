package logclient

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"net"
	"strings"

	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"
)

// Access is how a client gets into a cluster. The zero value is plaintext with
// no login. Printing or logging it leaves the password out.
type Access struct {
	// TLS, if set, encrypts every connection. With no ServerName in it, each
	// broker's certificate must name the host that was dialled.
	TLS *tls.Config `json:"-"`
	// User, if set, logs in with SASL.
	User     string
	Password string `json:"-"`
	// Mechanism is SCRAM-SHA-512, SCRAM-SHA-256 or PLAIN. Empty means the first.
	Mechanism string
	// Shortcut, if set, is asked first for each connection, and returns nil for one
	// that has to be dialled. What it returns is not encrypted.
	Shortcut func(address string) net.Conn `json:"-"`
}

const defaultMechanism = "SCRAM-SHA-512"

func (a Access) String() string {
	transport := "plaintext"
	if a.TLS != nil {
		transport = "TLS"
	}
	if a.User == "" {
		return transport
	}
	return fmt.Sprintf("%s as %s with %s", transport, a.User, a.mechanism())
}

// GoString keeps the password from %#v.
func (a Access) GoString() string { return a.String() }

// LogValue keeps the password from a log.
func (a Access) LogValue() slog.Value { return slog.StringValue(a.String()) }

func (a Access) mechanism() string { return strings.ToUpper(cmp.Or(a.Mechanism, defaultMechanism)) }

// login returns the mechanisms to offer, which are none without a user.
func (a Access) login() ([]sasl.Mechanism, error) {
	if a.User == "" {
		return nil, nil
	}
	switch user := (scram.Auth{User: a.User, Pass: a.Password}); a.mechanism() {
	case "SCRAM-SHA-512":
		return []sasl.Mechanism{user.AsSha512Mechanism()}, nil
	case "SCRAM-SHA-256":
		return []sasl.Mechanism{user.AsSha256Mechanism()}, nil
	case "PLAIN":
		return []sasl.Mechanism{plain.Auth{User: a.User, Pass: a.Password}.AsMechanism()}, nil
	}
	return nil, fmt.Errorf("there is no SASL mechanism %q; write SCRAM-SHA-512, SCRAM-SHA-256 or PLAIN", a.Mechanism)
}

// encrypt makes the TLS handshake, if there is to be one. It closes conn if that fails.
func (a Access) encrypt(ctx context.Context, conn net.Conn, address string) (net.Conn, error) {
	if a.TLS == nil {
		return conn, nil
	}
	config := a.TLS.Clone()
	if config.ServerName == "" {
		config.ServerName, _, _ = net.SplitHostPort(address) // It has just been dialled.
	}
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	encrypted := tls.Client(conn, config)
	if err := encrypted.HandshakeContext(ctx); err != nil {
		conn.Close()
		return nil, fmt.Errorf("%w: %w", errHandshake, err)
	}
	return encrypted, nil
}
