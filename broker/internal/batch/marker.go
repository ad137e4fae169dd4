package batch

import "encoding/binary"

// Marker ends a producer's transaction in one partition.
type Marker struct {
	ProducerID    ProducerID
	ProducerEpoch ProducerEpoch
	Commit        bool
	// CoordinatorEpoch is the leader epoch of the sender's partition of the
	// transaction log.
	CoordinatorEpoch LeaderEpoch
	// Bumped says that ProducerEpoch is one more than the transaction's, so that
	// any batch of that epoch comes after the marker. A batch does not store it.
	Bumped bool
}

// A marker's key is a version and its type, and its value a version and the
// coordinator's epoch.
const (
	markerKeySize   = 4
	markerValueSize = 6
	commitType      = 1
)

// Batch returns the marker as a control batch.
func (m Marker) Batch(timestamp int64) Batch {
	var key [markerKeySize]byte
	var value [markerValueSize]byte
	if m.Commit {
		binary.BigEndian.PutUint16(key[2:], commitType)
	}
	binary.BigEndian.PutUint32(value[2:], uint32(m.CoordinatorEpoch))
	w := Builder{Producer: &Producer{m.ProducerID, m.ProducerEpoch, NoSequence}, Transactional: true, control: true}
	w.Add(timestamp, key[:], value[:])
	return w.Build()
}

// Marker returns the marker that a control batch holds, unless compaction has emptied it.
func (b Batch) Marker() (Marker, bool) {
	var r rawRecord
	if !b.Control() || !r.decode(b[HeaderSize:b.Size()]) || len(r.Key) < markerKeySize || len(r.Value) < markerValueSize {
		return Marker{}, false
	}
	return Marker{
		ProducerID:       b.ProducerID(),
		ProducerEpoch:    b.ProducerEpoch(),
		Commit:           binary.BigEndian.Uint16(r.Key[2:]) == commitType,
		CoordinatorEpoch: LeaderEpoch(binary.BigEndian.Uint32(r.Value[2:])),
	}, true
}
