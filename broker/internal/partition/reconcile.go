package partition

import (
	"cmp"
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/logchute/logchute/broker/internal/errcode"
	"github.com/logchute/logchute/broker/internal/log"
	"github.com/logchute/logchute/broker/internal/meta"
	"github.com/logchute/logchute/broker/internal/settings"
)

// maxRepairs keeps a disk that goes on damaging a replica from filling up with copies.
const maxRepairs = 3

// Reconcile brings the roles, folders and logs into line with the metadata, which
// must include this life of the broker. Call it at each change, and every second
// or so for what a full disk refused.
//
// The metadata changes first and the disk second, and the disk's part is
// reported back to the metadata before a partition takes a record. Each step
// can be repeated, so a crash between any two is finished at the next start.
func (s *Set) Reconcile(state *meta.State) {
	old := s.view.Load()
	if state == old.state && !slices.ContainsFunc(old.all, func(p *Partition) bool { return p.unopened || p.needsRepair(p.assigned) }) {
		return
	}
	// Roles come first: they need no disk, and others are waiting for them.
	next := s.assign(old, state)
	s.latest.Store(next)
	s.updateRoles(old, next)

	var dropped, unopened []*Partition
	for _, p := range old.all {
		if next.find(p.id) != p {
			dropped = append(dropped, p)
		}
	}
	s.cfg.Host.Each(len(dropped), func(i int) { s.drop(old, next, dropped[i]) })
	done := *next
	done.removed, done.purged = s.removeMoved(next, dropped), s.removeDeleted(state)
	if len(done.removed)+len(done.purged) > 0 && s.folders.sync() != nil {
		done.removed, done.purged = nil, nil
	}

	for _, p := range next.all {
		if p.unopened {
			unopened = append(unopened, p)
		}
	}
	ready := s.createFolders(unopened)
	s.cfg.Host.Each(len(ready), func(i int) { s.open(ready[i]) })

	s.view.Store(&done)
	s.cfg.Host.News()
	s.mu.Lock()
	feeds := s.feeds
	s.mu.Unlock()
	for _, f := range feeds {
		f.recheck()
	}
}

// assign returns the replicas that state puts on this broker.
func (s *Set) assign(old *view, state *meta.State) *view {
	next := &view{state: state, topics: make(map[meta.UUID][]*Partition, len(old.topics)+1), traffic: map[meta.UUID]*Traffic{}}
	for _, t := range state.Topics() {
		partitions := make([]*Partition, len(t.Partitions))
		traffic := cmp.Or(old.traffic[t.ID], new(Traffic))
		for i, assigned := range t.Partitions {
			if !assigned.Replicas.Has(s.cfg.Node) {
				continue
			}
			p := old.find(meta.PartitionID{Topic: t.ID, Index: int32(i)})
			if p == nil {
				p = s.newPartition(t, int32(i), traffic)
			} else if p.needsRepair(assigned) {
				repairs := p.repairs
				p = s.newPartition(t, int32(i), traffic)
				p.repairs = repairs + 1
			}
			partitions[i], next.all = p, append(next.all, p)
		}
		next.topics[t.ID], next.traffic[t.ID] = partitions, traffic
	}
	return next
}

// needsRepair reports whether a replica that has lost records may start again
// empty: a peer has them all, and nobody counts on this one any more.
func (p *Partition) needsRepair(assigned meta.Partition) bool {
	self := p.set.cfg.Node
	if !assigned.Offline.Has(self) || assigned.Leader == meta.NoLeader || assigned.Candidates().Has(self) || p.repairs >= maxRepairs {
		return false
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	_, damaged := errors.AsType[*log.CorruptionError](p.failure)
	return damaged || errors.Is(p.failure, errLost)
}

func (s *Set) updateRoles(old, next *view) {
	var topic *meta.Topic
	var config settings.Topic
	for _, p := range next.all {
		t := next.state.TopicByID(p.id.Topic)
		if t == old.state.TopicByID(t.ID) && old.find(p.id) == p {
			continue
		}
		if t != topic {
			var err error
			if config, err = s.cfg.Settings.Topic(t.Configs); err != nil {
				s.cfg.Logger.Warn("ignored a stored config", "topic", t.Name, "error", err)
			}
			topic = t
		}
		p.update(t.Partitions[p.id.Index], config)
	}
}

// drop closes a replica that has been deleted, moved away, or is to be repaired.
func (s *Set) drop(old, next *view, p *Partition) {
	reason := errcode.Errorf(kerr.NotLeaderForPartition, "partition %s has left this broker", p.name)
	if next.state.TopicByID(p.id.Topic) == nil {
		reason = errcode.Errorf(kerr.UnknownTopicOrPartition, "topic %s: %w", old.state.TopicByID(p.id.Topic).Name, ErrTopicDeleted)
	}
	_ = p.close(reason) // The log is not going to be used again.

	if fresh := next.find(p.id); fresh != nil {
		aside, err := s.folders.setAside(p.name, p.id, s.cfg.Host.Now())
		if err != nil {
			fresh.unopened = false
			fresh.takeOffline(err)
			return
		}
		p.logger.Warn("copying the partition again from its leader", "old_folder", aside)
	}
}

// removeMoved removes the folders of replicas that have moved away, and returns
// those that the metadata still lists.
func (s *Set) removeMoved(v *view, dropped []*Partition) (removed []meta.PartitionID) {
	var moved []meta.PartitionID
	for id, p := range v.state.Partitions() {
		if p.Created.Has(s.cfg.Node) && !p.Replicas.Has(s.cfg.Node) {
			moved = append(moved, id)
		}
	}
	listed := len(moved)
	for _, p := range dropped {
		if now, exists := v.state.Partition(p.id); exists && p.made && !now.Created.Has(s.cfg.Node) && v.find(p.id) == nil {
			moved = append(moved, p.id)
		}
	}
	errs := make([]error, len(moved))
	s.cfg.Host.Each(len(moved), func(i int) {
		errs[i] = s.folders.discard(log.DirName(v.state.TopicByID(moved[i].Topic).Name, moved[i].Index), moved[i])
	})
	for i, err := range errs {
		if err != nil {
			s.cfg.Logger.Error("cannot remove the folder of a replica that has moved away", "error", err)
		} else if i < listed {
			removed = append(removed, moved[i])
		}
	}
	return removed
}

// removeDeleted removes the folders of deleted topics, and returns the topics
// that have none left.
func (s *Set) removeDeleted(state *meta.State) (purged []meta.UUID) {
	for _, t := range state.Tombstones() {
		if !t.Pending.Has(s.cfg.Node) {
			continue
		}
		errs := make([]error, t.Partitions)
		s.cfg.Host.Each(len(errs), func(i int) { errs[i] = s.folders.remove(log.DirName(t.Name, int32(i)), t.ID) })
		if err := errors.Join(errs...); err != nil {
			s.cfg.Logger.Error("cannot remove the folders of a deleted topic; they stay until the next change to a topic, or start", "topic", t.Name, "error", err)
			continue
		}
		purged = append(purged, t.ID)
	}
	return purged
}

// createFolders makes the folders that are due, and returns the partitions whose
// folders the metadata vouches for.
func (s *Set) createFolders(partitions []*Partition) (ready []*Partition) {
	var missing []*Partition
	for _, p := range partitions {
		if !p.made && (p.repairs > 0 || !p.assigned.Created.Has(s.cfg.Node)) {
			missing = append(missing, p)
		}
	}
	errs := make([]error, len(missing))
	s.cfg.Host.Each(len(missing), func(i int) { errs[i] = s.folders.create(missing[i].name, missing[i].id.Topic) })
	var syncErr error
	if slices.Contains(errs, nil) {
		syncErr = s.folders.sync()
	}
	for i, p := range missing {
		if err := errors.Join(errs[i], syncErr); err != nil {
			p.takeOffline(err)
			continue
		}
		p.mu.Lock()
		p.made = true
		p.mu.Unlock()
	}
	return slices.DeleteFunc(partitions, func(p *Partition) bool {
		return !p.assigned.Created.Has(s.cfg.Node) || p.repairs > 0 && !p.made
	})
}

// open recovers a partition's log. Only a full disk is worth another try: any
// other failure needs a peer or a person.
func (s *Set) open(p *Partition) {
	err := s.folders.check(p.name, p.id.Topic)
	if err == nil {
		err = p.open()
	}
	if p.unopened = errors.Is(err, log.ErrDiskFull); err != nil {
		p.takeOffline(err)
	}
}

// WarnOfStrays names the folders that the metadata knows nothing of. They may be
// the only copy of someone's records, so they stay.
func (s *Set) WarnOfStrays() {
	known := map[string]bool{}
	for _, p := range s.view.Load().all {
		known[p.name] = true
	}
	names, err := s.folders.list()
	if err != nil {
		s.cfg.Logger.Warn("cannot list the data directory", "error", err)
	}
	for _, name := range names {
		if !known[name] {
			s.cfg.Logger.Warn("a folder belongs to no topic, and is left alone", "folder", s.folders.path(name))
		}
	}
}
