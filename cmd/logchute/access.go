package main

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/logchute/logchute/broker"
	"github.com/logchute/logchute/internal/keys"
	"github.com/logchute/logchute/internal/logclient"
)

// accessFlags say how to get into the cluster at --brokers.
type accessFlags struct {
	tls                           bool
	ca, cert, key                 string
	user, passwordFile, mechanism string
}

// clientOnly are the flags that have no meaning without --brokers.
var clientOnly = []string{"tls", "tls-ca", "client-cert", "client-key", "user", "password-file", "sasl-mechanism"}

func (f *accessFlags) register(flags *pflag.FlagSet) {
	flags.BoolVar(&f.tls, "tls", false, "connect to --brokers with TLS, as --tls-ca and --client-cert also do")
	flags.StringVar(&f.ca, "tls-ca", "", "PEM `file` of the authorities to trust (default: this machine's)")
	flags.StringVar(&f.cert, "client-cert", "", "PEM `file` of a certificate to show the brokers")
	flags.StringVar(&f.key, "client-key", "", "PEM `file` of its private key (default: in the same file)")
	flags.StringVar(&f.user, "user", "", "`name` to sign in with; the password is in "+passwordVariable+" or --password-file, or is asked for")
	flags.StringVar(&f.passwordFile, "password-file", "", "`file` that holds the password of --user")
	flags.StringVar(&f.mechanism, "sasl-mechanism", "", "`name`: SCRAM-SHA-512, SCRAM-SHA-256 or PLAIN (default SCRAM-SHA-512)")
}

// load reads the files that the flags name, and may ask for the password.
func (f *accessFlags) load(cmd *cobra.Command) (access logclient.Access, err error) {
	access = logclient.Access{User: f.user, Mechanism: strings.ToUpper(f.mechanism)}
	switch {
	case !slices.Contains([]string{"", "SCRAM-SHA-512", "SCRAM-SHA-256", "PLAIN"}, access.Mechanism):
		return access, usagef("--sasl-mechanism is %q; write SCRAM-SHA-512, SCRAM-SHA-256 or PLAIN", f.mechanism)
	case f.user == "" && f.passwordFile+f.mechanism != "":
		return access, usagef("--password-file and --sasl-mechanism are for signing in; add --user")
	}
	if access.TLS, err = f.tlsConfig(); err != nil || f.user == "" {
		return access, err
	}
	access.Password, err = f.password(cmd)
	return access, err
}

func (f *accessFlags) tlsConfig() (config *tls.Config, err error) {
	switch {
	case f.key != "" && f.cert == "":
		return nil, usagef("--client-key is the key of a certificate; add --client-cert")
	case !f.tls && f.ca+f.cert == "":
		return nil, nil
	}
	config = new(tls.Config)
	if f.ca != "" {
		if config.RootCAs, err = loadAuthorities("--tls-ca", f.ca); err != nil {
			return nil, err
		}
	}
	if f.cert != "" {
		certificate, err := tls.LoadX509KeyPair(f.cert, cmp.Or(f.key, f.cert))
		if err != nil {
			return nil, usagef("--client-cert and --client-key: %w", err)
		}
		config.Certificates = []tls.Certificate{certificate}
	}
	return config, nil
}

func loadAuthorities(flag, path string) (*x509.CertPool, error) {
	pool, err := keys.ReadAuthorities(path)
	if err != nil {
		return nil, usagef("%s: %w", flag, err)
	}
	return pool, nil
}

// refuseClientFlags is for a command that has no --brokers. Variables are let
// be, since they may be meant for other commands.
func refuseClientFlags(cmd *cobra.Command) error {
	if i := slices.IndexFunc(clientOnly, cmd.Flags().Changed); i >= 0 {
		return usagef("--%s is for the cluster at --brokers; a data directory lets its owner in without it", clientOnly[i])
	}
	return nil
}

// explainDenial adds the next step to the error of a request that no ACL allows.
func explainDenial(err error) error {
	for _, denial := range []error{kerr.TopicAuthorizationFailed, kerr.GroupAuthorizationFailed, kerr.TransactionalIDAuthorizationFailed} {
		if errors.Is(err, denial) {
			return fmt.Errorf("%w\nNo ACL allows this user that; an administrator can add one with `logchute acl allow`", err)
		}
	}
	return err
}

// ownAccess is how this process gets into a broker that it has started.
func ownAccess(b *broker.Broker) logclient.Access {
	access := builtIn(b.Credentials())
	access.Shortcut = b.Shortcut
	return access
}

func builtIn(c broker.Credentials) logclient.Access {
	return logclient.Access{TLS: c.TLS, User: c.User, Password: c.Password, Mechanism: "SCRAM-SHA-256"}
}
