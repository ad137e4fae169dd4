// Package controller decides how the metadata changes. It validates requests,
// places replicas, judges which brokers are alive, and elects leaders. Each
// decision is a command for its caller to commit.
//
// It has no I/O, clock, goroutine or randomness, and of the broker's packages
// imports only meta, batch, settings and errcode. Its errors carry Kafka's codes.
package controller

import (
	"log/slog"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/logchute/logchute/broker/internal/batch"
	"github.com/logchute/logchute/broker/internal/errcode"
	"github.com/logchute/logchute/broker/internal/meta"
	"github.com/logchute/logchute/broker/internal/settings"
)

// producerIDBlock is how many producer ids one raft entry pays for.
const producerIDBlock = 1000

// Controller is one node's term as the controller. All that it knows besides the
// metadata is when it last heard from each broker.
type Controller struct {
	settings *settings.Broker
	sessions map[meta.NodeID]*session
	// awake is when it took over, or woke from a pause of its own.
	awake    time.Time
	lastTick time.Time
	// settled is the metadata in which Reconcile last found nothing to do, unless
	// a broker has changed since. It need not look again at the topics that are in it.
	settled *meta.State
}

// New takes over as the controller.
func New(defaults *settings.Broker, now time.Time) *Controller {
	return &Controller{settings: defaults, sessions: map[meta.NodeID]*session{}, awake: now, lastTick: now, settled: &meta.State{}}
}

// Request asks for one change. It crosses the network as JSON, so its fields are
// only ever added to.
type Request struct {
	Register    *Registration `json:",omitempty"`
	Report      *Report       `json:",omitempty"`
	Remove      *Removal      `json:",omitempty"`
	CreateTopic *NewTopic     `json:",omitempty"`
	DeleteTopic *meta.UUID    `json:",omitempty"`
	GrowTopic   *Growth       `json:",omitempty"`
	Configure   *Reconfigure  `json:",omitempty"`
	Moves       []Move        `json:",omitempty"`
	Elect       *Election     `json:",omitempty"`
	ProducerIDs bool          `json:",omitempty"`
	// Access has been checked by the node that asks.
	Access *meta.AccessChange `json:",omitempty"`
}

// Decision is a command, which may be empty, and what to log once it is committed.
type Decision struct {
	meta.Command
	Notes []Note
}

// Note is a line for the log.
type Note struct {
	Level   slog.Level
	Message string
	Attrs   []any
}

// Decide answers a request on the metadata s.
func (c *Controller) Decide(s *meta.State, req Request, now time.Time) (Decision, error) {
	d := c.draft(s, now)
	var err error
	switch {
	case req.Register != nil:
		err = d.register(req.Register)
	case req.Report != nil:
		err = d.report(req.Report)
	case req.Remove != nil:
		err = d.remove(req.Remove)
	case req.CreateTopic != nil:
		err = d.createTopic(req.CreateTopic)
	case req.DeleteTopic != nil:
		err = d.deleteTopic(*req.DeleteTopic)
	case req.GrowTopic != nil:
		err = d.growTopic(req.GrowTopic)
	case req.Configure != nil:
		err = d.configure(req.Configure)
	case req.Moves != nil:
		err = d.move(req.Moves)
	case req.Elect != nil:
		d.elect(req.Elect)
	case req.Access != nil:
		err = d.changeAccess(req.Access)
	case req.ProducerIDs:
		// A block starts no lower than the clock, so that metadata restored from a
		// backup repeats no id: a log would take a new producer for an old one's retries.
		d.ProducerIDs = &meta.ProducerIDs{First: max(s.NextProducerID(), batch.ProducerID(now.UnixMicro())), Count: producerIDBlock}
	default:
		err = errcode.Errorf(kerr.UnsupportedVersion, "the controller does not know this request; finish upgrading the cluster")
	}
	if err != nil {
		return Decision{}, err
	}
	return d.decision(), nil
}

// Reconcile brings the metadata into line with which brokers are alive, and
// returns partitions to their preferred leaders. It depends on no event, so
// calling it regularly makes up for any that was lost.
func (c *Controller) Reconcile(s *meta.State, now time.Time) Decision {
	d := c.draft(s, now)
	matured := d.judgeBrokers()
	if len(d.Brokers) > 0 || matured || !slices.Equal(s.Brokers(), c.settled.Brokers()) {
		c.settled = &meta.State{}
	} else if s == c.settled {
		return Decision{}
	}
	for _, t := range s.Topics() {
		if t == c.settled.TopicByID(t.ID) {
			continue
		}
		for index := range int32(len(t.Partitions)) {
			d.change(meta.PartitionID{Topic: t.ID, Index: index}, func(p *meta.Partition) {
				if preferred := p.Replicas[0]; p.ISR.Has(preferred) && c.steady(preferred) {
					p.Leader = preferred
				}
			})
		}
	}
	decision := d.decision()
	if decision.Empty() {
		c.settled = s
	}
	return decision
}
