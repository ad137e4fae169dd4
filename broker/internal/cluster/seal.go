package cluster

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"log/slog"
	"net"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/logchute/logchute/broker/internal/meta"
	"github.com/logchute/logchute/broker/internal/timing"
	"github.com/logchute/logchute/internal/keys"
)

// Between nodes with keys, the hello has a magic of its own and its answer is
// followed by a TLS handshake. The hello and the answer are then said again, so
// that neither can have been changed on the way, and so that the caller learns of
// a refusal, which TLS 1.3 tells it only at its first read.
const sealedMagic = "LGS1"

// What either node says when the two cannot talk.
const (
	theyLackKeys = "refusing a node that has no keys; start it with --keys and its folder from `logchute keys`"
	weLackKeys   = "cannot talk to a node that has keys; start this one with --keys too"
	otherKeys    = "cannot talk to a node with the keys of another cluster; give both their folders from one `logchute keys init`"
	badHandshake = "a certificate was refused between this node and another"
)

// expiryNotice is how long before its certificate ends a node starts to say so.
const expiryNotice = 30 * 24 * time.Hour

// sealedConn closes without a goodbye, which would wait for a node that has frozen.
type sealedConn struct{ *tls.Conn }

func (c sealedConn) Close() error { return c.NetConn().Close() }

// keys is nil for a node that has none.
func (c *Cluster) keys() *keys.Node { return c.cfg.Network.Keys }

func (c *Cluster) magic() string {
	if c.keys() != nil {
		return sealedMagic
	}
	return magic
}

// sealCall encrypts a connection whose hello has been answered.
func (c *Cluster) sealCall(conn net.Conn, callee meta.NodeID, hello []byte) (net.Conn, error) {
	if c.keys() == nil {
		return conn, nil
	}
	sealed := sealedConn{tls.Client(conn, c.keys().Toward(int32(callee)))}
	return sealed, c.noteRefusal(conn, greet(sealed, hello))
}

// sealAnswer is the other end of [Cluster.sealCall].
func (c *Cluster) sealAnswer(conn net.Conn, caller meta.NodeID, hello []byte) (net.Conn, error) {
	if c.keys() == nil {
		return conn, nil
	}
	sealed := sealedConn{tls.Server(conn, c.keys().Toward(int32(caller)))}
	again := make([]byte, helloSize)
	if _, err := io.ReadFull(sealed, again); err != nil {
		return nil, c.noteRefusal(conn, err)
	}
	if !bytes.Equal(again, hello) {
		return nil, errors.New("the hello was changed on the way")
	}
	return sealed, welcome(sealed)
}

// noteRefusal logs an error of a handshake, unless it is only the network's.
func (c *Cluster) noteRefusal(conn net.Conn, err error) error {
	failure, ofNetwork := errors.AsType[*net.OpError](err)
	if ofNetwork && failure.Op == "remote error" || !ofNetwork && err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) {
		c.complaints.make(badHandshake, "addr", conn.RemoteAddr().String(), "error", err)
	}
	return err
}

// watchExpiry warns each day that the node's certificate is near its end.
func (c *Cluster) watchExpiry(ctx context.Context) {
	for more := true; more; more = timing.Sleep(ctx, 24*time.Hour) {
		if end := c.keys().Expiry(); time.Until(end) < expiryNotice {
			c.cfg.Logger.Warn("this node's certificate ends soon, and other nodes will then refuse it; run `logchute keys renew`", "until", end)
		}
	}
}

// complaints logs each of a few fixed warnings at most once in [ComplaintInterval],
// since a node that is refused tries again many times a second.
type complaints struct {
	logger *slog.Logger
	mu     sync.Mutex
	last   map[string]time.Time
}

func (c *complaints) make(warning string, args ...any) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.last[warning]) >= ComplaintInterval {
		c.last[warning] = time.Now()
		c.logger.Warn(warning, args...)
	}
}

// gossipLog takes serf's log, which alone tells of a node that has other keys.
type gossipLog struct {
	debug      *slog.Logger
	complaints *complaints
}

var gossipPeer = regexp.MustCompile(`(?i)(?:from=|join )(\S*\d)`)

func (l gossipLog) Write(p []byte) (int, error) {
	line := strings.TrimSpace(string(p))
	l.debug.Debug(line)
	for cause, warning := range map[string]string{
		"no installed keys could decrypt":   otherKeys,
		"but remote state is not encrypted": theyLackKeys,
		"and encryption is not configured":  weLackKeys,
	} {
		if peer := gossipPeer.FindStringSubmatch(line); peer != nil && strings.Contains(line, cause) {
			l.complaints.make(warning, "addr", peer[1])
		}
	}
	return len(p), nil
}
