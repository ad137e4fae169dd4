package node

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/logchute/logchute/broker/internal/batch"
	"github.com/logchute/logchute/broker/internal/controller"
	"github.com/logchute/logchute/broker/internal/partition"
	"github.com/logchute/logchute/broker/internal/settings"
	"github.com/logchute/logchute/broker/internal/vfs"
)

// A coordinator that loaded such a batch would serve offsets that a power cut takes back.
func TestScanPassesOnNothingThatIsNotCommitted(t *testing.T) {
	ok := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	defaults, err := settings.Parse(nil)
	ok(err)
	disk := vfs.NewFaulty(vfs.NewMem())
	n, err := Open(t.Context(), Config{
		Dir: t.TempDir(), FS: disk, Host: "127.0.0.1", Port: 1, Settings: defaults, Logger: slog.New(slog.DiscardHandler),
	})
	ok(err)
	defer func() { ok(n.Close()) }()
	_, err = n.CreateTopic(t.Context(), controller.NewTopic{Name: "t", Partitions: 1, Replicas: 1}, false)
	ok(err)
	p, err := n.Partition("t", 0)
	ok(err)

	held := make(chan struct{})
	disk.Inject(func(op vfs.Op) error {
		if op.Kind == vfs.OpSync && strings.HasSuffix(op.Path, ".log") {
			<-held
		}
		return nil
	})
	defer close(held)
	var w batch.Builder
	w.Add(0, nil, []byte("v"))
	_, err = p.Append(batch.NoLeaderEpoch, w.Build(), partition.AllInSync)
	ok(err)

	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	err = p.Scan(ctx, batch.NoLeaderEpoch, func(batch.Batch) error { return errors.New("got a batch that is not on the disk") })
	if !errors.Is(err, context.DeadlineExceeded) {
		t.Fatalf("got %v, want a wait that is cut short", err)
	}
}
