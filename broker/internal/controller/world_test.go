package controller_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/logchute/logchute/broker/internal/controller"
	"github.com/logchute/logchute/broker/internal/meta"
	"github.com/logchute/logchute/broker/internal/settings"
)

// world is a cluster whose decisions are applied as soon as they are made.
type world struct {
	*controller.Controller
	t        *testing.T
	state    *meta.State
	defaults *settings.Broker
	now      time.Time
	silent   meta.Nodes
	older    meta.Nodes // run a version that reads only the first format
	notes    []string
	topics   byte
}

func newWorld(t *testing.T, brokers int, racks ...string) *world {
	defaults, err := settings.Parse(map[string]string{"num.partitions": "2"})
	if err != nil {
		t.Fatal(err)
	}
	w := &world{t: t, state: &meta.State{}, defaults: defaults, now: time.Unix(1e9, 0)}
	w.takeOver()
	for i := range brokers {
		w.ok(w.register(meta.NodeID(i+1), func(r *controller.Registration) {
			if i < len(racks) {
				r.Broker.Rack = racks[i]
			}
		}))
	}
	w.pass(controller.Beat)
	return w
}

func (w *world) takeOver() { w.Controller = controller.New(w.defaults, w.now) }

func (w *world) ok(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

func (w *world) commit(d controller.Decision) {
	w.t.Helper()
	if d.Empty() {
		return
	}
	var err error
	w.state, err = w.state.Apply(d.Command)
	w.ok(err)
	for _, n := range d.Notes {
		w.notes = append(w.notes, n.Message)
	}
}

func (w *world) noted(text string) bool { return strings.Contains(strings.Join(w.notes, "\n"), text) }

func (w *world) do(req controller.Request) error {
	w.t.Helper()
	d, err := w.Decide(w.state, req, w.now)
	w.commit(d)
	return err
}

// pass lets time go by, with heartbeats from every broker that is not silent.
func (w *world) pass(d time.Duration) {
	for end := w.now.Add(d); w.now.Before(end); {
		w.now = w.now.Add(controller.Beat)
		for _, b := range w.state.Brokers() {
			if !w.silent.Has(b.ID) {
				_, err := w.Hear(w.state, controller.Heartbeat{Broker: b.ID, Epoch: b.Epoch, Version: w.state.Version(), Ready: true, Format: w.format(b.ID)}, w.now)
				w.ok(err)
			}
		}
		w.Tick(w.now)
		w.commit(w.Reconcile(w.state, w.now))
	}
}

func (w *world) format(id meta.NodeID) meta.Format {
	if w.older.Has(id) {
		return 0
	}
	return meta.LatestFormat
}

// fail silences brokers one after another, each until it is fenced.
func (w *world) fail(ids ...meta.NodeID) {
	for _, id := range ids {
		w.silent = w.silent.With(id)
		w.pass(w.defaults.Replication.SessionTimeout + 2*controller.Beat)
	}
}

func (w *world) revive(id meta.NodeID, edits ...func(*controller.Registration)) {
	w.t.Helper()
	w.ok(w.register(id, edits...))
	w.silent = w.silent.Without(id)
	w.pass(controller.Beat)
}

func (w *world) register(id meta.NodeID, edits ...func(*controller.Registration)) error {
	r := controller.Registration{Broker: meta.Broker{ID: id, Directory: meta.UUID{byte(id)}}, Seen: w.state.Version(), Name: meta.UUID{9}, Format: w.format(id)}
	for _, edit := range edits {
		edit(&r)
	}
	return w.do(controller.Request{Register: &r})
}

func unclean(r *controller.Registration) { r.Unclean = true }
func newDisk(r *controller.Registration) { r.Broker.Directory[1]++ }

func (w *world) create(req controller.NewTopic) error {
	w.topics++
	req.ID = meta.UUID{w.topics}
	return w.do(controller.Request{CreateTopic: &req})
}

func (w *world) grow(topic string, total int32, assignment [][]meta.NodeID) error {
	return w.do(controller.Request{GrowTopic: &controller.Growth{Topic: topic, Total: total, Assignment: assignment}})
}

func (w *world) delete(id meta.UUID) error { return w.do(controller.Request{DeleteTopic: &id}) }

func (w *world) configure(topic string, edits ...controller.Edit) error {
	return w.do(controller.Request{Configure: &controller.Reconfigure{Topic: topic, Edits: edits}})
}

// The rest is for a world with one partition, of the topic t.

func worldWith(t *testing.T, brokers int, replicas ...meta.NodeID) *world {
	w := newWorld(t, brokers)
	w.ok(w.create(assigned(replicas)))
	return w
}

func (w *world) id() meta.PartitionID { return meta.PartitionID{Topic: w.state.Topic("t").ID} }

func (w *world) partition() meta.Partition { return w.state.Topic("t").Partitions[0] }

func (w *world) life(id meta.NodeID) meta.BrokerEpoch {
	b, _ := w.state.Broker(id)
	return b.Epoch
}

func (w *world) report(from meta.NodeID, r controller.Report) {
	w.t.Helper()
	r.Broker, r.Epoch = from, w.life(from)
	w.ok(w.do(controller.Request{Report: &r}))
}

func (w *world) finding() []controller.Finding {
	return []controller.Finding{{PartitionID: w.id(), In: w.partition().Epoch}}
}

// proposal is the one that the leader would make now.
func (w *world) proposal(isr ...meta.NodeID) controller.Report {
	p := controller.Proposal{PartitionID: w.id(), From: w.partition().Epoch, ISR: isr, Joining: map[meta.NodeID]meta.BrokerEpoch{}}
	for _, id := range isr {
		p.Joining[id] = w.life(id)
	}
	return controller.Report{Proposals: []controller.Proposal{p}}
}

func (w *world) propose(isr ...meta.NodeID) { w.report(w.partition().Leader, w.proposal(isr...)) }

func (w *world) move(to ...meta.NodeID) error {
	return w.do(controller.Request{Moves: []controller.Move{{PartitionID: w.id(), To: to}}})
}

func (w *world) expect(want string) {
	w.t.Helper()
	p := w.partition()
	if got := fmt.Sprintf("replicas %v isr %v eligible %v leader %d", p.Replicas, p.ISR, p.Eligible, p.Leader); got != want {
		w.t.Fatalf("got  %s\nwant %s", got, want)
	}
}
