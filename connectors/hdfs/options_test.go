package hdfs

import (
	"cmp"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/logchute/logchute/plugins/sdk"
)

func TestAMistakeBlamesItsKey(t *testing.T) {
	const sound = `"path": "hdfs:///t", `
	for _, test := range []struct{ values, key, want string }{
		{`"path": "out/clicks"`, "path", "must start with hdfs://"},
		{`"path": "webhdfs://nn/t"`, "path", "must start with hdfs://"},
		{`"path": "viewfs://all/t"`, "path", "viewfs is not supported"},
		{`"path": "hdfs://nn:8020"`, "path", "needs a folder"},
		{`"path": "hdfs://nn:8020//./"`, "path", "needs a folder"},
		{`"path": "hdfs://ada:secret@nn/t"`, "path", "set `user`"},
		{`"path": "hdfs://nn:port/t"`, "path", "neither host:port"},
		{`"path": "hdfs://nn:70000/t"`, "path", "neither host:port"},
		{`"path": "hdfs://:8020/t"`, "path", "neither host:port"},
		{`"path": "hdfs://a,b/t"`, "path", "neither host:port"},
		{`"path": "hdfs://nn/09:00"`, "path", `neither ":" nor ".."`},
		{`"path": "hdfs://nn/a/../b"`, "path", `neither ":" nor ".."`},
		{sound + `"replication": 0`, "replication", "from 1 to 512"},
		{sound + `"replication": 513`, "replication", "from 1 to 512"},
		{sound + `"block_size": 1000000`, "block_size", "multiple of 512"},
		{sound + `"block_size": 0`, "block_size", "multiple of 512"},
		{sound + `"timeout": 0`, "timeout", "more than zero"},
		{sound + `"user": "ada", "kerberos": {}`, "user", "the principal is the user"},
		{sound + `"kerberos": {"keytab": "k", "cache": "c"}`, "kerberos.cache", "not both"},
		{sound + `"kerberos": {"principal": "ada"}`, "kerberos.principal", "needs `keytab`"},
		{sound + `"kerberos": {"cache": "KEYRING:persistent:0"}`, "kerberos.cache", "is not a file"},
		{sound + `"columns": {"a": "nonsense"}`, "columns.a", "nonsense"},
	} {
		_, err := Connector().New(sdk.Config{Dir: "/", Values: json.RawMessage("{" + test.values + "}")})
		mistake, ok := errors.AsType[*sdk.OptionError](err)
		if !ok || strings.Join(mistake.Path, ".") != test.key || !strings.Contains(err.Error(), test.want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("{%s}: got %v; want %s: …%s…", test.values, err, test.key, test.want)
		}
	}
}

func TestAPathNamesOneLocation(t *testing.T) {
	for text, want := range map[string]string{
		"hdfs://nn:8020/a//b/":       "hdfs://nn:8020/a/b",
		"hdfs://[::1]:8020/a":        "hdfs://[::1]:8020/a",
		"hdfs://name_service/a%20b?": "hdfs://name_service/a%20b?",
		"hdfs:///a":                  "hdfs:///a",
	} {
		if got := mustTable(t, options{Path: text}).location(); got != want {
			t.Errorf("the location of %s is %s; want %s", text, got, want)
		}
	}
}

func TestNameNodesAreFoundInTheConfiguration(t *testing.T) {
	t.Setenv("HADOOP_CONF_DIR", confDir(t, map[string]string{
		"fs.defaultFS":                    "\n  hdfs://pair/\n",
		"hadoop.tmp.dir":                  "/tmp/${user.name}",
		"dfs.nameservices":                "pair, lone",
		"dfs.ha.namenodes.pair":           "b, a",
		"dfs.namenode.rpc-address.pair.a": "a:1",
		"dfs.namenode.rpc-address.pair.b": "b:2",
		"dfs.namenode.rpc-address.lone":   "c:3",
	}))
	for authority, want := range map[string][]string{
		"": {"b:2", "a:1"}, "pair": {"b:2", "a:1"}, "lone": {"c:3"}, "other:9000": {"other:9000"}, "other": {"other:8020"}, "[::1]": {"[::1]:8020"},
	} {
		if got, err := loadSite("", authority); err != nil || !slices.Equal(got.nameNodes, want) {
			t.Errorf("the NameNodes of %q are %q, %v; want %q", authority, got.nameNodes, err, want)
		}
	}
	if got, err := loadSite(confDir(t, map[string]string{"fs.defaultFS": "hdfs://d:4"}), ""); err != nil || !slices.Equal(got.nameNodes, []string{"d:4"}) {
		t.Errorf("with conf_dir, the NameNodes are %q, %v; want d:4", got.nameNodes, err)
	}
}

func TestAConfigurationThatCannotBeUsedIsRefusedBeforeConnecting(t *testing.T) {
	type settings = map[string]string
	const nowhere = "hdfs://127.0.0.1:1"
	raw := func(text string) string {
		dir := t.TempDir()
		must(t, os.WriteFile(filepath.Join(dir, "hdfs-site.xml"), []byte(text), 0o600))
		return dir
	}
	with := func(s settings) options { return options{ConfDir: confDir(t, s)} }
	kerberized := confDir(t, settings{"fs.defaultFS": nowhere, "hadoop.security.authentication": "kerberos", "dfs.namenode.kerberos.principal": "nn/_HOST@R"})
	login := func(k kerberosOptions) options {
		k.Config = cmp.Or(k.Config, tempFile(t, nil))
		return options{ConfDir: kerberized, Kerberos: &k}
	}
	t.Setenv("KRB5CCNAME", "KCM:0")
	for want, o := range map[string]options{
		"holds neither core-site.xml":  {ConfDir: t.TempDir()},
		"XML syntax error":             {ConfDir: raw("<configuration>")},
		"uses XInclude":                {ConfDir: raw(`<configuration xmlns:xi="http://www.w3.org/2001/XInclude"><xi:include href="more.xml"/></configuration>`)},
		"names no NameNode":            with(settings{"fs.defaultFS": "file:///"}),
		"viewfs is not supported":      with(settings{"fs.defaultFS": "viewfs://all"}),
		"variables are not supported":  with(settings{"fs.defaultFS": "hdfs://${master}:8020"}),
		"pair has no dfs.namenode.rpc": with(settings{"fs.defaultFS": "hdfs://pair", "dfs.nameservices": "pair"}),
		"only in octal":                with(settings{"fs.defaultFS": nowhere, "fs.permissions.umask-mode": "u=rwx"}),
		"lacks dfs.namenode.kerberos":  with(settings{"fs.defaultFS": nowhere, "hadoop.security.authentication": "kerberos"}),
		"is not kerberos":              {ConfDir: confDir(t, settings{"fs.defaultFS": nowhere}), Kerberos: &kerberosOptions{}},
		"replace `user`":               {ConfDir: kerberized, User: "ada"},
		"set `kerberos.config`":        login(kerberosOptions{Config: filepath.Join(t.TempDir(), "absent")}),
		"read the keytab":              login(kerberosOptions{Keytab: filepath.Join(t.TempDir(), "absent")}),
		"is not a keytab":              login(kerberosOptions{Keytab: tempFile(t, []byte("\x05\x02\x00\x00\x01\x00secret"))}),
		"KCM:0 is not a file":          login(kerberosOptions{}),
	} {
		t.Run(want, func(t *testing.T) {
			o.Path = "hdfs:///table"
			_, err := mustTable(t, o).open(t.Context())
			if wantPermanent(t, err, want); strings.Contains(err.Error(), "secret") {
				t.Error("the error quotes the keytab")
			}
		})
	}
}
