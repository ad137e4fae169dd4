package e2e

import (
	"crypto/tls"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/logchute/logchute/internal/keys"
	"github.com/logchute/logchute/internal/logclient"
)

// signIn returns a client with TLS and SCRAM, and the flags that do the same.
func (p *project) signIn(brokers, authority, user, passwordFile string) (*logclient.Client, []string) {
	pool, err := keys.ReadAuthorities(p.path(authority))
	check(p.t, err)
	password, err := os.ReadFile(p.path(passwordFile))
	check(p.t, err)
	client, err := logclient.Dial(p.t.Context(), strings.Split(brokers, ","),
		logclient.Access{TLS: &tls.Config{RootCAs: pool}, User: user, Password: strings.TrimSpace(string(password))})
	check(p.t, err)
	p.t.Cleanup(client.Close)
	return client, []string{"--brokers", brokers, "--tls-ca", authority, "--user", user, "--password-file", passwordFile}
}

func TestAWorkerWithItsPipelinesACLsLandsOnceThroughASecureClusterThatLosesANode(t *testing.T) {
	t.Parallel()
	p := newProject(t, topicAndSource+sink(2, "50ms"))
	p.succeed("keys", "init", "keys", "127.0.0.1", "127.0.0.1", "127.0.0.1")
	c := emptyCluster(p, "broker", "--auth")
	var wire output
	c.keys, c.board.tap = "keys", &wire
	for id := 1; id <= 3; id++ {
		c.boot(id)
	}
	for _, node := range c.nodes {
		node.await("broker is serving")
	}
	addUser := func(name string, flags ...string) []string {
		password := p.succeed(append([]string{"user", "add", name, "--generate"}, flags...)...)
		check(t, os.WriteFile(p.path(name), []byte(password), 0o600))
		_, flags = p.signIn(c.seeds(), "keys/ca.pem", name, name)
		return flags
	}
	root := addUser("root", "--admin", "--data-dir", "node-2")
	lander := addUser("lander", root...)
	p.succeed(append([]string{"acl", "allow", "lander", "--pipeline", "pipeline.yaml"}, root...)...)

	p.appendRecords(0, 2000, event)
	worker := p.run(lander...)
	eventually(t, "the first records have landed", func() bool { return len(p.column("n")) >= 2000 || !worker.running() })
	c.nodes[1].kill()
	p.appendRecords(2000, 4000, event)
	eventually(t, "the rest have landed", func() bool { return len(p.column("n")) >= 4000 || !worker.running() })
	worker.signal(syscall.SIGINT)
	worker.summary()
	p.wantEveryRecord(4000)
	p.wantVerified(lander...)

	// Over loopback nothing is compressed, so without TLS each of these would show.
	heard := wire.String()
	if len(heard) < 4000*len(event(0)) {
		t.Errorf("only %d bytes went between the nodes", len(heard))
	}
	for _, plain := range []string{event(7), "lander", "p.out"} {
		if strings.Contains(heard, plain) {
			t.Errorf("%q went between the nodes in the clear", plain)
		}
	}
}

func TestTheSecureClusterExampleDoesWhatItsReadmeSays(t *testing.T) {
	t.Parallel()
	p, seeds, _ := startExample(t, "secure")
	client, root := p.signIn(seeds, "cluster/out/keys/ca.pem", "root", "cluster/out/root.password")
	produce(t, client, "orders", 0, 300)
	eventually(t, "every record has landed", func() bool { return len(p.column("n")) >= 300 })
	p.wantSequence("the records", p.column("n"), 300)
	p.succeed(append([]string{"verify", "cluster/pipeline.yaml"}, root...)...)
	p.start("topic", "list", "--brokers", seeds, "--tls-ca", "cluster/out/keys/ca.pem").wantFailure("give --user")
}
