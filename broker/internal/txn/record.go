package txn

import (
	"encoding/binary"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/logchute/logchute/broker/internal/batch"
)

// Record is a record of __transaction_state, in Kafka's formats. It holds the whole
// state of its transactional id, so the topic can be compacted.
type Record struct {
	Key   []byte
	Value []byte // nil for a tombstone
}

const (
	keyVersion   = 0
	valueVersion = 1
	// bumpingVersion is the transaction.version under which markers have the next epoch.
	bumpingVersion = 2
)

// record encodes the present state of a transactional id.
func (m *Machine) record(id string) Record {
	r := Record{Key: (&kmsg.TxnMetadataKey{Version: keyVersion, TransactionalID: id}).AppendTo(nil)}
	t := m.ids[id]
	if t == nil {
		return r
	}
	v := kmsg.NewTxnMetadataValue()
	v.Version, v.State, v.Topics = valueVersion, t.State, t.Topics()
	v.ProducerID, v.ProducerEpoch, v.PreviousProducerID = int64(t.Producer.ID), int16(t.Producer.Epoch), int64(t.previous.ID)
	v.TimeoutMillis, v.StartTimestamp, v.LastUpdateTimestamp = int32(t.Timeout.Milliseconds()), t.StartedMillis(), t.updated.UnixMilli()
	if t.bumped {
		v.ClientTransactionVersion = bumpingVersion
	}
	r.Value = v.AppendTo(nil)
	return r
}

// StartedMillis is Started as the protocol has it.
func (t *Transaction) StartedMillis() int64 {
	if t.Started.IsZero() {
		return batch.NoTimestamp
	}
	return t.Started.UnixMilli()
}

// Restore applies the next record of the partition, and keeps no reference to it. A
// record that it cannot read is an error: skipping one could undo a decision.
func (m *Machine) Restore(r Record) error {
	var k kmsg.TxnMetadataKey
	if err := decode(&k, r.Key, keyVersion); err != nil {
		return fmt.Errorf("key: %w", err)
	}
	if r.Value == nil {
		delete(m.ids, k.TransactionalID)
		return nil
	}
	var v kmsg.TxnMetadataValue
	if err := decode(&v, r.Value, valueVersion); err != nil {
		return fmt.Errorf("transactional id %q: %w", k.TransactionalID, err)
	}
	if v.State < Empty || v.State > CompleteAbort {
		return fmt.Errorf("transactional id %q has the unknown state %d", k.TransactionalID, v.State)
	}
	t := &entry{
		Transaction: Transaction{
			ID: k.TransactionalID, State: v.State, Timeout: time.Duration(v.TimeoutMillis) * time.Millisecond,
			Producer: Producer{batch.ProducerID(v.ProducerID), batch.ProducerEpoch(v.ProducerEpoch)},
		},
		previous: Nobody(), bumped: v.ClientTransactionVersion >= bumpingVersion, updated: time.UnixMilli(v.LastUpdateTimestamp),
	}
	if v.StartTimestamp != batch.NoTimestamp {
		t.Started = time.UnixMilli(v.StartTimestamp)
	}
	// The format has no previous epoch, but a bump leaves only one that it can be.
	if id := batch.ProducerID(v.PreviousProducerID); id == t.Producer.ID {
		t.previous = Producer{id, t.Producer.Epoch - 1}
	} else if id >= 0 {
		t.previous = Producer{id, LastEpoch}
	}
	for _, topic := range v.Topics {
		for _, index := range topic.Partitions {
			t.Partitions = append(t.Partitions, Partition{topic.Topic, index})
		}
	}
	m.ids[t.ID] = t
	return nil
}

func decode(into interface{ ReadFrom([]byte) error }, src []byte, newest uint16) error {
	if len(src) >= 2 && binary.BigEndian.Uint16(src) > newest {
		return fmt.Errorf("its format is version %d and this broker reads up to %d: run a newer Logchute", binary.BigEndian.Uint16(src), newest)
	}
	if err := into.ReadFrom(src); err != nil {
		return fmt.Errorf("it is malformed: %w", err)
	}
	return nil
}
