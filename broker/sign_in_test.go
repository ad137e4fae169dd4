package broker

import (
	"crypto/tls"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/logchute/logchute/broker/internal/auth"
	"github.com/logchute/logchute/internal/keys"
)

func everyMechanism(user, password string) []sasl.Mechanism {
	return []sasl.Mechanism{
		scram.Auth{User: user, Pass: password}.AsSha256Mechanism(),
		scram.Auth{User: user, Pass: password}.AsSha512Mechanism(),
		plain.Auth{User: user, Pass: password}.AsMechanism(),
	}
}

func (w *wire) signIn(m sasl.Mechanism) error {
	w.r.code("SASLHandshake", w.handshake(m.Name(), 1), nil)
	return w.converse(m, func(message []byte) ([]byte, error) {
		resp := w.authenticate(message)
		if err := kerr.ErrorForCode(resp.ErrorCode); err != nil {
			return nil, fmt.Errorf("%w: %s", err, *resp.ErrorMessage)
		}
		return resp.SASLAuthBytes, nil
	})
}

// signInBare does as clients from before SASLAuthenticate do.
func (w *wire) signInBare(m sasl.Mechanism) error {
	w.r.code("SASLHandshake", w.handshake(m.Name(), 0), nil)
	return w.converse(m, func(message []byte) ([]byte, error) {
		var size int32
		_, err := w.Write(kbin.AppendBytes(nil, message))
		if err = errors.Join(err, binary.Read(w, binary.BigEndian, &size)); err != nil {
			return nil, err
		}
		reply := make([]byte, size)
		_, err = io.ReadFull(w, reply)
		return reply, err
	})
}

func TestEveryMechanismTakesTheRightPasswordAndNoOther(t *testing.T) {
	const user = "a=b,ç"
	r := newGuardedRig(t, "super.users=User:other; User:"+user)
	r.createTopic("t", 1)
	admin := kadm.NewClient(r.client(kgo.SASL(everyMechanism(r.Credentials().User, r.Credentials().Password)[1])))
	altered, err := admin.AlterUserSCRAMs(r.ctx, nil, []kadm.UpsertSCRAM{
		{User: user, Mechanism: kadm.ScramSha256, Iterations: 4096, Password: goodPassword},
		{User: user, Mechanism: kadm.ScramSha512, Iterations: 4096, Password: goodPassword},
	})
	r.ok(errors.Join(err, altered.Error()))
	r.restart()

	for i, right := range everyMechanism(user, goodPassword) {
		for _, signIn := range []func(*wire, sasl.Mechanism) error{(*wire).signIn, (*wire).signInBare} {
			r.greeting(func(w *wire) { r.ok(signIn(w, right)) }).succeeds(metadataRequest("t"))
		}
		var failures []error
		for _, name := range []string{user, "a mistyped secret", auth.BuiltinUser} {
			w := r.stranger().dial()
			failures = append(failures, w.signIn(everyMechanism(name, "a wrong secret")[i]))
			w.closedByBroker()
		}
		if !errors.Is(failures[0], kerr.SaslAuthenticationFailed) {
			t.Fatalf("%s with a wrong password: %v", right.Name(), failures[0])
		}
		r.equal("the answer to a user who does not exist", failures[1:], []error{failures[0], failures[0]})
		if r.stranger().dial().signInBare(everyMechanism(user, "a wrong secret")[i]) == nil {
			t.Fatalf("bare %s takes a wrong password", right.Name())
		}
	}

	r.logged("user " + user + ": authentication failed")
	r.stop()
	stored, err := os.ReadFile(filepath.Join(r.cfg.DataDir, "raft", "raft.db"))
	r.ok(err)
	for _, secret := range []string{goodPassword, " secret", r.Credentials().Password} {
		if strings.Contains(r.logs.String()+string(stored), secret) {
			t.Errorf("%q is in the log or the metadata", secret)
		}
	}
}

func TestAStrangerGetsFewSmallRequestsInOrder(t *testing.T) {
	r := newGuardedRig(t)
	r.addUsers("ann")
	for says, misbehave := range map[string]func(*wire){
		"did not sign in within 8 requests": func(w *wire) {
			for range 8 {
				w.ask(&kmsg.ApiVersionsRequest{})
			}
		},
		"has not signed in may send 16384": func(w *wire) {
			_, err := w.Write(encodeRequest(&kmsg.ApiVersionsRequest{Version: 3, ClientSoftwareName: strings.Repeat("x", 17<<10)}, 0)[:16])
			r.ok(err)
		},
		"a SASL message of 2147483647 bytes": func(w *wire) {
			w.handshake("PLAIN", 0)
			_, err := w.Write([]byte{0x7f, 0xff, 0xff, 0xff})
			r.ok(err)
		},
		"is not one of SCRAM-SHA-512": func(w *wire) { r.code("GSSAPI", w.handshake("GSSAPI", 1), kerr.UnsupportedSaslMechanism) },
		"must follow a SASLHandshake": func(w *wire) { r.code("no handshake", w.authenticate(nil).ErrorCode, kerr.IllegalSaslState) },
		"a second SASLHandshake": func(w *wire) {
			w.handshake("PLAIN", 1)
			r.code("again", w.handshake("PLAIN", 1), kerr.IllegalSaslState)
		},
		"cannot act as another": func(w *wire) {
			w.handshake("PLAIN", 1)
			r.code("acting", w.authenticate([]byte(auth.BuiltinUser+"\x00ann\x00"+goodPassword)).ErrorCode, kerr.SaslAuthenticationFailed)
		},
		"Metadata from a client that has not signed in": func(w *wire) {
			w.handshake("SCRAM-SHA-256", 1)
			r.code("half an exchange", w.authenticate([]byte("n,,n=ann,r=abc")).ErrorCode, nil)
			w.send(metadataRequest())
		},
	} {
		w := r.stranger().dial()
		misbehave(w)
		w.closedByBroker()
		r.logged(says)
	}
	r.code("signing in twice", r.as("ann").dial().handshake("PLAIN", 1), kerr.IllegalSaslState)
}

func TestOnlyAStrangerRunsOutOfTime(t *testing.T) {
	const setting = "socket.connection.setup.timeout.ms=200"
	open, guarded := newRig(t, setting), newGuardedRig(t, setting)
	idle := open.dial()
	for range 2 { // The idle client's time has surely passed after the second.
		guarded.stranger().dial().closedByBroker()
	}
	guarded.logged("did not sign in within 200ms")
	idle.ask(metadataRequest())
}

func TestWithoutAuthUsersCanBeMadeReadyAndACLsBindNobody(t *testing.T) {
	r := newRig(t)
	r.createTopic("t", 1)
	r.addUsers("ann")
	r.addACLs("allow ann read topic t", "deny * write topic *")
	r.as("ann").write("t", "kept")
	if r.dial().signIn(everyMechanism("ann", "wrong")[0]) == nil {
		t.Fatal("a wrong password is taken")
	}

	r.cfg.Auth = true
	r.restart()
	r.equal("records", r.as("ann").values("t"), "[kept]")
	r.as("ann").answers(produceRequest("t", -1, batchOf(nil, "refused")), kerr.TopicAuthorizationFailed)
}

// certified returns the TLS of a broker that trusts a new authority's clients, and of those.
func certified(r *rig) (broker *tls.Config, client func(user string) *tls.Config) {
	dir := filepath.Join(r.t.TempDir(), "keys")
	r.ok(keys.Init(dir, time.Hour, keys.Holder{Node: 1, Hosts: []string{"127.0.0.1"}}, keys.Holder{User: "ann"}))
	node, err := keys.LoadNode(filepath.Join(dir, "node-1"), r.cfg.Logger)
	r.ok(err)
	broker = &tls.Config{GetCertificate: node.GetCertificate, ClientCAs: node.Authorities, ClientAuth: tls.VerifyClientCertIfGiven}
	return broker, func(user string) *tls.Config {
		config := &tls.Config{RootCAs: node.Authorities, ServerName: "127.0.0.1"}
		if user != "" {
			pair, err := tls.LoadX509KeyPair(filepath.Join(dir, "client-"+user, "client.pem"), filepath.Join(dir, "client-"+user, "client.key"))
			r.ok(err)
			config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &pair, nil }
		}
		return config
	}
}

func (r *rig) overTLS(config *tls.Config) *rig {
	return r.greeting(func(w *wire) {
		if w.Conn = tls.Client(w.Conn, config); r.greet != nil {
			r.greet(w)
		}
	})
}

// shutOut wants the connection closed, with no answer to a request.
func (r *rig) shutOut(logged string) {
	r.t.Helper()
	w := r.dial()
	if _, err := w.Write(encodeRequest(metadataRequest(), 0)); err == nil {
		w.closedByBroker()
	}
	r.logged(logged)
}

func TestOverTLSAClientSignsInByCertificateOrPassword(t *testing.T) {
	r := newRig(t)
	r.createTopic("t", 1)
	r.addUsers("bob")
	r.addACLs("allow ann all topic t", "allow bob read topic t")
	var client func(string) *tls.Config
	r.cfg.TLS, client = certified(r)
	r.cfg.Auth = true
	r.restart()

	large := strings.Repeat("more than one TLS record ", 10_000)
	r.overTLS(client("ann")).write("t", large)
	r.equal("records", r.as("bob").overTLS(client("")).values("t"), []string{large})
	// The password counts, not the certificate.
	r.as("bob").overTLS(client("ann")).answers(produceRequest("t", -1, batchOf(nil, "x")), kerr.TopicAuthorizationFailed)

	r.overTLS(client("")).shutOut("Metadata from a client that has not signed in")
	r.shutOut("plaintext, but this listener speaks TLS")
	_, foreign := certified(r)
	forged := client("")
	forged.GetClientCertificate = foreign("ann").GetClientCertificate
	r.overTLS(forged).shutOut("certificate signed by unknown authority")

	// A certificate that the broker asks for but does not verify names nobody.
	r.cfg.TLS.ClientAuth = tls.RequestClientCert
	r.restart()
	w := r.overTLS(forged).dial()
	w.send(metadataRequest())
	w.closedByBroker()
}

func TestTheBuiltInUserGetsInWhereCertificatesAreRequired(t *testing.T) {
	r := newRig(t)
	var client func(string) *tls.Config
	r.cfg.TLS, client = certified(r)
	r.cfg.TLS.ClientAuth, r.cfg.Auth = tls.RequireAndVerifyClientCert, true
	r.restart()

	_, err := Start(r.ctx, r.cfg)
	locked, _ := errors.AsType[*LockedError](err)
	shared, err := locked.Credentials()
	r.ok(err)
	for i, c := range []Credentials{r.Credentials(), shared} {
		builtin := r.client(kgo.DialTLSConfig(c.TLS), kgo.SASL(everyMechanism(c.User, c.Password)[i]), kgo.AllowAutoTopicCreation())
		r.ok(builtin.ProduceSync(r.ctx, &kgo.Record{Topic: "t"}).FirstErr())
	}

	r.overTLS(client("")).shutOut("didn't provide a certificate")
	other, err := auth.NewBuiltin(nil).TLS()
	r.ok(err)
	other.VerifyConnection = nil
	r.overTLS(other).shutOut("does not have the built-in user's key")
}
