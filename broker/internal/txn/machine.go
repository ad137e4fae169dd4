package txn

import (
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/logchute/logchute/broker/internal/batch"
)

const (
	// Patience is how long a request waits for the markers of a transaction that is
	// ending. Waiting is quicker than the back-off that a refusal costs a client.
	Patience = time.Second
	// maxParked bounds the requests that wait for one transaction.
	maxParked = 64
	// completionDelay is how long the record that a transaction is complete may wait
	// for the next transaction to make it needless.
	completionDelay = time.Second
)

// Config is all that a Machine knows of the world.
type Config struct {
	// Epoch is the leader epoch of the machine's partition.
	Epoch batch.LeaderEpoch
	// MaxTimeout limits the timeout that a producer may ask for.
	MaxTimeout time.Duration
	// Expiry is how long an idle transactional id is remembered.
	Expiry time.Duration
}

// RequestID pairs a Reply with its Request. The caller never reuses one.
type RequestID uint64

// Request is an [Init], [Add], [End] or [Describe]. The machine may keep it until it replies.
type Request interface {
	// serve returns false to wait for the markers, which it may do only if patient.
	serve(m *Machine, patient bool) (Reply, bool)
	transactionalID() string
}

// Reply answers a Request.
type Reply struct {
	ID  RequestID
	Err *kerr.Error
	// Producer is who the client is from now on, after an Init or an End.
	Producer Producer
	// Found answers a Describe.
	Found []Transaction
}

// Decision asks for a marker in each of a transaction's partitions.
type Decision struct {
	TransactionalID string
	Marker          batch.Marker
	Partitions      []Partition
	TimedOut        bool
}

// Output is what a Machine asks of its caller.
type Output struct {
	// Records must be durable before anything else here is acted on.
	Records   []Record
	Replies   []Reply
	Decisions []Decision
	// Deadline is when to call Tick. It may be early, but is never late.
	Deadline time.Time
}

// Machine holds the transactional ids of one partition. It is not safe for concurrent use.
type Machine struct {
	cfg Config
	ids map[string]*entry

	now      time.Time // as of the call in progress
	deadline time.Time

	changed   map[string]struct{} // since the last Flush
	replies   []Reply
	decisions []Decision
}

// New returns a machine with no transactional ids.
func New(cfg Config) *Machine {
	return &Machine{cfg: cfg, ids: map[string]*entry{}, changed: map[string]struct{}{}}
}

// Start ends restoring. Nobody knows which markers an earlier coordinator got to
// write, so all are sent again.
func (m *Machine) Start(now time.Time) {
	m.now, m.deadline = now, now
	for _, id := range slices.Sorted(maps.Keys(m.ids)) {
		if t := m.ids[id]; t.ending() {
			m.announce(t, false)
		}
	}
}

// Step takes a request, which gets exactly one Reply within [Patience].
func (m *Machine) Step(now time.Time, id RequestID, req Request) {
	m.now = now
	m.try(parked{id, req, now.Add(Patience)})
}

func (m *Machine) try(p parked) {
	t := m.ids[p.req.transactionalID()]
	reply, done := p.req.serve(m, m.now.Before(p.until) && (t == nil || len(t.parked) < maxParked))
	if done {
		reply.ID = p.id
		m.replies = append(m.replies, reply)
		return
	}
	t.parked = append(t.parked, p)
	m.wakeBy(p.until)
}

// retry serves again, in order, the requests that wait for a transaction.
func (m *Machine) retry(t *entry) {
	waiting := t.parked
	t.parked = nil
	for _, p := range waiting {
		m.try(p)
	}
}

// Marked completes the transaction of a [Decision].
func (m *Machine) Marked(now time.Time, transactionalID string) {
	m.now = now
	t := m.ids[transactionalID]
	t.State, t.Partitions, t.updated = outcome(t.State == PrepareCommit), nil, now
	// Without the record, a successor only sends the markers again. Partitions know
	// a second copy by its epoch if that was bumped, and would otherwise store it.
	if t.unrecorded = t.bumped; t.unrecorded {
		m.wakeBy(t.deadline(m.cfg))
	} else {
		m.change(t)
	}
	m.retry(t)
}

// Tick aborts the transactions, ends the waits and forgets the ids whose time is up.
func (m *Machine) Tick(now time.Time) {
	if now.Before(m.deadline) {
		return
	}
	m.now, m.deadline = now, now.Add(m.cfg.Expiry)
	var due []string
	for id, t := range m.ids {
		if deadline := t.deadline(m.cfg); now.Before(deadline) {
			m.wakeBy(deadline)
		} else {
			due = append(due, id)
		}
	}
	slices.Sort(due)
	for _, id := range due {
		switch t := m.ids[id]; {
		case t.ending():
			m.retry(t)
		case t.State == Ongoing:
			// The bump shuts out its late batches, yet lets the producer start again.
			t.bump(t.Producer)
			m.decide(t, false, true)
		case t.unrecorded:
			m.change(t)
		default:
			delete(m.ids, id)
			m.changed[id] = struct{}{}
		}
	}
}

// Flush hands over what the calls since the last Flush have produced. An id that
// changed several times gets one record.
func (m *Machine) Flush() Output {
	out := Output{Replies: m.replies, Decisions: m.decisions, Deadline: m.deadline}
	for _, id := range slices.Sorted(maps.Keys(m.changed)) {
		out.Records = append(out.Records, m.record(id))
	}
	clear(m.changed)
	m.replies, m.decisions = nil, nil
	return out
}

// change follows every change that has to be durable.
func (m *Machine) change(t *entry) {
	t.updated, t.unrecorded = m.now, false
	m.changed[t.ID] = struct{}{}
	m.wakeBy(t.deadline(m.cfg))
}

func (m *Machine) wakeBy(deadline time.Time) {
	if deadline.Before(m.deadline) {
		m.deadline = deadline
	}
}

// decide settles the outcome of an ongoing transaction.
func (m *Machine) decide(t *entry, commit, timedOut bool) {
	if t.State = PrepareAbort; commit {
		t.State = PrepareCommit
	}
	m.change(t)
	m.announce(t, timedOut)
}

func (m *Machine) announce(t *entry, timedOut bool) {
	m.decisions = append(m.decisions, Decision{
		TransactionalID: t.ID, Partitions: t.Partitions, TimedOut: timedOut,
		Marker: batch.Marker{
			ProducerID: t.Producer.ID, ProducerEpoch: t.Producer.Epoch, Bumped: t.bumped,
			Commit: t.State == PrepareCommit, CoordinatorEpoch: m.cfg.Epoch,
		},
	})
}
