package keys

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"time"
)

const (
	authorityYears = 20
	// backdating allows for a machine whose clock is behind.
	backdating = time.Hour
)

// Authority signs the certificates of one cluster.
type Authority struct {
	dir         string
	certificate *x509.Certificate
	key         crypto.Signer
}

// Init makes a new authority and secret in dir, which must not hold anything,
// with a folder for each of some holders. Their certificates last for life.
func Init(dir string, life time.Duration, holders ...Holder) error {
	key, keyPEM, err := newKey()
	if err != nil {
		return err
	}
	template := &x509.Certificate{
		// Its own name makes another cluster's certificate unknown, and not forged.
		Subject:   pkix.Name{CommonName: "Logchute cluster " + rand.Text()[:8]},
		NotBefore: time.Now().Add(-backdating), NotAfter: time.Now().AddDate(authorityYears, 0, 0),
		IsCA: true, BasicConstraintsValid: true, MaxPathLenZero: true, KeyUsage: x509.KeyUsageCertSign,
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return err
	}
	a := &Authority{dir: dir, key: key}
	if a.certificate, err = x509.ParseCertificate(der); err != nil {
		return err
	}
	secret := make([]byte, secretBytes)
	_, _ = rand.Read(secret) // documented never to fail

	_, keyFile := pairIn("", authorityKind)
	files := map[string][]byte{authorityFile: encode(certificateBlock, der), keyFile: keyPEM, secretFile: encode(secretBlock, secret)}
	for _, holder := range holders {
		own, err := a.filesOf(holder, holder.Folder(), secret, life)
		if err != nil {
			return err
		}
		maps.Copy(files, own)
	}
	return writeFolder(dir, files)
}

// Open reads the authority that [Init] made.
func Open(dir string) (*Authority, error) {
	pair, err := tls.LoadX509KeyPair(pairIn(dir, authorityKind))
	if errors.Is(err, os.ErrNotExist) {
		return nil, fmt.Errorf("%s holds no authority (%w); name the folder that `logchute keys init` made", dir, err)
	} else if err != nil {
		return nil, fmt.Errorf("the authority in %s: %w", dir, err)
	}
	return &Authority{dir: dir, certificate: pair.Leaf, key: pair.PrivateKey.(crypto.Signer)}, nil
}

// Add makes the folder of a new holder.
func (a *Authority) Add(holder Holder, life time.Duration) error {
	secret, err := readBlock(filepath.Join(a.dir, secretFile), secretBlock)
	if err != nil {
		return err
	}
	files, err := a.filesOf(holder, "", secret, life)
	if err != nil {
		return err
	}
	return writeFolder(filepath.Join(a.dir, holder.Folder()), files)
}

// Renew gives a holder a new certificate for the key that it has, so that one
// file changes. The old certificate stays beside it, named by its serial number.
func (a *Authority) Renew(holder Holder, life time.Duration) error {
	certFile, _ := pairIn(filepath.Join(a.dir, holder.Folder()), holder.kind())
	old, err := readCertificate(certFile)
	if err != nil {
		return err
	}
	if old.CheckSignatureFrom(a.certificate) != nil {
		return fmt.Errorf("%s was not signed by this authority; move its folder out of %s", certFile, a.dir)
	}
	renewed, err := a.sign(holder, old.PublicKey, life)
	if err != nil {
		return err
	}
	draft := certFile + "." + rand.Text()
	defer os.Remove(draft)
	if err := writeNew(draft, renewed); err != nil {
		return err
	}
	kept := fmt.Sprintf("%s.%.8s", certFile, old.SerialNumber.Text(16))
	if err := writeNew(kept, encode(certificateBlock, old.Raw)); err != nil && !errors.Is(err, os.ErrExist) {
		return err
	}
	return os.Rename(draft, certFile)
}

func (a *Authority) filesOf(holder Holder, dir string, secret []byte, life time.Duration) (map[string][]byte, error) {
	if err := holder.Check(); err != nil {
		return nil, err
	}
	key, keyPEM, err := newKey()
	if err != nil {
		return nil, err
	}
	certificate, err := a.sign(holder, key.Public(), life)
	if err != nil {
		return nil, err
	}
	certFile, keyFile := pairIn(dir, holder.kind())
	files := map[string][]byte{
		certFile: certificate, keyFile: keyPEM, filepath.Join(dir, authorityFile): encode(certificateBlock, a.certificate.Raw),
	}
	if holder.kind() == nodeKind {
		files[filepath.Join(dir, secretFile)] = encode(secretBlock, secret)
	}
	return files, nil
}

func (a *Authority) sign(holder Holder, key crypto.PublicKey, life time.Duration) ([]byte, error) {
	template := holder.template()
	template.NotBefore, template.NotAfter = time.Now().Add(-backdating), time.Now().Add(life)
	if end := a.certificate.NotAfter; template.NotAfter.After(end) {
		return nil, fmt.Errorf("the authority ends on %s, and no certificate can outlast it; ask for fewer --days", end.Format(time.DateOnly))
	}
	der, err := x509.CreateCertificate(rand.Reader, template, a.certificate, key, a.key)
	return encode(certificateBlock, der), err
}

// newKey uses P-256, which every Kafka client and browser takes.
func newKey() (crypto.Signer, []byte, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, nil, err
	}
	der, err := x509.MarshalPKCS8PrivateKey(key)
	return key, encode(keyBlock, der), err
}
