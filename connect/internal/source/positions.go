package source

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"strconv"
	"strings"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/logchute/logchute/internal/logclient"
	"github.com/logchute/logchute/plugins/sdk"
)

// A position is a record in a compacted topic. Its value is the connector's
// own bytes, and its key is "<version> <worker> <split>", with anyWorker for
// the splits that workers share.
//
// Its header claimHeader has the offset at which the partition ended when the writer
// took it up, and so grows from each holder to the next. A worker that wakes from
// being frozen, and that no transaction fences, may still store a position, and that
// is how the stale one is told.
const (
	keyVersion  = "1"
	anyWorker   = "*"
	claimHeader = "logchute.claim"
)

// sharedPartitions is how many workers can share a source's splits.
const sharedPartitions = 16

func (s *Source) positionsTopic() string { return s.cfg.Group.Name + ".positions" }

func (s *Source) ensurePositionsTopic(ctx context.Context) error {
	topic := logclient.Topic{Partitions: sharedPartitions, Config: map[string]string{
		"cleanup.policy": "compact",
		"segment.bytes":  "4194304", // The active segment is never compacted, and start-up reads it all.
	}}
	if s.cfg.Local {
		topic.Partitions = 1
	}
	_, err := s.client.EnsureTopic(ctx, s.positionsTopic(), topic)
	return err
}

// keyPrefix starts the key of each position that this worker may hold.
func (s *Source) keyPrefix() string {
	if s.cfg.Local {
		return keyVersion + " " + s.cfg.Group.Worker + " "
	}
	return keyVersion + " " + anyWorker + " "
}

// partitionOf returns which of all the topic's partitions a split's position hashes to.
func (s *Source) partitionOf(split string, all []sdk.Partition) sdk.Partition {
	return all[kgo.StickyKeyPartitioner(nil).ForTopic("").Partition(&kgo.Record{Key: []byte(s.keyPrefix() + split)}, len(all))]
}

// positions holds the position of each split of one lane.
type positions struct {
	outlet *logclient.Outlet
	prefix string
	// claimOn returns the claim that a split's position carries.
	claimOn func(split string) sdk.Offset

	mu     sync.Mutex
	latest map[string][]byte
}

// loadPositions reads what is committed in a partition, or in all for a local source,
// up to the high watermark. The last stable offset would not do: another worker's
// open transaction can hold it before this one's last position.
func (s *Source) loadPositions(ctx context.Context, partition sdk.Partition) (*positions, error) {
	written, err := s.client.Written(ctx, partition.Topic)
	if err != nil {
		return nil, err
	}
	all, from, to, prefix := written.Sorted(), written.Earliest(), written.Latest(), s.keyPrefix()
	maps.DeleteFunc(from, func(other sdk.Partition, _ sdk.Position) bool { return other != partition && !s.cfg.Local })
	p := &positions{
		prefix: prefix, latest: map[string][]byte{},
		claimOn: func(split string) sdk.Offset { return to[s.partitionOf(split, all)].Offset },
	}
	claims := map[string]int64{}
	if err := s.client.ReadRange(ctx, from, to, func(batch sdk.SinkBatch) error {
		for _, record := range batch.Records {
			key := string(record.Key)
			if !strings.HasPrefix(key, keyVersion+" ") {
				return sdk.Permanent(fmt.Errorf("%s offset %d has the key %q, which is no position that this release knows; "+
					"if a newer logchute wrote it, use that one", batch.Partition, record.Offset, key))
			}
			if split, ok := strings.CutPrefix(key, prefix); ok && claimOf(record) >= claims[split] {
				p.latest[split], claims[split] = bytes.Clone(record.Value), claimOf(record)
			}
		}
		return nil
	}); err != nil {
		return nil, fmt.Errorf("load positions: %w", err)
	}
	return p, nil
}

// claimOf takes a record with no claim, such as one that a person wrote to move a
// split, for the first of a new holder.
func claimOf(record sdk.Record) int64 {
	for _, header := range record.Headers {
		if claim, err := strconv.ParseInt(string(header.Value), 10, 64); header.Key == claimHeader && err == nil {
			return claim
		}
	}
	return int64(record.Offset)
}

func (p *positions) record(split string, position []byte) sdk.Record {
	claim := sdk.Header{Key: claimHeader, Value: strconv.AppendInt(nil, int64(p.claimOn(split)), 10)}
	return sdk.Record{Key: []byte(p.prefix + split), Value: position, Headers: []sdk.Header{claim}}
}

func (p *positions) get(split string) []byte {
	p.mu.Lock()
	defer p.mu.Unlock()
	return bytes.Clone(p.latest[split])
}

// add queues some positions for the lane's next flush.
func (p *positions) add(ctx context.Context, latest map[string][]byte) error {
	records := make([]sdk.Record, 0, len(latest))
	for split, position := range latest {
		records = append(records, p.record(split, position))
	}
	return p.outlet.Add(ctx, records)
}

// believe takes note of positions that the log has.
func (p *positions) believe(latest map[string][]byte) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for split, position := range latest {
		p.latest[split] = bytes.Clone(position) // The reader gets its own back with the Ack.
	}
}
