package kafka

import (
	"bufio"
	"context"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/logchute/logchute/broker/internal/auth"
	"github.com/logchute/logchute/broker/internal/errcode"
	"github.com/logchute/logchute/broker/internal/timing"
)

// What a stranger can cost the broker, besides socket.connection.setup.timeout.ms.
const (
	maxGreetingRequests = 8
	greetingRequest     = 16 << 10
	// failurePause slows down a client that tries one password after another.
	failurePause = 100 * time.Millisecond
)

// greeting is the start of a connection, which settles for good who the client is.
// It takes one request at a time, and of the APIs only ApiVersions and SASL's, so no
// other handler ever sees a stranger.
type greeting struct {
	server *Server
	socket net.Conn
	in     *bufio.Reader
	host   netip.Addr

	// principal is who the client is if it goes no further, or nil if it has to.
	principal *auth.Principal
	exchange  *auth.Exchange
}

// greet returns the socket to speak on from here, its reader, and who is calling.
func (s *Server) greet(ctx context.Context, socket net.Conn) (net.Conn, *bufio.Reader, *caller, error) {
	remote, _ := netip.ParseAddrPort(socket.RemoteAddr().String())
	g := &greeting{server: s, socket: socket, host: remote.Addr().Unmap()}
	timeout := s.node.Settings().Security.SetupTimeout

	err := socket.SetDeadline(time.Now().Add(timeout))
	if err == nil {
		err = g.secure()
	}
	if err == nil {
		g.in = bufio.NewReaderSize(g.socket, readBuffer)
		err = g.signIn(ctx)
	}
	if errors.Is(err, os.ErrDeadlineExceeded) {
		err = signIn.errorf("the client did not sign in within %v (socket.connection.setup.timeout.ms)", timeout)
	}
	if err != nil {
		return nil, nil, nil, err
	}
	return g.socket, g.in, &caller{Principal: g.principal, host: g.host.String(), logger: s.logger}, socket.SetDeadline(time.Time{})
}

// secure shakes hands, if the listener speaks TLS.
func (g *greeting) secure() error {
	var state tls.ConnectionState
	if _, inside := g.socket.(*pipe); g.server.tls != nil && !inside {
		socket := tls.Server(g.socket, g.server.tls)
		err := socket.Handshake()
		if header, ok := errors.AsType[tls.RecordHeaderError](err); ok && header.Conn != nil {
			return fmt.Errorf("%w: plaintext, but this listener speaks TLS; turn that on in the client", errProtocol)
		} else if errors.Is(err, io.EOF) || errors.Is(err, net.ErrClosed) {
			return err // A health check, or the broker is closing.
		} else if err != nil {
			return fmt.Errorf("%w: TLS handshake: %w", errProtocol, err)
		}
		g.socket, state = socket, socket.ConnectionState()
	}
	g.principal = g.server.guard.Admit(g.host, state)
	return nil
}

func (g *greeting) signIn(ctx context.Context) error {
	for range maxGreetingRequests {
		prefix, err := g.in.Peek(prefixSize)
		if g.principal != nil && (err == nil && !greets(kmsg.Key(binary.BigEndian.Uint16(prefix[4:]))) || errors.Is(err, os.ErrDeadlineExceeded)) {
			return nil
		}
		if err == nil {
			err = g.answer(ctx)
		}
		if err != nil || g.exchange != nil && g.principal != nil {
			return err
		}
	}
	if g.principal == nil {
		return signIn.errorf("the client did not sign in within %d requests", maxGreetingRequests)
	}
	return nil
}

func greets(key kmsg.Key) bool {
	return key == kmsg.ApiVersions || key == kmsg.SASLHandshake || key == kmsg.SASLAuthenticate
}

func (g *greeting) answer(ctx context.Context) error {
	f, err := g.server.readPrefix(g.in)
	switch {
	case err != nil:
		return err
	case !greets(f.api.key):
		return signIn.errorf("%s from a client that has not signed in; give it a user and a password, or a certificate", f.api.key.Name())
	case f.size > greetingRequest && g.principal == nil:
		return signIn.errorf("a request of %d bytes, where a client that has not signed in may send %d", f.size, greetingRequest)
	}
	if err := f.readData(g.in, nil); err != nil {
		return err
	}
	req, err := f.decode()
	if err != nil {
		return err
	}
	switch body := req.body.(type) {
	case nil:
		return g.send(req.correlation, g.server.unsupportedAPIVersions(), 0)
	case *kmsg.SASLHandshakeRequest:
		return g.handshake(ctx, req.correlation, body)
	case *kmsg.SASLAuthenticateRequest:
		reply, failure := g.step(ctx, body.SASLAuthBytes)
		resp := &kmsg.SASLAuthenticateResponse{ErrorCode: errcode.Of(failure), ErrorMessage: errcode.Message(failure), SASLAuthBytes: reply}
		if err := g.send(req.correlation, resp, f.version); failure == nil {
			return err
		}
		return g.explain(failure)
	}
	return g.send(req.correlation, g.server.advertise(), f.version)
}

func (g *greeting) handshake(ctx context.Context, correlation int32, req *kmsg.SASLHandshakeRequest) (err error) {
	if g.exchange != nil {
		err = errcode.Errorf(kerr.IllegalSaslState, "a second SASLHandshake")
	} else {
		// A client that offers a password is judged by that, whatever its certificate.
		g.principal = nil
		g.exchange, err = g.server.guard.Begin(req.Mechanism, g.host)
	}
	sent := g.send(correlation, &kmsg.SASLHandshakeResponse{ErrorCode: errcode.Of(err), SupportedMechanisms: auth.Mechanisms()}, req.Version)
	if err != nil {
		return fmt.Errorf("%w: %w", errProtocol, err)
	}
	for err = sent; err == nil && req.Version == 0 && g.principal == nil; {
		err = g.stepBare(ctx)
	}
	return err
}

// stepBare takes a SASL message that has only its length in front of it.
func (g *greeting) stepBare(ctx context.Context) error {
	var size uint32
	if err := binary.Read(g.in, binary.BigEndian, &size); err != nil {
		return err
	}
	if size > greetingRequest {
		return fmt.Errorf("%w: a SASL message of %d bytes is over the limit of %d", errProtocol, size, greetingRequest)
	}
	message := make([]byte, size)
	if _, err := io.ReadFull(g.in, message); err != nil {
		return err
	}
	reply, err := g.step(ctx, message)
	if err != nil {
		return g.explain(err)
	}
	_, err = g.socket.Write(kbin.AppendBytes(nil, reply))
	return err
}

func (g *greeting) step(ctx context.Context, message []byte) ([]byte, error) {
	if g.exchange == nil {
		return nil, errcode.Errorf(kerr.IllegalSaslState, "SASLAuthenticate must follow a SASLHandshake")
	}
	reply, err := g.exchange.Step(message)
	if err != nil {
		timing.Sleep(ctx, failurePause)
	}
	g.principal = g.exchange.Principal()
	return reply, err
}

// explain adds to a failure, for the log, what the client is not told.
func (g *greeting) explain(failure error) error {
	if g.exchange == nil {
		return fmt.Errorf("%w: %w", errProtocol, failure)
	}
	return signIn.errorf("user %s: %v", g.exchange.Claimed(), failure)
}

func (g *greeting) send(correlation int32, resp kmsg.Response, version int16) error {
	resp.SetVersion(version)
	out := resp.AppendTo(appendHeader(nil, correlation, resp))
	setLength(out, 0)
	_, err := g.socket.Write(out)
	return err
}

// checkRevoked ends a connection whose password is no longer good.
func (c *caller) checkRevoked() error {
	if c.Revoked() {
		return signIn.errorf("user %s has been deleted, or has a new password", c.User())
	}
	return nil
}
