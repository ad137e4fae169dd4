package sim

import (
	"errors"
	"time"

	"github.com/logchute/logchute/broker/internal/controller"
	"github.com/logchute/logchute/broker/internal/meta"
)

// quorum is the raft log and the controller.
type quorum struct {
	*world
	history    []*meta.State // by version
	controller *controller.Controller
	// awayUntil is when an election ends.
	awayUntil time.Duration
}

func newQuorum(w *world) *quorum {
	q := &quorum{world: w, history: []*meta.State{{}}, controller: controller.New(w.settings, w.clock())}
	w.every(controller.Beat, func() bool {
		q.tick()
		return true
	})
	return q
}

func (q *quorum) state() *meta.State { return q.history[len(q.history)-1] }

func (q *quorum) present() bool { return q.now >= q.awayUntil }

func (q *quorum) tick() {
	if !q.present() {
		return
	}
	q.controller.Tick(q.clock())
	for _, b := range q.controller.Overdue(q.state(), q.clock()) {
		if q.broker(b.ID).process == nil && q.reaches(controlSite, b.ID) {
			q.controller.Refused(b, q.clock())
		}
	}
	q.commit(q.controller.Reconcile(q.state(), q.clock()))
}

// failOver replaces the controller. The old one's last decision may still reach the log.
func (q *quorum) failOver(away time.Duration) {
	last := q.controller.Reconcile(q.state(), q.clock())
	q.after(q.upTo(2*away), func() { q.commit(last) })
	q.awayUntil = q.now + away
	q.controller = controller.New(q.settings, q.clock().Add(away))
}

func (q *quorum) decide(req controller.Request) error {
	if !q.present() {
		return errors.New("no controller")
	}
	decision, err := q.controller.Decide(q.state(), req, q.clock())
	q.commit(decision)
	return err
}

func (q *quorum) commit(decision controller.Decision) {
	if decision.Empty() {
		return
	}
	next, err := q.state().Apply(decision.Command)
	if errors.Is(err, meta.ErrStale) {
		return
	}
	q.must(err)
	before := q.state()
	q.history = append(q.history, next)
	for _, note := range decision.Notes {
		q.log("controller: %s %v", note.Message, note.Attrs)
	}
	for _, change := range decision.Partitions {
		q.log("version %d: partition %d is %+v", next.Version(), change.Index, change.To)
		if old, _ := before.Partition(change.PartitionID); change.To.Leader != old.Leader && change.To.Leader != meta.NoLeader {
			q.observed["elections"]++
		} else if old.Moving() && !change.To.Moving() {
			q.observed["moves"]++
		}
		if change.Topic != txnTopicID {
			q.ledgers[change.Index].checkCandidates()
		}
	}
	for _, b := range q.brokers {
		if b.process != nil {
			b.process.pullMetadata()
		}
	}
}
