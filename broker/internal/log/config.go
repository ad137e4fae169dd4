package log

import "time"

// Unlimited turns a retention setting off, as does any negative value.
const Unlimited = -1

// Config is a log's settings. Start from DefaultConfig: as in Kafka, a zero
// retention keeps nothing.
type Config struct {
	SegmentBytes       int64         // segment.bytes
	SegmentAge         time.Duration // segment.ms
	IndexIntervalBytes int64         // index.interval.bytes
	LogAppendTime      bool          // message.timestamp.type is LogAppendTime

	Delete         bool          // cleanup.policy includes delete
	RetentionAge   time.Duration // retention.ms
	RetentionBytes int64         // retention.bytes

	Compact            bool          // cleanup.policy includes compact
	TombstoneRetention time.Duration // delete.retention.ms
	MinCompactionLag   time.Duration // min.compaction.lag.ms
	MinDirtyRatio      float64       // min.cleanable.dirty.ratio
	CompactionKeys     int           // the most keys that one compaction holds in memory

	ProducerExpiry time.Duration // producer.id.expiration.ms

	// NoFsync counts records as synced once they are written, as Kafka does.
	// Checkpoints still sync, so a power cut costs only the newest records.
	NoFsync bool
}

// DefaultConfig returns Kafka's defaults, except that commits are synced.
func DefaultConfig() Config {
	const day = 24 * time.Hour
	return Config{
		SegmentBytes:       1 << 30,
		SegmentAge:         7 * day,
		IndexIntervalBytes: 4096,
		Delete:             true,
		RetentionAge:       7 * day,
		RetentionBytes:     Unlimited,
		TombstoneRetention: day,
		MinDirtyRatio:      0.5,
		CompactionKeys:     1 << 19,
		ProducerExpiry:     day,
	}
}

// elapsed reports whether d has passed since a time in Unix milliseconds.
func elapsed(d time.Duration, since int64, now time.Time) bool {
	return since <= now.UnixMilli()-d.Milliseconds()
}
