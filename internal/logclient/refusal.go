package logclient

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"syscall"

	"github.com/twmb/franz-go/pkg/kerr"
)

// errHandshake is wrapped by the error of a TLS handshake.
var errHandshake = errors.New("TLS handshake")

// refusal is a first request's error, in words that say what to change.
type refusal struct {
	brokers []string
	advice  string
	cause   error
}

func (r refusal) Error() string {
	return fmt.Sprintf("cannot get in at %s: %s", strings.Join(r.brokers, ","), r.advice)
}

func (r refusal) Unwrap() error { return r.cause }

// explain returns err as it is, unless it shows that a broker wants another Access.
func (a Access) explain(brokers []string, err error) error {
	for _, advise := range []func(error) string{a.adviseOnLogin, a.adviseOnCertificates, a.adviseOnHangUp} {
		if advice := advise(err); advice != "" {
			return refusal{brokers, advice, err}
		}
	}
	return err
}

func (a Access) adviseOnLogin(err error) string {
	switch {
	case a.User == "" && (errors.Is(err, kerr.SaslAuthenticationFailed) || errors.Is(err, kerr.IllegalSaslState)):
		return "the broker wants clients to sign in; give --user, or --client-cert"
	case errors.Is(err, kerr.SaslAuthenticationFailed):
		return fmt.Sprintf("the password of %s is wrong, or there is no such user (%s)", a.User, a.mechanism())
	case errors.Is(err, kerr.UnsupportedSaslMechanism):
		return fmt.Sprintf("the broker does not take %s; give another --sasl-mechanism, or leave out --user if it needs none", a.mechanism())
	case errors.Is(err, kerr.IllegalSaslState):
		return "the broker does not ask clients to sign in; leave out --user"
	}
	return ""
}

func (a Access) adviseOnCertificates(err error) string {
	if _, ok := errors.AsType[x509.UnknownAuthorityError](err); ok {
		return "the broker's certificate is signed by an unknown authority; give the cluster's ca.pem with --tls-ca"
	}
	if mismatch, ok := errors.AsType[x509.HostnameError](err); ok {
		return fmt.Sprintf("the broker's %s; dial it, and have it --advertise, a host that the certificate names", strings.TrimPrefix(mismatch.Error(), "x509: "))
	}
	if failure, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return fmt.Sprintf("the broker's certificate is not valid (%v); renew it, or check this machine's clock", failure.Err)
	}
	alert, ok := errors.AsType[*net.OpError](err)
	switch {
	case !ok || alert.Op != "remote error" || !strings.Contains(alert.Error(), "certificate"):
		return ""
	case len(a.TLS.Certificates) == 0:
		return "the broker wants a client certificate; give --client-cert and --client-key"
	}
	return fmt.Sprintf("the broker refuses the client certificate (%v); use one that is in date, from an authority that it trusts", alert.Err)
}

// adviseOnHangUp goes by when the broker hung up, since the protocol has no way
// to say why.
func (a Access) adviseOnHangUp(err error) string {
	_, garbled := errors.AsType[tls.RecordHeaderError](err)
	hungUp := errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE)
	// Only the words of franz-go's errors tell these two apart from the rest.
	afterVersions, alerted := strings.Contains(err.Error(), "SASL missing"), strings.Contains(err.Error(), "tls alert")
	switch {
	case errors.Is(err, errHandshake) && (hungUp || garbled):
		return "the broker does not answer TLS; if it has no certificate, leave out --tls, --tls-ca and --client-cert"
	case afterVersions && a.User == "":
		return "the broker hung up, as one does that wants clients to sign in; give --user, or --client-cert"
	case a.TLS == nil && (alerted || hungUp && !afterVersions):
		return "the broker hung up, as one does that wants TLS; give --tls, or --tls-ca with the cluster's ca.pem"
	case hungUp && !afterVersions:
		return "the broker hung up after the TLS handshake, as one does that wants a client certificate that it trusts; check --client-cert"
	}
	return ""
}
