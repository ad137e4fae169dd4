package broker

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/logchute/logchute/internal/keys"
)

// newKeys returns the folders of nodes 1 to 3 of a new cluster.
func newKeys(t *testing.T) func(id int32) string {
	dir := t.TempDir()
	if err := keys.Init(dir, time.Hour, keys.Holder{Node: 1}, keys.Holder{Node: 2}, keys.Holder{Node: 3}); err != nil {
		t.Fatal(err)
	}
	return func(id int32) string { return filepath.Join(dir, fmt.Sprint("node-", id)) }
}

func TestAClusterTakesUpKeysAndKeepsItsRecords(t *testing.T) {
	t.Parallel()
	c, folder := newCluster(t, 3), newKeys(t)
	c.place("t", []int32{1, 2, 3})
	c.leader("t").write("t", "before")
	for id, n := range c.nodes {
		n.cfg.Keys, n.cfg.Serf, n.cfg.Join = folder(id), n.JoinAddr(), nil
	}
	c.haltAll()
	c.boot(1, 2, 3)
	c.settled()
	c.leader("t").write("t", "after")
	c.awaitCopies("t", 1, 2, 3)
	c.halt(1)
	c.equal("records", c.leader("t").values("t"), "[before after]")
}

func TestANodeWithTheWrongKeysCannotJoinAndIsToldWhy(t *testing.T) {
	t.Parallel()
	ours, theirs := newKeys(t), newKeys(t)
	// This one gets into the gossip, and no further.
	halfRight := theirs(3)
	secret, err := os.ReadFile(filepath.Join(ours(1), "cluster.key"))
	if err = errors.Join(err, os.WriteFile(filepath.Join(halfRight, "cluster.key"), secret, 0o600)); err != nil {
		t.Fatal(err)
	}
	for name, test := range map[string]struct{ cluster, node, nodeSays, clusterSays string }{
		"another cluster's keys":          {ours(1), theirs(2), "keys of another cluster", "keys of another cluster"},
		"no keys":                         {ours(1), "", "start this one with --keys too", "refusing a node that has no keys"},
		"keys that the cluster lacks":     {"", ours(2), "refusing a node that has no keys", "start this one with --keys too"},
		"another authority's certificate": {ours(1), halfRight, "does not vouch for the certificate", "a certificate was refused"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := emptyCluster(t)
			c.define(1).cfg.Keys = test.cluster
			c.boot(1)

			newcomer := c.define(2)
			newcomer.logs = &logBuffer{}
			cfg := newcomer.cfg
			cfg.Keys, cfg.Join, cfg.Logger = test.node, []string{c.nodes[1].JoinAddr()}, slog.New(slog.NewTextHandler(newcomer.logs, nil))
			if test.node != "" {
				cfg.NodeID = 0
			}
			ctx, giveUp := context.WithCancel(c.ctx)
			outcome := make(chan error)
			go func() {
				b, err := start(ctx, cfg, newcomer.fs)
				if err == nil {
					b.Close()
				}
				outcome <- err
			}()
			defer func() {
				giveUp()
				if err := <-outcome; !errors.Is(err, context.Canceled) || t.Failed() {
					t.Errorf("its start ended with %v, and it logged:\n%s", err, newcomer.logs)
				}
			}()
			newcomer.logged(test.nodeSays)
			c.logged(test.clusterSays)
			c.equal("brokers", len(c.nodes[1].node.Metadata().Brokers()), 1)
		})
	}
}

func TestKeysThatDoNotFitTheFlagsAreRefused(t *testing.T) {
	folder := newKeys(t)
	for want, cfg := range map[string]Config{
		"those of node 2, not 1":  {Keys: folder(2), NodeID: 1},
		"one of the node-N":       {Keys: filepath.Dir(folder(1))},
		"authentication need --k": {Auth: true, Serf: "127.0.0.1:0"},
	} {
		cfg.DataDir = t.TempDir()
		if _, err := cfg.check(t.Context()); !errors.Is(err, ErrConfig) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v; want %q", err, want)
		}
	}
}

func TestMetadataThatWasOpenToAllIsClosed(t *testing.T) {
	r := newRig(t)
	r.stop()
	files, err := filepath.Glob(filepath.Join(r.cfg.DataDir, "*", "raft.db"))
	r.ok(err)
	r.equal("copies of the metadata", len(files), 1)
	r.ok(os.Chmod(filepath.Dir(files[0]), 0o755))
	r.start()
	info, err := os.Stat(filepath.Dir(files[0]))
	r.ok(err)
	r.equal("its folder's mode", info.Mode().Perm(), os.FileMode(0o700))
}
