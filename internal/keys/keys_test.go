package keys

import (
	"bytes"
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

const day = 24 * time.Hour

var quiet = slog.New(slog.DiscardHandler)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v; want an error with %q", err, text)
	}
}

// newCluster returns a folder with nodes 1 and 2, and a client.
func newCluster(t *testing.T) string {
	dir := filepath.Join(t.TempDir(), "keys")
	check(t, Init(dir, day, Holder{Node: 1, Hosts: []string{"one.example", "127.0.0.1"}}, Holder{Node: 2}, Holder{User: "ada"}))
	return dir
}

func load(t *testing.T, dir string, id int) *Node {
	t.Helper()
	n, err := LoadNode(filepath.Join(dir, fmt.Sprint("node-", id)), quiet)
	check(t, err)
	return n
}

// shake returns what either end of a handshake has against the other.
func shake(t *testing.T, client, server *tls.Config) error {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	defer listener.Close()
	dialled, err := net.Dial("tcp", listener.Addr().String())
	check(t, err)
	defer dialled.Close()
	accepted, err := listener.Accept()
	check(t, err)
	defer accepted.Close()
	verdict := make(chan error)
	go func() { verdict <- tls.Server(accepted, server).Handshake() }()
	return errors.Join(tls.Client(dialled, client).Handshake(), <-verdict)
}

func TestANodeAcceptsOnlyTheNodeThatItExpects(t *testing.T) {
	ours, theirs := newCluster(t), newCluster(t)
	one, two := load(t, ours, 1), load(t, ours, 2)
	check(t, shake(t, one.Toward(2), two.Toward(1)))

	client, err := tls.LoadX509KeyPair(pairIn(filepath.Join(ours, "client-ada"), clientKind))
	check(t, err)
	for want, certificate := range map[string]tls.Certificate{
		"that of node 1, not 2": *one.certificate(),
		"does not vouch":        *load(t, theirs, 2).certificate(),
		"not a node's":          client,
	} {
		other := &tls.Config{Certificates: []tls.Certificate{certificate}, InsecureSkipVerify: true}
		wantError(t, shake(t, other, one.Toward(2)), want)
		wantError(t, shake(t, one.Toward(2), other), want)
	}
	wantError(t, shake(t, &tls.Config{InsecureSkipVerify: true}, one.Toward(2)), "certificate")
}

func TestClientsKnowANodeByItsHosts(t *testing.T) {
	one := load(t, newCluster(t), 1)
	dial := func(host string) error {
		return shake(t, &tls.Config{RootCAs: one.Authorities, ServerName: host}, &tls.Config{GetCertificate: one.GetCertificate})
	}
	check(t, errors.Join(dial("one.example"), dial("127.0.0.1")))
	wantError(t, dial("two.example"), "not two.example")
}

func TestWhatIsDerivedIsSharedOnlyWithinAClusterAndAPurpose(t *testing.T) {
	ours := newCluster(t)
	key := load(t, ours, 1).Derive("a")
	if !bytes.Equal(key, load(t, ours, 2).Derive("a")) || bytes.Equal(key, load(t, ours, 1).Derive("b")) || bytes.Equal(key, load(t, newCluster(t), 1).Derive("a")) {
		t.Fail()
	}
}

func TestOnlyItsOwnerCanReadAFolderAndNoHolderHasAnothersKey(t *testing.T) {
	dir := newCluster(t)
	var files []string
	check(t, fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, err error) error {
		check(t, err)
		info, err := entry.Info()
		if check(t, err); info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s has mode %v", path, info.Mode())
		}
		if !entry.IsDir() && !strings.HasPrefix(path, "node-2") {
			files = append(files, path)
		}
		return nil
	}))
	want := "ca.key ca.pem client-ada/ca.pem client-ada/client.key client-ada/client.pem cluster.key " +
		"node-1/ca.pem node-1/cluster.key node-1/node.key node-1/node.pem"
	if got := strings.Join(files, " "); got != want {
		t.Errorf("got %s", got)
	}
}

func TestARunningNodeTakesUpARenewedCertificateAndAnOldOneIsRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := newCluster(t)
		running := load(t, dir, 1)
		authority, err := Open(dir)
		check(t, err)
		check(t, authority.Renew(Holder{Node: 1}, 10*day))
		time.Sleep(2 * day) // The bubble's clock moves at once.
		if left := time.Until(running.Expiry()); left != 8*day {
			t.Errorf("the certificate has %v left", left)
		}
		_, err = LoadNode(filepath.Join(dir, "node-2"), quiet)
		wantError(t, err, "logchute keys renew")
	})
}

func TestADamagedFolderIsRefusedByTheNameOfItsFile(t *testing.T) {
	theirs := filepath.Join(newCluster(t), "node-1")
	for _, name := range []string{"ca.pem", "node.pem", "node.key", secretFile} {
		foreign, err := os.ReadFile(filepath.Join(theirs, name))
		check(t, err)
		damages := [][]byte{{}, foreign[:len(foreign)/2]}
		if name != secretFile { // Only other nodes can tell that it is not theirs.
			damages = append(damages, foreign)
		}
		for _, damage := range damages {
			dir := filepath.Join(newCluster(t), "node-1")
			check(t, os.WriteFile(filepath.Join(dir, name), damage, 0o600))
			_, err = LoadNode(dir, quiet)
			wantError(t, err, name)
		}
	}
}
