package log

import (
	"errors"
	"fmt"

	"github.com/logchute/logchute/broker/internal/vfs"
)

// Errors to test for with errors.Is. Where a client can meet one, its comment
// names the Kafka error.
var (
	// ErrClosed means that the log was closed: NOT_LEADER_OR_FOLLOWER.
	ErrClosed = errors.New("log is closed")
	// ErrOffline means that the disk failed in a way that leaves the log's
	// contents unknown. Only opening it again ends that: KAFKA_STORAGE_ERROR.
	ErrOffline = errors.New("log is offline")
	// ErrDiskFull means that a write was refused and changed nothing. It will
	// succeed once there is space: KAFKA_STORAGE_ERROR.
	ErrDiskFull = errors.New("disk is full")
	// ErrOffsetOutOfRange means below the start or past the end: OFFSET_OUT_OF_RANGE.
	ErrOffsetOutOfRange = errors.New("offset is out of range")
	// ErrStaleLeaderEpoch means that the log holds a later epoch: NOT_LEADER_OR_FOLLOWER.
	ErrStaleLeaderEpoch = errors.New("stale leader epoch")
	// ErrOutOfOrderSequence means a gap or an old retry: OUT_OF_ORDER_SEQUENCE_NUMBER.
	ErrOutOfOrderSequence = errors.New("out of order sequence")
	// ErrUnknownProducer means that a producer's first batch never arrived: UNKNOWN_PRODUCER_ID.
	ErrUnknownProducer = errors.New("unknown producer")
	// ErrProducerFenced means that the producer has a later epoch: INVALID_PRODUCER_EPOCH.
	ErrProducerFenced = errors.New("producer is fenced")
	// ErrNotInTransaction means that a batch is not part of its producer's transaction: INVALID_TXN_STATE.
	ErrNotInTransaction = errors.New("batch is outside its producer's transaction")
	// ErrCoordinatorFenced means that a marker's sender has a successor: TRANSACTION_COORDINATOR_FENCED.
	ErrCoordinatorFenced = errors.New("transaction coordinator is fenced")
	// ErrBadReplica means that a leader's batches are damaged or do not continue the log.
	ErrBadReplica = errors.New("batches cannot be replicated")
	// ErrWrongTopic means that the folder belongs to another topic of the same name.
	ErrWrongTopic = errors.New("folder belongs to another topic")
	// ErrNewerFormat means that a later release wrote the folder.
	ErrNewerFormat = errors.New("stored format is too new")
)

// CorruptionError reports damage to data that had been synced. Nothing is
// truncated or deleted on account of it.
type CorruptionError struct {
	Path     string
	Position int64
	Cause    error
}

func (e *CorruptionError) Error() string {
	return fmt.Sprintf("%s is damaged at byte %d: %v; it is copied again if another replica has its records; "+
		"otherwise restore the partition's folder from a copy, or delete the topic to give up its records", e.Path, e.Position, e.Cause)
}

func corruption(path string, position int64, format string, args ...any) error {
	return &CorruptionError{Path: path, Position: position, Cause: fmt.Errorf(format, args...)}
}

func newerFormat(path string, version uint32) error {
	return fmt.Errorf("%w: %s has version %d and this release reads up to %d; upgrade logchute",
		ErrNewerFormat, path, version, formatVersion)
}

// classify marks a lack of space as ErrDiskFull.
func classify(err error) error {
	if vfs.IsFull(err) && !errors.Is(err, ErrDiskFull) && !errors.Is(err, ErrOffline) {
		return fmt.Errorf("%w: %w; free some space or lower retention", ErrDiskFull, err)
	}
	return err
}
