package sim

import (
	"context"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/logchute/logchute/broker/internal/batch"
	"github.com/logchute/logchute/broker/internal/controller"
	"github.com/logchute/logchute/broker/internal/log"
	"github.com/logchute/logchute/broker/internal/meta"
	"github.com/logchute/logchute/broker/internal/vfs"
)

// A fault strikes a broker, and lasts for a time.
type fault struct {
	name   string
	strike func(b *broker, lasts time.Duration)
}

var faults = []fault{
	{"kill", func(b *broker, lasts time.Duration) { b.crash(b.disk.Clone(), lasts) }},
	{"power cut", (*broker).cutPower},
	{"power cut, with the rest killed for longer", func(b *broker, lasts time.Duration) {
		for _, other := range b.brokers {
			other.crash(other.disk.Clone(), lasts+time.Second)
		}
		b.cutPower(lasts)
	}},
	{"blackout", func(b *broker, lasts time.Duration) {
		for _, each := range b.brokers {
			if !b.noFsync {
				each.crash(each.disk.PowerCut(nil), b.upTo(lasts))
			}
		}
	}},
	{"stop", (*broker).stop},
	{"new disk", func(b *broker, lasts time.Duration) {
		if b.wound() {
			b.crash(vfs.NewMem(), lasts)
			b.directory[1]++
		}
	}},
	{"damage", (*broker).damage},
	{"pause", func(b *broker, lasts time.Duration) {
		if b.process != nil {
			b.process.pausedUntil = max(b.process.pausedUntil, b.now+lasts)
		}
	}},
	{"slow disk", func(b *broker, lasts time.Duration) { b.slowUntil = b.now + lasts }},
	{"isolation", func(b *broker, lasts time.Duration) {
		for other := range meta.NodeID(len(b.brokers) + 1) {
			b.network.cut[[2]meta.NodeID{b.id, other}], b.network.cut[[2]meta.NodeID{other, b.id}] = b.now+lasts, b.now+lasts
		}
	}},
	{"cut link", func(b *broker, lasts time.Duration) { b.network.cut[b.link()] = b.now + lasts }},
	{"slow link", func(b *broker, lasts time.Duration) { b.network.slow[b.link()] = b.now + lasts }},
	{"stale metadata", func(b *broker, lasts time.Duration) { b.network.cut[[2]meta.NodeID{controlSite, b.id}] = b.now + lasts }},
	{"controller failover", func(b *broker, lasts time.Duration) { b.quorum.failOver(lasts / 2) }},
	{"move", func(b *broker, _ time.Duration) {
		var to meta.Nodes
		for _, i := range b.rng.Perm(len(b.brokers))[:3] {
			to = append(to, meta.NodeID(i+1))
		}
		id := pick(b.world, b.ledgers).id()
		_ = b.quorum.decide(controller.Request{Moves: []controller.Move{{PartitionID: id, To: to}}}) // There may be no controller.
	}},
	{"deletion", func(b *broker, _ time.Duration) {
		l := pick(b.world, b.ledgers)
		if p := b.replica(l.index); p != nil {
			below := batch.Offset(b.rng.Int64N(int64(l.committed) + 1))
			l.deleted = max(l.deleted, below)
			ended, cancel := context.WithCancel(context.Background())
			cancel()
			_, _ = p.DeleteRecords(ended, below) // It may not lead.
		}
	}},
}

func (b *broker) link() [2]meta.NodeID {
	link := [2]meta.NodeID{b.id, meta.NodeID(b.rng.IntN(len(b.brokers) + 1))}
	if b.chance(0.5) {
		slices.Reverse(link[:])
	}
	return link
}

// crash leaves the broker down with a disk, which the dead process cannot touch.
func (b *broker) crash(left *vfs.Mem, lasts time.Duration) {
	b.disk, b.process = left, nil
	b.after(lasts, b.start)
}

func (b *broker) cutPower(lasts time.Duration) {
	if !b.noFsync || b.wound() {
		b.crash(b.disk.PowerCut(b.rng), lasts)
		b.unclean = b.noFsync
	}
}

func (b *broker) stop(lasts time.Duration) {
	if p := b.process; p != nil && p.ready {
		p.stopping = true
		p.heartbeat()
		p.soon(b.upTo(time.Second), func() {
			b.must(p.set.Close())
			b.crash(b.disk.PowerCut(nil), lasts)
		})
	}
}

// damage cuts short a segment that has been synced, or takes its whole folder.
// The log is closed first: damage to the last writes before a power cut cannot be
// told from a torn tail.
func (b *broker) damage(lasts time.Duration) {
	if !b.serves() || !b.wound() {
		return
	}
	b.must(b.process.set.Close())
	b.crash(b.disk.Clone(), lasts)
	dir := pick(b.world, b.ledgers).dir()
	names, _ := b.disk.List(dir)
	if last := slices.DeleteFunc(names, func(name string) bool { return !strings.HasSuffix(name, ".log") }); len(last) > 0 && b.chance(0.5) {
		b.must(vfs.WriteFile(b.disk, filepath.Join(dir, last[len(last)-1]), nil))
	} else if len(last) > 0 {
		b.must(b.disk.Rename(dir, dir+"."+b.now.String()))
		b.must(b.disk.SyncDir(dataDir))
	}
}

// wound reports whether the broker may lose what it has acknowledged. With two
// replicas in sync, the promise is to survive that on one broker at a time.
func (b *broker) wound() bool {
	if old := b.wounded; old != nil && !old.madeGood() {
		return false
	}
	b.wounded = b
	b.observed["losses"]++
	return true
}

func (b *broker) madeGood() bool {
	if registered, _ := b.quorum.state().Broker(b.id); b.process == nil || registered.Epoch != b.process.life {
		return false
	}
	for id, p := range b.quorum.state().Partitions() {
		_, offline := b.process.set.PartitionByID(id.Topic, id.Index)
		if len(p.Candidates()) < 2 || p.Replicas.Has(b.id) && (!p.ISR.Has(b.id) || !b.serves() || offline != nil) {
			return false
		}
	}
	return true
}

func (l *ledger) dir() string { return filepath.Join(dataDir, log.DirName(topic, l.index)) }

// torment strikes with a subset of the faults, since a run that has them all
// spends its time with nothing up. It favours leaders.
func (w *world) torment(d time.Duration) {
	var chosen []fault
	for _, i := range w.rng.Perm(len(faults))[:2+w.rng.IntN(6)] {
		chosen = append(chosen, faults[i])
	}
	pause := pick(w, []time.Duration{400 * time.Millisecond, time.Second, 2 * time.Second})
	for end := w.now + d; w.now < end; w.runFor(w.upTo(pause)) {
		f, b := pick(w, chosen), pick(w, w.brokers)
		if leader := pick(w, w.ledgers).partition().Leader; leader != meta.NoLeader && w.chance(0.3) {
			b = w.broker(leader)
		}
		lasts := w.upTo(pick(w, []time.Duration{100 * time.Millisecond, 2 * time.Second, 5 * time.Second}))
		w.log("fault: %s of broker %d, for %v", f.name, b.id, lasts)
		w.observed["faults"]++
		f.strike(b, lasts)
	}
	w.log("healed")
	w.healed = true
}
