package hdfs

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"
	"time"

	krb "github.com/jcmturner/gokrb5/v8/client"
	"github.com/jcmturner/gokrb5/v8/config"
	"github.com/jcmturner/gokrb5/v8/credentials"
	"github.com/jcmturner/gokrb5/v8/iana/nametype"
	"github.com/jcmturner/gokrb5/v8/keytab"
	"github.com/jcmturner/gokrb5/v8/krberror"
	"github.com/jcmturner/gokrb5/v8/types"

	"github.com/logchute/logchute/plugins/sdk"
)

var cacheType = regexp.MustCompile(`^[A-Z]+:`)

type kerberosOptions struct {
	Keytab    string `json:"keytab"`
	Principal string `json:"principal"`
	Cache     string `json:"cache"`
	Config    string `json:"config"`
}

// login reads every file afresh. That is all the renewal there need be: a ticket
// is shown only when a connection is made, and each connection has its own login.
func (k kerberosOptions) login() (*krb.Client, error) {
	file := cmp.Or(k.Config, os.Getenv("KRB5_CONFIG"), "/etc/krb5.conf")
	conf, err := parse(func() (*config.Config, error) { return config.Load(file) })
	if _, harmless := errors.AsType[config.UnsupportedDirective](err); err != nil && !harmless {
		return nil, sdk.Permanent(fmt.Errorf("read the Kerberos configuration %s: %w; set `kerberos.config` or KRB5_CONFIG", file, err))
	}
	if k.Keytab != "" {
		return k.loginWithKeytab(conf)
	}
	return k.loginWithCache(conf)
}

func (k kerberosOptions) loginWithKeytab(conf *config.Config) (*krb.Client, error) {
	data, err := os.ReadFile(k.Keytab)
	if err != nil {
		return nil, sdk.Permanent(fmt.Errorf("read the keytab: %w; correct `kerberos.keytab`", err))
	}
	// The parser's errors quote the file, keys and all, so they go no further.
	keys, err := parse(func() (*keytab.Keytab, error) {
		keys := keytab.New()
		return keys, keys.Unmarshal(data)
	})
	if err != nil || len(keys.Entries) == 0 {
		return nil, sdk.Permanent(fmt.Errorf("%s is not a keytab, or is empty; correct `kerberos.keytab`", k.Keytab))
	}
	var name, realm string
	for _, entry := range keys.Entries {
		if n := strings.Join(entry.Principal.Components, "/"); k.Principal == "" || k.Principal == n || k.Principal == n+"@"+entry.Principal.Realm {
			name, realm = n, entry.Principal.Realm
			break
		}
	}
	if name == "" {
		return nil, sdk.Permanent(fmt.Errorf("the keytab %s has no key for %s; `klist -k` lists its principals", k.Keytab, k.Principal))
	}
	client := krb.NewWithKeytab(name, realm, keys, conf, krb.DisablePAFXFAST(true))
	err = client.Login()
	if err == nil {
		return client, nil
	}
	if failure, _ := errors.AsType[krberror.Krberror](err); failure.RootCause == krberror.NetworkingError || strings.Contains(err.Error(), "KDC_ERR_SVC_UNAVAILABLE") {
		return nil, fmt.Errorf("no KDC of %s answers: %w; landing goes on once one does", realm, err)
	}
	return nil, sdk.Permanent(fmt.Errorf("the Kerberos login of %s@%s with the keytab %s is refused: %w; check the keytab with `kinit -kt`, and this machine's clock", name, realm, k.Keytab, err))
}

// loginWithCache fails in ways that are not permanent, since whatever keeps the
// cache fresh may be late, or halfway through writing it.
func (k kerberosOptions) loginWithCache(conf *config.Config) (*krb.Client, error) {
	const fix = "landing goes on once `kinit` renews it; or set `kerberos.keytab`"
	file, err := cacheFile(cmp.Or(k.Cache, os.Getenv("KRB5CCNAME"), fmt.Sprintf("/tmp/krb5cc_%d", os.Getuid())))
	if err != nil {
		return nil, sdk.Permanent(err)
	}
	cache, err := parse(func() (*credentials.CCache, error) { return credentials.LoadCCache(file) })
	if err != nil {
		return nil, fmt.Errorf("read the Kerberos ticket cache %s: %w; %s", file, err, fix)
	}
	ticket, ok := cache.GetEntry(types.NewPrincipalName(nametype.KRB_NT_SRV_INST, "krbtgt/"+cache.GetClientRealm()))
	if !ok {
		return nil, fmt.Errorf("the Kerberos ticket cache %s has no ticket-granting ticket; %s", file, fix)
	}
	if time.Now().After(ticket.EndTime) {
		return nil, fmt.Errorf("the Kerberos ticket in %s expired at %s; %s", file, ticket.EndTime.UTC().Format(time.RFC3339), fix)
	}
	client, err := krb.NewFromCCache(cache, conf, krb.DisablePAFXFAST(true))
	if err != nil {
		return nil, fmt.Errorf("read the Kerberos ticket cache %s: %w; %s", file, err, fix)
	}
	return client, nil
}

// cacheFile returns the file that the name of a ticket cache stands for.
func cacheFile(name string) (string, error) {
	file := strings.TrimPrefix(name, "FILE:")
	if cacheType.MatchString(file) {
		return "", fmt.Errorf("the Kerberos ticket cache %s is not a file, and no other kind is supported; use `kinit -c FILE:path`, or a keytab", name)
	}
	return file, nil
}

// parse guards a parser of gokrb5, which panics on a file that is cut short.
func parse[T any](parser func() (T, error)) (parsed T, err error) {
	defer func() {
		if recover() != nil {
			err = errors.New("it is damaged or cut short")
		}
	}()
	return parser()
}
