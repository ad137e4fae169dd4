package coordinator

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/logchute/logchute/broker/internal/timing"
)

const (
	// patience is how long a request waits for its coordinator to load. Waiting
	// is quicker than the back-off that a refusal costs a client.
	patience = 2 * time.Second
	// writeTimeout ends a write that the log neither commits nor refuses.
	writeTimeout = 10 * time.Second
	// The pause before trying again doubles between these, while tries fail.
	minPause = 50 * time.Millisecond
	maxPause = 5 * time.Second
)

// store is one partition of an internal topic, for one leader epoch.
type store[Record any] interface {
	// load passes every record to apply, in order. It first waits for all that has
	// been appended to be committed, which settles any write of unknown outcome.
	load(ctx context.Context, apply func(Record) error) error
	// write returns once records are committed. After an error, any of them may be.
	write(ctx context.Context, records []Record) error
}

// machine is a state machine whose state is a partition's records.
type machine[Record, Reply any] interface {
	Restore(Record) error
	// start ends restoring. first is false if it replaces a machine that failed.
	start(now time.Time, first bool)
	// drain does what time has made due, and hands over the output.
	drain(now time.Time) output[Record, Reply]
}

// output is what a machine asks for. Nothing in it is acted on before its records are durable.
type output[Record, Reply any] struct {
	records []Record
	replies map[uint64]Reply
	// Each task gets a goroutine, and a context that ends with the machine.
	tasks    []func(context.Context)
	deadline time.Time
}

// driver runs the machine of one partition.
//
// Requests step the machine on their own goroutines. One more goroutine takes its
// output, writes the records and then delivers the replies, so all that arrives
// during one write shares the next.
type driver[M machine[Record, Reply], Record, Reply any] struct {
	store  store[Record]
	logger *slog.Logger

	wake   chan struct{} // the machine may have output
	cancel context.CancelFunc
	done   chan struct{}

	mu      sync.Mutex // never held across I/O
	machine M
	serving bool          // there is a machine
	loaded  chan struct{} // closed while there is
	lastID  uint64
	waiting map[uint64]waiter[Reply]
}

// waiter is a request that the machine has yet to answer.
type waiter[Reply any] struct {
	reply chan Reply // closed instead if the machine is discarded
	over  func()
}

// start loads the partition in the background, and serves it until close.
func (d *driver[M, Record, Reply]) start(s store[Record], logger *slog.Logger, fresh func() M) {
	ctx, cancel := context.WithCancel(context.Background())
	d.store, d.logger, d.cancel, d.waiting = s, logger, cancel, map[uint64]waiter[Reply]{}
	d.wake, d.done, d.loaded = make(chan struct{}, 1), make(chan struct{}), make(chan struct{})
	go d.run(ctx, fresh)
}

// close ends every waiting request, and returns once the store is out of use.
func (d *driver[M, Record, Reply]) close() {
	d.cancel()
	<-d.done
}

func (d *driver[M, Record, Reply]) run(ctx context.Context, fresh func() M) {
	defer close(d.done)
	pause, logged := minPause, ""
	for first := true; ; first = false {
		m := fresh()
		err := d.store.load(ctx, m.Restore)
		if err == nil {
			m.start(time.Now(), first)
			pause, logged = minPause, ""
			err = d.serve(ctx, m)
		}
		if ctx.Err() != nil {
			return
		}
		if err.Error() != logged {
			logged = err.Error()
			d.logger.Error("a coordinator is unavailable until its partition is loaded again", "error", err)
		}
		if !timing.Sleep(ctx, pause) {
			return
		}
		pause = min(2*pause, maxPause)
	}
}

// serve runs a machine until a write fails, which leaves it ahead of the log.
func (d *driver[M, Record, Reply]) serve(ctx context.Context, m M) error {
	var tasks sync.WaitGroup
	defer tasks.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	d.install(m)
	defer d.discard()

	timer := time.NewTimer(0)
	defer timer.Stop()
	for {
		select {
		case <-d.wake:
		case <-timer.C:
		case <-ctx.Done():
			return ctx.Err()
		}
		d.mu.Lock()
		out := m.drain(time.Now())
		d.mu.Unlock()

		if err := d.write(ctx, out.records); err != nil {
			return err
		}
		d.deliver(out.replies)
		for _, task := range out.tasks {
			tasks.Go(func() { task(ctx) })
		}
		timer.Reset(time.Until(out.deadline))
	}
}

func (d *driver[M, Record, Reply]) write(ctx context.Context, records []Record) error {
	if len(records) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	return d.store.write(ctx, records)
}

func (d *driver[M, Record, Reply]) install(m M) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.machine, d.serving = m, true
	close(d.loaded)
}

func (d *driver[M, Record, Reply]) discard() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.machine, d.serving, d.loaded = *new(M), false, make(chan struct{})
	for _, w := range d.waiting {
		close(w.reply)
		w.over()
	}
	clear(d.waiting)
}

func (d *driver[M, Record, Reply]) deliver(replies map[uint64]Reply) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for id, body := range replies {
		if w, ok := d.waiting[id]; ok {
			w.reply <- body
			w.over()
			delete(d.waiting, id)
		}
	}
}

// update calls fn on the machine, if there is one, and has its output taken.
func (d *driver[M, Record, Reply]) update(fn func(M)) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.serving {
		fn(d.machine)
		d.signal()
	}
}

func (d *driver[M, Record, Reply]) signal() {
	select {
	case d.wake <- struct{}{}:
	default:
	}
}

// lock takes mu once there is a machine. On error it does not hold it.
func (d *driver[M, Record, Reply]) lock(ctx context.Context) error {
	var giveUp <-chan time.Time
	for d.mu.Lock(); !d.serving; d.mu.Lock() {
		loaded := d.loaded
		d.mu.Unlock()
		if giveUp == nil {
			giveUp = time.After(patience)
		}
		select {
		case <-loaded:
		case <-d.done:
			return kerr.NotCoordinator
		case <-giveUp:
			return kerr.CoordinatorLoadInProgress
		case <-ctx.Done():
			return kerr.CoordinatorLoadInProgress
		}
	}
	return nil
}

// request is one call on a machine.
type request[M any] struct {
	step func(m M, id uint64) error
	// abandon, if set, is called when nobody waits for the reply any more.
	abandon func(m M, id uint64)
	// over, if set, is called once it can write no more, which may be after ask returns.
	over func()
	// interrupted is the error if the machine took it but no reply came.
	interrupted error
}

// ask returns the reply to a request, once all that the reply reveals is durable.
func (d *driver[M, Record, Reply]) ask(ctx context.Context, req request[M]) (none Reply, _ error) {
	w := waiter[Reply]{make(chan Reply, 1), req.over}
	if w.over == nil {
		w.over = func() {}
	}
	if err := d.lock(ctx); err != nil {
		w.over()
		return none, err
	}
	d.lastID++
	id := d.lastID
	if err := req.step(d.machine, id); err != nil {
		d.mu.Unlock()
		w.over()
		return none, err
	}
	d.waiting[id] = w
	d.mu.Unlock()
	d.signal()

	select {
	case body, answered := <-w.reply:
		if answered {
			return body, nil
		}
	case <-ctx.Done():
		d.update(func(m M) {
			if _, waits := d.waiting[id]; waits && req.abandon != nil {
				req.abandon(m, id)
			}
		})
	}
	return none, req.interrupted
}
