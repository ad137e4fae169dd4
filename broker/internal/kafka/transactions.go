package kafka

import (
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/logchute/logchute/broker/internal/batch"
	"github.com/logchute/logchute/broker/internal/errcode"
	"github.com/logchute/logchute/broker/internal/txn"
)

// Under version 2 of this feature (KIP-890), a write adds its own partition to the
// transaction, and each transaction has an epoch of its own. A client opts in by the
// versions of its requests.
const (
	transactionFeature = "transaction.version"
	transactionVersion = 2
)

func producer(id int64, epoch int16) txn.Producer {
	return txn.Producer{ID: batch.ProducerID(id), Epoch: batch.ProducerEpoch(epoch)}
}

// fencingCode is err's code, for a request that may be too old for PRODUCER_FENCED.
func fencingCode(err error, knowsFenced bool) int16 {
	if errors.Is(err, kerr.ProducerFenced) && !knowsFenced {
		return kerr.InvalidProducerEpoch.Code
	}
	return errcode.Of(err)
}

// writeRefusal turns a coordinator's refusal into that of the write which it was
// asked about, in a request that may be too old for TRANSACTION_ABORTABLE.
func writeRefusal(err error, knowsAbortable bool) error {
	switch {
	case errors.Is(err, kerr.ProducerFenced):
		return errcode.Errorf(kerr.InvalidProducerEpoch, "the transaction has timed out or ended, or another producer has taken its transactional id")
	case errors.Is(err, kerr.TransactionAbortable) && !knowsAbortable:
		return errcode.Errorf(kerr.InvalidTxnState, "the partition has not been added to the transaction")
	}
	return err
}
