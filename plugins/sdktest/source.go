package sdktest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/logchute/logchute/plugins/sdk"
)

// Upstream is a system for a source to read, with no records in it yet.
type Upstream struct {
	// Dir stands for the pipeline file's folder.
	Dir string
	// Options point the source at the upstream.
	Options Options
	// Invalid lists changes to Options, each of which New must refuse.
	Invalid []Options
	// Feed adds one record for each text, in order. A text is letters, digits and
	// dashes, or empty. The source may wrap it in anything, such as a row or a
	// syslog message, so long as the record's value holds it once. Records that
	// hold no text are passed over.
	//
	// Feed is nil for a source that makes up its records, or whose upstream cannot
	// be written. It is then only compared with itself.
	Feed func(ctx context.Context, texts []string) error
	// Largest is the longest text that the upstream takes. Zero means 512 KiB.
	Largest int
	// Listens marks a source that is sent its records, and so cannot read them
	// again. Feed is then called only while its readers are open.
	Listens bool
	// Confirms marks a listener that tells senders when their records are safe.
	// Feed must wait to be told, and fail if it is not.
	Confirms bool
	// Kill ends the connector's process. If it is nil a crash is only acted out:
	// readers are closed with no Ack, and New is called again.
	Kill func()
}

// TestSource runs each of [SourceChecks] as a subtest, with an upstream of its own.
func TestSource(t *testing.T, connector sdk.SourceConnector, setup func(*testing.T) Upstream) {
	t.Helper()
	runChecks(t, SourceChecks(connector), setup)
}

// SourceChecks returns what a source must pass.
func SourceChecks(connector sdk.SourceConnector) []Check[Upstream] {
	check := func(name string, run func(*sourceRig, context.Context) error) Check[Upstream] {
		return Check[Upstream]{name, func(ctx context.Context, upstream Upstream) error {
			rig := &sourceRig{Upstream: upstream, connector: connector, positions: map[string][]byte{}, last: map[string]int{}}
			return bounded(ctx, func(ctx context.Context) error { return run(rig, ctx) })
		}}
	}
	return []Check[Upstream]{
		check("refuses bad options", (*sourceRig).checkConfig),
		check("ends when there is no more", (*sourceRig).checkEnd),
		check("reads every record once and in order", (*sourceRig).checkReading),
		check("reads large and empty records", (*sourceRig).checkSizes),
		check("reads records that arrive later", (*sourceRig).checkFollowing),
		check("stops when cancelled", (*sourceRig).checkCancellation),
		check("resumes from its position", (*sourceRig).checkResume),
		check("survives a kill before the position is stored", killAt(beforeStore)),
		check("survives a kill before the acknowledgement", killAt(beforeAck)),
		check("survives a kill after the acknowledgement", killAt(afterAck)),
		check("confirms only what was acknowledged", (*sourceRig).checkConfirmation),
	}
}

var errNoFeed = notApplicable("the fixture cannot feed the upstream")

func (r *sourceRig) checkConfig(context.Context) error {
	return checkConfig(r.connector.Spec, r.connector.New, r.Dir, r.Options, r.Invalid)
}

func (r *sourceRig) checkEnd(ctx context.Context) error {
	return during("with Once set, every reader must come to its end", r.run(ctx, plan{once: true}))
}

func (r *sourceRig) checkReading(ctx context.Context) error {
	return cmp.Or(r.deliver(ctx, r.fed.add(200, 0)), r.checkTally("the source drops records", "the source repeats records"))
}

func (r *sourceRig) checkSizes(ctx context.Context) error {
	fed := append(r.fed.add(1, cmp.Or(r.Largest, defaultLargest)), "")
	fed = append(fed, r.fed.add(2, 0)...)
	return cmp.Or(r.deliver(ctx, fed), r.checkTally("a large or empty record made the source drop it", "the source repeats records"))
}

func (r *sourceRig) checkFollowing(ctx context.Context) error {
	if r.Feed == nil {
		return errNoFeed
	}
	first, second := r.fed.add(5, 0), r.fed.add(5, 0)
	err := r.run(ctx, plan{beside: func(ctx context.Context) error {
		if err := r.feedAndAwait(ctx, first, len(first)); err != nil {
			return err
		}
		return r.feedAndAwait(ctx, second, len(r.fed))
	}})
	return cmp.Or(err, r.checkTally("the source drops records", "the source repeats records"))
}

func (r *sourceRig) checkCancellation(ctx context.Context) error {
	return r.run(ctx, plan{beside: func(ctx context.Context) error {
		// Time for an endless reader to block. If it has not, it only passes more easily.
		return sleep(ctx, 100*time.Millisecond)
	}})
}

const ignoresPosition = "the source ignores the position that it is opened at"

func (r *sourceRig) checkResume(ctx context.Context) error {
	if r.Feed == nil {
		return r.compareWithItself(ctx)
	}
	for _, n := range []int{20, 0, 20} {
		if err := r.deliver(ctx, r.fed.add(n, 0)); err != nil {
			return err
		}
		if err := r.checkTally("the source drops records, or resumes past its position", ignoresPosition); err != nil {
			return err
		}
	}
	return nil
}

// compareWithItself reads a source straight through, and again with a crash
// after its first batch.
func (r *sourceRig) compareWithItself(ctx context.Context) error {
	if r.Listens {
		return errNoFeed
	}
	if err := r.run(ctx, plan{once: true}); err != nil {
		return err
	}
	whole := r.records
	if whole == 0 {
		return notApplicable("the source has no records, and the fixture cannot feed it")
	}
	r.records, r.positions = 0, map[string][]byte{}
	for _, p := range []plan{{once: true, kill: beforeAck}, {once: true}} {
		if err := r.run(ctx, p); err != nil {
			return err
		}
	}
	switch {
	case r.records > whole:
		return fmt.Errorf("it gave %d records in one run, and %d with a restart: %s", whole, r.records, ignoresPosition)
	case r.records < whole:
		return fmt.Errorf("it gave %d records in one run, and %d with a restart: the source resumes past its position", whole, r.records)
	}
	return nil
}

func killAt(at step) func(*sourceRig, context.Context) error {
	return func(r *sourceRig, ctx context.Context) error {
		if r.Listens {
			return notApplicable("a listener cannot read a record again")
		}
		if err := r.deliver(ctx, r.fed.add(10, 0)); err != nil {
			return err
		}
		if err := r.checkTally("the source drops records", "the source repeats records"); err != nil {
			return err
		}
		if err := r.Feed(ctx, r.fed.add(10, 0)); err != nil {
			return during("feed", err)
		}
		if err := r.run(ctx, plan{once: true, kill: at}); err != nil {
			return err
		}
		if err := r.deliver(ctx, r.fed.add(10, 0)); err != nil {
			return during("after the kill", err)
		}
		lost := "the source resumes past its position"
		if at == beforeStore {
			lost = "the source acknowledges early: it must keep a record upstream until Ack covers it"
		}
		return during("after the kill", r.checkTally(lost, ignoresPosition))
	}
}

func (r *sourceRig) checkConfirmation(ctx context.Context) error {
	if !r.Confirms || r.Feed == nil {
		return notApplicable("the source confirms nothing to senders")
	}
	fed := r.fed.add(1, 0)
	return r.run(ctx, plan{withholdAcks: true, beside: func(ctx context.Context) error {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		confirmed := spawn(func() error { return r.Feed(ctx, fed) })
		err := r.await(ctx, 1)
		if err == nil {
			// Time for a confirmation that is on its way to arrive.
			err = sleep(ctx, 300*time.Millisecond)
		}
		cancel()
		if <-confirmed == nil && err == nil {
			return errors.New("the sender was told that a record is safe before Ack covered it: the source acknowledges early")
		}
		return err
	}})
}

// deliver feeds texts, and has a new instance of the source read them.
func (r *sourceRig) deliver(ctx context.Context, fed []string) error {
	switch {
	case r.Feed == nil:
		return errNoFeed
	case r.Listens:
		return r.run(ctx, plan{beside: func(ctx context.Context) error { return r.feedAndAwait(ctx, fed, len(r.fed)) }})
	case len(fed) > 0:
		if err := r.Feed(ctx, fed); err != nil {
			return during("feed", err)
		}
	}
	return r.run(ctx, plan{once: true})
}

func (r *sourceRig) feedAndAwait(ctx context.Context, fed []string, total int) error {
	if len(fed) > 0 {
		if err := r.Feed(ctx, fed); err != nil {
			return during("feed", err)
		}
	}
	return r.await(ctx, total)
}

// checkTally compares the log with what was fed, and gives the likely causes.
func (r *sourceRig) checkTally(ifMissing, ifRepeated string) error {
	switch missing, repeated := tally(r.log, len(r.fed)); {
	case missing != nil:
		return fmt.Errorf("of %d fed, %s never arrived: %s", len(r.fed), name(missing), ifMissing)
	case repeated != nil:
		return fmt.Errorf("of %d fed, %s arrived more than once: %s", len(r.fed), name(repeated), ifRepeated)
	}
	return r.disorder
}
