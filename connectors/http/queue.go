package http

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/logchute/logchute/plugins/sdk"
)

const (
	// A batch takes no further request once it has this much.
	batchBytes   = 1 << 20
	batchRecords = 10_000
	// roomBodies is how many of the largest bodies may be in memory at once.
	roomBodies = 4
	// A listener resumes from nowhere, so a position only tells one batch of a
	// reader from another.
	positionFormat = `{"version":1,"batch":%d}`
)

// request is the records of one POST.
type request struct {
	// lines has a record a line, and count is how many.
	lines []byte
	count int
	// held is its share of the queue's room.
	held int64
	// print is nil if it has no key. verdict is set before durable is closed.
	print   *fingerprint
	verdict verdict
	durable chan struct{}
}

// queue takes requests from their handlers to the runtime, and word back that
// they are durable.
type queue struct {
	// room bounds the bytes of bodies, from before they are read until they are
	// refused or durable.
	room *semaphore.Weighted
	// offers has no buffer, so a handler knows whether its records went on.
	offers chan *request
	// serving ends when no more requests will be acknowledged.
	serving context.Context
	stop    context.CancelCauseFunc
	batches int64
	keys    *keys
	// notes are the pages of keys that the last batch changed.
	notes   map[string][]byte
	durable *durablePages

	mu      sync.Mutex
	pending []pendingBatch
}

type pendingBatch struct {
	position []byte
	requests []*request
	notes    map[string][]byte
}

func newQueue(maxBody int64, keys *keys, durable *durablePages) *queue {
	q := &queue{room: semaphore.NewWeighted(roomBodies * maxBody), offers: make(chan *request), keys: keys, durable: durable}
	q.serving, q.stop = context.WithCancelCause(context.Background())
	return q
}

// Read joins the requests that are waiting, and never divides one. A repeat has no
// records, but waits for its batch all the same, and so for its original's.
func (q *queue) Read(ctx context.Context) (sdk.SourceBatch, error) {
	var next *request
	select {
	case next = <-q.offers:
	case <-ctx.Done():
		return sdk.SourceBatch{}, ctx.Err()
	case <-q.serving.Done():
		return sdk.SourceBatch{}, context.Cause(q.serving)
	}
	var requests []*request
	var records []sdk.Record
	for size := 0; next != nil; {
		requests = append(requests, next)
		if next.verdict = q.keys.judge(next.print, time.Now()); next.verdict == fresh {
			records = slices.Grow(records, next.count)
			for line := range bytes.SplitSeq(next.lines, newline) {
				records = append(records, sdk.Record{Value: line})
			}
		}
		if size += len(next.lines); size >= batchBytes || len(records) >= batchRecords {
			break
		}
		select {
		case next = <-q.offers:
		default:
			next = nil
		}
	}
	q.batches++
	q.notes = q.keys.takeChanges()
	position := fmt.Appendf(nil, positionFormat, q.batches)
	q.mu.Lock()
	defer q.mu.Unlock()
	q.pending = append(q.pending, pendingBatch{position, requests, q.notes})
	return sdk.SourceBatch{Records: records, Position: position}, nil
}

// Notes is how the runtime learns what to store with the batch just read.
func (q *queue) Notes() map[string][]byte { return q.notes }

func (q *queue) Ack(_ context.Context, position []byte) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	covered := 1 + slices.IndexFunc(q.pending, func(b pendingBatch) bool { return bytes.Equal(b.position, position) })
	for _, batch := range q.pending[:covered] {
		q.durable.add(batch.notes)
		for _, r := range batch.requests {
			q.room.Release(r.held)
			close(r.durable)
		}
	}
	q.pending = slices.Delete(q.pending, 0, covered)
	return nil
}
