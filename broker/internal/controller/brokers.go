package controller

import (
	"log/slog"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/logchute/logchute/broker/internal/errcode"
	"github.com/logchute/logchute/broker/internal/meta"
)

// Registration starts a new life of a broker, which is fenced until it is ready.
type Registration struct {
	// Broker gets its Epoch from the controller: the version that registers it.
	Broker meta.Broker
	// Seen is a version that the metadata has had since this process started. A
	// request that a dead process left on the network thus cannot depose its
	// successor. STALE_BROKER_EPOCH asks for a later one.
	Seen meta.Version
	// Cluster is the one that the data directory belongs to, or zero if it is new.
	Cluster meta.UUID
	// Name is the id that the cluster gets if this is its first broker.
	Name meta.UUID
	// Unclean says that the last life may have lost records that it had acknowledged.
	Unclean bool
	// Format is as in a [Heartbeat].
	Format meta.Format
}

func (d *draft) register(req *Registration) error {
	b := req.Broker
	last, known := d.state.Broker(b.ID)
	switch cluster := d.state.ClusterID(); {
	case !cluster.IsZero() && !req.Cluster.IsZero() && cluster != req.Cluster:
		return errcode.Errorf(kerr.InconsistentClusterID, "the data directory belongs to cluster %s but the metadata to cluster %s", req.Cluster, cluster)
	case d.state.Retired(b.Directory):
		return errcode.Errorf(kerr.BrokerIDNotRegistered, "broker %d has been removed from the cluster or replaced; to join again, start it on an empty data directory", b.ID)
	case max(req.Format, 1) < d.state.Format():
		return errcode.Errorf(kerr.UnsupportedVersion, "the cluster's metadata is in format %d, which broker %d cannot read; upgrade it", d.state.Format(), b.ID)
	case req.Seen < meta.Version(last.Epoch):
		return errcode.Errorf(kerr.StaleBrokerEpoch, "broker %d has registered since version %d", b.ID, req.Seen)
	case cluster.IsZero():
		d.Cluster = req.Name
	}
	replaced := known && last.Directory != b.Directory
	if replaced {
		if err := d.checkReplaceable(last); err != nil {
			return err
		}
		d.Retire = &b.ID
		d.note(slog.LevelWarn, "broker has a new data directory, and will copy its replicas from the others", "broker", b.ID)
	}
	b.Fenced = d.state.Version() + 1
	b.Epoch = meta.BrokerEpoch(b.Fenced)
	d.Brokers = append(d.Brokers, b)

	for id := range d.state.Partitions() {
		d.change(id, func(p *meta.Partition) {
			switch {
			case replaced:
				forget(p, b.ID)
			case req.Unclean && !soleCandidate(*p, b.ID):
				disqualify(p, b.ID)
			case req.Unclean && len(p.Replicas) > 1:
				d.note(slog.LevelWarn, "every in-sync replica stopped without syncing; records may be lost", "partition", d.name(id), "broker", b.ID)
			}
		})
	}
	return nil
}

func (d *draft) checkReplaceable(old meta.Broker) error {
	if alive := d.alive(old, d.now); alive && d.session(old).heard.Before(d.awake) {
		return errcode.Errorf(kerr.BrokerNotAvailable, "the controller has yet to learn whether broker %d is running", old.ID)
	} else if alive {
		return errcode.Errorf(kerr.DuplicateBrokerRegistration,
			"another broker, at %s:%d, is running with node id %d; choose another with --node-id", old.Host, old.Port, old.ID)
	}
	for id, p := range d.state.Partitions() {
		if soleCandidate(p, old.ID) {
			return errcode.Errorf(kerr.InvalidRegistration,
				"the only complete copy of %s is in broker %d's data directory %s, and this is another; "+
					"start it on that one, or give its records up with `logchute cluster remove %[2]d --force`", d.name(id), old.ID, old.Directory)
		}
	}
	return nil
}

// forget records that a broker's copy of a partition is gone.
func forget(p *meta.Partition, id meta.NodeID) {
	disqualify(p, id)
	p.Created, p.Offline = p.Created.Without(id), p.Offline.Without(id)
}

// Removal takes a broker that holds no replica out of the cluster for good.
type Removal struct {
	Broker meta.NodeID
	// Force removes a broker that is down with whatever it holds. Each of its
	// replicas goes, empty, to another broker if there is one to spare.
	Force bool
}

func (d *draft) remove(req *Removal) error {
	b, known := d.state.Broker(req.Broker)
	switch {
	case !known:
		return errcode.Errorf(kerr.BrokerIDNotRegistered, "broker %d is not in the cluster", req.Broker)
	case len(d.state.Brokers()) == 1:
		return errcode.Errorf(kerr.InvalidRequest, "broker %d is the cluster's only one", b.ID)
	}
	d.Retire = &b.ID
	d.note(slog.LevelInfo, "removed a broker", "broker", b.ID)
	layout := d.layout("", func(other meta.Broker) bool { return other.ID != b.ID })
	for id, p := range d.state.Partitions() {
		if p.Replicas.Has(b.ID) && (!req.Force || b.Fenced == 0) {
			return errcode.Errorf(kerr.InvalidRequest, "broker %d still holds replicas, such as one of %s; `logchute cluster remove %[1]d` moves them first", b.ID, d.name(id))
		}
		d.change(id, func(p *meta.Partition) {
			if soleCandidate(*p, b.ID) {
				d.note(slog.LevelError, "gave up the only complete copy of a partition; it has no leader until an unclean election", "partition", d.name(id))
			}
			forget(p, b.ID)
			if !p.Replicas.Has(b.ID) {
				return
			}
			// The move that was to take its place has no need of a stand-in.
			size := len(p.Replicas)
			if p.Adding.Has(b.ID) || p.Removing.Has(b.ID) {
				size--
			}
			// The replica that it was to replace stays.
			if leaving := p.Removing.Without(p.Adding...); p.Adding.Has(b.ID) && !p.Removing.Has(b.ID) && len(leaving) > 0 &&
				len(p.Replicas)-len(p.Removing) <= p.Factor() {
				p.Removing = p.Removing.Without(slices.Concat(leaving.Where(p.ISR.Has), leaving)[0])
			}
			p.Replicas = layout.Resize(d.state.TopicByID(id.Topic).Name, p.Replicas, size)
			p.Adding, p.Removing = p.Adding.Without(b.ID), p.Removing.Without(b.ID)
			if p.Factor() == 0 || len(p.Removing) == len(p.Replicas) {
				p.Adding, p.Removing = nil, nil
			}
		})
	}
	return nil
}
