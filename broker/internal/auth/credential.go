package auth

import (
	"crypto/hmac"
	"crypto/pbkdf2"
	"crypto/sha256"
	"crypto/sha512"
	"hash"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/logchute/logchute/broker/internal/errcode"
	"github.com/logchute/logchute/broker/internal/meta"
)

const (
	// These are Kafka's. The upper one also bounds the work that PLAIN costs the broker.
	minIterations, maxIterations = 4096, 16384
	maxSalt                      = 256
	// saltSize is what franz-go chooses, and so `logchute user`.
	saltSize = 24
)

func mechanisms() []meta.Mechanism { return []meta.Mechanism{meta.SHA256, meta.SHA512} }

// digest has the functions of RFC 5802 for one hash.
type digest func() hash.Hash

func digestOf(m meta.Mechanism) digest {
	if m == meta.SHA512 {
		return sha512.New
	}
	return sha256.New
}

func (d digest) sum(data []byte) []byte {
	h := d()
	h.Write(data)
	return h.Sum(nil)
}

func (d digest) mac(key []byte, text string) []byte {
	h := hmac.New(d, key)
	h.Write([]byte(text))
	return h.Sum(nil)
}

// CheckUser refuses a name that no client can have.
func CheckUser(name string) error {
	switch {
	case name == BuiltinUser || name == wildcard:
		return errcode.Errorf(kerr.UnacceptableCredential, "the user name %s is reserved; choose another", name)
	case !isName(name):
		return errcode.Errorf(kerr.UnacceptableCredential, "a user's name is 1 to %d bytes of printable text", maxName)
	}
	return nil
}

// CheckLogin refuses a login that cannot have a credential.
func CheckLogin(login meta.Login) error {
	if login.Mechanism != meta.SHA256 && login.Mechanism != meta.SHA512 {
		return errcode.Errorf(kerr.UnsupportedSaslMechanism, "a credential is for SCRAM-SHA-256 (1) or SCRAM-SHA-512 (2), not mechanism %d", login.Mechanism)
	}
	return CheckUser(login.User)
}

// NewCredential checks a password that a client has salted, and returns what is kept of it.
func NewCredential(login meta.Login, iterations int32, salt, salted []byte) (meta.Credential, error) {
	err := CheckLogin(login)
	switch size := digestOf(login.Mechanism)().Size(); {
	case err != nil:
	case iterations < minIterations || iterations > maxIterations:
		err = errcode.Errorf(kerr.UnacceptableCredential, "user %s: use %d to %d iterations, not %d", login.User, minIterations, maxIterations, iterations)
	case len(salt) == 0 || len(salt) > maxSalt:
		err = errcode.Errorf(kerr.UnacceptableCredential, "user %s: use a salt of 1 to %d bytes, not %d", login.User, maxSalt, len(salt))
	case len(salted) != size:
		err = errcode.Errorf(kerr.UnacceptableCredential, "user %s: this mechanism's salted password has %d bytes, not %d", login.User, size, len(salted))
	default:
		return *withKeys(meta.Credential{Login: login, Iterations: iterations, Salt: salt}, salted), nil
	}
	return meta.Credential{}, err
}

func withKeys(c meta.Credential, salted []byte) *meta.Credential {
	d := digestOf(c.Mechanism)
	c.StoredKey, c.ServerKey = d.sum(d.mac(salted, "Client Key")), d.mac(salted, "Server Key")
	return &c
}

// withPassword returns c as it would be for a password. As in Kafka, that is
// taken byte for byte, without SASLprep.
func withPassword(c meta.Credential, password string) *meta.Credential {
	d := digestOf(c.Mechanism)
	salted, err := pbkdf2.Key(d, password, c.Salt, int(c.Iterations), d().Size())
	if err != nil {
		// Only FIPS mode refuses anything. Without keys, it matches no proof.
		c.StoredKey, c.ServerKey = nil, nil
		return &c
	}
	return withKeys(c, salted)
}
