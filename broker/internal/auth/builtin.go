package auth

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/hex"
	"errors"
	"fmt"
	"math/big"
	"time"

	"github.com/logchute/logchute/broker/internal/meta"
)

// BuiltinUser is the super user that every node knows without being told.
const BuiltinUser = "__logchute"

// builtinServer is the name by which a TLS client asks for the built-in
// certificate. No host can have it.
const builtinServer = "logchute.invalid"

// Builtin is the built-in user's secret, from which its password and its
// certificate follow. All the nodes of a cluster have the same.
type Builtin []byte

// NewBuiltin derives the secret from the one that a cluster shares, which cannot
// be recovered from it. Without one, it is random.
func NewBuiltin(shared []byte) Builtin {
	if len(shared) == 0 {
		shared = []byte(rand.Text())
	}
	return Builtin(shared).derive("built-in user")
}

func (b Builtin) derive(purpose string) []byte {
	return digest(sha256.New).mac(b, "logchute "+purpose)
}

// Password is the password of [BuiltinUser].
func (b Builtin) Password() string { return hex.EncodeToString(b.derive("password")) }

// TLS serves for both ends of a connection of the built-in user: each shows the
// same key, and accepts no other. A local client thus reaches every node, whoever
// signed the certificate that others are shown and whichever names it has.
func (b Builtin) TLS() (*tls.Config, error) {
	key := b.key()
	template := &x509.Certificate{SerialNumber: big.NewInt(1), Subject: pkix.Name{CommonName: BuiltinUser}, NotBefore: time.Unix(0, 0), NotAfter: time.Unix(0, 0).AddDate(1000, 0, 0)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, err
	}
	return &tls.Config{
		MinVersion:   tls.VersionTLS13,
		ServerName:   builtinServer,
		Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: key}},
		// The check of the key stands in for that of a chain and a name.
		InsecureSkipVerify:     true,
		ClientAuth:             tls.RequireAnyClientCert,
		SessionTicketsDisabled: true,
		VerifyConnection: func(state tls.ConnectionState) error {
			if !b.shownIn(state) {
				return errors.New("the other end does not have the built-in user's key; give every node the same --keys")
			}
			return nil
		},
	}, nil
}

// Listening returns the configuration of a listener that shows the built-in
// certificate to the clients that ask for it, and is public to all others.
func (b Builtin) Listening(public *tls.Config) (*tls.Config, error) {
	own, err := b.TLS()
	if err != nil {
		return nil, err
	}
	both := public.Clone()
	both.GetConfigForClient = func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		switch {
		case hello.ServerName == builtinServer:
			return own, nil
		case public.GetConfigForClient != nil:
			return public.GetConfigForClient(hello)
		}
		return nil, nil
	}
	return both, nil
}

func (b Builtin) key() ed25519.PrivateKey { return ed25519.NewKeyFromSeed(b.derive("certificate")) }

// shownIn reports whether the other end of a connection has the built-in user's key.
func (b Builtin) shownIn(state tls.ConnectionState) bool {
	return len(state.PeerCertificates) > 0 && b.key().Public().(ed25519.PublicKey).Equal(state.PeerCertificates[0].PublicKey)
}

// salted returns a credential without keys, whose salt is the same each time.
func (b Builtin) salted(login meta.Login) *meta.Credential {
	salt := b.derive(fmt.Sprint("salt ", login.Mechanism, " ", login.User))
	return &meta.Credential{Login: login, Iterations: minIterations, Salt: salt[:saltSize]}
}

func (b Builtin) credential(m meta.Mechanism) *meta.Credential {
	return withPassword(*b.salted(meta.Login{User: BuiltinUser, Mechanism: m}), b.Password())
}
