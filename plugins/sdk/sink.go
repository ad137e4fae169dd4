package sdk

import (
	"context"
	"log/slog"
)

// SinkConnector describes a type of sink.
type SinkConnector struct {
	Spec Spec
	// Delivery is the most that the sink can promise. Empty means [AtLeastOnce].
	// For [ExactlyOnce], every writer must be an [ExactlyOnceWriter].
	Delivery Delivery
	// New checks the configuration and does no I/O: validation calls it too.
	// It reports a bad value as an [*OptionError], and several joined by
	// errors.Join.
	New func(Config) (Sink, error)
}

// Sink is a configured sink. Its methods may be called concurrently.
type Sink interface {
	// Open returns a writer for a set of partitions. When the set changes, the
	// runtime commits, closes the writer and opens another.
	Open(ctx context.Context, task SinkTask) (Writer, error)
}

// Locator is a [Sink] that can tell people where it writes.
type Locator interface {
	// Location returns a path or URL that holds no secret.
	Location() string
}

// SinkTask says what a writer is to write.
type SinkTask struct {
	// ClusterID and Group say whose offsets these are.
	ClusterID, Group string
	// Partitions are the writer's own, in order. There is at least one.
	Partitions []Partition
	// Start holds the pipeline's `start` as it resolves now, and Earliest the
	// start of the log, for every partition of the sink's topics. The first
	// exactly-once writer of a destination records all of Start there. A
	// partition that appears later begins at Earliest.
	Start, Earliest map[Partition]Position
	// Memory is how many bytes the writer may hold. Past that it spills.
	Memory int64
	// SpillDir is a local folder for scratch files, emptied at start-up.
	SpillDir string
	Log      *slog.Logger
}

// Writer writes the records of a set of partitions. It is used from one
// goroutine, and after any error only Close is called.
type Writer interface {
	// Write takes a batch, and may buffer it. It must copy what it keeps.
	Write(ctx context.Context, batch SinkBatch) (WriteResult, error)
	// Commit makes every batch written so far durable before it returns. The
	// records rejected so far are durable as dead letters before it is called.
	Commit(ctx context.Context) (CommitResult, error)
	// Close drops what was not committed.
	Close() error
}

// ExactlyOnceWriter is a [Writer] that stores each partition's position
// atomically with its records, and refuses a commit once another writer has
// been opened for one of its partitions. Any other writer resumes from its
// consumer group's offsets, and may see a record twice after a crash.
type ExactlyOnceWriter interface {
	Writer
	// Resume returns, for each of the task's partitions, the position that the
	// destination held when the writer was opened.
	Resume() map[Partition]Position
}

// Rewinder is an [ExactlyOnceWriter] that can take records back, without which
// `logchute replay` refuses its sink.
type Rewinder interface {
	ExactlyOnceWriter
	// Rewind removes what has landed from each of the given positions on, and
	// stores those positions, in one atomic and durable step. They are of the
	// writer's own partitions, and before where it resumes. Like Commit, it is
	// refused once another writer has been opened. No Write comes before it, and
	// only Close after it.
	Rewind(ctx context.Context, to map[Partition]Position) error
}

// SinkBatch is a stretch of one partition. From is the To of the batch before
// it, or where the writer resumed.
type SinkBatch struct {
	Partition Partition
	From, To  Position
	// Records are those in [From, To), in order. There may be fewer than the
	// offsets span, or none: compaction and transactions leave holes.
	Records []Record
	// Filtered and Dead count the records in [From, To) that transforms took out.
	Filtered, Dead int64
	// Gap, when set, says why the log cannot go on from From, and that the user
	// chose to go on at To, which may be in a new topic of the same name or
	// before From. Such a batch has no records, and is committed by itself.
	Gap string
}

// WriteResult is what became of a batch.
type WriteResult struct {
	// Rejected lists the records that the sink can never take. The runtime
	// sends them to the connector's dead-letter topic.
	Rejected []Rejection
	// Pending estimates the size of the largest unit, such as a file, that a
	// commit would now write. The runtime commits when it reaches `flush.size`.
	Pending int64
}

// Rejection names a record that a sink can never take.
type Rejection struct {
	// Index is the record's place in the batch's Records.
	Index  int
	Reason string
}

// CommitResult counts what a commit made durable.
type CommitResult struct {
	// Landed counts records, and Rescued those among them that have a value
	// set aside because it did not fit.
	Landed, Rescued int64
	// Tombstones counts the tombstones that were passed over.
	Tombstones int64
	// Late counts the landed records whose period was already marked complete.
	Late  int64
	Files int64
}
