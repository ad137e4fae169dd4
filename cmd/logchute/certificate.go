package main

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"log/slog"

	"github.com/spf13/pflag"

	"github.com/logchute/logchute/internal/keypair"
	"github.com/logchute/logchute/internal/keys"
)

// certificateFlags say what the listeners of a process show their clients, and ask of them.
type certificateFlags struct {
	keysDir, certFile, keyFile, clientCA string
	requireClientCert                    bool
}

func (f *certificateFlags) register(flags *pflag.FlagSet) {
	flags.StringVar(&f.keysDir, "keys", "", "this node's `folder` from 'logchute keys': TLS between nodes, for clients and for HTTP")
	flags.StringVar(&f.certFile, "tls-cert", "", "PEM `file` of the certificate to serve, or off (default: the node's, with --keys)")
	flags.StringVar(&f.keyFile, "tls-key", "", "PEM `file` of its private key (default: in the same file)")
	flags.StringVar(&f.clientCA, "tls-client-ca", "", "PEM `file` of the authorities whose certificates sign clients in (default: the cluster's, with --keys)")
	flags.BoolVar(&f.requireClientCert, "tls-require-client-cert", false, "refuse a Kafka client that shows no certificate")
}

// serverTLS returns the config of a listener that asks for no client certificate,
// or nil for plaintext. It takes up a certificate that is renewed.
func (f *certificateFlags) serverTLS(log *slog.Logger) (*tls.Config, error) {
	switch {
	case f.keyFile != "" && (f.certFile == "" || f.certFile == "off"):
		return nil, usagef("--tls-key is the key of a certificate; name that with --tls-cert")
	case f.certFile == "off" || f.certFile+f.keysDir == "":
		return nil, nil
	case f.certFile == "":
		node, err := keys.LoadNode(f.keysDir, log)
		if err != nil {
			return nil, usageError{err}
		}
		return &tls.Config{GetCertificate: node.GetCertificate}, nil
	}
	files, err := keypair.Load(f.certFile, cmp.Or(f.keyFile, f.certFile), log)
	if err != nil {
		return nil, usagef("--tls-cert and --tls-key: %w", err)
	}
	return &tls.Config{GetCertificate: files.GetCertificate}, nil
}

// brokerTLS is serverTLS for the Kafka listener, where a certificate can sign a client in.
func (f *certificateFlags) brokerTLS(log *slog.Logger) (*tls.Config, error) {
	config, err := f.serverTLS(log)
	if config == nil {
		if err == nil && (f.clientCA != "" || f.requireClientCert) {
			err = usagef("client certificates need TLS; add --keys or --tls-cert")
		}
		return nil, err
	}
	switch config.ClientCAs, err = f.clientAuthorities(log); {
	case err != nil:
		return nil, err
	case f.requireClientCert && config.ClientCAs == nil:
		return nil, usagef("--tls-require-client-cert needs authorities to check certificates by; add --tls-client-ca")
	case f.requireClientCert:
		config.ClientAuth = tls.RequireAndVerifyClientCert
	case config.ClientCAs != nil:
		config.ClientAuth = tls.VerifyClientCertIfGiven
	}
	return config, nil
}

func (f *certificateFlags) clientAuthorities(log *slog.Logger) (*x509.CertPool, error) {
	switch {
	case f.clientCA != "":
		return loadAuthorities("--tls-client-ca", f.clientCA)
	case f.keysDir == "":
		return nil, nil
	}
	node, err := keys.LoadNode(f.keysDir, log)
	if err != nil {
		return nil, usageError{err}
	}
	return node.Authorities, nil
}
