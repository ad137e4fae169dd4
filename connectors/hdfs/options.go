package hdfs

import (
	"errors"
	"fmt"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/logchute/logchute/plugins/sdk"
)

const (
	scheme = "hdfs://"
	// checksumChunk is the run of bytes that one checksum covers. A block holds
	// a whole number of them.
	checksumChunk = 512
	// maxReplication is the default of dfs.replication.max.
	maxReplication = 512
	defaultTimeout = time.Minute
)

func ownOptions() []sdk.Option {
	return []sdk.Option{
		{
			Name: "path", Type: sdk.String, Required: true,
			Doc: "The table's folder: hdfs://host:port/folder, hdfs://nameservice/folder, or hdfs:///folder for fs.defaultFS.",
		},
		{Name: "conf_dir", Type: sdk.String, Doc: "The folder of core-site.xml and hdfs-site.xml. By default, $HADOOP_CONF_DIR."},
		{Name: "user", Type: sdk.String, Doc: "The user to act as without Kerberos. By default, $HADOOP_USER_NAME or the one who runs the process."},
		{Name: "replication", Type: sdk.Int, Doc: "The number of replicas of each data file. By default, the NameNode's."},
		{Name: "block_size", Type: sdk.Size, Doc: "The block size of each file. By default, the NameNode's."},
		{Name: "timeout", Type: sdk.Duration, Default: "1m", Doc: "How long a NameNode or DataNode may stay silent."},
		{Name: "kerberos", Type: sdk.Object, Doc: "How to log in to a Kerberized cluster. By default, with the user's ticket cache.", Options: []sdk.Option{
			{Name: "keytab", Type: sdk.String, Doc: "A keytab file to log in with."},
			{Name: "principal", Type: sdk.String, Doc: "The principal in the keytab. By default, its first."},
			{Name: "cache", Type: sdk.String, Doc: "A ticket cache file that something else keeps fresh. By default, $KRB5CCNAME."},
			{Name: "config", Type: sdk.String, Doc: "The krb5.conf file. By default, $KRB5_CONFIG or /etc/krb5.conf."},
		}},
	}
}

type options struct {
	Path        string           `json:"path"`
	ConfDir     string           `json:"conf_dir"`
	User        string           `json:"user"`
	Replication *int             `json:"replication"`
	BlockSize   *int64           `json:"block_size"`
	Timeout     *time.Duration   `json:"timeout"`
	Kerberos    *kerberosOptions `json:"kerberos"`
}

// table is a table's place in a cluster, and the way in. A sink's tasks share it.
type table struct {
	// authority is a NameNode, a nameservice, or empty for fs.defaultFS.
	authority, root string
	confDir, user   string
	// replication and blockSize are zero for the NameNode's defaults.
	replication int
	blockSize   int64
	timeout     time.Duration
	kerberos    *kerberosOptions

	// answered is the index of the NameNode that last took a connection.
	answered atomic.Int64
}

// newTable checks what needs neither the cluster nor its configuration, which
// the machine that validates a pipeline may lack. It returns a table even with
// an error.
func newTable(config sdk.Config, o options) (*table, error) {
	var mistakes []error
	blame := func(problem string, keys ...string) {
		mistakes = append(mistakes, &sdk.OptionError{Path: keys, Err: errors.New(problem)})
	}
	local := func(file string) string {
		if file == "" {
			return ""
		}
		return config.Path(file)
	}
	t := &table{confDir: local(o.ConfDir), user: o.User, timeout: defaultTimeout}
	var err error
	if t.authority, t.root, err = splitPath(o.Path); err != nil {
		blame(err.Error(), "path")
	}
	if o.Replication != nil {
		if t.replication = *o.Replication; t.replication < 1 || t.replication > maxReplication {
			blame(fmt.Sprintf("must be from 1 to %d", maxReplication), "replication")
		}
	}
	if o.BlockSize != nil {
		if t.blockSize = *o.BlockSize; t.blockSize <= 0 || t.blockSize%checksumChunk != 0 {
			blame(fmt.Sprintf("must be a positive multiple of %d bytes, such as 128MiB", checksumChunk), "block_size")
		}
	}
	if o.Timeout != nil {
		if t.timeout = *o.Timeout; t.timeout <= 0 {
			blame("must be more than zero", "timeout")
		}
	}
	if k := o.Kerberos; k != nil {
		t.kerberos = &kerberosOptions{Keytab: local(k.Keytab), Principal: k.Principal, Cache: local(strings.TrimPrefix(k.Cache, "FILE:")), Config: local(k.Config)}
		if o.User != "" {
			blame("with Kerberos the principal is the user; remove `user`", "user")
		}
		if k.Keytab != "" && k.Cache != "" {
			blame("give `keytab` or `cache`, not both", "kerberos", "cache")
		}
		if k.Keytab == "" && k.Principal != "" {
			blame("needs `keytab`; a ticket cache names its own principal", "kerberos", "principal")
		}
		if _, err := cacheFile(k.Cache); err != nil {
			blame(err.Error(), "kerberos", "cache")
		}
	}
	return t, errors.Join(mistakes...)
}

func (t *table) location() string { return scheme + t.authority + t.root }

// splitPath reads a path as Hadoop does, with no escapes: % and ? are themselves.
func splitPath(text string) (authority, root string, err error) {
	rest, ok := strings.CutPrefix(text, scheme)
	authority, root, _ = strings.Cut(rest, "/")
	switch {
	case strings.HasPrefix(text, "viewfs:"):
		err = errors.New("viewfs is not supported; give the hdfs:// path that the mount point leads to")
	case !ok:
		err = errors.New("must start with hdfs://, as in hdfs://namenode:8020/warehouse/clicks")
	case strings.Contains(authority, "@"):
		err = errors.New("cannot name a user; set `user` or `kerberos`")
	case !validAuthority(authority):
		err = fmt.Errorf("%q is neither host:port nor a nameservice", authority)
	case path.Clean("/"+root) == "/":
		err = errors.New("needs a folder for the table, as in hdfs://namenode:8020/warehouse/clicks")
	case strings.Contains(root, ":") || slices.Contains(strings.Split(root, "/"), ".."):
		err = errors.New(`HDFS allows neither ":" nor ".." in a path`)
	}
	return authority, path.Clean("/" + root), err
}

func validAuthority(authority string) bool {
	u, err := url.Parse(scheme + authority)
	if err != nil || u.Host != authority || strings.ContainsAny(authority, ",$") || strings.HasSuffix(authority, ":") {
		return false
	}
	if u.Port() == "" {
		return true
	}
	port, err := strconv.ParseUint(u.Port(), 10, 16)
	return err == nil && port != 0 && u.Hostname() != ""
}
