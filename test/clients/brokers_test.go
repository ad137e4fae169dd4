//go:build integration

package clients

import (
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net"
	"os"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/logchute/logchute/broker"
)

// patience bounds every wait, on a machine that may be busy.
const patience = 3 * time.Minute

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func kafkaVariable(t *testing.T, name string) string {
	t.Helper()
	value := os.Getenv(name)
	if value == "" {
		t.Fatalf("%s is not set; run the test under: test/services/with kafka --", name)
	}
	return value
}

// eventually polls until problem returns nil.
func eventually(t *testing.T, problem func() error) {
	t.Helper()
	deadline := time.Now().Add(patience)
	for err := problem(); err != nil; err = problem() {
		if time.Now().After(deadline) {
			t.Fatal(err)
		}
		<-time.After(50 * time.Millisecond)
	}
}

type node struct {
	*broker.Broker
	dir string
}

// startBrokers starts a cluster, and returns its nodes in the order of their ids.
func startBrokers(t *testing.T, count int, settings map[string]string) []node {
	t.Helper()
	return startConfigured(t, count, func(cfg *broker.Config) { cfg.Settings = settings })
}

func startConfigured(t *testing.T, count int, configure func(*broker.Config)) []node {
	t.Helper()
	gossip := unusedAddress()
	nodes := make([]node, count)
	var starts errgroup.Group
	for i := range nodes {
		nodes[i].dir = t.TempDir()
		cfg := broker.Config{
			NodeID: int32(i + 1), DataDir: nodes[i].dir, Listen: "127.0.0.1:0",
			Logger: slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn})),
		}
		if count > 1 {
			cfg.Serf, cfg.Raft, cfg.Join, cfg.BootstrapExpect = unusedAddress(), "127.0.0.1:0", []string{gossip}, count
			if i == 0 {
				cfg.Serf = gossip
			}
		}
		configure(&cfg)
		starts.Go(func() (err error) {
			if nodes[i].Broker, err = broker.Start(t.Context(), cfg); err == nil {
				t.Cleanup(func() { nodes[i].Close() })
			}
			return err
		})
	}
	check(t, starts.Wait())
	return nodes
}

// unusedAddress has a port below those that the system hands out, so that no
// connection takes it before it is bound.
func unusedAddress() string {
	for {
		address := fmt.Sprint("127.0.0.1:", 10_000+rand.IntN(20_000))
		if listener, err := net.Listen("tcp", address); err == nil {
			listener.Close()
			return address
		}
	}
}
