package kafka

import (
	"bufio"
	"io"
	"sync"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/logchute/logchute/broker/internal/batch"
	"github.com/logchute/logchute/broker/internal/log"
	"github.com/logchute/logchute/broker/internal/partition"
)

// gatherBytes is the most that is gathered for one write. Up to this size, copying
// records costs less than the packets and wake-ups of sending them by themselves.
const gatherBytes = 32 << 10

// gatherers only saves allocating a buffer for each response.
var gatherers = sync.Pool{New: func() any { return bufio.NewWriterSize(nil, gatherBytes) }}

// records is one partition's part of a response.
type records struct {
	log.Span
	replica *partition.Partition
	from    batch.Offset
}

// fetchResponse is a response whose record batches are still in their files.
// It encodes itself, so that they go from there to the socket.
type fetchResponse struct {
	kmsg.FetchResponse
	records []records // one for each partition, in the response's order
	size    int       // of all the records
	// urgent is set when waiting would not help: a partition has an error, or
	// has more records than one response can take.
	urgent bool
}

func (r *fetchResponse) release() {
	for i := range r.records {
		r.records[i].Close()
	}
}

// send writes the header in buf and the response, for which it extends buf.
func (r *fetchResponse) send(socket io.Writer, buf *[]byte) error {
	around, gaps := r.appendAroundRecords(*buf)
	*buf = around
	setLength(around, r.size)

	w := gatherers.Get().(*bufio.Writer)
	defer gatherers.Put(w)
	w.Reset(socket)
	defer w.Reset(nil)
	sent := 0
	for i := range r.records {
		if part := &r.records[i]; part.Len() > 0 {
			_, _ = w.Write(around[sent:gaps[i]]) // An error stays until a flush.
			if err := part.send(w, socket); err != nil {
				return err
			}
			sent = gaps[i]
		}
	}
	_, _ = w.Write(around[sent:])
	return w.Flush()
}

// send adds the records to w if they are few, and otherwise has them follow it
// from their file to its socket.
func (r *records) send(w *bufio.Writer, socket io.Writer) error {
	r.replica.Sent(int(r.Next()-r.from), r.Len())
	if r.Len() > w.Available() {
		if err := w.Flush(); err != nil {
			return err
		}
	}
	if r.Len() > gatherBytes {
		_, err := r.WriteTo(socket)
		return err
	}
	data, err := r.AppendTo(w.AvailableBuffer())
	if err == nil {
		_, err = w.Write(data)
	}
	return err
}

// appendAroundRecords encodes all but the records, and returns where in the
// result each partition's belong.
func (r *fetchResponse) appendAroundRecords(dst []byte) (_ []byte, gaps []int) {
	// A byte string's length is written as an array's is.
	length, name, endStruct := kbin.AppendArrayLen, kbin.AppendString, func(dst []byte) []byte { return dst }
	if r.IsFlexible() {
		length, name = kbin.AppendCompactArrayLen, kbin.AppendCompactString
		endStruct = func(dst []byte) []byte { return append(dst, 0) }
	}

	gaps = make([]int, 0, len(r.records))
	dst = kbin.AppendInt32(dst, r.ThrottleMillis)
	if r.Version >= 7 {
		dst = kbin.AppendInt16(dst, r.ErrorCode)
		dst = kbin.AppendInt32(dst, r.SessionID)
	}
	dst = length(dst, len(r.Topics))
	for _, t := range r.Topics {
		if r.Version >= firstWithTopicIDs {
			dst = kbin.AppendUuid(dst, t.TopicID)
		} else {
			dst = name(dst, t.Topic)
		}
		dst = length(dst, len(t.Partitions))
		for _, p := range t.Partitions {
			dst = kbin.AppendInt32(dst, p.Partition)
			dst = kbin.AppendInt16(dst, p.ErrorCode)
			dst = kbin.AppendInt64(dst, p.HighWatermark)
			dst = kbin.AppendInt64(dst, p.LastStableOffset)
			if r.Version >= 5 {
				dst = kbin.AppendInt64(dst, p.LogStartOffset)
			}
			dst = length(dst, len(p.AbortedTransactions))
			for _, aborted := range p.AbortedTransactions {
				dst = endStruct(kbin.AppendInt64(kbin.AppendInt64(dst, aborted.ProducerID), aborted.FirstOffset))
			}
			if r.Version >= 11 {
				dst = kbin.AppendInt32(dst, -1) // no preferred read replica
			}
			dst = length(dst, r.records[len(gaps)].Len())
			gaps = append(gaps, len(dst))
			dst = endStruct(dst)
		}
		dst = endStruct(dst)
	}
	return endStruct(dst), gaps
}
