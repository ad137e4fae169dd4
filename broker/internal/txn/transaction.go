package txn

import (
	"cmp"
	"math"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/logchute/logchute/broker/internal/batch"
)

// State is where a transactional id's latest transaction stands.
type State = kmsg.TransactionState

// A transaction is Ongoing from its first partition, is prepared once its outcome is
// decided, and is complete once every partition has its marker.
const (
	Empty          = kmsg.TransactionStateEmpty
	Ongoing        = kmsg.TransactionStateOngoing
	PrepareCommit  = kmsg.TransactionStatePrepareCommit
	PrepareAbort   = kmsg.TransactionStatePrepareAbort
	CompleteCommit = kmsg.TransactionStateCompleteCommit
	CompleteAbort  = kmsg.TransactionStateCompleteAbort
)

func outcome(commit bool) State {
	if commit {
		return CompleteCommit
	}
	return CompleteAbort
}

// LastEpoch is the last that a producer is given. The one above is kept for the
// markers that fence it.
const LastEpoch = math.MaxInt16 - 1

// Producer is one incarnation of a transactional id.
type Producer struct {
	ID    batch.ProducerID
	Epoch batch.ProducerEpoch
}

// Nobody is what a client says that it is before its first [Init].
func Nobody() Producer { return Producer{batch.NoProducerID, batch.NoProducerEpoch} }

// Partition names a partition that a transaction writes to.
type Partition struct {
	Topic string
	Index int32
}

func (p Partition) compare(q Partition) int {
	return cmp.Or(cmp.Compare(p.Topic, q.Topic), cmp.Compare(p.Index, q.Index))
}

// Transaction is a transactional id and its latest transaction.
type Transaction struct {
	ID       string
	Producer Producer
	Timeout  time.Duration
	State    State
	Started  time.Time // zero before the first
	// Partitions are in order. The slice is replaced, never changed.
	Partitions []Partition
}

// Topics returns the partitions by topic.
func (t *Transaction) Topics() (topics []kmsg.TxnMetadataValueTopic) {
	for _, p := range t.Partitions {
		if n := len(topics); n == 0 || topics[n-1].Topic != p.Topic {
			topics = append(topics, kmsg.TxnMetadataValueTopic{Topic: p.Topic})
		}
		last := &topics[len(topics)-1]
		last.Partitions = append(last.Partitions, p.Index)
	}
	return topics
}

type entry struct {
	Transaction
	// previous is who Producer was before the last bump, if that is the same client:
	// it may not have heard. It is Nobody if the bump was to fence it.
	previous Producer
	// bumped says that the epoch has moved on since the transaction began.
	bumped     bool
	updated    time.Time
	unrecorded bool // it is complete, and the log has it as prepared
	parked     []parked
}

// parked is a request that waits for markers.
type parked struct {
	id    RequestID
	req   Request
	until time.Time
}

func (t *entry) ending() bool { return t.State == PrepareCommit || t.State == PrepareAbort }

// decided reports whether the latest transaction has that outcome, complete or not.
func (t *entry) decided(commit bool) bool {
	return t.State == outcome(commit) || t.ending() && commit == (t.State == PrepareCommit)
}

// bump ends the epoch. heir is the client that may learn of the next one.
func (t *entry) bump(heir Producer) {
	t.previous, t.bumped = heir, true
	if t.Producer.Epoch <= LastEpoch {
		t.Producer.Epoch++
	}
}

// identify refuses any client but the current one. t may be nil.
func (t *entry) identify(p Producer) *kerr.Error {
	switch {
	case t == nil || p.ID < 0 || p.ID != t.Producer.ID && p.ID != t.previous.ID:
		return kerr.InvalidProducerIDMapping
	case p != t.Producer || p.Epoch > LastEpoch:
		return kerr.ProducerFenced
	}
	return nil
}

// wasJust reports whether p is the current client, one bump behind.
func (t *entry) wasJust(p Producer) bool {
	return t != nil && p.ID >= 0 && p == t.previous && t.State != Ongoing
}

// deadline is when time alone next changes something.
func (t *entry) deadline(cfg Config) time.Time {
	switch {
	case len(t.parked) > 0:
		return t.parked[0].until
	case t.ending():
		return time.UnixMilli(math.MaxInt64)
	case t.State == Ongoing:
		return t.Started.Add(t.Timeout)
	case t.unrecorded:
		return t.updated.Add(completionDelay)
	}
	return t.updated.Add(cfg.Expiry)
}
