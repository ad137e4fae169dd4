// Package hdfscluster runs Apache Hadoop's HDFS on loopback for tests: the
// cluster that they share, and private ones that they may break. Each server is
// a process of its own, and every file is under the cluster's folder. It needs
// java and mvn, and for Kerberos the MIT KDC. It imports nothing of the product.
package hdfscluster

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"
)

const (
	// Nameservice is the name of an HA pair.
	Nameservice = "pair"

	nameNodeClass = "org.apache.hadoop.hdfs.server.namenode.NameNode"
	dataNodeClass = "org.apache.hadoop.hdfs.server.datanode.DataNode"

	patience = 5 * time.Minute
)

// Options describe a cluster.
type Options struct {
	DataNodes int
	// HA adds a second NameNode, as a standby.
	HA bool
	// Kerberos adds a KDC, and makes every server ask for its tickets.
	Kerberos bool
	// Settings are added to hdfs-site.xml.
	Settings map[string]string
	// Detach lets the servers outlive the program that starts them.
	Detach bool
}

// Cluster is a running cluster, in which anyone may make a folder under /.
type Cluster struct {
	// KDC is nil without [Options.Kerberos].
	KDC *KDC

	dir       string
	options   Options
	classPath string
	nameNodes []nameNode
	active    int
	expected  []process // Those that were started and not killed.
}

type nameNode struct{ rpc, http string }

// New starts a cluster that lasts as long as the test.
func New(t testing.TB, options Options) *Cluster {
	t.Helper()
	dir := t.TempDir()
	t.Cleanup(func() {
		if err := Stop(dir); err != nil {
			t.Error(err)
		}
	})
	c, err := Start(t.Context(), dir, options)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

// Start makes a cluster in the empty folder dir, and returns once it takes
// writes. Even if it fails, the caller must [Stop] it.
func Start(ctx context.Context, dir string, options Options) (*Cluster, error) {
	classPath, err := install(ctx)
	if err != nil {
		return nil, err
	}
	c := &Cluster{dir: dir, options: options, classPath: classPath}
	addresses, err := freeAddresses(5)
	if err != nil {
		return nil, err
	}
	c.nameNodes = []nameNode{{addresses[0], addresses[1]}}
	if options.HA {
		c.nameNodes = append(c.nameNodes, nameNode{addresses[2], addresses[3]})
	}
	if options.Kerberos {
		if c.KDC, err = startKDC(ctx, c, addresses[4]); err != nil {
			return nil, err
		}
	}
	if err := c.configure(); err != nil {
		return nil, err
	}
	if err := c.format(ctx); err != nil {
		return nil, err
	}
	for i := range c.nameNodes {
		err = errors.Join(err, c.StartNameNode(i))
	}
	for i := range options.DataNodes {
		err = errors.Join(err, c.StartDataNode(i))
	}
	if err == nil && options.HA {
		err = c.Activate(ctx, 0)
	}
	if err == nil {
		err = c.Await(ctx, options.DataNodes)
	}
	if err == nil {
		err = c.Run(ctx, "dfs", "-chmod", "1777", "/")
	}
	return c, err
}

// Stop kills the servers of the cluster in dir, by their recorded ids.
func Stop(dir string) error {
	all, err := recorded(dir)
	for _, p := range all {
		err = errors.Join(err, p.kill())
	}
	return err
}

// Running reports whether dir holds a cluster, and all of its servers run.
func Running(dir string) bool {
	all, _ := recorded(dir)
	return len(all) > 0 && !slices.ContainsFunc(all, func(p process) bool { return !p.running() })
}

// URL is the root of the file system, without a final slash.
func (c *Cluster) URL() string {
	if c.options.HA {
		return "hdfs://" + Nameservice
	}
	return "hdfs://" + c.nameNodes[0].rpc
}

// WebURL is the active NameNode's HTTP server, which has WebHDFS under /webhdfs/v1.
func (c *Cluster) WebURL() string { return "http://" + c.nameNodes[c.active].http }

// ConfDir is a value for HADOOP_CONF_DIR.
func (c *Cluster) ConfDir() string { return c.path("conf") }

// StartNameNode starts a NameNode, and does not wait for it.
func (c *Cluster) StartNameNode(i int) error {
	return c.start(nameNodeName(i), c.java(context.Background(), nameNodeName(i), nameNodeClass))
}

// StartDataNode starts a DataNode, and does not wait for it.
func (c *Cluster) StartDataNode(i int) error {
	return c.start(dataNodeName(i), c.java(context.Background(), dataNodeName(i), dataNodeClass))
}

// KillNameNode ends a NameNode as kill -9 does.
func (c *Cluster) KillNameNode(i int) error { return c.kill(nameNodeName(i)) }

// KillDataNode ends a DataNode as kill -9 does.
func (c *Cluster) KillDataNode(i int) error { return c.kill(dataNodeName(i)) }

// SignalNameNode can freeze a NameNode, and wake it.
func (c *Cluster) SignalNameNode(i int, signal syscall.Signal) error {
	return process(c.path(nameNodeName(i))).signal(signal)
}

// SignalDataNode can freeze a DataNode, and wake it.
func (c *Cluster) SignalDataNode(i int, signal syscall.Signal) error {
	return process(c.path(dataNodeName(i))).signal(signal)
}

// Activate makes one of an HA pair active. The other must be dead or a standby.
func (c *Cluster) Activate(ctx context.Context, i int) error {
	c.active = i
	if err := c.Await(ctx, 0); err != nil {
		return err
	}
	return c.Run(ctx, "haadmin", "-transitionToActive", "--forceactive", nameNodeName(i))
}

// StandBy makes one of an HA pair a standby.
func (c *Cluster) StandBy(ctx context.Context, i int) error {
	return c.Run(ctx, "haadmin", "-transitionToStandby", nameNodeName(i))
}

// Await waits until the active NameNode is out of safe mode, and knows of at
// least so many DataNodes.
func (c *Cluster) Await(ctx context.Context, dataNodes int) error {
	return c.poll(ctx, func(ctx context.Context) error {
		var state struct {
			FSState          string
			NumLiveDataNodes int
		}
		if err := readBean(ctx, c.WebURL(), "NameNode,name=FSNamesystemState", &state); err != nil {
			return err
		}
		if state.FSState != "Operational" || state.NumLiveDataNodes < dataNodes {
			return fmt.Errorf("the NameNode reports %+v", state)
		}
		return nil
	})
}

// Run runs `hdfs command args…` as the superuser.
func (c *Cluster) Run(ctx context.Context, command string, args ...string) error {
	return run(c.java(ctx, "client", map[string]string{
		"dfs":      "org.apache.hadoop.fs.FsShell",
		"dfsadmin": "org.apache.hadoop.hdfs.tools.DFSAdmin",
		"haadmin":  "org.apache.hadoop.hdfs.tools.DFSHAAdmin",
		"ec":       "org.apache.hadoop.hdfs.tools.ECAdmin",
	}[command], args...))
}

func (c *Cluster) format(ctx context.Context) error {
	if err := run(c.java(ctx, nameNodeName(0), nameNodeClass, "-format", "-nonInteractive")); err != nil || !c.options.HA {
		return err
	}
	return os.CopyFS(c.path(nameNodeName(1)), os.DirFS(c.path(nameNodeName(0))))
}

// java tunes the JVM for a quick start in little memory. The configuration
// tells the servers apart by the property node.
func (c *Cluster) java(ctx context.Context, node, class string, args ...string) *exec.Cmd {
	flags := []string{
		"-Xmx384m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData",
		"--add-opens=java.base/java.lang=ALL-UNNAMED",
		"-Djava.net.preferIPv4Stack=true", "-Djdk.net.hosts.file=" + c.path("hosts"), "-Djava.io.tmpdir=" + c.path("tmp"),
		"-Dnode=" + node, "-cp", c.ConfDir() + string(os.PathListSeparator) + c.classPath,
	}
	env := append(os.Environ(), "HADOOP_HOME="+c.dir, "HADOOP_USER_NAME="+Superuser)
	if c.KDC != nil {
		flags = append(flags, "-Djava.security.krb5.conf="+c.KDC.Config())
		env = append(env, "KRB5CCNAME="+c.KDC.superuserCache())
	}
	cmd := exec.CommandContext(ctx, "java", slices.Concat(flags, []string{class}, args)...)
	cmd.Dir, cmd.Env = c.dir, env
	return cmd
}

func (c *Cluster) start(name string, cmd *exec.Cmd) error {
	p := process(c.path(name))
	c.expected = append(c.expected, p)
	return p.start(cmd, c.options.Detach)
}

func (c *Cluster) kill(name string) error {
	p := process(c.path(name))
	c.expected = slices.DeleteFunc(c.expected, func(other process) bool { return other == p })
	return p.kill()
}

// poll repeats check until it passes, a server ends, or patience runs out.
func (c *Cluster) poll(ctx context.Context, check func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for {
		err := check(ctx)
		if err == nil {
			return nil
		}
		for _, p := range c.expected {
			if !p.running() {
				return p.ended()
			}
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("the cluster in %s is not ready: %w", c.dir, err)
		case <-time.After(200 * time.Millisecond):
		}
	}
}

func (c *Cluster) path(name string) string { return filepath.Join(c.dir, name) }

func nameNodeName(i int) string { return fmt.Sprintf("namenode%d", i) }

func dataNodeName(i int) string { return fmt.Sprintf("datanode%d", i) }

func run(cmd *exec.Cmd) error {
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", cmd, err, output)
	}
	return nil
}
