package hdfscluster

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"
)

// Realm is the Kerberos realm of every cluster.
const Realm = "LOGCHUTE.TEST"

// krb5Conf serves the KDC and its clients. The small clock skew makes a ticket
// stop working when it ends, and not five minutes later.
const krb5Conf = `[libdefaults]
  default_realm = LOGCHUTE.TEST
  dns_lookup_kdc = false
  dns_lookup_realm = false
  dns_canonicalize_hostname = false
  udp_preference_limit = 1
  clockskew = 5
[realms]
  LOGCHUTE.TEST = {
    kdc = %[1]s
    kdc_listen = %[1]s
    kdc_tcp_listen = %[1]s
    database_name = %[2]s/principals
    key_stash_file = %[2]s/stash
  }
[logging]
  default = STDERR
`

// KDC is a cluster's MIT Kerberos server.
type KDC struct {
	cluster *Cluster
	dir     string
}

func startKDC(ctx context.Context, c *Cluster, address string) (*KDC, error) {
	k := &KDC{cluster: c, dir: c.path("kerberos")}
	if err := errors.Join(os.MkdirAll(k.dir, 0o777), os.WriteFile(k.Config(), fmt.Appendf(nil, krb5Conf, address, k.dir), 0o666)); err != nil {
		return nil, err
	}
	if err := run(k.command(ctx, "kdb5_util", "create", "-s", "-P", rand.Text())); err != nil {
		return nil, err
	}
	server := Superuser + "/localhost"
	if err := k.add(ctx, server, k.Keytab(Superuser), 24*time.Hour); err != nil {
		return nil, err
	}
	if err := c.start("kdc", k.command(context.Background(), "krb5kdc", "-n")); err != nil {
		return nil, err
	}
	return k, c.poll(ctx, func(ctx context.Context) error {
		return run(k.command(ctx, "kinit", "-k", "-t", k.Keytab(Superuser), "-c", k.superuserCache(), server))
	})
}

// Config is a value for KRB5_CONFIG.
func (k *KDC) Config() string { return filepath.Join(k.dir, "krb5.conf") }

// Keytab is the file that holds a user's keys.
func (k *KDC) Keytab(user string) string { return filepath.Join(k.dir, user+".keytab") }

// AddUser makes a principal, whose tickets last for life, and its keytab.
func (k *KDC) AddUser(ctx context.Context, user string, life time.Duration) error {
	return k.add(ctx, user, k.Keytab(user), life)
}

// Login puts a new ticket for user in the file cache.
func (k *KDC) Login(ctx context.Context, user, cache string) error {
	return run(k.command(ctx, "kinit", "-k", "-t", k.Keytab(user), "-c", cache, user))
}

// Admin runs a command of kadmin.
func (k *KDC) Admin(ctx context.Context, args ...string) error {
	return run(k.command(ctx, "kadmin.local", append([]string{"-p", "admin"}, args...)...))
}

// Kill ends the KDC as kill -9 does.
func (k *KDC) Kill() error { return k.cluster.kill("kdc") }

func (k *KDC) add(ctx context.Context, principal, keytab string, life time.Duration) error {
	if err := k.Admin(ctx, "addprinc", "-randkey", "+requires_preauth", "-maxlife", fmt.Sprintf("%.0fs", life.Seconds()), principal); err != nil {
		return err
	}
	return k.Admin(ctx, "ktadd", "-k", keytab, principal)
}

func (k *KDC) superuserCache() string { return filepath.Join(k.dir, "superuser.cache") }

func (k *KDC) command(ctx context.Context, name string, args ...string) *exec.Cmd {
	if _, err := exec.LookPath(name); err != nil {
		name = filepath.Join("/usr/sbin", name) // Only root has it on the PATH.
	}
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.Env = append(os.Environ(), "KRB5_CONFIG="+k.Config(), "KRB5_KDC_PROFILE="+k.Config(),
		"KRB5RCACHEDIR="+k.dir, "KRB5CCNAME="+k.superuserCache())
	return cmd
}
