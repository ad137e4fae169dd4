package auth

import (
	"crypto/hmac"
	"net/netip"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/logchute/logchute/broker/internal/errcode"
	"github.com/logchute/logchute/broker/internal/meta"
)

const (
	scramSHA256 = "SCRAM-SHA-256"
	scramSHA512 = "SCRAM-SHA-512"
	plain       = "PLAIN"
)

// Mechanisms returns the names that [Guard.Begin] takes.
func Mechanisms() []string { return []string{scramSHA512, scramSHA256, plain} }

// Exchange is one attempt to sign in. Its errors quote nothing that the client
// sent, and do not say whether a user exists.
type Exchange struct {
	guard *Guard
	host  netip.Addr
	next  func(message string) (reply string, err error)

	// claimed is what the client has to match, once it has named a user.
	claimed   *meta.Credential
	principal *Principal
}

// Begin starts an exchange with a client at host.
func (g *Guard) Begin(mechanism string, host netip.Addr) (*Exchange, error) {
	e := &Exchange{guard: g, host: host}
	switch mechanism {
	case scramSHA256:
		e.next = (&scram{Exchange: e, mechanism: meta.SHA256}).first
	case scramSHA512:
		e.next = (&scram{Exchange: e, mechanism: meta.SHA512}).first
	case plain:
		e.next = e.plain
	default:
		return nil, errcode.Errorf(kerr.UnsupportedSaslMechanism, "SASL mechanism %.20q is not one of %s", mechanism, strings.Join(Mechanisms(), ", "))
	}
	return e, nil
}

// Step answers the client's next message. An error ends the exchange.
func (e *Exchange) Step(message []byte) ([]byte, error) {
	step := e.next
	if e.next = nil; step == nil {
		return nil, errcode.Errorf(kerr.IllegalSaslState, "the SASL exchange is over")
	}
	reply, err := step(string(message))
	return []byte(reply), err
}

// Principal is nil until the client has proved who it is.
func (e *Exchange) Principal() *Principal { return e.principal }

// Claimed returns, for the log, the user that the client has named. A name that is
// no user's is left out: it may be a password in the wrong field.
func (e *Exchange) Claimed() string {
	if e.claimed == nil || e.claimed.StoredKey == nil {
		return "(unknown)"
	}
	return e.claimed.User
}

// plain is RFC 4616. It checks the password against a SCRAM credential.
func (e *Exchange) plain(message string) (string, error) {
	fields := strings.Split(message, "\x00")
	if len(fields) != 3 {
		return "", failed("the PLAIN message is malformed")
	}
	actAs, user, password := fields[0], fields[1], fields[2]
	if actAs != "" && actAs != user {
		return "", failed(cannotActAs)
	}
	e.claim(user, meta.SHA256, meta.SHA512)
	return "", e.conclude(withPassword(*e.claimed, password).StoredKey)
}

// claim finds the user's credential for the first mechanism that it has one for.
// Failing that it makes one up, which looks like a real one and matches nothing.
func (e *Exchange) claim(user string, among ...meta.Mechanism) {
	g, access := e.guard, e.guard.access()
	if user == BuiltinUser {
		e.claimed = g.builtin[among[0]]()
		return
	}
	for _, m := range among {
		if e.claimed = access.Credential(meta.Login{User: user, Mechanism: m}); e.claimed != nil {
			return
		}
	}
	e.claimed = g.cfg.Builtin.salted(meta.Login{User: user, Mechanism: among[0]})
	if others := access.Credentials(); len(others) > 0 {
		e.claimed.Iterations = others[0].Iterations
	}
}

// conclude signs the client in if what it sent leads to the stored key.
func (e *Exchange) conclude(storedKey []byte) error {
	if e.claimed.StoredKey == nil || !hmac.Equal(storedKey, e.claimed.StoredKey) {
		return failed("the user name or the password is wrong, or the user has no password for this mechanism")
	}
	e.principal = e.guard.principal(e.claimed.User, e.host)
	if e.claimed.User != BuiltinUser {
		e.principal.proof = e.claimed
	}
	return nil
}

const cannotActAs = "a user cannot act as another; leave the authorization id empty"

func failed(why string) error {
	return errcode.Errorf(kerr.SaslAuthenticationFailed, "authentication failed: %s", why)
}
