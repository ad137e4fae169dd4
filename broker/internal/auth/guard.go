package auth

import (
	"bytes"
	"crypto/tls"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/logchute/logchute/broker/internal/errcode"
	"github.com/logchute/logchute/broker/internal/meta"
)

// Config describes a [Guard].
type Config struct {
	// Enforce makes clients sign in, and holds them to the ACLs. Without it they
	// still can sign in, so that they may be made ready first.
	Enforce    bool
	SuperUsers []string
	Builtin    Builtin
	// Metadata returns the latest. Every decision calls it.
	Metadata func() *meta.State
}

// Guard signs in the clients of one broker. It is safe for concurrent use.
type Guard struct {
	cfg     Config
	builtin map[meta.Mechanism]func() *meta.Credential

	indexing sync.Mutex
	index    atomic.Pointer[rules]
}

// NewGuard returns a guard for cfg.
func NewGuard(cfg Config) *Guard {
	g := &Guard{cfg: cfg, builtin: map[meta.Mechanism]func() *meta.Credential{}}
	g.index.Store(newRules(nil))
	for _, m := range mechanisms() {
		// Stretching a password takes milliseconds, which most starts can do without.
		g.builtin[m] = sync.OnceValue(func() *meta.Credential { return cfg.Builtin.credential(m) })
	}
	return g
}

func (g *Guard) access() *meta.Access { return g.cfg.Metadata().Access() }

func (g *Guard) rules() *rules {
	if r := g.index.Load(); r.of == g.access() {
		return r
	}
	g.indexing.Lock()
	defer g.indexing.Unlock()
	if access := g.access(); g.index.Load().of != access {
		g.index.Store(newRules(access))
	}
	return g.index.Load()
}

// Admit returns who a client is without SASL, or nil if it has to use that. The
// state is that of a finished handshake under [Builtin.Listening], or zero.
func (g *Guard) Admit(host netip.Addr, state tls.ConnectionState) *Principal {
	if g.cfg.Builtin.shownIn(state) {
		return g.principal(BuiltinUser, host)
	}
	if len(state.VerifiedChains) > 0 {
		// No certificate authority can vouch for the built-in user.
		if user := state.VerifiedChains[0][0].Subject.CommonName; CheckUser(user) == nil {
			return g.principal(user, host)
		}
	}
	if g.cfg.Enforce {
		return nil
	}
	return g.principal("ANONYMOUS", host)
}

func (g *Guard) principal(user string, host netip.Addr) *Principal {
	return &Principal{
		guard: g, user: user, host: host.Unmap().WithZone(""),
		unbound: !g.cfg.Enforce || user == BuiltinUser || slices.Contains(g.cfg.SuperUsers, user),
	}
}

// Principal is a client that has been let in. It is immutable, and each of its
// answers comes from the metadata of that moment.
type Principal struct {
	guard   *Guard
	user    string
	host    netip.Addr
	unbound bool             // by ACLs
	proof   *meta.Credential // that it signed in with, if that is in the metadata
}

// User is the name that the client signed in with.
func (p *Principal) User() string { return p.user }

// Revoked reports whether the password that the client signed in with has since
// been changed or deleted. It may then do nothing more.
func (p *Principal) Revoked() bool {
	if p.proof == nil {
		return false
	}
	now := p.guard.access().Credential(p.proof.Login)
	return now == nil || !bytes.Equal(now.StoredKey, p.proof.StoredKey)
}

// Allowed returns what the client may do to a resource.
func (p *Principal) Allowed(on Resource) Operations {
	switch {
	case p.Revoked():
		return 0
	case p.unbound:
		return everything
	}
	return p.guard.rules().allowed(p.user, p.host, on, literal)
}

// May reports whether the client may do op to a resource.
func (p *Principal) May(op kmsg.ACLOperation, on Resource) bool { return p.Allowed(on).Has(op) }

// MayOnSome reports whether the client may do op to any resource of a type.
func (p *Principal) MayOnSome(op kmsg.ACLOperation, kind kmsg.ACLResourceType) bool {
	return !p.Revoked() && (p.unbound || p.guard.rules().allowedOnSome(p.user, p.host, op, kind))
}

// Refusal is the error for something that the client may not do.
func (p *Principal) Refusal(op kmsg.ACLOperation, on Resource) error {
	what, code := on.describe()
	return errcode.Errorf(code, "user %s at %s is not allowed %s on %.600s; see `logchute acl`", p.user, p.host, op, what)
}
