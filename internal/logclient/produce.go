package logclient

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/logchute/logchute/plugins/sdk"
)

const (
	allReplicas = -1
	// replicaPatienceMillis is how long a leader may wait for them before it answers.
	replicaPatienceMillis = 10_000
	firstWithBatches      = 3
)

// produceRequest encodes itself, so that records are copied only once on their way to
// the connection.
type produceRequest struct {
	kmsg.ProduceRequest
	writer *Writer
	parts  []part
	size   int
	// placed is called once no later request can overtake this one.
	placed func()
}

// part is one batch of a request, and then its outcome.
type part struct {
	queue *queue
	batch batch
	err   error
}

func (r *produceRequest) add(q *queue, b batch) {
	r.parts, r.size = append(r.parts, part{q, b, errNoAnswer}), r.size+b.size
}

// send leaves an outcome in each part.
func (r *produceRequest) send(ctx context.Context, leader *kgo.Broker) {
	defer r.placed()
	slices.SortFunc(r.parts, func(a, b part) int { return a.queue.partition.Compare(b.queue.partition) })
	r.TimeoutMillis = replicaPatienceMillis
	answer, err := leader.Request(ctx, r)
	if err == nil && answer.GetVersion() < firstWithBatches {
		err = kerr.UnsupportedVersion
	}
	if err != nil {
		for i := range r.parts {
			r.parts[i].err = err
		}
		return
	}
	for _, topic := range answer.(*kmsg.ProduceResponse).Topics {
		for _, outcome := range topic.Partitions {
			i, found := slices.BinarySearchFunc(r.parts, sdk.Partition{Topic: topic.Topic, Index: outcome.Partition},
				func(p part, wanted sdk.Partition) int { return p.queue.partition.Compare(wanted) })
			if found {
				r.parts[i].err = refusalOf(outcome)
			}
		}
	}
}

func refusalOf(outcome kmsg.ProduceResponseTopicPartition) error {
	err := kerr.ErrorForCode(outcome.ErrorCode)
	switch {
	case errors.Is(err, kerr.DuplicateSequenceNumber):
		return nil // An earlier try got through.
	case outcome.ErrorMessage != nil:
		return Explain(err, strings.TrimSpace(*outcome.ErrorMessage))
	}
	return err
}

// AppendTo is called by the connection's only writer, just before it writes.
func (r *produceRequest) AppendTo(dst []byte) []byte {
	defer r.placed()
	// A byte string's length is written as an array's is.
	length, name, id, endStruct := kbin.AppendArrayLen, kbin.AppendString, kbin.AppendNullableString, ""
	if r.IsFlexible() {
		length, name, id, endStruct = kbin.AppendCompactArrayLen, kbin.AppendCompactString, kbin.AppendCompactNullableString, "\x00"
	}
	var topics [][]part
	for start, i := 0, 1; start < len(r.parts); i++ {
		if i == len(r.parts) || r.parts[i].queue.partition.Topic != r.parts[start].queue.partition.Topic {
			topics, start = append(topics, r.parts[start:i]), i
		}
	}

	const framing = 1024
	dst = slices.Grow(dst, r.size+framing+16*len(r.parts))
	if t := r.writer.transaction; t != nil {
		dst = id(dst, &t.id)
	} else {
		dst = id(dst, nil)
	}
	dst = length(kbin.AppendInt32(kbin.AppendInt16(dst, allReplicas), r.TimeoutMillis), len(topics))
	for _, parts := range topics {
		dst = length(name(dst, parts[0].queue.partition.Topic), len(parts))
		for _, p := range parts {
			dst = kbin.AppendInt32(dst, p.queue.partition.Index)
			lengthStart := len(dst)
			dst = length(dst, p.batch.size)
			start := len(dst)
			if dst = p.batch.appendTo(dst, p.queue.entries, r.writer); len(dst)-start != p.batch.size {
				dst = slices.Replace(dst, lengthStart, start, length(nil, len(dst)-start)...)
			}
			dst = append(dst, endStruct...)
		}
		dst = append(dst, endStruct...)
	}
	return append(dst, endStruct...)
}
