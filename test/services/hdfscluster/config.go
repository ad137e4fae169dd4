package hdfscluster

import (
	"errors"
	"fmt"
	"html"
	"maps"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Superuser is the user that the servers run as, whoever starts them.
const Superuser = "hdfs"

const logging = `log4j.rootLogger=WARN,console
log4j.appender.console=org.apache.log4j.ConsoleAppender
log4j.appender.console.layout=org.apache.log4j.PatternLayout
log4j.appender.console.layout.ConversionPattern=%d %p %c{1}: %m%n
`

func (c *Cluster) configure() error {
	hostname, err := os.Hostname()
	// The jars lack the status pages, whose folders a server must find on its class path.
	for _, dir := range []string{"tmp", "edits", "conf/webapps/hdfs", "conf/webapps/datanode", "conf/webapps/static"} {
		err = errors.Join(err, os.MkdirAll(c.path(dir), 0o777))
	}
	return errors.Join(err,
		// With a hosts file of its own, the JVM never asks DNS.
		os.WriteFile(c.path("hosts"), []byte("127.0.0.1 localhost "+hostname+"\n"), 0o666),
		os.WriteFile(filepath.Join(c.ConfDir(), "log4j.properties"), []byte(logging), 0o666),
		// By default, a server's metrics are up to ten seconds old.
		os.WriteFile(filepath.Join(c.ConfDir(), "hadoop-metrics2.properties"), []byte("*.period=1\n"), 0o666),
		WriteSite(filepath.Join(c.ConfDir(), "core-site.xml"), c.coreSite()),
		WriteSite(filepath.Join(c.ConfDir(), "hdfs-site.xml"), c.hdfsSite()))
}

func (c *Cluster) coreSite() map[string]string {
	site := map[string]string{
		"fs.defaultFS": c.URL(),
		"hadoop.http.authentication.signature.secret.file": c.path("no-secret"),
		"hadoop.tmp.dir":                    c.path("${node}"),
		"hadoop.security.group.mapping":     "org.apache.hadoop.security.NullGroupsMapping",
		"ipc.client.connect.retry.interval": "200",
	}
	if c.KDC != nil {
		site["hadoop.security.authentication"] = "kerberos"
	}
	return site
}

func (c *Cluster) hdfsSite() map[string]string {
	site := map[string]string{
		"dfs.replication":                                      fmt.Sprint(max(1, min(3, c.options.DataNodes))),
		"dfs.heartbeat.interval":                               "1",
		"dfs.namenode.safemode.extension":                      "0",
		"dfs.namenode.redundancy.considerLoad":                 "false",
		"dfs.namenode.fs-limits.min-block-size":                "65536",
		"dfs.datanode.hostname":                                "localhost",
		"dfs.datanode.address":                                 "127.0.0.1:0",
		"dfs.datanode.ipc.address":                             "127.0.0.1:0",
		"dfs.datanode.http.address":                            "127.0.0.1:0",
		"dfs.datanode.scan.period.hours":                       "-1",
		"dfs.datanode.directoryscan.interval":                  "-1",
		"dfs.namenode.metrics.logger.period.seconds":           "0",
		"dfs.datanode.metrics.logger.period.seconds":           "0",
		"dfs.namenode.datanode.registration.ip-hostname-check": "false",
	}
	if c.options.HA {
		site["dfs.nameservices"] = Nameservice
		site["dfs.ha.namenodes."+Nameservice] = nameNodeName(0) + "," + nameNodeName(1)
		site["dfs.ha.namenode.id"] = "${node}"
		site["dfs.ha.tail-edits.period"] = "1"
		site["dfs.namenode.shared.edits.dir"] = "file://" + c.path("edits")
		site["dfs.client.failover.proxy.provider."+Nameservice] = "org.apache.hadoop.hdfs.server.namenode.ha.ConfiguredFailoverProxyProvider"
		for i, node := range c.nameNodes {
			site["dfs.namenode.rpc-address."+Nameservice+"."+nameNodeName(i)] = node.rpc
			site["dfs.namenode.http-address."+Nameservice+"."+nameNodeName(i)] = node.http
		}
	} else {
		site["dfs.namenode.http-address"] = c.nameNodes[0].http
	}
	if c.KDC != nil {
		for _, server := range []string{"namenode", "datanode"} {
			site["dfs."+server+".kerberos.principal"] = Superuser + "/_HOST@" + Realm
			site["dfs."+server+".keytab.file"] = c.KDC.Keytab(Superuser)
		}
		site["dfs.block.access.token.enable"] = "true"
		site["dfs.data.transfer.protection"] = "authentication"
		// Otherwise a DataNode insists on HTTPS for its status pages.
		site["ignore.secure.ports.for.testing"] = "true"
	}
	maps.Copy(site, c.options.Settings)
	return site
}

// WriteSite writes a file such as core-site.xml.
func WriteSite(path string, settings map[string]string) error {
	var text strings.Builder
	text.WriteString("<configuration>\n")
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		fmt.Fprintf(&text, "  <property><name>%s</name><value>%s</value></property>\n", name, html.EscapeString(settings[name]))
	}
	text.WriteString("</configuration>\n")
	return os.WriteFile(path, []byte(text.String()), 0o666)
}

// freeAddresses picks ports at random, so that checkouts do not collide, and
// below the range that the kernel hands out, so that no outgoing connection
// takes a server's port while that server restarts.
func freeAddresses(n int) ([]string, error) {
	const first, count = 20000, 12000
	var addresses []string
	for _, offset := range rand.Perm(count) {
		listener, err := net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", first+offset))
		if err != nil {
			continue
		}
		addresses = append(addresses, listener.Addr().String())
		if err := listener.Close(); err != nil || len(addresses) == n {
			return addresses, err
		}
	}
	return nil, errors.New("too few ports are free on 127.0.0.1")
}
