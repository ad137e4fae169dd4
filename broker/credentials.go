package broker

import (
	"crypto/tls"

	"github.com/logchute/logchute/broker/internal/auth"
	"github.com/logchute/logchute/broker/internal/datadir"
)

// Credentials let a client into a broker, and into every other node of its
// cluster, as the built-in super user. They are zero if none are needed.
type Credentials struct {
	// User and Password are for SCRAM-SHA-256 or SCRAM-SHA-512. They are empty
	// unless the broker has [Config.Auth] or [Config.Keys].
	User, Password string
	// TLS is nil unless the broker has [Config.TLS]. Use it as it is: it checks
	// the broker by a key that all the nodes share, and not by a name.
	TLS *tls.Config
}

// String leaves the password out.
func (c Credentials) String() string { return "credentials of " + auth.BuiltinUser }

// Credentials returns what a client in this process needs to get in.
func (b *Broker) Credentials() Credentials { return b.credentials }

// Credentials returns what a client needs to get in at Addr, once that is set.
// It reads a file in Dir that only the holder's account can.
func (e *LockedError) Credentials() (Credentials, error) {
	shared, err := datadir.Shared(e.Dir)
	if err != nil {
		return Credentials{}, err
	}
	return credentials(shared)
}

func credentials(shared datadir.Credentials) (c Credentials, err error) {
	builtin := auth.Builtin(shared.Secret)
	if shared.SASL {
		c.User, c.Password = auth.BuiltinUser, builtin.Password()
	}
	if shared.TLS {
		c.TLS, err = builtin.TLS()
	}
	return c, err
}

// share gives the built-in user's credentials to this process and to the data directory.
func (b *Broker) share(p plan, builtin auth.Builtin) (err error) {
	// A node with keys signs in even if it asks nobody to, since the others may:
	// authentication is turned on one node at a time.
	shared := datadir.Credentials{Secret: builtin, TLS: p.TLS != nil, SASL: p.Auth || p.Keys != ""}
	if b.credentials, err = credentials(shared); err != nil {
		return err
	}
	b.stops = append(b.stops, func() error { return datadir.Unshare(p.DataDir) })
	return datadir.Share(p.DataDir, shared)
}
