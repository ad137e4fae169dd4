package auth

import (
	"crypto/pbkdf2"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/base64"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/logchute/logchute/broker/internal/meta"
)

const annsPassword = "a password that no fuzzer finds"

func guardOfAnn(t rapid.TB) *Guard {
	ann := meta.Credential{Login: meta.Login{User: "ann", Mechanism: meta.SHA256}, Iterations: 2, Salt: []byte("salt")}
	return guardOf(t, meta.AccessChange{SetCredentials: []meta.Credential{*withPassword(ann, annsPassword)}})
}

func begin(t *testing.T, g *Guard, first string) (*Exchange, string) {
	e, _ := g.Begin(scramSHA256, here)
	reply, err := e.Step([]byte(first))
	if err != nil {
		t.Fatal(err)
	}
	return e, string(reply)
}

func TestTheLastMessageMustBelongToItsExchange(t *testing.T) {
	g, d := guardOfAnn(t), digest(sha256.New)
	salted, _ := pbkdf2.Key(d, annsPassword, []byte("salt"), 2, sha256.Size)
	key := d.mac(salted, "Client Key")
	for message, want := range map[string]bool{
		"c=biws,r=NONCE":       true,
		"c=biws,r=abcNONCE":    true, // as librdkafka 2.0 sends it
		"c=biws,r=NONCE,x=ext": true,
		"c=biws,r=xyzNONCE":    false,
		"c=biws,r=abc":         false,
		"c=eSws,r=NONCE":       false,
	} {
		e, reply := begin(t, g, "n,,n=ann,r=abc")
		nonce, _, _ := strings.Cut(reply[len("r="):], ",")
		signed := strings.Replace(message, "NONCE", nonce, 1)
		proof := d.mac(d.sum(key), "n=ann,r=abc,"+reply+","+signed)
		subtle.XORBytes(proof, proof, key)
		final := []byte(signed + ",p=" + base64.StdEncoding.EncodeToString(proof))
		if _, err := e.Step(final); (err == nil) != want || (e.Principal() != nil) != want {
			t.Errorf("%s: got %v", message, err)
		}
		again, _ := begin(t, g, "n,,n=ann,r=abc")
		if _, err := again.Step(final); err == nil {
			t.Errorf("%s: a recording of it signs in", message)
		}
	}
}

func TestAUserWhoDoesNotExistHasASteadySaltAndTheUsualIterations(t *testing.T) {
	g := guardOfAnn(t)
	challenge := func(user string) string {
		_, reply := begin(t, g, "n,,n="+user+",r=abc")
		_, rest, _ := strings.Cut(reply, ",")
		return rest
	}
	if bob, again := challenge("bob"), challenge("bob"); bob != again || bob == challenge("cyd") || !strings.HasSuffix(bob, ",i=2") {
		t.Fatalf("got %s, then %s", bob, again)
	}
}

func FuzzNoMessageSignsInWithoutThePassword(f *testing.F) {
	f.Add("n,,n=ann,r=abc", "c=biws,r=abc,p="+strings.Repeat("A", 43)+"=")
	f.Add("y,a=ann,n=ann,r=abc,tokenauth=true", ",p=")
	f.Add("p=tls-unique,,n=ann,r=abc", "")
	f.Add("\x00ann\x00", "\x00bob\x00")
	f.Add("\x00\x00", ",,,")
	g := guardOfAnn(f)
	f.Fuzz(func(t *testing.T, first, second string) {
		for _, mechanism := range Mechanisms() {
			e, _ := g.Begin(mechanism, here)
			_, firstErr := e.Step([]byte(first))
			if _, err := e.Step([]byte(second)); err == nil || e.Principal() != nil {
				t.Fatalf("%s: got %v, then %v", mechanism, firstErr, err)
			}
		}
	})
}
