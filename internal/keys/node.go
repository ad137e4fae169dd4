// Package keys makes and reads the keys of a cluster: an authority, a secret
// that the nodes share, and a certificate for each node and client. It may
// import keypair.
package keys

import (
	"crypto/hkdf"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/logchute/logchute/internal/keypair"
)

// A node's certificate has the URI logchute-node:<id>, which no client's has.
const nodeScheme = "logchute-node"

// Node is what one node holds. It is safe for concurrent use.
type Node struct {
	ID int32
	// Authorities are those that sign the cluster's certificates.
	Authorities *x509.CertPool
	// Files gives the node's certificate, which may be renewed while it runs.
	*keypair.Files
	// secret is behind a function so that printing a Node cannot show it.
	secret func() []byte
}

// LoadNode reads a node's folder, and checks that other nodes would accept it.
func LoadNode(dir string, logger *slog.Logger) (*Node, error) {
	n, err := loadNode(dir, logger)
	if err != nil {
		return nil, fmt.Errorf("keys in %s: %w", dir, err)
	}
	return n, nil
}

func loadNode(dir string, logger *slog.Logger) (n *Node, err error) {
	certFile, keyFile := pairIn(dir, nodeKind)
	if _, err := os.Stat(certFile); errors.Is(err, os.ErrNotExist) {
		return nil, fmt.Errorf("there is no %s; name one of the node-N folders that `logchute keys init` makes", filepath.Base(certFile))
	}
	n = &Node{}
	if n.Files, err = keypair.Load(certFile, keyFile, logger); err != nil {
		return nil, err
	}
	if n.Authorities, err = ReadAuthorities(filepath.Join(dir, authorityFile)); err != nil {
		return nil, err
	}
	secret, err := readBlock(filepath.Join(dir, secretFile), secretBlock)
	if err != nil {
		return nil, err
	}
	if len(secret) != secretBytes {
		return nil, fmt.Errorf("%s is damaged; copy it again", secretFile)
	}
	n.secret = func() []byte { return secret }
	n.ID, err = n.identify(n.certificate().Leaf)
	return n, err
}

// ReadAuthorities reads a PEM file of certificates to trust.
func ReadAuthorities(path string) (*x509.CertPool, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM(text) {
		return nil, fmt.Errorf("%s holds no PEM certificate", path)
	}
	return pool, nil
}

// Derive returns 32 bytes that only the cluster's nodes know, and that say
// nothing of those for another purpose.
func (n *Node) Derive(purpose string) []byte {
	key, _ := hkdf.Key(sha256.New, n.secret(), nil, "logchute "+purpose, 32) // Only a far longer key fails.
	return key
}

// Expiry returns when the node's certificate ends.
func (n *Node) Expiry() time.Time { return n.certificate().Leaf.NotAfter }

func (n *Node) certificate() *tls.Certificate {
	certificate, _ := n.GetCertificate(nil) // Once loaded, there always is one.
	return certificate
}

// Toward returns the config for either end of a connection with one node. That
// node is known by the id in its certificate, so its address is free to change.
func (n *Node) Toward(peer int32) *tls.Config {
	own := n.certificate()
	return &tls.Config{
		MinVersion:             tls.VersionTLS13,
		Certificates:           []tls.Certificate{*own},
		ClientAuth:             tls.RequireAnyClientCert,
		SessionTicketsDisabled: true,
		InsecureSkipVerify:     true, // VerifyConnection does it.
		VerifyConnection: func(state tls.ConnectionState) error {
			id, err := n.identify(state.PeerCertificates[0])
			if err == nil && id != peer {
				err = fmt.Errorf("the certificate is that of node %d, not %d", id, peer)
			}
			return err
		},
	}
}

// identify returns the node that the cluster's authority gave a certificate to.
func (n *Node) identify(certificate *x509.Certificate) (int32, error) {
	if time.Now().After(certificate.NotAfter) {
		return 0, fmt.Errorf("the certificate ended on %s; make another with `logchute keys renew`", certificate.NotAfter.Format(time.DateOnly))
	}
	id, isNode := nodeOf(certificate)
	if !isNode {
		return 0, errors.New("the certificate is not a node's")
	}
	if _, err := certificate.Verify(x509.VerifyOptions{Roots: n.Authorities}); err != nil {
		return 0, fmt.Errorf("%s does not vouch for the certificate: %w", authorityFile, err)
	}
	return id, nil
}

func nodeOf(certificate *x509.Certificate) (id int32, isNode bool) {
	for _, uri := range certificate.URIs {
		if id, err := strconv.ParseInt(uri.Opaque, 10, 32); uri.Scheme == nodeScheme && err == nil && id > 0 {
			return int32(id), true
		}
	}
	return 0, false
}
