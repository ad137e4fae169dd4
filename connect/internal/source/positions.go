package source

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"slices"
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
// being frozen may still store a position, and that is how the stale one is told.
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

// positions holds the durable position of each split that this worker reads.
type positions struct {
	client     *logclient.Client
	producer   *logclient.Producer
	prefix     string
	partitions []sdk.Partition // all of the topic's, in order

	mu     sync.Mutex
	latest map[string][]byte
	claims map[sdk.Partition]sdk.Position
}

func (s *Source) openPositions(ctx context.Context) (*positions, error) {
	snapshot, err := s.client.Snapshot(ctx, s.positionsTopic())
	if err != nil {
		return nil, err
	}
	worker := anyWorker
	if s.cfg.Local {
		worker = s.cfg.Group.Worker
	}
	p := &positions{
		client: s.client, prefix: keyVersion + " " + worker + " ", partitions: snapshot.Sorted(),
		latest: map[string][]byte{}, claims: map[sdk.Partition]sdk.Position{},
	}
	if p.producer, err = s.client.Producer(ctx, s.positionsTopic()); err != nil {
		return nil, err
	}
	return p, nil
}

// load reads the positions in some partitions, of whose splits none is open.
func (p *positions) load(ctx context.Context, partitions []sdk.Partition) error {
	snapshot, err := p.client.Snapshot(ctx, partitions[0].Topic)
	if err != nil {
		return err
	}
	from, to := snapshot.Earliest(), snapshot.Latest()
	maps.DeleteFunc(from, func(partition sdk.Partition, _ sdk.Position) bool { return !slices.Contains(partitions, partition) })
	latest, claims := map[string][]byte{}, map[string]int64{}
	if err := p.client.ReadRange(ctx, from, to, func(batch sdk.SinkBatch) error {
		for _, record := range batch.Records {
			key := string(record.Key)
			if !strings.HasPrefix(key, keyVersion+" ") {
				return sdk.Permanent(fmt.Errorf("%s offset %d has the key %q, which is no position that this release knows; "+
					"if a newer logchute wrote it, use that one", batch.Partition, record.Offset, key))
			}
			if split, ok := strings.CutPrefix(key, p.prefix); ok && claimOf(record) >= claims[split] {
				latest[split], claims[split] = bytes.Clone(record.Value), claimOf(record)
			}
		}
		return nil
	}); err != nil {
		return fmt.Errorf("load positions: %w", err)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	maps.Copy(p.latest, latest)
	for partition := range from {
		p.claims[partition] = to[partition]
	}
	return nil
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

func (p *positions) close() { p.producer.Close() }

// partitionOf returns the partition that a split's position hashes to.
func (p *positions) partitionOf(split string) sdk.Partition {
	return p.partitions[kgo.StickyKeyPartitioner(nil).ForTopic("").Partition(&kgo.Record{Key: []byte(p.prefix + split)}, len(p.partitions))]
}

func (p *positions) record(split string, position []byte) *kgo.Record {
	p.mu.Lock()
	defer p.mu.Unlock()
	claim := strconv.AppendInt(nil, int64(p.claims[p.partitionOf(split)].Offset), 10)
	return &kgo.Record{Key: []byte(p.prefix + split), Value: position, Headers: []kgo.RecordHeader{{Key: claimHeader, Value: claim}}}
}

func (p *positions) get(split string) []byte {
	p.mu.Lock()
	defer p.mu.Unlock()
	return bytes.Clone(p.latest[split])
}

// store makes positions durable.
func (p *positions) store(ctx context.Context, latest map[string][]byte, cfg Config) error {
	receipt := newReceipt(len(latest))
	for split, position := range latest {
		latest[split] = bytes.Clone(position) // The reader gets its own back with the Ack.
		p.producer.Produce(ctx, p.record(split, latest[split]), receipt.delivered)
	}
	if err := receipt.await(ctx, cfg); err != nil {
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	maps.Copy(p.latest, latest)
	return nil
}
