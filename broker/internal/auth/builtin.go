package auth

import (
	"crypto/ed25519"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/hex"
	"errors"
	"math/big"
	"time"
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
	mac := hmac.New(sha256.New, b)
	mac.Write([]byte("logchute " + purpose))
	return mac.Sum(nil)
}

// Password is the password of [BuiltinUser].
func (b Builtin) Password() string { return hex.EncodeToString(b.derive("password")) }

// TLS serves for both ends of a connection of the built-in user: each shows the
// same key, and accepts no other. A local client thus reaches every node, whoever
// signed the certificate that others are shown and whichever names it has.
func (b Builtin) TLS() (*tls.Config, error) {
	key := ed25519.NewKeyFromSeed(b.derive("certificate"))
	public := key.Public().(ed25519.PublicKey)
	template := &x509.Certificate{SerialNumber: big.NewInt(1), Subject: pkix.Name{CommonName: BuiltinUser}, NotBefore: time.Unix(0, 0), NotAfter: time.Unix(0, 0).AddDate(1000, 0, 0)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, key)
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
			if len(state.PeerCertificates) == 0 || !public.Equal(state.PeerCertificates[0].PublicKey) {
				return errors.New("the other end does not have the built-in user's key; give every node the same --keys")
			}
			return nil
		},
	}, nil
}
