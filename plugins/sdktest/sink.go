package sdktest

import (
	"cmp"
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/logchute/logchute/plugins/sdk"
)

// Destination is a system for a sink to write to, with no records in it yet.
type Destination struct {
	// Dir stands for the pipeline file's folder.
	Dir string
	// Options point the sink at the destination.
	Options Options
	// Invalid lists changes to Options, each of which New must refuse.
	Invalid []Options
	// Read returns all that a reader of the destination sees now, in any order and
	// any form that has each record's text in it once, as it was written.
	//
	// Read is nil if the destination cannot be read. The checks that a record has
	// landed are then not applicable.
	Read func(ctx context.Context) ([]byte, error)
	// Value makes a record's value of a text, which is letters, digits and dashes.
	// Nil means {"text":"TEXT"}.
	Value func(text string) []byte
	// Largest is the longest text that the destination takes. Zero means 512 KiB.
	Largest int
	// Kill ends the connector's processes. If it is nil a crash is only acted out:
	// the writer's context ends, it is closed, and New is called again.
	Kill func()
}

// TestSink runs each of [SinkChecks] as a subtest, with a destination of its own.
func TestSink(t *testing.T, connector sdk.SinkConnector, setup func(*testing.T) Destination) {
	t.Helper()
	runChecks(t, SinkChecks(connector), setup)
}

// SinkChecks returns what a sink must pass. One whose writers are
// [sdk.ExactlyOnceWriter]s is held to that, and any other may repeat a record
// after a crash.
func SinkChecks(connector sdk.SinkConnector) []Check[Destination] {
	check := func(name string, run func(*sinkRig, context.Context) error) Check[Destination] {
		return Check[Destination]{name, func(ctx context.Context, destination Destination) error {
			return bounded(ctx, func(ctx context.Context) error {
				rig := newSinkRig(connector, destination)
				defer rig.release()
				return run(rig, ctx)
			})
		}}
	}
	return []Check[Destination]{
		check("refuses bad options", (*sinkRig).checkConfig),
		check("lands every record once", (*sinkRig).checkLanding),
		check("lands large and empty records", (*sinkRig).checkSizes),
		check("stops when cancelled", (*sinkRig).checkCancellation),
		check("survives a kill before a commit", (*sinkRig).checkKillBeforeCommit),
		check("survives kills during commits", (*sinkRig).checkKillsDuringCommits),
		check("survives a kill after a commit", (*sinkRig).checkKillAfterCommit),
		check("resumes from its position", (*sinkRig).checkResume),
		check("starts where it is told to", (*sinkRig).checkStart),
		check("survives lost replies", (*sinkRig).checkLostReplies),
		check("fences a competing writer", (*sinkRig).checkCompetition),
		check("rewinds", (*sinkRig).checkRewind),
	}
}

const (
	dropsRecords      = "the sink drops records"
	acknowledgesEarly = "the sink acknowledges early: Commit must not return until they are durable"
)

func (r *sinkRig) checkConfig(context.Context) error {
	return checkConfig(r.connector.Spec, r.connector.New, r.Dir, r.Options, r.Invalid)
}

// checkLanding looks only once the writer is closed, to tell a record that is
// lost from one that is late.
func (r *sinkRig) checkLanding(ctx context.Context) error {
	w, err := r.open(ctx, first, second)
	if err != nil {
		return err
	}
	for _, n := range []int{1, 0, 150, 50} {
		r.produce(n, first, second)
		if err := w.land(ctx); err != nil {
			return err
		}
	}
	if err := w.close(); err != nil {
		return err
	}
	r.strict = true
	err = r.checkLanded(ctx, dropsRecords+", or keeps a batch's memory past Write, or has not made them durable when Commit returns")
	return cmp.Or(err, r.checkCounts())
}

func (r *sinkRig) checkSizes(ctx context.Context) error {
	r.append(first, r.fed.add(1, cmp.Or(r.Largest, defaultLargest))...)
	for _, odd := range [][]byte{{}, nil, []byte("\xff\x00 is no text")} {
		r.appendRecord(first, logged{value: odd, number: noText})
	}
	r.produce(2, first)
	r.strict = true
	if err := r.catchUp(ctx, first); err != nil {
		return during("a record that cannot be taken must be rejected, and fail no other; one of these is large, "+
			"one empty, one a tombstone and one not UTF-8", err)
	}
	return r.checkLanded(ctx, "a large or empty record made the sink drop records")
}

// checkCancellation passes a sink that finishes what it was asked, as long as it
// does not claim to have done what it has not.
func (r *sinkRig) checkCancellation(ctx context.Context) error {
	r.produce(20, first)
	for _, stopped := range []string{"Write", "Commit"} {
		running, stop := context.WithCancel(ctx)
		defer stop()
		w, err := r.open(running, first)
		if err == nil && stopped == "Commit" {
			err = w.write(running)
		}
		if err != nil {
			return err
		}
		stop()
		err = awaitStop(spawn(func() error {
			_ = w.land(running) // It may fail, and then so may Close.
			_ = w.close()
			return nil
		}), stopped+" or Close")
		if err != nil {
			return err
		}
	}
	return r.recover(ctx, "after being cancelled", dropsRecords+": a Commit that is cut short must return an error")
}

func (r *sinkRig) checkKillBeforeCommit(ctx context.Context) error {
	w, err := r.begin(ctx)
	if err != nil {
		return err
	}
	if err := w.write(ctx); err != nil {
		return err
	}
	r.crash(w)
	return r.recover(ctx, "after the kill", dropsRecords+", or stores its position before them")
}

// checkKillsDuringCommits spreads its kills over the time that a commit takes.
// Where each falls is chance, which can only make a faulty sink pass.
func (r *sinkRig) checkKillsDuringCommits(ctx context.Context) error {
	const kills = 6
	for kill := range kills {
		w, err := r.begin(ctx)
		if err != nil {
			return err
		}
		if err := w.write(ctx); err != nil {
			return err
		}
		delay := w.lastCommit * time.Duration(kill) / kills
		committing, stop := context.WithCancel(ctx)
		done := spawn(func() error { _ = w.commit(committing); return nil })
		time.Sleep(delay)
		if r.Kill != nil {
			r.Kill()
		}
		stop()
		if err := awaitStop(done, "Commit"); err != nil {
			return err
		}
		r.crash(w)
	}
	return r.recover(ctx, "after the kills", dropsRecords+", or stores its position before them, or acknowledges early")
}

func (r *sinkRig) checkKillAfterCommit(ctx context.Context) error {
	w, err := r.begin(ctx)
	if err != nil {
		return err
	}
	if err := w.land(ctx); err != nil {
		return err
	}
	if r.Kill != nil {
		r.Kill()
	}
	// Before Close, which a crash would not wait for.
	missing, _, err := r.tally(ctx)
	switch {
	case err != nil:
		return err
	case missing != nil && missing[len(missing)-1] == len(r.fed)-1:
		return fmt.Errorf("when Commit returned, %s had not landed: %s", name(missing), acknowledgesEarly)
	}
	r.crash(w)
	return r.recover(ctx, "after the kill", dropsRecords)
}

// begin opens a writer, has it commit some records, and gives the log more.
func (r *sinkRig) begin(ctx context.Context) (*sinkWriter, error) {
	r.produce(5, first, second)
	w, err := r.open(ctx, first, second)
	if err != nil {
		return nil, err
	}
	if err := w.land(ctx); err != nil {
		return nil, err
	}
	r.produce(10, first, second)
	return w, nil
}

// recover has a new writer land the rest of the log, and checks the outcome.
func (r *sinkRig) recover(ctx context.Context, when, ifMissing string) error {
	r.produce(5, first, second)
	if err := r.catchUp(ctx, first, second); err != nil {
		return during(when, err)
	}
	return during(when, r.checkLanded(ctx, ifMissing))
}

func (r *sinkRig) checkLanded(ctx context.Context, ifMissing string) error {
	missing, repeated, err := r.tally(ctx)
	switch {
	case err != nil:
		return err
	case missing != nil:
		return fmt.Errorf("of %d written, %s never landed: %s", len(r.fed), name(missing), ifMissing)
	case repeated != nil && r.strict:
		return fmt.Errorf("of %d written, %s landed more than once: the sink repeats records", len(r.fed), name(repeated))
	case repeated != nil && r.exact:
		return fmt.Errorf("of %d written, %s landed more than once: records must land in the same atomic step as their position, "+
			"and Close must not commit", len(r.fed), name(repeated))
	}
	return nil
}

func (r *sinkRig) checkCounts() error {
	if r.landed != int64(len(r.fed)) {
		return fmt.Errorf("%d records landed, and the commits' results count %d; the summary of a run shows that count", len(r.fed), r.landed)
	}
	return nil
}

var errNoRead = notApplicable("the fixture cannot read the destination")

func (r *sinkRig) tally(ctx context.Context) (missing, repeated []int, err error) {
	if r.Read == nil {
		return nil, nil, errNoRead
	}
	data, err := r.Read(ctx)
	if err != nil {
		return nil, nil, during("read the destination", err)
	}
	numbers, err := r.fed.find(data)
	missing, repeated = tally(numbers, len(r.fed))
	return missing, repeated, err
}
