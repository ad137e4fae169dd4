package sdk

import (
	"cmp"
	"strconv"
	"time"
)

// Offset numbers the records of one partition.
type Offset int64

// LeaderEpoch counts the leaders that a partition has had.
type LeaderEpoch int32

// NoEpoch stands for a leader epoch that is not known.
const NoEpoch LeaderEpoch = -1

// TopicID tells a topic from an earlier one of the same name. It is the
// URL-safe base64 text that Kafka's tools print.
type TopicID string

// Partition names one partition of a topic.
type Partition struct {
	Topic string
	Index int32
}

// String returns the partition as "topic/index".
func (p Partition) String() string {
	return p.Topic + "/" + strconv.Itoa(int(p.Index))
}

// Compare orders partitions by topic, then by index.
func (p Partition) Compare(q Partition) int {
	return cmp.Or(cmp.Compare(p.Topic, q.Topic), cmp.Compare(p.Index, q.Index))
}

// Position is a place between two records of a partition, with enough beside
// the offset to notice that the log is no longer the one that was read.
type Position struct {
	TopicID TopicID
	// Offset is that of the next record to read.
	Offset Offset
	// Epoch is the leader epoch of the record before Offset, or NoEpoch.
	Epoch LeaderEpoch
}

// Record is one entry of the log.
type Record struct {
	// Key is nil when the record has none.
	Key []byte
	// Value is nil in a tombstone.
	Value   []byte
	Headers []Header
	// Timestamp may be left zero by a source, and then means now.
	Timestamp time.Time
	// Offset is set in the records that a sink is given.
	Offset Offset
}

// Header is a named value that travels with a record.
type Header struct {
	Key   string
	Value []byte
}
