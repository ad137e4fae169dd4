//go:build integration

package clients

import (
	"bufio"
	"context"
	"crypto/tls"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/logchute/logchute/broker"
	"github.com/logchute/logchute/internal/keys"
	"github.com/logchute/logchute/internal/logclient"
)

// password has the characters that separate the parts of a SCRAM message.
const password = "pass=word,1"

// secureCluster is three nodes with keys, TLS and authentication. Its users are
// root, who may do everything, and shop, who may use what starts with "shop".
type secureCluster struct {
	t     *testing.T
	keys  string
	nodes []node
}

func startSecureCluster(t *testing.T) secureCluster {
	c := secureCluster{t: t, keys: t.TempDir()}
	holders := []keys.Holder{{User: "shop"}}
	for id := range int32(3) {
		holders = append(holders, keys.Holder{Node: id + 1, Hosts: []string{"127.0.0.1", "localhost"}})
	}
	check(t, keys.Init(c.keys, 365*24*time.Hour, holders...))
	c.nodes = startConfigured(t, 3, func(cfg *broker.Config) {
		cfg.Keys, cfg.Auth, cfg.Settings = filepath.Join(c.keys, fmt.Sprint("node-", cfg.NodeID)), true, map[string]string{"super.users": "User:root"}
		own, err := keys.LoadNode(cfg.Keys, cfg.Logger)
		check(t, err)
		cfg.TLS = &tls.Config{GetCertificate: own.GetCertificate, ClientCAs: own.Authorities, ClientAuth: tls.VerifyClientCertIfGiven}
	})

	builtIn := c.nodes[0].Credentials()
	admin, err := logclient.Dial(t.Context(), []string{c.nodes[0].Addr()}, logclient.Access{TLS: builtIn.TLS, User: builtIn.User, Password: builtIn.Password})
	check(t, err)
	defer admin.Close()
	for _, user := range []string{"root", "shop"} {
		check(t, admin.SetPassword(t.Context(), user, password))
	}
	for _, topic := range []string{"shop-kcat", "shop-java", "salaries"} {
		check(t, admin.CreateTopic(t.Context(), topic, logclient.Topic{Partitions: 1, Replicas: 3}))
	}
	allow := func(operation kmsg.ACLOperation, resource kmsg.ACLResourceType) logclient.ACL {
		return logclient.ACL{
			Principal: "User:shop", Permission: kmsg.ACLPermissionTypeAllow, Operation: operation,
			Resource: resource, Name: "shop", Pattern: kmsg.ACLResourcePatternTypePrefixed, Host: "*",
		}
	}
	check(t, admin.CreateACLs(t.Context(), []logclient.ACL{
		allow(kmsg.ACLOperationWrite, kmsg.ACLResourceTypeTopic), allow(kmsg.ACLOperationRead, kmsg.ACLResourceTypeTopic),
		allow(kmsg.ACLOperationRead, kmsg.ACLResourceTypeGroup),
	}))
	return c
}

// properties writes a client's settings as the manual has them, but for some pairs of old and new text.
func (c secureCluster) properties(client string, changes ...string) string {
	text, err := os.ReadFile(filepath.Join("testdata", client+".properties"))
	check(c.t, err)
	changes = append(changes, "ca.pem", filepath.Join(c.keys, "ca.pem"), "PASSWORD", password)
	path := filepath.Join(c.t.TempDir(), "properties")
	check(c.t, os.WriteFile(path, []byte(strings.NewReplacer(changes...).Replace(string(text))), 0o600))
	return path
}

func (c secureCluster) kcat(ctx context.Context, properties, arguments string) *exec.Cmd {
	return exec.CommandContext(ctx, "kcat", append([]string{"-F", properties, "-b", c.nodes[0].Addr()}, strings.Fields(arguments)...)...)
}

func (c secureCluster) runKcat(stdin, properties, arguments string) string {
	c.t.Helper()
	ctx, cancel := context.WithTimeout(c.t.Context(), patience)
	defer cancel()
	cmd := c.kcat(ctx, properties, arguments)
	cmd.Stdin, cmd.Stderr = strings.NewReader(stdin), c.t.Output()
	printed, err := cmd.Output()
	check(c.t, err)
	return string(printed)
}

// kcatComplains stops kcat once it has said something, since it may try for ever.
func (c secureCluster) kcatComplains(properties, arguments, want string) {
	c.t.Helper()
	ctx, cancel := context.WithTimeout(c.t.Context(), patience)
	cmd := c.kcat(ctx, properties, arguments)
	stderr, err := cmd.StderrPipe()
	check(c.t, err)
	check(c.t, cmd.Start())
	defer func() { cancel(); _ = cmd.Wait() }() // It has failed, or is killed.
	var said []string
	for lines := bufio.NewScanner(stderr); lines.Scan(); {
		if said = append(said, lines.Text()); strings.Contains(lines.Text(), want) {
			return
		}
	}
	c.t.Fatalf("kcat %s never said %q:\n%s", arguments, want, strings.Join(said, "\n"))
}

func TestKcatConnectsOverTLS(t *testing.T) {
	t.Parallel()
	c := startSecureCluster(t)
	certificate := filepath.Join(c.keys, "client-shop", "client")
	c.runKcat("a\n", c.properties("kcat"), "-P -t shop-kcat -X enable.idempotence=true")
	c.runKcat("b\n", c.properties("kcat", "SCRAM-SHA-512", "SCRAM-SHA-256"), "-P -t shop-kcat")
	c.runKcat("c\n", c.properties("kcat", "SCRAM-SHA-512", "PLAIN"), "-P -t shop-kcat")
	c.runKcat("d\n", c.properties("kcat", "SASL_SSL", "SSL"), fmt.Sprintf("-P -t shop-kcat -X ssl.certificate.location=%s.pem -X ssl.key.location=%[1]s.key", certificate))
	if got := c.runKcat("", c.properties("kcat"), "-G shop-readers -X auto.offset.reset=earliest -c 4 -q shop-kcat"); got != "a\nb\nc\nd\n" {
		t.Errorf("read %q", got)
	}
	if listed := c.runKcat("", c.properties("kcat"), "-L"); !strings.Contains(listed, "shop-kcat") || strings.Contains(listed, "salaries") {
		t.Errorf("listed:\n%s", listed)
	}
	c.kcatComplains(c.properties("kcat"), "-C -t salaries -e", "Topic authorization failed")
	c.kcatComplains(c.properties("kcat", "PASSWORD", "wrong"), "-L", "SASL authentication error")
}

func TestTheJavaClientConnectsOverTLS(t *testing.T) {
	t.Parallel()
	c := startSecureCluster(t)
	s := shell{jvm: startJVM(t), t: t, nodes: c.nodes}
	as := func(changes ...string) string { return "--command-config " + c.properties("java", changes...) + " " }
	shop, root := as(), as(`"shop"`, `"root"`)

	s.feed("a\n", producer, shop+"--topic shop-java")
	s.feed("b\n", producer, as("SCRAM-SHA-512", "SCRAM-SHA-256")+"--topic shop-java")
	s.feed("c\n", producer, as("SCRAM-SHA-512", "PLAIN", "scram.ScramLoginModule", "plain.PlainLoginModule")+"--topic shop-java")
	s.run(consumer, shop+"--topic shop-java --group shop-readers --from-beginning --max-messages 3").has("^a\nb\nc\n")
	s.try("", consumer, shop+"--topic salaries --group shop-readers --max-messages 1").has("TopicAuthorizationException")
	s.try("", topics, as("PASSWORD", "wrong")+"--list").has("SaslAuthenticationException")

	// Kafka's own tools manage users and ACLs.
	s.run(configs, root+"--alter --user ada --add-config SCRAM-SHA-512=[password=lovelace]")
	s.await(configs, root+"--describe --user ada", "SCRAM-SHA-512=iterations=4096")
	s.run(acls, root+"--add --allow-principal User:ada --operation Describe --topic salaries")
	s.await(acls, root+"--list --principal User:ada", "name=salaries", "operation=DESCRIBE")
	if listed := s.run(topics, as(`"shop"`, `"ada"`, "PASSWORD", "lovelace")+"--list"); listed.lacks([]string{"^salaries$"}) != nil || strings.Contains(listed.text, "shop-") {
		t.Errorf("ada sees:\n%s", listed.text)
	}
}
