package syslog

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/logchute/logchute/plugins/sdk"
)

const (
	// inboxBytes bounds the messages that wait to be read, were each the longest.
	inboxBytes = 16 << 20
	batchBytes = 1 << 20
	// A listener resumes from nowhere, so a position only tells one batch of a
	// reader from another.
	positionFormat = `{"version":1,"batch":%d}`
)

// arrival is a message, or else the end of a connection.
type arrival struct {
	frame
	peer netip.Addr
	at   time.Time
	// settled, in place of a frame, is closed once all that came before is durable.
	settled chan struct{}
}

// reader makes batches of what its sockets put in the inbox. A full inbox stops
// them reading, which TCP passes on to the sender.
type reader struct {
	*source
	task   sdk.SourceTask
	inbox  chan arrival
	parser *parser
	// listening ends to close every socket, and receivers waits for their goroutines.
	listening context.Context
	stop      context.CancelCauseFunc
	receivers sync.WaitGroup
	batches   int64

	mu      sync.Mutex
	unacked []receipt
}

// receipt is what must happen when a batch is acknowledged.
type receipt struct {
	position []byte
	messages int
	settled  []chan struct{}
}

func newReader(s *source, task sdk.SourceTask) *reader {
	r := &reader{source: s, task: task, inbox: make(chan arrival, min(inboxBytes/s.maxMessage, 1024)), parser: newParser(s.zone)}
	r.listening, r.stop = context.WithCancelCause(context.Background())
	return r
}

// deliver waits for room in the inbox, and returns false if the reader closes first.
func (r *reader) deliver(a arrival) bool {
	a.text, a.at = bytes.Clone(a.text), time.Now()
	select {
	case r.inbox <- a:
		return true
	case <-r.listening.Done():
		return false
	}
}

func (r *reader) Read(ctx context.Context) (batch sdk.SourceBatch, err error) {
	if r.task.Once {
		return batch, io.EOF
	}
	var a arrival
	select {
	case <-r.listening.Done():
		return batch, context.Cause(r.listening)
	case <-ctx.Done():
		return batch, ctx.Err()
	case a = <-r.inbox:
	}
	var settled []chan struct{}
	for size := 0; ; a = <-r.inbox {
		if a.settled != nil {
			settled = append(settled, a.settled)
		} else {
			size += r.add(&batch, a)
		}
		if size >= batchBytes || len(r.inbox) == 0 {
			break
		}
	}
	r.batches++
	batch.Position = fmt.Appendf(nil, positionFormat, r.batches)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.unacked = append(r.unacked, receipt{batch.Position, len(batch.Records), settled})
	return batch, nil
}

// add puts a message in a batch, and returns its size there.
func (r *reader) add(batch *sdk.SourceBatch, a arrival) int {
	value := a.text
	if a.flaw == "" {
		if record := r.parser.encode(a); len(record) <= r.task.MaxRecordBytes {
			value = record
		} else {
			a.flaw = fmt.Sprintf("as a record it has %d bytes, and the topic takes %d; raise the topic's max.message.bytes", len(record), r.task.MaxRecordBytes)
		}
	}
	if a.flaw != "" {
		batch.Rejected = append(batch.Rejected, sdk.Rejection{Index: len(batch.Records), Reason: fmt.Sprintf("a message from %s: %s", a.peer, a.flaw)})
	}
	batch.Records = append(batch.Records, sdk.Record{Value: value, Timestamp: a.at})
	return len(value)
}

func (r *reader) Ack(_ context.Context, position []byte) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	for i, last := range r.unacked {
		if !bytes.Equal(last.position, position) {
			continue
		}
		for _, receipt := range r.unacked[:i+1] {
			for _, settled := range receipt.settled {
				close(settled)
			}
		}
		r.unacked = slices.Delete(r.unacked, 0, i+1)
		break
	}
	return nil
}

func (r *reader) Close() error {
	r.stop(nil)
	r.receivers.Wait()
	dropped := 0
	for _, receipt := range r.unacked {
		dropped += receipt.messages
	}
	for len(r.inbox) > 0 {
		if a := <-r.inbox; a.settled == nil {
			dropped++
		}
	}
	if dropped > 0 {
		r.task.Log.Warn("stopped listening with messages that the log had not confirmed, and may not have", "messages", dropped)
	}
	return nil
}
