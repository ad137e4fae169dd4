package hdfs

import (
	"cmp"
	"encoding/xml"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/colinmarc/hdfs/v2"
	"github.com/colinmarc/hdfs/v2/hadoopconf"
)

const (
	defaultPort = "8020"
	// simplerSite is the cure for whatever only Hadoop's own parser can read.
	simplerSite = "point `conf_dir` at a copy with the values written out"
)

// site is what Hadoop's configuration files say about one file system.
type site struct {
	nameNodes []string
	// client has the settings for Kerberos and for talking to DataNodes.
	client hdfs.ClientOptions
	umask  fs.FileMode
}

func (s site) kerberized() bool { return s.client.KerberosClient != nil }

// loadSite finds the NameNodes of authority. dir may be empty.
func loadSite(dir, authority string) (site, error) {
	conf, err := readConf(dir)
	if err != nil {
		return site{}, err
	}
	// Only the values that are used need be free of variables.
	var unexpanded error
	used := hadoopconf.HadoopConf{}
	get := func(key string) string {
		if used[key] = conf[key]; strings.Contains(conf[key], "${") {
			unexpanded = cmp.Or(unexpanded, fmt.Errorf("the Hadoop setting %s is %q, and variables are not supported; %s", key, conf[key], simplerSite))
		}
		return conf[key]
	}
	nameNodes, nameservice, nameNodesErr := findNameNodes(get, authority)
	const principal = "dfs.namenode.kerberos.principal"
	if strings.EqualFold(get("hadoop.security.authentication"), "kerberos") {
		get("dfs.data.transfer.protection")
		used[principal] = cmp.Or(get(principal+"."+nameservice), get(principal))
	}
	get("dfs.encrypt.data.transfer")
	get("dfs.client.use.datanode.hostname")
	umask, umaskErr := strconv.ParseUint(cmp.Or(get("fs.permissions.umask-mode"), "022"), 8, 9)
	if umaskErr != nil {
		umaskErr = errors.New("the Hadoop setting fs.permissions.umask-mode is supported only in octal, such as 022; " + simplerSite)
	}
	s := site{nameNodes: nameNodes, client: hdfs.ClientOptionsFromConf(used), umask: fs.FileMode(umask)}
	var principalErr error
	if s.kerberized() && used[principal] == "" {
		principalErr = errors.New("the Hadoop configuration asks for Kerberos but lacks " + principal + "; copy hdfs-site.xml from the cluster")
	}
	return s, cmp.Or(unexpanded, nameNodesErr, umaskErr, principalErr)
}

func findNameNodes(get func(key string) string, authority string) (addresses []string, nameservice string, err error) {
	if authority == "" {
		defaultFS := cmp.Or(get("fs.defaultFS"), get("fs.default.name"))
		rest, ok := strings.CutPrefix(defaultFS, scheme)
		authority, _, _ = strings.Cut(rest, "/")
		switch {
		case strings.HasPrefix(defaultFS, "viewfs:"):
			return nil, "", fmt.Errorf("fs.defaultFS is %s, and viewfs is not supported; give `path` the hdfs:// path that the mount point leads to", defaultFS)
		case !ok || authority == "":
			return nil, "", fmt.Errorf("`path` names no NameNode, and fs.defaultFS is %q; set HADOOP_CONF_DIR or `conf_dir`, or write hdfs://host:port/…", defaultFS)
		}
	}
	if !slices.Contains(splitList(get("dfs.nameservices")), authority) {
		u := url.URL{Host: authority}
		return []string{net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), defaultPort))}, "", nil
	}
	key := "dfs.namenode.rpc-address." + authority
	for _, id := range splitList(get("dfs.ha.namenodes." + authority)) {
		addresses = append(addresses, splitList(get(key+"."+id))...)
	}
	if len(addresses) == 0 {
		addresses = splitList(get(key))
	}
	if len(addresses) == 0 {
		err = fmt.Errorf("the nameservice %s has no %s settings; copy hdfs-site.xml from the cluster", authority, key)
	}
	return addresses, authority, err
}

func splitList(value string) []string { return strings.Fields(strings.ReplaceAll(value, ",", " ")) }

// readConf reads the folder that the user names, which must then hold a
// configuration, or else the first usual place that does.
func readConf(dir string) (map[string]string, error) {
	if dir = cmp.Or(dir, os.Getenv("HADOOP_CONF_DIR")); dir != "" {
		conf, err := readConfDir(dir)
		if conf == nil && err == nil {
			err = fmt.Errorf("%s holds neither core-site.xml nor hdfs-site.xml; correct `conf_dir` or HADOOP_CONF_DIR", dir)
		}
		return conf, err
	}
	if home := os.Getenv("HADOOP_HOME"); home != "" {
		if conf, err := readConfDir(filepath.Join(home, "etc", "hadoop")); conf != nil || err != nil {
			return conf, err
		}
	}
	return readConfDir("/etc/hadoop/conf")
}

// readConfDir returns nil if dir has no configuration. The client's own parser
// would pass over an XInclude in silence, and keep the spaces around a value.
func readConfDir(dir string) (conf map[string]string, err error) {
	for _, name := range []string{"core-site.xml", "hdfs-site.xml"} {
		file := filepath.Join(dir, name)
		text, err := os.ReadFile(file)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		var parsed struct {
			Includes   []struct{} `xml:"include"`
			Properties []struct {
				Name  string `xml:"name"`
				Value string `xml:"value"`
			} `xml:"property"`
		}
		if err == nil {
			err = xml.Unmarshal(text, &parsed)
		}
		if err != nil {
			return nil, fmt.Errorf("read %s: %w; repair it, or set `conf_dir`", file, err)
		}
		if parsed.Includes != nil {
			return nil, fmt.Errorf("%s uses XInclude, which is not supported; %s", file, simplerSite)
		}
		if conf == nil {
			conf = map[string]string{}
		}
		for _, property := range parsed.Properties {
			conf[strings.TrimSpace(property.Name)] = strings.TrimSpace(property.Value)
		}
	}
	return conf, nil
}
