package keys

import (
	"cmp"
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"
)

// Holder is a node or a client that has a certificate.
type Holder struct {
	// Node is a node's id, and Hosts the names and addresses at which clients dial it.
	Node  int32    `json:"node,omitempty"`
	Hosts []string `json:"hosts,omitempty"`
	// User is whom a client's certificate signs in as.
	User string `json:"user,omitempty"`
}

var (
	hostSyntax = regexp.MustCompile(`^(\*\.)?([\w-]+\.)*[\w-]+$`)
	userSyntax = regexp.MustCompile(`^[A-Za-z0-9][\w.@-]{0,63}$`)
)

// Check says why no certificate can be made for the holder.
func (h Holder) Check() error {
	if h.kind() == clientKind && !userSyntax.MatchString(h.User) {
		return fmt.Errorf("%q cannot be the user of a certificate; start with a letter or digit, and use up to 64 of those and . _ @ -", h.User)
	}
	for _, host := range h.Hosts {
		if ip := net.ParseIP(host); ip.IsUnspecified() || ip == nil && !hostSyntax.MatchString(host) {
			return fmt.Errorf("%q is not a host that clients can dial; write a name or an IP address, with no port", host)
		}
	}
	return nil
}

// Folder is the name of the holder's folder within the authority's.
func (h Holder) Folder() string { return h.kind() + "-" + cmp.Or(h.User, fmt.Sprint(h.Node)) }

func (h Holder) kind() string {
	if h.Node > 0 {
		return nodeKind
	}
	return clientKind
}

func (h Holder) template() *x509.Certificate {
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: h.User}, BasicConstraintsValid: true,
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	}
	if h.kind() == clientKind {
		return template
	}
	template.Subject.CommonName = fmt.Sprint("Logchute node ", h.Node)
	template.ExtKeyUsage = append(template.ExtKeyUsage, x509.ExtKeyUsageServerAuth)
	template.URIs = []*url.URL{{Scheme: nodeScheme, Opaque: fmt.Sprint(h.Node)}}
	for _, host := range h.Hosts {
		if ip := net.ParseIP(host); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	return template
}

// Issued is a certificate that has been made.
type Issued struct {
	Holder
	Expiry time.Time `json:"expiry"`
}

// List returns the certificates in an authority's folder: nodes first, in order.
func List(dir string) ([]Issued, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	all := []Issued{}
	for _, entry := range entries {
		kind, _, _ := strings.Cut(entry.Name(), "-")
		if !entry.IsDir() || kind != nodeKind && kind != clientKind {
			continue
		}
		certFile, _ := pairIn(filepath.Join(dir, entry.Name()), kind)
		certificate, err := readCertificate(certFile)
		if err != nil {
			return nil, err
		}
		// A folder under another name has been moved out of the way.
		if holder := holderOf(certificate); holder.Folder() == entry.Name() {
			all = append(all, Issued{holder, certificate.NotAfter})
		}
	}
	slices.SortFunc(all, func(a, b Issued) int { return cmp.Or(cmp.Compare(a.User, b.User), cmp.Compare(a.Node, b.Node)) })
	return all, nil
}

func holderOf(certificate *x509.Certificate) Holder {
	id, isNode := nodeOf(certificate)
	if !isNode {
		return Holder{User: certificate.Subject.CommonName}
	}
	holder := Holder{Node: id, Hosts: certificate.DNSNames}
	for _, ip := range certificate.IPAddresses {
		holder.Hosts = append(holder.Hosts, ip.String())
	}
	return holder
}

func readCertificate(path string) (*x509.Certificate, error) {
	der, err := readBlock(path, certificateBlock)
	if err != nil {
		return nil, err
	}
	certificate, err := x509.ParseCertificate(der)
	if err != nil {
		return nil, fmt.Errorf("%s is damaged: %w", path, err)
	}
	return certificate, nil
}
