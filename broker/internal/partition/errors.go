package partition

import (
	"cmp"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/logchute/logchute/broker/internal/batch"
	"github.com/logchute/logchute/broker/internal/errcode"
	"github.com/logchute/logchute/broker/internal/log"
)

const complaintInterval = time.Minute

// ErrTopicDeleted is wrapped by the errors of a partition whose topic has been deleted.
var ErrTopicDeleted = errors.New("it has been deleted")

// refusal gives an error of [batch.Validate] its code.
func (p *Partition) refusal(err error) error {
	code := kerr.InvalidRecord
	switch {
	case errors.Is(err, batch.ErrCorrupt):
		code = kerr.CorruptMessage
	case errors.Is(err, batch.ErrMagic):
		code = kerr.UnsupportedForMessageFormat
	case errors.Is(err, batch.ErrCodec):
		code = kerr.UnsupportedCompressionType
	case errors.Is(err, batch.ErrTooLarge):
		code = kerr.MessageTooLarge
	}
	return errcode.Errorf(code, "partition %s: %w", p.name, err)
}

// storageError gives an error of the log its code. It takes the partition
// offline if the log is damaged or its contents are unknown.
func (p *Partition) storageError(err error) error {
	code := kerr.KafkaStorageError
	_, damaged := errors.AsType[*log.CorruptionError](err)
	switch {
	case damaged, errors.Is(err, log.ErrOffline):
		p.takeOffline(err)
		return p.Err()
	case errors.Is(err, log.ErrClosed):
		return cmp.Or(p.Err(), err)
	case errors.Is(err, log.ErrOffsetOutOfRange):
		code = kerr.OffsetOutOfRange
	case errors.Is(err, log.ErrOutOfOrderSequence):
		code = kerr.OutOfOrderSequenceNumber
	case errors.Is(err, log.ErrUnknownProducer):
		code = kerr.UnknownProducerID
	case errors.Is(err, log.ErrProducerFenced):
		code = kerr.InvalidProducerEpoch
	case errors.Is(err, log.ErrNotInTransaction):
		code = kerr.InvalidTxnState
	case errors.Is(err, log.ErrCoordinatorFenced):
		code = kerr.TransactionCoordinatorFenced
	default:
		p.complain(err)
	}
	return errcode.Errorf(code, "partition %s: %w", p.name, err)
}

// complain logs a failure that leaves the partition online. Clients retry such
// failures many times a second, so most go unlogged.
func (p *Partition) complain(err error) {
	now := p.set.cfg.Host.Now()
	p.mu.Lock()
	due := now.Sub(p.complained) >= complaintInterval
	if due {
		p.complained = now
	}
	p.mu.Unlock()
	if due {
		p.logger.Error("storage failed; the partition stays online", "error", err)
	}
}
