package node

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/logchute/logchute/broker/internal/cluster"
	"github.com/logchute/logchute/broker/internal/controller"
	"github.com/logchute/logchute/broker/internal/datadir"
	"github.com/logchute/logchute/broker/internal/errcode"
	"github.com/logchute/logchute/broker/internal/meta"
	"github.com/logchute/logchute/broker/internal/timing"
)

// join takes the node from a stranger to a broker in service.
func (n *Node) join(ctx context.Context) error {
	n.wg.Go(func() { n.cluster.Lead(n.running, n.control) })
	n.wg.Go(func() { n.cluster.ServeCalls(n.running, n.serveCall) })
	n.wg.Go(func() {
		select {
		case <-n.cluster.Broken():
			n.end(n.cluster.Err())
		case <-n.running.Done():
		}
	})
	if err := n.register(ctx); err != nil {
		return err
	}
	n.wg.Go(func() { n.sendHeartbeats(n.running) })
	n.beat.send()

	// Until it shows this life, the metadata may be a leftover from the last.
	peer, _ := n.cluster.Addrs()
	err := n.await(ctx, "waiting for the metadata; check that the controller can reach this node at "+peer, func(s *meta.State) bool {
		return s.Version() >= meta.Version(n.life)
	})
	if err != nil {
		return err
	}
	expect := 1
	if n.identity.Cluster.IsZero() && n.cfg.Network != nil {
		expect = n.cfg.Network.Expect // or the first topics would get too few replicas
	}
	err = n.await(ctx, "waiting for the nodes that --bootstrap-expect counts", func(s *meta.State) bool {
		return len(s.Brokers()) >= expect
	})
	if err != nil {
		return err
	}
	if n.identity.Cluster.IsZero() {
		joined := n.identity
		joined.Cluster = n.cluster.State().ClusterID()
		if err := joined.Store(n.cfg.Dir); err != nil {
			return err
		}
		n.wg.Go(func() { n.cluster.Joined(joined.Cluster) })
	}

	n.partitions.Reconcile(n.cluster.State())
	n.partitions.WarnOfStrays()
	// Opening a log syncs it, and the controller knows of any loss by now.
	mark := datadir.MarkSynced
	if n.cfg.NoFsync {
		mark = datadir.MarkUnsynced
	}
	if err := mark(n.cfg.Dir); err != nil {
		return err
	}
	n.startDuties(n.running)
	n.ready.Store(true)
	n.beat.send()
	for {
		select {
		case <-n.inService:
			return nil
		case <-time.After(cluster.ComplaintInterval):
			n.logger.Warn("waiting for the controller")
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// caughtUp reports whether the metadata knows of each folder here, and each failure.
// Ask it between calls of Reconcile: halfway through one, a partition can have nothing
// to report and yet not be open.
func (n *Node) caughtUp() bool {
	r := n.partitions.Report(n.life)
	return len(r.Created)+len(r.Online)+len(r.Offline) == 0
}

// await is [cluster.News.Await] for a wait that an operator may have to end.
func (n *Node) await(ctx context.Context, why string, done func(*meta.State) bool) error {
	for {
		round, cancel := context.WithTimeout(ctx, cluster.ComplaintInterval)
		err := n.cluster.States().Await(round, done)
		if cancel(); err == nil || ctx.Err() != nil {
			return err
		}
		n.logger.Warn(why)
	}
}

func (n *Node) register(ctx context.Context) error {
	req := &controller.Registration{
		Broker:  meta.Broker{ID: n.ID(), Directory: n.identity.Directory, Rack: n.cfg.Rack, Host: n.cfg.Host, Port: n.cfg.Port},
		Cluster: n.identity.Cluster, Name: datadir.NewUUID(), Unclean: datadir.Unclean(n.cfg.Dir), Format: meta.LatestFormat,
	}
	req.Broker.Peer, _ = n.cluster.Addrs()
	// The broker that this one replaces gets two sessions in which to fall silent.
	var contested time.Time
	for {
		round, cancel := context.WithTimeout(ctx, cluster.ComplaintInterval)
		got, err := n.ask(round, call{Request: &controller.Request{Register: req}})
		cancel()
		switch {
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case err == nil:
			n.life = meta.BrokerEpoch(got.Version)
			return nil
		case errors.Is(err, kerr.StaleBrokerEpoch):
			req.Seen = got.Version
		case errors.Is(err, kerr.BrokerNotAvailable):
			contested = time.Time{} // A new controller starts its sessions afresh.
			timing.Sleep(ctx, controller.Beat)
		case errors.Is(err, kerr.DuplicateBrokerRegistration):
			if contested.IsZero() {
				contested = time.Now()
			} else if time.Since(contested) > 2*n.cfg.Settings.Replication.SessionTimeout {
				return err
			}
			timing.Sleep(ctx, controller.Beat)
		case errors.Is(err, kerr.BrokerIDNotRegistered) && n.term.Load() != nil:
			n.logger.Warn("this broker has been removed, and is waiting for another to take over as the controller")
			timing.Sleep(ctx, retryInterval)
		case errcode.Of(err) == kerr.RequestTimedOut.Code && n.cfg.Network != nil:
			n.logger.Warn("waiting for a controller, which takes a majority of the voting nodes", "error", err)
		default:
			return err
		}
	}
}

// sendHeartbeats shares nothing with the disk, so that a slow one moves no leader.
func (n *Node) sendHeartbeats(ctx context.Context) {
	timeout := n.cfg.Settings.Replication.SessionTimeout / 3
	for n.beat.wait(ctx, controller.Beat) {
		state := n.cluster.State()
		round, cancel := context.WithTimeout(ctx, timeout)
		got, err := n.ask(round, call{Heartbeat: &controller.Heartbeat{
			Broker: n.ID(), Epoch: n.life, Version: state.Version(), Ready: n.ready.Load(), Stopping: n.stopping.Load(), Format: meta.LatestFormat,
		}})
		cancel()
		// A deposed controller may not have heard of this life yet.
		if !errors.Is(err, kerr.StaleBrokerEpoch) || got.Version < meta.Version(n.life) {
			continue
		}
		if got.Removed {
			n.logger.Info("this broker has been removed from the cluster; its data directory is of no more use")
			n.end(ErrRemoved)
		} else {
			n.end(fmt.Errorf("another process has registered as broker %d, with a copy of this data directory or in its place", n.ID()))
		}
	}
}

// sendReports tells the controller what the metadata lacks, until it does not.
func (n *Node) sendReports(ctx context.Context) {
	for n.news.wait(ctx, retryInterval) {
		if report := n.partitions.Report(n.life); !report.Empty() {
			if _, err := n.change(ctx, controller.Request{Report: report}, false); err != nil && ctx.Err() == nil {
				n.logger.Warn("cannot report to the controller", "error", err)
				timing.Sleep(ctx, retryInterval)
			}
		}
	}
}

// HandOver has the controller move this broker's leaderships, and the
// controllership, to others. It gives up after one session.
func (n *Node) HandOver() error {
	others := false
	for _, b := range n.Metadata().Brokers() {
		others = others || b.ID != n.ID() && b.Fenced == 0
	}
	if !others {
		return nil
	}
	n.stopping.Store(true)
	n.beat.send()
	ctx, cancel := context.WithTimeout(n.running, n.cfg.Settings.Replication.SessionTimeout)
	defer cancel()
	if err := n.applied.Await(ctx, func(s *meta.State) bool { return !s.Serving(n.ID()) }); errors.Is(err, context.DeadlineExceeded) {
		n.logger.Warn("stopping without a handover, since no controller answers")
	}
	n.cluster.Abdicate()
	return nil
}
