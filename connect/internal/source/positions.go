package source

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/logchute/logchute/internal/logclient"
	"github.com/logchute/logchute/plugins/sdk"
)

// A position is a record in a compacted topic. Its value is the connector's
// own bytes, and its key is "<version> <worker> <split>", with anyWorker for
// the splits that workers share.
const (
	keyVersion = "1"
	anyWorker  = "*"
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
	producer *logclient.Producer
	prefix   string
	// mine has an entry for each partition of the topic.
	mine []bool

	mu     sync.Mutex
	latest map[string][]byte
}

// openPositions loads some partitions of the positions topic, or all of a local
// source's.
func (s *Source) openPositions(ctx context.Context, partitions []sdk.Partition) (*positions, error) {
	snapshot, err := s.client.Snapshot(ctx, s.positionsTopic())
	if err != nil {
		return nil, err
	}
	worker := anyWorker
	if s.cfg.Local {
		worker, partitions = s.cfg.Group.Worker, snapshot.Sorted()
	}
	p := &positions{prefix: keyVersion + " " + worker + " ", latest: map[string][]byte{}}
	for _, partition := range snapshot.Sorted() {
		p.mine = append(p.mine, slices.Contains(partitions, partition))
	}
	from := snapshot.Earliest()
	maps.DeleteFunc(from, func(partition sdk.Partition, _ sdk.Position) bool { return !p.mine[partition.Index] })
	if err := s.client.ReadRange(ctx, from, snapshot.Latest(), p.load); err != nil {
		return nil, fmt.Errorf("load positions: %w", err)
	}
	if p.producer, err = s.client.Producer(ctx, s.positionsTopic()); err != nil {
		return nil, err
	}
	return p, nil
}

func (p *positions) load(batch sdk.SinkBatch) error {
	for _, record := range batch.Records {
		key := string(record.Key)
		if !strings.HasPrefix(key, keyVersion+" ") {
			return sdk.Permanent(fmt.Errorf("%s offset %d has the key %q, which is no position that this release knows; "+
				"if a newer logchute wrote it, use that one", batch.Partition, record.Offset, key))
		}
		if split, ok := strings.CutPrefix(key, p.prefix); ok {
			p.latest[split] = bytes.Clone(record.Value)
		}
	}
	return nil
}

func (p *positions) close() { p.producer.Close() }

func (p *positions) record(split string, position []byte) *kgo.Record {
	return &kgo.Record{Key: []byte(p.prefix + split), Value: position}
}

// owns reports whether a split's position hashes to one of this worker's
// partitions.
func (p *positions) owns(split string) bool {
	return p.mine[kgo.StickyKeyPartitioner(nil).ForTopic("").Partition(p.record(split, nil), len(p.mine))]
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
