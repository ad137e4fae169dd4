//go:build integration

package hdfs

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/logchute/logchute/test/services/hdfscluster"
)

func TestOnAKerberizedCluster(t *testing.T) {
	t.Parallel()
	cluster := hdfscluster.New(t, hdfscluster.Options{DataNodes: 1, Kerberos: true, Settings: map[string]string{"dfs.data.transfer.protection": "privacy"}})
	kdc, tablePath := cluster.KDC, cluster.URL()+"/table"
	for _, user := range []string{"ada", "bob", "rekeyed", "deleted"} {
		must(t, kdc.AddUser(t.Context(), user, time.Hour))
	}
	as := func(k kerberosOptions) options {
		k.Config = kdc.Config()
		return options{Path: tablePath, ConfDir: cluster.ConfDir(), Kerberos: &k}
	}
	ada := as(kerberosOptions{Keytab: kdc.Keytab("ada"), Principal: "ada@" + hdfscluster.Realm})

	t.Run("a keytab's principal owns the table", func(t *testing.T) {
		s := mustOpen(t, ada)
		must(t, s.Create(t.Context(), "f/a", []byte("entry")))
		if data, err := s.Read(t.Context(), "f/a"); err != nil || string(data) != "entry" {
			t.Errorf("read %q, %v", data, err)
		}
		wantPermanent(t, landAnew(t, as(kerberosOptions{Keytab: kdc.Keytab("bob")})), "refuses the user bob")
	})
	t.Run("wrong credentials are permanent", func(t *testing.T) {
		must(t, kdc.Admin(t.Context(), "cpw", "-randkey", "rekeyed"))
		must(t, kdc.Admin(t.Context(), "delprinc", "-force", "deleted"))
		for _, user := range []string{"rekeyed", "deleted"} {
			wantPermanent(t, landAnew(t, as(kerberosOptions{Keytab: kdc.Keytab(user)})), "login of "+user+"@", "is refused", "kinit -kt")
		}
		wantPermanent(t, landAnew(t, as(kerberosOptions{Keytab: kdc.Keytab("bob"), Principal: "ada"})), "no key for ada")
	})
	t.Run("a cache is read again", func(t *testing.T) {
		cache := filepath.Join(t.TempDir(), "tickets")
		o := as(kerberosOptions{Cache: cache})
		wantRetriable(t, landAnew(t, o), "ticket cache "+cache, "kinit")
		must(t, kdc.Admin(t.Context(), "modprinc", "-maxlife", "2s", "ada"))
		must(t, kdc.Login(t.Context(), "ada", cache))
		must(t, kdc.Admin(t.Context(), "modprinc", "-maxlife", "1h", "ada"))
		eventually(t, func() error {
			if err := landAnew(t, o); err == nil || !strings.Contains(err.Error(), "expired at") {
				return fmt.Errorf("got %w; want the ticket to expire", err)
			}
			return nil
		})
		wantRetriable(t, landAnew(t, o), "expired at", "kinit")
		must(t, kdc.Login(t.Context(), "ada", cache))
		must(t, landAnew(t, o))
	})
	t.Run("a file that is cut short is an error", func(t *testing.T) {
		cache := filepath.Join(t.TempDir(), "tickets")
		must(t, kdc.Login(t.Context(), "ada", cache))
		tickets, err := os.ReadFile(cache)
		must(t, err)
		for _, length := range []int{0, 1, 20, 60} {
			wantRetriable(t, landAnew(t, as(kerberosOptions{Cache: tempFile(t, tickets[:length])})), "ticket cache")
		}
	})
	t.Run("a configuration that does not fit is permanent", func(t *testing.T) {
		wantPermanent(t, landAnew(t, options{Path: tablePath, ConfDir: confDir(t, nil)}), "requires Kerberos", "HADOOP_CONF_DIR")
		conf, err := readConf(cluster.ConfDir())
		must(t, err)
		o := ada
		o.Path = sharedPath(t)
		wantPermanent(t, landAnew(t, o), "does not use Kerberos")
		o = ada
		conf["dfs.namenode.kerberos.principal"] = "unknown/_HOST"
		o.ConfDir = confDir(t, conf)
		wantPermanent(t, landAnew(t, o), "does not know its principal", "dfs.namenode.kerberos.principal")
	})
	t.Run("a KDC that is down is waited for", func(t *testing.T) {
		must(t, kdc.Kill())
		wantRetriable(t, landAnew(t, ada), "no KDC of "+hdfscluster.Realm)
	})
}

func TestRPCPrivacyIsRefused(t *testing.T) {
	t.Parallel()
	cluster := hdfscluster.New(t, hdfscluster.Options{Kerberos: true, Settings: map[string]string{"hadoop.rpc.protection": "privacy"}})
	wantPermanent(t, landAnew(t, options{
		Path: cluster.URL() + "/table", ConfDir: cluster.ConfDir(),
		Kerberos: &kerberosOptions{Keytab: cluster.KDC.Keytab(hdfscluster.Superuser), Config: cluster.KDC.Config()},
	}), "hadoop.rpc.protection", "not supported")
}
