package hdfs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/user"
	"regexp"

	"github.com/colinmarc/hdfs/v2"
	krb "github.com/jcmturner/gokrb5/v8/client"

	"github.com/logchute/logchute/plugins/sdk"
)

// offeredProtection finds the SASL qualities of protection in a greeting.
var offeredProtection = regexp.MustCompile(`qop="([^"]*)"`)

// connection is one session with the active NameNode. It does not outlive an
// outage, a failover or a cancelled call: the runtime then opens another.
type connection struct {
	client   *hdfs.Client
	sockets  *sockets
	login    *krb.Client // Nil without Kerberos.
	defaults hdfs.ServerDefaults
	closed   bool
}

// connect tries each NameNode, starting with the one that answered last: one
// that hangs would otherwise cost every connection a timeout.
func (t *table) connect(ctx context.Context, site site) (*connection, error) {
	var failures error
	first := int(t.answered.Load())
	for i := range site.nameNodes {
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		index := (first + i) % len(site.nameNodes)
		options, err := t.authenticate(site)
		if err != nil {
			return nil, err
		}
		c := &connection{sockets: newSockets(t.timeout), login: options.KerberosClient}
		options.Addresses = site.nameNodes[index : index+1]
		if err = c.greet(ctx, options); err == nil {
			t.answered.Store(int64(index))
			return c, nil
		}
		c.close()
		err = fmt.Errorf("NameNode %s: %w", site.nameNodes[index], err)
		if sdk.IsPermanent(err) || ctx.Err() != nil {
			return nil, err
		}
		if failures != nil {
			err = fmt.Errorf("%w; %w", failures, err)
		}
		failures = err
	}
	return nil, fmt.Errorf("no NameNode is available: %w; landing goes on once one is", failures)
}

func (t *table) authenticate(site site) (options hdfs.ClientOptions, err error) {
	options = site.client
	switch {
	case site.kerberized() && t.user != "":
		err = sdk.Permanent(errors.New("the cluster uses Kerberos, where the principal is the user; replace `user` with `kerberos`"))
	case site.kerberized():
		options.KerberosClient, err = cmp.Or(t.kerberos, &kerberosOptions{}).login()
	case t.kerberos != nil:
		err = sdk.Permanent(errors.New("`kerberos` is set, but hadoop.security.authentication is not kerberos; " + useClusterSite))
	default:
		options.User, err = t.simpleUser()
	}
	return options, err
}

func (t *table) simpleUser() (string, error) {
	if name := cmp.Or(t.user, os.Getenv("HADOOP_USER_NAME")); name != "" {
		return name, nil
	}
	current, err := user.Current()
	if err != nil {
		return "", sdk.Permanent(fmt.Errorf("find the user who runs this process: %w; set `user`", err))
	}
	return current.Username, nil
}

// greet logs in, and makes a call that a standby refuses.
func (c *connection) greet(ctx context.Context, options hdfs.ClientOptions) (err error) {
	defer context.AfterFunc(ctx, c.sockets.cut)()
	options.NamenodeDialFunc, options.DatanodeDialFunc = c.sockets.dialNameNode, c.sockets.dialDataNode
	c.client, err = hdfs.NewClient(options)
	// The client would go on, and send its requests unprotected.
	if offer := offeredProtection.FindStringSubmatch(*c.sockets.greeting.Load()); offer != nil && offer[1] != "auth" {
		return sdk.Permanent(errors.New("its hadoop.rpc.protection has privacy or integrity, which is not supported; land in a cluster where that is authentication"))
	}
	if err == nil {
		c.defaults, err = c.client.ServerDefaults()
	}
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return context.Cause(ctx)
	}
	return explainGreeting(err, *c.sockets.greeting.Load())
}

// do runs calls of the client until ctx ends, and explains their error.
func (c *connection) do(ctx context.Context, calls func() error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	defer context.AfterFunc(ctx, c.sockets.cut)()
	err := calls()
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return context.Cause(ctx)
	}
	return explain(err, c.client.User())
}

// close may be repeated, though the client's own may not.
func (c *connection) close() {
	if c.closed {
		return
	}
	c.closed = true
	c.sockets.cut()
	if c.client != nil {
		c.client.Close()
	}
	if c.login != nil {
		c.login.Destroy()
	}
}
