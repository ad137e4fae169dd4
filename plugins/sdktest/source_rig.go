package sdktest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/logchute/logchute/plugins/sdk"
)

// maxRecordBytes is what the suite's topic takes, beyond the largest text.
const maxRecordBytes = 1 << 20

// sourceRig stands in for the runtime and the log during one check.
type sourceRig struct {
	Upstream
	connector sdk.SourceConnector
	fed       texts

	mu sync.Mutex
	// log has the number of each text that is durable, and records counts all
	// that are, with a text or not.
	log       []int
	records   int
	positions map[string][]byte
	// last is the highest number that each split has given.
	last     map[string]int
	disorder error
}

// step is a moment in the life of a batch.
type step int

const (
	never step = iota
	beforeStore
	beforeAck
	afterAck
)

// plan says how one instance of the source is to live and end.
type plan struct {
	// once ends it when every split has ended.
	once bool
	// beside, if set, runs once the first readers are open. Its return cancels them.
	beside func(context.Context) error
	// kill is when, in the first batch that has records, the instance dies.
	kill         step
	withholdAcks bool
}

// The two ways in which an instance is meant to be cut short.
var (
	errFinished = errors.New("finished")
	errKilled   = errors.New("killed")
)

// instance is the life of one configured source.
type instance struct {
	*sourceRig
	plan
	source sdk.Source
	// stop ends the instance. The first cause stands.
	stop context.CancelCauseFunc
	// pending has the ends of the goroutines that it owns.
	pending []<-chan error
}

func (r *sourceRig) run(ctx context.Context, p plan) error {
	source, err := configure(r.connector.Spec, r.connector.New, r.Dir, r.Options)
	if err != nil {
		return err
	}
	running, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	in := &instance{sourceRig: r, plan: p, source: source, stop: stop}
	listing := spawn(func() error { stop(guard(func() error { return in.list(running) })); return nil })
	<-running.Done()
	if err := awaitStop(listing, "Splits, Open or Read"); err != nil {
		return err
	}
	for _, done := range in.pending {
		if err := awaitStop(done, "Read"); err != nil {
			return err
		}
	}
	switch err := context.Cause(running); {
	case errors.Is(err, errFinished), errors.Is(err, errKilled):
		return nil
	case ctx.Err() != nil:
		missing, _ := tally(r.log, len(r.fed))
		if missing != nil {
			return fmt.Errorf("of %d fed, %s had not arrived when time ran out", len(r.fed), name(missing))
		}
		return fmt.Errorf("time ran out: %w", err)
	default:
		return err
	}
}

// start runs work beside the listing. Its failure ends the instance.
func (in *instance) start(work func() error) {
	in.pending = append(in.pending, spawn(func() error {
		if err := guard(work); err != nil {
			in.stop(err)
		}
		return nil
	}))
}

// list opens each split that may have more to read, until the instance ends.
func (in *instance) list(ctx context.Context) error {
	versions := map[string]string{}
	endless := map[string]bool{}
	for first := true; ; first = false {
		splits, err := in.source.Splits(ctx)
		if err != nil {
			return during("Splits", err)
		}
		for _, split := range splits {
			if version, seen := versions[split.ID]; seen && (endless[split.ID] || version == split.Version) {
				continue
			}
			versions[split.ID], endless[split.ID] = split.Version, split.Endless
			reader, err := in.open(ctx, split)
			if err != nil {
				return during("Open of split "+split.ID, err)
			}
			if split.Endless {
				in.start(func() error { return in.read(ctx, split, reader) })
			} else if err := in.read(ctx, split, reader); err != nil {
				return err
			}
		}
		if in.once {
			for ; len(in.pending) > 0; in.pending = in.pending[1:] {
				<-in.pending[0] //nolint:errcheck // A failure has stopped the instance.
			}
			return errFinished
		}
		if first {
			in.start(func() error {
				if err := in.beside(ctx); err != nil {
					return err
				}
				return errFinished
			})
		}
		if err := sleep(ctx, 20*time.Millisecond); err != nil {
			return err
		}
	}
}

func (in *instance) open(ctx context.Context, split sdk.Split) (sdk.Reader, error) {
	in.mu.Lock()
	position := bytes.Clone(in.positions[split.ID])
	in.mu.Unlock()
	return in.source.Open(ctx, sdk.SourceTask{
		Split: split, Position: position, Once: in.once,
		MaxRecordBytes: maxRecordBytes + in.Largest, Log: slog.New(slog.DiscardHandler),
	})
}

func (in *instance) read(ctx context.Context, split sdk.Split, reader sdk.Reader) (err error) {
	defer func() {
		if closeErr := reader.Close(); err == nil {
			err = during("Close of split "+split.ID, closeErr)
		}
	}()
	for ctx.Err() == nil {
		batch, err := reader.Read(ctx)
		switch ended := err == io.EOF; { //nolint:errorlint // One that is wrapped is a failure, as in the runtime.
		case ended && split.Endless && !in.once && ctx.Err() == nil:
			return fmt.Errorf("split %s is endless, and yet its reader ended", split.ID)
		case ended:
			return nil
		case err != nil:
			return during("Read of split "+split.ID, err)
		}
		if err := in.settle(ctx, split, reader, batch); err != nil {
			return err
		}
	}
	return nil
}

// settle takes a batch through the runtime's steps.
func (in *instance) settle(ctx context.Context, split sdk.Split, reader sdk.Reader, batch sdk.SourceBatch) error {
	dies := func(at step) bool {
		if in.kill != at || len(batch.Records) == 0 {
			return false
		}
		in.stop(errKilled)
		if in.Kill != nil {
			in.Kill()
		}
		return true
	}
	if dies(beforeStore) {
		return errKilled
	}
	if err := in.store(split, batch); err != nil || in.withholdAcks {
		return err
	}
	if dies(beforeAck) {
		return errKilled
	}
	// As in the runtime, a stop does not cut short what is already durable.
	if err := reader.Ack(context.WithoutCancel(ctx), batch.Position); err != nil {
		return during("Ack of split "+split.ID, err)
	}
	if dies(afterAck) {
		return errKilled
	}
	return nil
}

func (r *sourceRig) store(split sdk.Split, batch sdk.SourceBatch) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	rejected := make([]string, len(batch.Records))
	for _, rejection := range batch.Rejected {
		if rejection.Index < 0 || rejection.Index >= len(rejected) || rejection.Reason == "" {
			return fmt.Errorf("a batch of %d records has the rejection %+v, which needs an index within it and a reason", len(rejected), rejection)
		}
		rejected[rejection.Index] = rejection.Reason
	}
	for i, record := range batch.Records {
		numbers, err := r.fed.find(record.Value)
		if err != nil {
			return err
		}
		for _, n := range numbers {
			if rejected[i] != "" {
				return fmt.Errorf("record %d was rejected: %s", n, rejected[i])
			}
			if last := r.last[split.ID]; n < last && r.disorder == nil {
				r.disorder = fmt.Errorf("record %d came after record %d: a split must keep its records in order", n, last)
			}
			r.log, r.last[split.ID] = append(r.log, n), n
		}
	}
	r.records += len(batch.Records)
	r.positions[split.ID] = bytes.Clone(batch.Position)
	return nil
}

// await returns once the first total texts have arrived.
func (r *sourceRig) await(ctx context.Context, total int) error {
	var lastArrived time.Time
	for {
		r.mu.Lock()
		missing, _ := tally(r.log, total)
		r.mu.Unlock()
		switch {
		case missing == nil:
			return nil
		case slices.Contains(missing, total-1):
		case lastArrived.IsZero():
			lastArrived = time.Now()
		case time.Since(lastArrived) > stopPatience:
			// Only another split could still bring them.
			return fmt.Errorf("%s never arrived, though later ones did: the source drops records", name(missing))
		}
		if err := sleep(ctx, 5*time.Millisecond); err != nil {
			return err
		}
	}
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
