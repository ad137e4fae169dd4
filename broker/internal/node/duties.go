package node

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/logchute/logchute/broker/internal/partition"
	"github.com/logchute/logchute/broker/internal/replica"
)

const (
	// diskParallelism is how many partitions wait on the disk at once. Their fsyncs
	// then share the file system's journal commits.
	diskParallelism = 16
	// retryInterval is the wait before another try at what a full disk refused.
	retryInterval  = time.Second
	syncRetryPause = 100 * time.Millisecond
	// maintainInterval is how often the logs need their checkpoints.
	maintainInterval = time.Second
	// lastCleaning bounds the compaction that holds up a close.
	lastCleaning = time.Second
)

// startDuties gives each duty a goroutine, however many partitions there are. A
// long compaction then delays no checkpoint, and neither delays a failover.
func (n *Node) startDuties(ctx context.Context) {
	n.wg.Go(func() { n.applyMetadata(ctx) })
	n.wg.Go(func() { n.sendReports(ctx) })
	n.wg.Go(func() { every(ctx, maintainInterval, func() { n.partitions.Maintain(ctx) }) })
	if n.cfg.Network != nil {
		n.wg.Go(func() { every(ctx, replica.TickInterval, n.partitions.Tick) })
		n.wg.Go(func() { n.serveFollowers(ctx) })
		n.wg.Go(func() { n.followLeaders(ctx) })
	}
	if n.cfg.KeepAll {
		return
	}
	n.wg.Go(func() {
		every(ctx, n.cfg.Settings.RetentionCheckInterval, func() { n.partitions.Clean(ctx) })
		// A broker that only ever runs for less than the interval would otherwise
		// grow for ever. Cleaning last lets its consumers read first.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastCleaning)
		defer cancel()
		n.partitions.Clean(ctx)
	})
}

func (n *Node) applyMetadata(ctx context.Context) {
	retry := time.NewTicker(retryInterval)
	defer retry.Stop()
	for starting := true; ; {
		state, outdated := n.cluster.States().Watch()
		n.partitions.Reconcile(state)
		if old := n.applied.Latest(); old != state {
			n.listeners.Lock()
			for _, fn := range n.listeners.all {
				fn(old, state)
			}
			n.listeners.Unlock()
			n.applied.Publish(state)
			if !state.Serving(n.ID()) {
				n.beat.send() // It may be all that the controller is waiting for.
			}
		}
		if starting && state.Serving(n.ID()) && n.caughtUp() {
			starting = false
			close(n.inService)
		}
		select {
		case <-outdated:
		case <-retry.C:
		case <-ctx.Done():
			return
		}
	}
}

// host is the [partition.Host] of a real broker.
type host struct{ node *Node }

func (host) Now() time.Time               { return time.Now() }
func (host) Each(count int, fn func(int)) { inParallel(count, fn) }
func (h host) News()                      { h.node.news.send() }

// Sync gives a partition a goroutine only for as long as it has something to sync.
func (h host) Sync(p *partition.Partition) {
	h.node.syncs.Go(func() {
		for again := true; again; {
			var err error
			h.node.syncSlots <- struct{}{}
			again, err = p.Sync()
			<-h.node.syncSlots
			if again && err != nil {
				time.Sleep(syncRetryPause)
			}
		}
	})
}

// inParallel calls fn for each index below count, and waits.
func inParallel(count int, fn func(int)) {
	var g errgroup.Group
	g.SetLimit(diskParallelism)
	for i := range count {
		g.Go(func() error { fn(i); return nil })
	}
	_ = g.Wait() // every call returns nil
}
