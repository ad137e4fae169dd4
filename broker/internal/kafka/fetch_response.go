package kafka

import (
	"io"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/logchute/logchute/broker/internal/log"
)

// fetchResponse is a response whose record batches are still in their files.
// It encodes itself, so that they go from there to the socket.
type fetchResponse struct {
	kmsg.FetchResponse
	records []log.Span // one for each partition, in the response's order
	size    int        // of all the records
	// urgent is set when waiting would not help: a partition has an error, or
	// has more records than one response can take.
	urgent bool
}

func (r *fetchResponse) release() {
	for i := range r.records {
		r.records[i].Close()
	}
}

// send writes the response after the header in buf, and returns buf for reuse.
func (r *fetchResponse) send(w io.Writer, buf []byte) ([]byte, error) {
	defer r.release()
	buf, gaps := r.appendAroundRecords(buf)
	setLength(buf, r.size)

	sent := 0
	for i, records := range r.records {
		if records.Len() == 0 {
			continue
		}
		if _, err := w.Write(buf[sent:gaps[i]]); err != nil {
			return buf, err
		}
		if _, err := records.WriteTo(w); err != nil {
			return buf, err
		}
		sent = gaps[i]
	}
	if sent == len(buf) {
		return buf, nil
	}
	_, err := w.Write(buf[sent:])
	return buf, err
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
