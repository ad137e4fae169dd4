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
	var at layout
	if !b.Control() || !at.read(b[HeaderSize:b.Size()]) || at.key.length < markerKeySize || at.value.length < markerValueSize {
		return Marker{}, false
	}
	key, value := at.key.in(b[HeaderSize:]), at.value.in(b[HeaderSize:])
	return Marker{
		ProducerID:       b.ProducerID(),
		ProducerEpoch:    b.ProducerEpoch(),
		Commit:           binary.BigEndian.Uint16(key[2:]) == commitType,
		CoordinatorEpoch: LeaderEpoch(binary.BigEndian.Uint32(value[2:])),
	}, true
}
