package txn

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
)

const (
	timeout = time.Minute
	expiry  = time.Hour
)

// world is a machine with the clock and the log that its caller would own.
type world struct {
	t         *testing.T
	cfg       Config
	machine   *Machine
	now       time.Time
	deadline  time.Time
	log       []Record
	replies   map[RequestID]Reply
	decisions []Decision
	lastID    RequestID
}

func newWorld(t *testing.T) *world {
	w := &world{t: t, cfg: Config{MaxTimeout: timeout, Expiry: expiry}, now: time.UnixMilli(1_700_000_000_000), replies: map[RequestID]Reply{}}
	w.failOver()
	return w
}

// failOver replaces the machine with one that knows only the log.
func (w *world) failOver() {
	w.cfg.Epoch++
	w.machine, w.decisions = New(w.cfg), nil
	for _, r := range w.log {
		if err := w.machine.Restore(r); err != nil {
			w.t.Fatal(err)
		}
	}
	w.machine.Start(w.now)
	w.flush()
}

func (w *world) flush() {
	out := w.machine.Flush()
	w.log, w.decisions, w.deadline = append(w.log, out.Records...), append(w.decisions, out.Decisions...), out.Deadline
	for _, r := range out.Replies {
		w.replies[r.ID] = r
	}
}

func (w *world) send(req Request) RequestID {
	w.lastID++
	w.machine.Step(w.now, w.lastID, req)
	w.flush()
	return w.lastID
}

// mark carries out the decisions, and describes them.
func (w *world) mark() (markers []string) {
	for ; len(w.decisions) > 0; w.decisions = w.decisions[1:] {
		d := w.decisions[0]
		markers = append(markers, fmt.Sprint(d.Marker, d.Partitions))
		w.machine.Marked(w.now, d.TransactionalID)
		w.flush()
	}
	return markers
}

// wait ticks only at the deadlines that the machine names.
func (w *world) wait(d time.Duration) {
	end := w.now.Add(d)
	for !w.deadline.After(end) {
		w.now = w.deadline
		w.machine.Tick(w.now)
		if w.flush(); !w.deadline.After(w.now) {
			w.t.Fatalf("after a tick at %v the deadline is %v", w.now, w.deadline)
		}
	}
	w.now = end
}

func (w *world) equal(what string, got, want any) {
	w.t.Helper()
	if g, x := fmt.Sprint(got), fmt.Sprint(want); g != x {
		w.t.Fatalf("%s: got %s, want %s", what, g, x)
	}
}

// answer is the reply's error, or else its producer, or nil if there is no reply yet.
func (w *world) answer(id RequestID) any {
	r, answered := w.replies[id]
	switch {
	case !answered:
		return nil
	case r.Err != nil:
		return r.Err
	}
	return r.Producer
}

// want serves a request to the end, markers included.
func (w *world) want(req Request, want any) {
	w.t.Helper()
	id := w.send(req)
	w.mark()
	w.equal(fmt.Sprintf("%T%[1]v", req), w.answer(id), want)
}

func initAs(p Producer) Init { return Init{ID: "app", Timeout: timeout, Producer: p, Spare: 7} }

func add(p Producer, topic string) Add {
	return Add{ID: "app", Producer: p, Partitions: []Partition{{topic, 0}}}
}

func end(p Producer, commit, bump bool) End {
	return End{ID: "app", Producer: p, Commit: commit, Bump: bump, Spare: 8}
}

var added, first, second, third = Producer{}, Producer{7, 0}, Producer{7, 1}, Producer{7, 2}

// ongoing has a transaction of the first epoch in partition t/0.
func ongoing(t *testing.T) *world {
	w := newWorld(t)
	w.want(initAs(Nobody()), first)
	w.want(add(first, "t"), added)
	return w
}

func TestATransactionWritesTwoRecordsWhileAnotherFollows(t *testing.T) {
	w := ongoing(t)
	before := len(w.log)
	w.want(add(first, "t"), added)
	w.want(end(first, true, true), second)
	w.want(add(second, "t"), added)
	w.equal("records", len(w.log)-before, 2)
}

func TestASuccessorFencesTheProducerAndAbortsItsTransaction(t *testing.T) {
	w := ongoing(t)
	successor := w.send(initAs(Nobody()))
	w.equal("before the markers", w.answer(successor), nil)
	w.equal("markers", w.mark(), "[{7 1 false 1 true} [{t 0}]]")
	w.equal("after them", w.answer(successor), third)
	for range 2 {
		for _, req := range []Request{add(first, "t"), end(first, true, false), end(first, false, true), initAs(first), initAs(second)} {
			w.want(req, kerr.ProducerFenced)
		}
		w.failOver()
	}
}

func TestALateEndDoesNotReachTheNextTransaction(t *testing.T) {
	w := ongoing(t)
	w.want(end(first, true, true), second)
	w.failOver()
	w.want(end(first, true, true), second)
	w.want(end(first, false, true), kerr.InvalidTxnState)

	w.want(add(second, "t"), added)
	w.want(end(first, true, true), kerr.ProducerFenced)
	w.want(add(first, "u"), kerr.ProducerFenced)
	w.send(end(second, false, true))
	w.equal("markers", w.mark(), "[{7 2 false 2 true} [{t 0}]]")
}

func TestAnOlderClientKeepsItsEpoch(t *testing.T) {
	w := ongoing(t)
	w.send(end(first, true, false))
	w.equal("markers", w.mark(), "[{7 0 true 1 false} [{t 0}]]")
	w.failOver()
	w.equal("markers sent again", w.mark(), "[]")
	w.want(end(first, true, false), first)
	w.want(end(first, false, false), kerr.InvalidTxnState)
}

func TestWithNothingOngoingOnlyAnAbortSucceeds(t *testing.T) {
	w := newWorld(t)
	w.want(initAs(Nobody()), first)
	w.want(end(first, false, false), kerr.InvalidTxnState)
	w.want(end(first, true, true), kerr.InvalidTxnState)
	w.want(end(first, false, true), second)
	w.want(add(first, "t"), kerr.ProducerFenced)
}

func TestASuccessorSendsTheMarkersAgainUntilTheLogSaysThatTheyAreIn(t *testing.T) {
	w := ongoing(t)
	w.want(add(first, "a"), added)
	w.send(end(first, true, true))
	w.failOver()
	w.equal("markers", w.mark(), "[{7 1 true 2 true} [{a 0} {t 0}]]")
	w.wait(completionDelay)
	w.failOver()
	w.equal("markers", w.mark(), "[]")
}

func TestRequestsWaitForMarkersButNotForLong(t *testing.T) {
	w := ongoing(t)
	commit := w.send(end(first, true, true))
	w.wait(Patience)
	w.equal("the commit", w.answer(commit), second)
	refused := w.send(add(second, "t"))
	w.wait(Patience)
	w.equal("the next transaction", w.answer(refused), kerr.ConcurrentTransactions)

	var last RequestID
	for range maxParked + 1 {
		last = w.send(add(second, "t"))
	}
	w.equal("one too many", w.answer(last), kerr.ConcurrentTransactions)
	w.mark()
	w.equal("the one before", w.answer(last-1), added)
}

func TestVerifyingAddsNothing(t *testing.T) {
	w := ongoing(t)
	in, out := add(first, "t"), add(first, "u")
	in.VerifyOnly, out.VerifyOnly = true, true
	w.want(in, added)
	w.want(out, kerr.TransactionAbortable)
	w.send(end(first, false, false))
	w.want(in, kerr.TransactionAbortable)
	w.want(in, kerr.TransactionAbortable)
}

func TestATransactionTimesOutEvenAcrossAFailoverAndItsProducerCanStartAgain(t *testing.T) {
	w := ongoing(t)
	w.wait(timeout - time.Millisecond)
	w.want(add(first, "u"), added)
	w.failOver()
	w.equal("markers in time", w.mark(), "[]")
	w.wait(time.Millisecond)
	w.equal("markers", w.mark(), "[{7 1 false 2 true} [{t 0} {u 0}]]")
	w.want(end(first, true, true), kerr.InvalidTxnState)
	w.want(end(first, true, false), kerr.ProducerFenced)
	w.want(initAs(first), second)
	w.want(initAs(first), second)
	w.want(add(second, "t"), added)
}

func TestAnIdleIDIsForgotten(t *testing.T) {
	w := ongoing(t)
	w.want(end(first, true, true), second)
	w.wait(expiry)
	w.equal("ids", len(w.replies[w.send(Describe{All: true})].Found), 1)
	w.wait(completionDelay)
	w.failOver()
	w.want(Describe{ID: "app"}, kerr.TransactionalIDNotFound)
	w.want(add(second, "t"), kerr.InvalidProducerIDMapping)
}

func TestAProducerThatRunsOutOfEpochsGetsANewID(t *testing.T) {
	last, renewed := Producer{7, LastEpoch}, Producer{8, 0}
	recovery := initAs(last)
	recovery.Spare = 8
	for _, req := range []Request{end(last, true, true), recovery} {
		w := newWorld(t)
		w.want(initAs(Nobody()), first)
		w.machine.ids["app"].Producer = last
		w.want(add(last, "t"), added)
		w.send(req)
		w.failOver()
		w.equal("the marker's epoch", w.decisions[0].Marker.ProducerEpoch, LastEpoch+1)
		w.want(req, renewed)
		w.failOver()
		w.want(req, renewed)
		w.want(add(last, "t"), kerr.ProducerFenced)
		w.want(add(renewed, "t"), added)
	}
}

func TestAWrongInitIsRefusedAndStoresNothing(t *testing.T) {
	w := newWorld(t)
	w.want(Init{Timeout: timeout, Producer: Nobody()}, kerr.InvalidRequest)
	w.want(Init{ID: strings.Repeat("x", 1<<15), Timeout: timeout, Producer: Nobody()}, kerr.InvalidRequest)
	w.want(initAs(Producer{3, -1}), kerr.InvalidRequest)
	w.want(Init{ID: "app", Producer: Nobody()}, kerr.InvalidTransactionTimeout)
	w.want(Init{ID: "app", Timeout: timeout + 1, Producer: Nobody()}, kerr.InvalidTransactionTimeout)
	w.equal("records", len(w.log), 0)
}

func TestRestoreRefusesWhatItCannotRead(t *testing.T) {
	good := ongoing(t).log[1]
	for says, r := range map[string]Record{
		"key":            {},
		"newer Logchute": {good.Key, append([]byte{0, 2}, good.Value[2:]...)},
		"malformed":      {good.Key, good.Value[:20]},
	} {
		if err := New(Config{}).Restore(r); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("got %v, want an error that says %q", err, says)
		}
	}
}
