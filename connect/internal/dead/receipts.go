package dead

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/logchute/logchute/internal/logclient"
	"github.com/logchute/logchute/internal/offsets"
	"github.com/logchute/logchute/plugins/sdk"
)

// A connector with no ledger keeps receipts of the letters that have been retried,
// in a topic with no expiry. A group's offsets would not do: they expire, and every
// letter would then be retried a second time.
func receiptsTopic(group string) string { return group + ".retried" }

const receiptVersion = 1

// receipt names letters by their places in one partition of the dead-letter topic.
type receipt struct {
	Version   int         `json:"version"`
	TopicID   sdk.TopicID `json:"topic_id"`
	Partition int32       `json:"partition"`
	Settled   offsets.Set `json:"settled"`
}

// ReadReceipts settles the letters that have one. It waits for the end of a retry's
// open transaction.
func (s *Survey) ReadReceipts(ctx context.Context) error {
	if len(s.Entries) == 0 {
		return nil
	}
	log, err := s.client.Written(ctx, receiptsTopic(s.group))
	if errors.Is(err, logclient.ErrNoTopic) {
		return nil
	} else if err != nil {
		return err
	}
	for partition, bounds := range log.Partitions {
		if err := s.client.AwaitStable(ctx, partition, bounds.End); err != nil {
			return err
		}
	}
	found := map[int32][]offsets.Set{}
	if err := scanAll(ctx, s.scanner, log, func(batch sdk.SinkBatch) error {
		for _, record := range batch.Records {
			r, err := parseReceipt(record.Value)
			if err != nil {
				return fmt.Errorf("%s offset %d %w", batch.Partition, record.Offset, err)
			} else if r.TopicID == s.topicID {
				found[r.Partition] = append(found[r.Partition], r.Settled)
			}
		}
		return nil
	}); err != nil {
		return err
	}
	settled := map[int32]offsets.Set{}
	for partition, sets := range found {
		settled[partition] = offsets.Union(sets...)
	}
	s.Judge(func(e Entry) State {
		if settled[e.Partition].Has(e.At) {
			return Settled
		}
		return Dead
	})
	return nil
}

func parseReceipt(value []byte) (r receipt, err error) {
	switch err := json.Unmarshal(value, &r); {
	case r.Version > receiptVersion:
		return r, fmt.Errorf("has format version %d, and this release reads up to %d: upgrade logchute", r.Version, receiptVersion)
	case err != nil || r.Version < 1:
		return r, errors.New("is no receipt, so which letters have been retried is unknown; only logchute may write to that topic. " +
			"To start afresh, delete the dead-letter topic and this one")
	}
	return r, nil
}

// Receipts returns the records that settle some letters, which are in the topic's order.
func (s *Survey) Receipts(entries []Entry) (records []sdk.Record) {
	for some := range slices.Chunk(entries, maxLetters) {
		for len(some) > 0 {
			r := receipt{Version: receiptVersion, TopicID: s.topicID, Partition: some[0].Partition}
			for ; len(some) > 0 && some[0].Partition == r.Partition; some = some[1:] {
				r.Settled.Add(some[0].At)
			}
			value, _ := json.Marshal(r) // It has nothing that can fail.
			records = append(records, sdk.Record{Value: value})
		}
	}
	return records
}

// EnsureReceiptsTopic creates the topic of [Survey.Receipts], and returns its name.
func (s *Survey) EnsureReceiptsTopic(ctx context.Context) (string, error) {
	_, err := s.client.EnsureTopic(ctx, receiptsTopic(s.group), logclient.Topic{Partitions: 1, Config: keptForEver()})
	return receiptsTopic(s.group), err
}

// Settle stores receipts for letters whose records the connector is to read again.
func (s *Survey) Settle(ctx context.Context, entries []Entry) error {
	if len(entries) == 0 {
		return nil
	}
	topic, err := s.EnsureReceiptsTopic(ctx)
	if err != nil {
		return err
	}
	writer, err := s.client.Writer(ctx)
	if err != nil {
		return err
	}
	defer writer.Close()
	outlet, err := writer.Outlet(ctx, topic)
	if err == nil {
		err = outlet.Add(ctx, s.Receipts(entries))
	}
	if err != nil {
		return err
	}
	return writer.Flush(ctx)
}
