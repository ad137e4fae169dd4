//go:build integration

package kafka

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"maps"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// The test feeds the node over PLAINTEXT. The mirror needs a certificate and a password.
const securedProperties = `
node.id=1
process.roles=broker,controller
listeners=PLAINTEXT://%[1]s,SASL_SSL://%[2]s,CONTROLLER://%[3]s
listener.security.protocol.map=PLAINTEXT:PLAINTEXT,SASL_SSL:SASL_SSL,CONTROLLER:PLAINTEXT
controller.listener.names=CONTROLLER
controller.quorum.voters=1@%[3]s
log.dirs=data
log.cleaner.dedupe.buffer.size=8388608
ssl.keystore.type=PEM
ssl.keystore.location=identity.pem
ssl.truststore.type=PEM
ssl.truststore.location=identity.pem
listener.name.sasl_ssl.ssl.client.auth=required
sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256,SCRAM-SHA-512
listener.name.sasl_ssl.plain.sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required user_mirror="s3cret";
listener.name.sasl_ssl.scram-sha-256.sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required;
listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required;
`

// securedKafka is a node of Apache Kafka that one test has to itself.
type securedKafka struct {
	t                  *testing.T
	dir, plain, secure string
}

func newSecuredKafka(t *testing.T) *securedKafka {
	var addresses []any
	var held []net.Listener
	for range 3 {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		check(t, err)
		addresses, held = append(addresses, listener.Addr()), append(held, listener)
	}
	k := &securedKafka{t: t, dir: t.TempDir(), plain: fmt.Sprint(addresses[0]), secure: fmt.Sprint(addresses[1])}
	check(t, os.WriteFile(filepath.Join(k.dir, "identity.pem"), selfSigned(t), 0o600))
	check(t, os.WriteFile(filepath.Join(k.dir, "properties"), fmt.Appendf(nil, securedProperties, addresses...), 0o600))
	if output, err := k.java("kafka.tools.StorageTool", "format", "--config", "properties", "--cluster-id", "c2VjdXJlZC1rYWZrYS0wMQ",
		"--add-scram", "SCRAM-SHA-256=[name=mirror,password=s3cret]", "--add-scram", "SCRAM-SHA-512=[name=mirror,password=s3cret]").CombinedOutput(); err != nil {
		t.Fatalf("format the storage: %v\n%s", err, output)
	}
	for _, listener := range held {
		listener.Close()
	}
	return k
}

func (k *securedKafka) java(args ...string) *exec.Cmd {
	classpath := os.Getenv("KAFKA_CLASSPATH")
	if classpath == "" {
		k.t.Fatal("KAFKA_CLASSPATH is not set; run the tests under `test/services/with kafka --`")
	}
	command := exec.Command("java", append([]string{
		"-Xmx384m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData", "-Djava.net.preferIPv4Stack=true", "-cp", classpath,
	}, args...)...)
	command.Dir = k.dir
	return command
}

func (k *securedKafka) start() (stop func()) {
	log, err := os.Create(filepath.Join(k.dir, "log"))
	check(k.t, err)
	defer log.Close()
	node, exited := k.java("kafka.Kafka", "properties"), make(chan struct{})
	node.Stdout, node.Stderr = log, log
	check(k.t, node.Start())
	go func() { _ = node.Wait(); close(exited) }() // Its log says how it ended.
	k.t.Cleanup(func() { _ = node.Process.Kill(); <-exited })

	client, err := kgo.NewClient(kgo.SeedBrokers(k.plain), kgo.DisableClientMetrics())
	check(k.t, err)
	defer client.Close()
	ctx, cancel := context.WithTimeout(k.t.Context(), 3*time.Minute)
	defer cancel()
	for client.Ping(ctx) != nil {
		select {
		case <-time.After(100 * time.Millisecond):
			continue
		case <-exited:
		case <-ctx.Done():
		}
		written, _ := os.ReadFile(log.Name())
		k.t.Fatalf("Kafka did not start:\n%s", written)
	}
	return func() { check(k.t, node.Process.Signal(syscall.SIGTERM)); <-exited }
}

// selfSigned returns a key and a certificate that serve as server, client and authority.
func selfSigned(t *testing.T) []byte {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	check(t, err)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "mirror"}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour),
	}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	check(t, err)
	private, err := x509.MarshalPKCS8PrivateKey(key)
	check(t, err)
	return slices.Concat(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private}), pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}))
}

func TestASecuredKafkaIsMirroredAcrossAnElection(t *testing.T) {
	k := newSecuredKafka(t)
	stop := k.start()
	u := newUpstream(t, k.plain, 1)
	login := func(mechanism, password string, changes settings) settings {
		identity := filepath.Join(k.dir, "identity.pem")
		all := settings{
			"brokers": []string{k.secure}, "tls": true, "tls_ca": identity, "tls_cert": identity, "tls_key": identity,
			"sasl": settings{"mechanism": mechanism, "user": "mirror", "password": password},
		}
		maps.Copy(all, changes)
		return all
	}
	for i, mechanism := range []string{"PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"} {
		u.produce(u.producer(), mechanism)
		u.wantMirrored(login(mechanism, "s3cret", nil), mechanism, int64(i+1))
	}
	for want, wrong := range map[string]settings{
		"SASL_AUTHENTICATION_FAILED": login("SCRAM-SHA-512", "guess", nil),
		"unknown authority":          login("PLAIN", "s3cret", settings{"tls_ca": ""}),
	} {
		if _, err := u.mirror(wrong); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("the mirror ended with %v; want %q", err, want)
		}
	}

	before := u.position
	stop()
	k.start()
	u.produce(u.producer(), "again")
	u.wantMirrored(login("PLAIN", "s3cret", nil), "again", 4)

	// This claims to have read, from the earlier leader, a record that it never had.
	ahead, err := decodePosition(before)
	check(t, err)
	ahead.Offset++
	u.position = ahead.encode()
	u.wantGap("truncated to 3")
}
