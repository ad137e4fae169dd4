package cluster

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/raft"
	"go.uber.org/goleak"

	"github.com/logchute/logchute/broker/internal/meta"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func open(t *testing.T, dir string) (*Cluster, error) {
	c, err := Open(t.Context(), Config{Dir: dir, Node: 1, Directory: meta.UUID{1}, New: true, Logger: slog.New(slog.DiscardHandler)})
	must(t, err)
	ctx, led := context.WithCancel(t.Context())
	defer led()
	go func() {
		select {
		case <-c.Broken():
			led()
		case <-ctx.Done():
		}
	}()
	c.Lead(ctx, func(context.Context) { led() })
	if err := c.Err(); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func allocate(c *Cluster) meta.Command {
	return meta.Command{After: c.State().Version(), ProducerIDs: &meta.ProducerIDs{First: c.State().NextProducerID(), Count: 1}}
}

func TestStateSurvivesThroughTheLogAndSnapshots(t *testing.T) {
	dir := t.TempDir()
	total := 0
	for _, life := range []struct{ proposals, replayed int }{{3, 0}, {snapshotAfter, 3}, {2, 0}, {0, 2}} {
		c, err := open(t, dir)
		must(t, err)
		if got, replayed := int(c.State().NextProducerID()), int(c.fsm.sinceSnapshot.Load()); got != total || replayed != life.replayed {
			t.Errorf("%+v: next producer id %d, want %d; replayed %d", life, got, total, replayed)
		}
		for range life.proposals {
			must(t, c.Propose(allocate(c)))
		}
		total += life.proposals
		must(t, c.Close())
	}
}

func TestStaleProposalIsRefusedAndHarmlessOnReplay(t *testing.T) {
	dir := t.TempDir()
	c, err := open(t, dir)
	must(t, err)
	cmd := allocate(c)
	must(t, c.Propose(cmd))
	if err := c.Propose(cmd); !errors.Is(err, meta.ErrStale) {
		t.Errorf("got %v", err)
	}
	must(t, c.Close())

	c, err = open(t, dir)
	must(t, err)
	defer c.Close()
	if got := c.State().NextProducerID(); got != 1 {
		t.Fatalf("next producer id %d", got)
	}
}

func TestEntryFromANewerVersionIsRefused(t *testing.T) {
	dir := t.TempDir()
	c, err := open(t, dir)
	must(t, err)
	must(t, c.raft.Apply(fmt.Appendf(nil, `{"version":%d}`, meta.LatestFormat+1), 0).Error())
	must(t, c.Close())
	if _, err := open(t, dir); !errors.Is(err, meta.ErrNewerFormat) {
		t.Fatalf("got %v", err)
	}
}

type fullStore struct {
	raft.StableStore
	refusals int
}

func (s *fullStore) SetUint64(key []byte, value uint64) error {
	if s.refusals--; s.refusals >= 0 {
		return syscall.ENOSPC
	}
	return s.StableStore.SetUint64(key, value)
}

func TestStoringATermWaitsForSpace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &termStore{StableStore: &fullStore{raft.NewInmemStore(), 4}, logger: slog.New(slog.DiscardHandler)}
		if err := s.SetUint64([]byte("term"), 7); !errors.Is(err, syscall.ENOSPC) {
			t.Fatalf("while starting: %v", err)
		}
		s.running.Store(true)
		must(t, s.SetUint64([]byte("term"), 7))
		if term, err := s.GetUint64([]byte("term")); term != 7 {
			t.Fatalf("stored %d, %v", term, err)
		}
	})
}

func TestCloseDoesNotWaitForADiskThatTakesNoWrites(t *testing.T) {
	c, err := open(t, t.TempDir())
	must(t, err)
	c.fsm.sinceSnapshot.Store(snapshotAfter)
	must(t, c.store.Close())
	if c.Propose(allocate(c)) == nil {
		t.Fatal("the store took a write")
	}
	for c.raft.State() != raft.Candidate {
		time.Sleep(10 * time.Millisecond)
	}
	closed := make(chan error, 1)
	go func() { closed <- c.Close() }()
	select {
	case err := <-closed:
		must(t, err)
	case <-time.After(10 * time.Second):
		t.Fatal("Close hangs")
	}
}
