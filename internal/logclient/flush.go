package logclient

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
)

const (
	// window is how many of a producer's batches a partition remembers, and so how many
	// may be sent again without being stored twice.
	window = 5
	// fullRequestBytes is far below any broker's limit.
	fullRequestBytes = 4 << 20
	// settlePause is for Kafka, which answers a commit before it is ready for the
	// next transaction.
	settlePause = 5 * time.Millisecond
)

// Flush returns once the log has acknowledged every record added. It waits out any
// outage until ctx ends, and then its error wraps the last that it met.
func (w *Writer) Flush(ctx context.Context) error {
	var last error
	for failures := 0; len(w.busy) > 0; {
		err := w.enlist(ctx)
		if err == nil {
			err = w.sendWave(ctx)
		}
		switch {
		case err == nil:
			failures = 0
			continue
		case ctx.Err() != nil:
			return errors.Join(ctx.Err(), last)
		case !worthResending(err):
			return err
		}
		last, failures = err, failures+1
		settling, wait := errors.Is(err, kerr.ConcurrentTransactions), pause(failures)
		if settling {
			wait = min(time.Duration(failures)*settlePause, longestPause)
		}
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			return errors.Join(ctx.Err(), last)
		}
		if !settling {
			if err := w.lookAgain(ctx); err != nil {
				return err
			}
		}
	}
	return nil
}

// lookAgain finds the leaders of the topics that have records waiting. It fails only
// if one of them never can be written.
func (w *Writer) lookAgain(ctx context.Context) error {
	for topic, o := range w.outlets {
		if slices.ContainsFunc(w.busy, func(q *queue) bool { return q.partition.Topic == topic }) {
			if err := o.look(ctx); err != nil && !passing(err) {
				return err
			}
		}
	}
	return nil
}

func worthResending(err error) bool {
	return passing(err) || errors.Is(err, kerr.ConcurrentTransactions)
}

// sendWave sends each partition a window of batches, and drops those that are
// acknowledged. Whatever follows a batch that is not stays queued with it, in order.
func (w *Writer) sendWave(ctx context.Context) error {
	wave, failure := w.planWave()
	var sending sync.WaitGroup
	for leader, requests := range wave {
		sending.Go(func() {
			for _, request := range requests {
				// The next may start once this has its place on the connection.
				placed := make(chan struct{})
				request.placed = sync.OnceFunc(func() { close(placed) })
				sending.Go(func() { request.send(ctx, w.client.Broker(int(leader))) })
				<-placed
			}
		})
	}
	sending.Wait()

	blocked := map[*queue]bool{}
	for _, requests := range wave {
		for _, request := range requests {
			for _, part := range request.parts {
				switch q := part.queue; {
				case blocked[q]:
				case part.err == nil:
					q.batches, q.known = slices.Delete(q.batches, 0, 1), w.id >= 0
				default:
					err := fmt.Errorf("%s: %w", q.partition, part.err)
					if blocked[q] = true; failure == nil || !worthResending(err) {
						failure = err
					}
				}
			}
		}
	}
	w.busy = slices.DeleteFunc(w.busy, func(q *queue) bool {
		if len(q.batches) == 0 {
			// A partition keeps no more room than its latest flush has shown a use for.
			if clear(q.entries); cap(q.entries) > 4*len(q.entries) {
				q.entries = nil
			}
			q.entries = q.entries[:0]
		}
		return len(q.batches) == 0
	})
	return failure
}

// planWave returns each leader's requests, in order, and why any partition is left
// out. A request has at most one batch of a partition.
func (w *Writer) planWave() (wave map[int32][]*produceRequest, failure error) {
	wave = map[int32][]*produceRequest{}
	for _, q := range w.busy {
		leader, _, err := w.outlets[q.partition.Topic].view.leader(q.partition)
		if err != nil {
			failure = cmp.Or(failure, err)
			continue
		}
		batches := q.batches[:1]
		if q.known {
			batches = q.batches[:min(len(q.batches), window)]
		}
		requests, next := wave[leader], 0
		for _, b := range batches {
			for next < len(requests) && requests[next].size+b.size > fullRequestBytes {
				next++
			}
			if next == len(requests) {
				requests = append(requests, &produceRequest{writer: w})
			}
			requests[next].add(q, b)
			next++
		}
		wave[leader] = requests
	}
	return wave, failure
}
