package txn

import (
	"maps"
	"math"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/logchute/logchute/broker/internal/batch"
)

// Init gives a transactional id to a client. It fences whoever had it, and answers
// once their last transaction is complete.
type Init struct {
	ID      string
	Timeout time.Duration
	// Producer is who the client has been, if it is recovering from an error.
	Producer Producer
	// Spare is a producer id that has never been used.
	Spare batch.ProducerID
}

func (r Init) transactionalID() string { return r.ID }

func (r Init) serve(m *Machine, patient bool) (Reply, bool) {
	t, recovering := m.ids[r.ID], r.Producer != Nobody()
	switch {
	case r.ID == "" || len(r.ID) > math.MaxInt16 || recovering && (r.Producer.ID < 0 || r.Producer.Epoch < 0):
		return refuse(kerr.InvalidRequest)
	case r.Timeout <= 0 || r.Timeout > m.cfg.MaxTimeout:
		return refuse(kerr.InvalidTransactionTimeout)
	case t == nil:
		t = &entry{Transaction: Transaction{ID: r.ID, Producer: Producer{ID: r.Spare}}, previous: Nobody()}
		m.ids[r.ID] = t
	case recovering && t.identify(r.Producer) != nil && !t.wasJust(r.Producer):
		return refuse(kerr.ProducerFenced)
	case t.State == Ongoing:
		t.bump(r.Producer)
		m.decide(t, false, false)
		return wait(patient)
	case t.ending():
		return wait(patient)
	case !t.wasJust(r.Producer):
		t.bump(r.Producer)
	}
	t.State, t.Timeout, t.Started = Empty, r.Timeout, time.Time{}
	m.change(t)
	return m.admit(t, r.Spare)
}

// Add puts partitions in a producer's transaction, which it begins if need be.
type Add struct {
	ID         string
	Producer   Producer
	Partitions []Partition
	// VerifyOnly changes nothing, and refuses unless they are all in it already.
	VerifyOnly bool
}

func (r Add) transactionalID() string { return r.ID }

func (r Add) serve(m *Machine, patient bool) (Reply, bool) {
	t := m.ids[r.ID]
	if err := t.identify(r.Producer); err != nil {
		return refuse(err)
	}
	missing := slices.ContainsFunc(r.Partitions, func(p Partition) bool {
		_, found := slices.BinarySearchFunc(t.Partitions, p, Partition.compare)
		return !found
	})
	switch {
	case t.State == Ongoing && !missing:
		return Reply{}, true
	case r.VerifyOnly:
		return refuse(kerr.TransactionAbortable)
	case t.ending():
		return wait(patient)
	case t.State != Ongoing:
		t.State, t.Started, t.bumped = Ongoing, m.now, false
	}
	all := slices.Concat(t.Partitions, r.Partitions)
	slices.SortFunc(all, Partition.compare)
	t.Partitions = slices.Compact(all)
	m.change(t)
	return Reply{}, true
}

// End commits or aborts a producer's transaction. The answer waits for the markers,
// so that a client can read what it has committed, but does not depend on them.
type End struct {
	ID       string
	Producer Producer
	Commit   bool
	// Bump gives the next transaction an epoch of its own, so that nothing which was
	// meant for this one can reach it.
	Bump bool
	// Spare is as in [Init]. It is needed only to bump [LastEpoch].
	Spare batch.ProducerID
}

func (r End) transactionalID() string { return r.ID }

func (r End) serve(m *Machine, patient bool) (Reply, bool) {
	t := m.ids[r.ID]
	switch err := t.identify(r.Producer); {
	case r.Bump && t.wasJust(r.Producer):
	case err != nil:
		return refuse(err)
	case t.State == Ongoing:
		if r.Bump {
			t.bump(r.Producer)
		}
		m.decide(t, r.Commit, false)
	case !r.Bump:
	case t.ending():
		return wait(patient)
	case r.Commit:
		return refuse(kerr.InvalidTxnState)
	default:
		// The client cannot know whether a batch of its own is still on the way.
		t.bump(r.Producer)
		t.State = CompleteAbort
		m.change(t)
	}
	switch {
	case !t.decided(r.Commit):
		return refuse(kerr.InvalidTxnState)
	case t.ending() && (patient || t.Producer.Epoch > LastEpoch):
		return wait(patient)
	}
	return m.admit(t, r.Spare)
}

// admit tells a client who it is, which is a new producer once the epochs have run out.
func (m *Machine) admit(t *entry, spare batch.ProducerID) (Reply, bool) {
	if t.Producer.Epoch > LastEpoch {
		t.Producer = Producer{ID: spare}
		m.change(t)
	}
	return Reply{Producer: t.Producer}, true
}

// Describe finds one transactional id, or all of them.
type Describe struct {
	ID  string
	All bool
}

func (r Describe) transactionalID() string { return r.ID }

func (r Describe) serve(m *Machine, _ bool) (reply Reply, _ bool) {
	ids := []string{r.ID}
	if r.All {
		ids = slices.Sorted(maps.Keys(m.ids))
	} else if m.ids[r.ID] == nil {
		return refuse(kerr.TransactionalIDNotFound)
	}
	for _, id := range ids {
		reply.Found = append(reply.Found, m.ids[id].Transaction)
	}
	return reply, true
}

func refuse(err *kerr.Error) (Reply, bool) { return Reply{Err: err, Producer: Nobody()}, true }

func wait(patient bool) (Reply, bool) {
	if patient {
		return Reply{}, false
	}
	return refuse(kerr.ConcurrentTransactions)
}
