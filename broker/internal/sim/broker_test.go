package sim

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/logchute/logchute/broker/internal/controller"
	"github.com/logchute/logchute/broker/internal/meta"
	"github.com/logchute/logchute/broker/internal/partition"
	"github.com/logchute/logchute/broker/internal/replica"
	"github.com/logchute/logchute/broker/internal/vfs"
)

const dataDir = "/data"

// broker is a machine: what outlasts a process.
type broker struct {
	*world
	id        meta.NodeID
	disk      *vfs.Mem
	directory meta.UUID
	unclean   bool // it lost power with fsync off, and has not yet said so
	// slowUntil is for how long an fsync takes seconds.
	slowUntil time.Duration
	process   *process // nil while it is down
}

// process is one life of a broker, and the [partition.Host] of its replicas.
type process struct {
	*broker
	set             *partition.Set
	life            meta.BrokerEpoch
	seen            meta.Version
	ready, stopping bool
	pausedUntil     time.Duration
	reporting       bool
	streams         map[meta.NodeID]*stream
}

func (b *broker) start() {
	if b.process != nil {
		return
	}
	b.log("broker %d starts", b.id)
	p := &process{broker: b, streams: map[meta.NodeID]*stream{}}
	logger := slog.New(slog.DiscardHandler)
	if b.trace != nil {
		logger = slog.New(slog.NewTextHandler(b.trace, nil)).With("broker", b.id)
	}
	var err error
	p.set, _, err = partition.NewSet(partition.Config{Node: b.id, Host: p, FS: b.disk, Dir: dataDir, Settings: b.settings, NoFsync: b.noFsync, Logger: logger})
	b.must(err)
	b.process = p

	p.register(0)
	p.repeat(controller.Beat, p.heartbeat)
	p.repeat(replica.TickInterval, func() {
		p.set.Tick()
		p.pullMetadata()
		p.connect()
	})
	p.repeat(time.Second, func() {
		p.News()
		p.set.Maintain(context.Background())
	})
}

// soon runs do in this process, unless it has died. A paused one runs it on waking.
func (p *process) soon(d time.Duration, do func()) {
	p.after(d, func() {
		switch {
		case p.process != p:
		case p.paused():
			p.soon(p.pausedUntil-p.now+p.upTo(time.Millisecond), do)
		default:
			do()
		}
	})
}

func (p *process) paused() bool { return p.pausedUntil > p.now }

func (p *process) repeat(d time.Duration, do func()) {
	p.soon(d/2+p.upTo(d), func() {
		do()
		p.repeat(d, do)
	})
}

func (p *process) Now() time.Time { return p.clock() }

func (p *process) Each(count int, fn func(int)) {
	for _, i := range p.rng.Perm(count) {
		fn(i)
	}
}

func (p *process) Sync(part *partition.Partition) {
	takes := 20 * time.Millisecond
	if p.slowUntil > p.now && !p.healed {
		takes = 3 * time.Second
	}
	p.soon(p.upTo(takes), func() {
		if again, _ := part.Sync(); again {
			p.Sync(part)
		}
	})
}

func (p *process) News() {
	if p.reporting || !p.ready {
		return
	}
	p.reporting = true
	p.soon(0, func() {
		p.reporting = false
		if report := p.set.Report(p.life); !report.Empty() {
			p.send(p.id, controlSite, func() { _ = p.quorum.decide(controller.Request{Report: report}) }) // It is sent again.
		}
	})
}

// register has one request out at a time, though one that it has given up on may still arrive.
func (p *process) register(seen meta.Version) {
	req := &controller.Registration{Broker: meta.Broker{ID: p.id, Directory: p.directory}, Seen: seen, Name: meta.UUID{1}, Unclean: p.unclean}
	over := false
	finish := func(err error, version meta.Version) {
		switch {
		case over:
		case err == nil:
			p.life = meta.BrokerEpoch(version)
			p.pullMetadata()
		case errors.Is(err, kerr.StaleBrokerEpoch):
			p.register(version)
		default:
			p.soon(controller.Beat, func() { p.register(seen) })
		}
		over = true
	}
	p.soon(time.Second, func() { finish(context.DeadlineExceeded, 0) })
	p.send(p.id, controlSite, func() {
		err := p.quorum.decide(controller.Request{Register: req})
		version := p.quorum.state().Version()
		p.send(controlSite, p.id, func() { p.soon(0, func() { finish(err, version) }) })
	})
}

func (p *process) heartbeat() {
	if p.life == 0 {
		return
	}
	beat := controller.Heartbeat{Broker: p.id, Epoch: p.life, Version: p.seen, Ready: p.ready, Stopping: p.stopping}
	p.send(p.id, controlSite, func() {
		if !p.quorum.present() {
			return
		}
		urgent, err := p.quorum.controller.Hear(p.quorum.state(), beat, p.clock())
		if err != nil && p.process == p {
			p.fail("broker %d was deposed by an earlier request: %v", p.id, err)
		}
		if urgent {
			p.quorum.tick()
		}
	})
}

// pullMetadata has the log as it is now replicated to this broker.
func (p *process) pullMetadata() {
	version := p.quorum.state().Version()
	if version <= p.seen || p.life == 0 {
		return
	}
	p.send(controlSite, p.id, func() {
		p.soon(0, func() {
			if version > p.seen {
				p.seen, p.ready, p.unclean = version, true, false
				p.set.Reconcile(p.quorum.history[version])
				p.connect()
			}
		})
	})
}

// connect keeps a stream to each other broker in service.
func (p *process) connect() {
	for _, other := range p.brokers {
		wanted := p.ready && other != p.broker && p.set.Metadata().Serving(other.id)
		if s := p.streams[other.id]; s != nil && (!wanted || s.broken || s.leader != other.process) {
			s.hangUp()
			delete(p.streams, other.id)
		}
		if wanted && p.streams[other.id] == nil && other.serves() && p.reaches(p.id, other.id) && p.reaches(other.id, p.id) {
			p.streams[other.id] = dial(p, other.process)
		}
	}
}

func (b *broker) serves() bool { return b.process != nil && b.process.ready && !b.process.paused() }

// replica returns the broker's replica of a partition, if a client could reach it.
func (b *broker) replica(index int32) *partition.Partition {
	if !b.serves() {
		return nil
	}
	p, _ := b.process.set.Partition(topic, index)
	return p
}
