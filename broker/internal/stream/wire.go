package stream

import (
	"github.com/twmb/franz-go/pkg/kbin"

	"github.com/logchute/logchute/broker/internal/batch"
	"github.com/logchute/logchute/broker/internal/meta"
	"github.com/logchute/logchute/broker/internal/partition"
	"github.com/logchute/logchute/broker/internal/replica"
)

// A message is a byte that gives its length, and then big-endian fields. A reader
// ignores those after the ones that it knows, so a later version may add some. An
// empty message only shows that the sender is alive.
//
// A follower sends one greeting and then progress. A leader sends answers, each
// followed by its records.

func framed(dst []byte, fields func([]byte) []byte) []byte {
	at := len(dst)
	dst = fields(append(dst, 0))
	dst[at] = byte(len(dst) - at - 1)
	return dst
}

func appendGreeting(dst []byte, self meta.NodeID, life meta.BrokerEpoch) []byte {
	return framed(dst, func(dst []byte) []byte { return kbin.AppendInt64(kbin.AppendInt32(dst, int32(self)), int64(life)) })
}

func parseGreeting(message []byte) (meta.NodeID, meta.BrokerEpoch, error) {
	r := kbin.Reader{Src: message}
	return meta.NodeID(r.Int32()), meta.BrokerEpoch(r.Int64()), r.Complete()
}

func appendOffsets(dst []byte, offsets ...batch.Offset) []byte {
	for _, o := range offsets {
		dst = kbin.AppendInt64(dst, int64(o))
	}
	return dst
}

func readOffsets(r *kbin.Reader, offsets ...*batch.Offset) {
	for _, o := range offsets {
		*o = batch.Offset(r.Int64())
	}
}

func appendProgress(dst []byte, p partition.Progress) []byte {
	return framed(dst, func(dst []byte) []byte {
		dst = kbin.AppendInt32(kbin.AppendUuid(dst, p.Topic), p.Index)
		dst = kbin.AppendInt32(kbin.AppendInt32(dst, int32(p.LeaderEpoch)), int32(p.LastEpoch))
		dst = appendOffsets(dst, p.Start, p.End, p.Synced, p.Committed)
		return kbin.AppendBool(kbin.AppendBool(kbin.AppendInt64(dst, int64(p.Version)), p.Fetch), p.Doubt)
	})
}

func parseProgress(message []byte) (p partition.Progress, _ error) {
	r := kbin.Reader{Src: message}
	p.Topic, p.Index = r.Uuid(), r.Int32()
	p.LeaderEpoch, p.LastEpoch = batch.LeaderEpoch(r.Int32()), batch.LeaderEpoch(r.Int32())
	readOffsets(&r, &p.Start, &p.End, &p.Synced, &p.Committed)
	p.Version, p.Fetch, p.Doubt = meta.Version(r.Int64()), r.Bool(), r.Bool()
	return p, r.Complete()
}

func appendAnswer(dst []byte, a partition.Answer, recordBytes int) []byte {
	return framed(dst, func(dst []byte) []byte {
		dst = kbin.AppendInt32(kbin.AppendUuid(dst, a.Topic), a.Index)
		dst = kbin.AppendInt32(kbin.AppendInt32(dst, int32(a.LeaderEpoch)), int32(a.LastEpoch))
		dst = kbin.AppendInt32(kbin.AppendInt8(dst, int8(a.Kind)), int32(a.Epoch))
		dst = appendOffsets(dst, a.Offset, a.End, a.Start, a.HighWatermark, a.Compacted)
		return kbin.AppendUint32(dst, uint32(recordBytes))
	})
}

func parseAnswer(message []byte) (a partition.Answer, recordBytes int, _ error) {
	r := kbin.Reader{Src: message}
	a.Topic, a.Index = r.Uuid(), r.Int32()
	a.LeaderEpoch, a.LastEpoch = batch.LeaderEpoch(r.Int32()), batch.LeaderEpoch(r.Int32())
	a.Kind, a.Epoch = replica.Kind(r.Int8()), batch.LeaderEpoch(r.Int32())
	readOffsets(&r, &a.Offset, &a.End, &a.Start, &a.HighWatermark, &a.Compacted)
	recordBytes = int(r.Uint32())
	if a.Kind < replica.Agrees || a.Kind > replica.Expired {
		return a, 0, errUnknownVerdict
	}
	return a, recordBytes, r.Complete()
}
