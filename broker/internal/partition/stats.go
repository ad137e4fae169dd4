package partition

import (
	"sync/atomic"

	"github.com/logchute/logchute/broker/internal/batch"
	"github.com/logchute/logchute/broker/internal/meta"
)

// Traffic counts what clients have written to and read from one topic on this
// broker. It is the topic's, so that no count falls when a replica moves away.
type Traffic struct {
	In, Out Flow
}

// Flow counts records, and their bytes as stored.
type Flow struct {
	Records, Bytes atomic.Int64
}

func (f *Flow) add(records, bytes int) {
	f.Records.Add(int64(records))
	f.Bytes.Add(int64(bytes))
}

// Sent counts records that have gone to a consumer.
func (p *Partition) Sent(records, bytes int) { p.traffic.Out.add(records, bytes) }

// Size is the bytes of the batches that this replica holds, committed or not.
func (p *Partition) Size() int64 { return p.log.Size() }

// Condition is how far a replica has got. One that is not online has no numbers.
type Condition struct {
	Index                     int32
	Online                    bool
	Start, HighWatermark, End batch.Offset
	Size                      int64
}

// Survey calls fn for each topic of the metadata that it returns, by name, with
// the condition of each of its replicas here. It does not wait for an fsync.
func (s *Set) Survey(fn func(*meta.Topic, *Traffic, []Condition)) *meta.State {
	v := s.view.Load()
	for _, t := range v.state.Topics() {
		var conditions []Condition
		for _, p := range v.topics[t.ID] {
			if p != nil {
				conditions = append(conditions, p.condition())
			}
		}
		fn(t, v.traffic[t.ID], conditions)
	}
	return v.state
}

func (p *Partition) condition() Condition {
	p.mu.Lock()
	defer p.mu.Unlock()
	c := Condition{Index: p.id.Index, Online: p.offline == nil}
	if !c.Online {
		return c
	}
	c.Start, c.HighWatermark, c.End, c.Size = p.log.StartOffset(), p.log.Committed(), p.log.EndOffset(), p.log.Size()
	if p.leader != nil {
		c.HighWatermark = p.leader.HighWatermark()
	}
	return c
}
