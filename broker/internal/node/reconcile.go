package node

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"golang.org/x/sync/errgroup"

	"github.com/logchute/logchute/broker/internal/errcode"
	"github.com/logchute/logchute/broker/internal/log"
	"github.com/logchute/logchute/broker/internal/meta"
)

// diskParallelism is how many partitions wait on the disk at once. Their fsyncs
// then share the file system's journal commits.
const diskParallelism = 16

// reconcile brings the folders and logs into line with the metadata, and
// publishes the result. The caller holds n.control.
//
// The metadata changes first and the disk second, and the disk's part is
// reported back to the metadata before a partition takes a record. Each step
// can be repeated, so a crash between any two is finished at the next start.
func (n *Node) reconcile() {
	old, state := n.view.Load(), n.cluster.State()
	next := &view{state: state, partitions: make(map[meta.UUID][]*Partition, len(old.partitions)+1)}

	for id, partitions := range old.partitions {
		if state.TopicByID(id) != nil {
			continue
		}
		t := old.state.TopicByID(id)
		n.deleted = append(n.deleted, t)
		inParallel(len(partitions), func(i int) {
			// A log that fails to close is about to be removed anyway.
			_ = partitions[i].close(errcode.Errorf(kerr.UnknownTopicOrPartition, "topic %s: %w", t.Name, ErrTopicDeleted))
		})
	}

	var unopened []*Partition
	for _, t := range state.Topics() {
		partitions := slices.Clip(old.partitions[t.ID])
		for i := len(partitions); i < len(t.Partitions); i++ {
			partitions = append(partitions, n.newPartition(t, int32(i)))
		}
		next.partitions[t.ID] = partitions
		if t != old.state.TopicByID(t.ID) {
			config, err := n.settings.Topic(t.Configs)
			if err != nil {
				n.logger.Warn("ignored a stored config", "topic", t.Name, "error", err)
			}
			for i, p := range partitions {
				p.update(t.Partitions[i], config)
			}
		}
		for _, p := range partitions {
			if p.unopened {
				unopened = append(unopened, p)
			}
		}
	}

	report := meta.ReportFolders{Broker: n.id, Removed: n.removeFolders(state)}
	ready := n.createFolders(state, unopened, &report)
	inParallel(len(ready), func(i int) { n.open(ready[i]) })
	n.view.Store(next)
}

// removeFolders removes the folders of deleted topics, and returns the topics
// that have none left.
func (n *Node) removeFolders(state *meta.State) []meta.UUID {
	var removed []meta.UUID
	for _, t := range state.Tombstones() {
		if !slices.Contains(t.Pending, n.id) {
			continue
		}
		errs := make([]error, t.Partitions)
		inParallel(len(errs), func(i int) { errs[i] = n.folders.remove(log.DirName(t.Name, int32(i)), t.ID) })
		if err := errors.Join(errs...); err != nil {
			n.logger.Error("cannot remove the folders of a deleted topic; they stay until the next change to a topic, or start", "topic", t.Name, "error", err)
			continue
		}
		removed = append(removed, t.ID)
	}
	return removed
}

// createFolders makes the folders that the partitions have never had, commits
// the report, and returns the partitions whose folders the metadata vouches for.
func (n *Node) createFolders(state *meta.State, partitions []*Partition, report *meta.ReportFolders) (ready []*Partition) {
	var missing, made []*Partition
	for _, p := range partitions {
		if slices.Contains(state.TopicByID(p.id.Topic).Partitions[p.id.Index].Created, n.id) {
			ready = append(ready, p)
		} else {
			missing = append(missing, p)
		}
	}
	errs := make([]error, len(missing))
	inParallel(len(missing), func(i int) { errs[i] = n.folders.create(missing[i].name, missing[i].id.Topic) })
	for i, p := range missing {
		if errs[i] != nil {
			n.postpone(p, errs[i])
			continue
		}
		made, report.Created = append(made, p), append(report.Created, p.id)
	}
	if len(report.Created)+len(report.Removed) == 0 {
		return ready
	}

	err := n.folders.sync()
	if err == nil {
		err = n.cluster.Propose(meta.Command{ReportFolders: report})
	}
	if err != nil {
		if len(made) == 0 {
			n.logger.Warn("cannot record that a deleted topic's folders are gone", "error", err)
		}
		for _, p := range made {
			n.postpone(p, err)
		}
		return ready
	}
	return append(ready, made...)
}

// open recovers a partition's log. Only a full disk is worth another try: any
// other failure needs a person, and keeps the partition offline until a restart.
func (n *Node) open(p *Partition) {
	err := n.folders.check(p.name, p.id.Topic)
	if err == nil {
		err = p.open(n.folders)
	}
	if errors.Is(err, log.ErrDiskFull) {
		n.postpone(p, err)
		return
	}
	p.unopened = false
	if err != nil {
		p.takeOffline(err)
	}
}

func (n *Node) postpone(p *Partition, cause error) {
	p.takeOffline(cause)
	n.reconcileLater()
}

func (n *Node) reconcileLater() {
	select {
	case n.retry <- struct{}{}:
	default:
	}
}

func (n *Node) retryLoop(ctx context.Context) {
	for {
		select {
		case <-n.retry:
		case <-ctx.Done():
			return
		}
		select {
		case <-time.After(retryInterval):
		case <-ctx.Done():
			return
		}
		n.control.Lock()
		n.reconcile()
		n.unlockControl()
	}
}

// warnOfStrays names the folders that the metadata knows nothing of. They may
// be the only copy of someone's records, so they stay.
func (n *Node) warnOfStrays() {
	known := map[string]bool{}
	for _, partitions := range n.view.Load().partitions {
		for _, p := range partitions {
			known[p.name] = true
		}
	}
	names, err := n.folders.list()
	if err != nil {
		n.logger.Warn("cannot list the data directory", "error", err)
	}
	for _, name := range names {
		if !known[name] {
			n.logger.Warn("a folder belongs to no topic, and is left alone", "folder", n.folders.path(name))
		}
	}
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
