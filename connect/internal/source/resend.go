package source

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/logchute/logchute/connect/internal/dead"
	"github.com/logchute/logchute/connect/internal/transform"
	"github.com/logchute/logchute/internal/logclient"
)

// Resent is what became of a source's dead letters.
type Resent struct {
	Written, Filtered int64
	// Failing has the reasons of those that would die again. They stay as they are.
	Failing dead.Tally
}

// resender is one call of [Resend].
type resender struct {
	*Source
	survey   *dead.Survey
	producer *logclient.Producer
	runner   *transform.Runner
	result   transform.Result
	Resent
}

// Resend puts a source's dead letters through its transforms and into its topic,
// and settles each in the transaction that holds its record. With dryRun it only
// counts. After an error the counts are of what is known to be committed.
func Resend(ctx context.Context, cfg Config, survey *dead.Survey, dryRun bool) (Resent, error) {
	r := resender{Source: &Source{cfg: cfg, client: cfg.Group.Client}, survey: survey, runner: transform.Chain(cfg.Transforms).NewRunner()}
	var err error
	if dryRun {
		r.producer, err = r.client.Producer(ctx, cfg.Topic)
	} else {
		err = r.fence(ctx)
	}
	if err != nil {
		return Resent{}, err
	}
	defer r.producer.Close()
	defer context.AfterFunc(ctx, r.producer.Close)()
	if err := survey.ReadReceipts(ctx); err != nil {
		return Resent{}, err
	}
	err = survey.Read(ctx, survey.In(dead.Dead), func(entries []dead.Entry, letters []dead.Letter) error {
		records, settled := r.mend(entries, letters)
		if !dryRun && len(settled) > 0 {
			if err := r.commit(ctx, append(records, survey.Receipts(settled)...)); err != nil {
				return err
			}
		}
		r.Written, r.Filtered = r.Written+int64(len(records)), r.Filtered+r.result.Filtered
		return nil
	})
	return r.Resent, err
}

// fence ends any other retry of the source. Until then it could add to the receipts.
func (r *resender) fence(ctx context.Context) error {
	receipts, err := r.survey.EnsureReceiptsTopic(ctx)
	if err != nil {
		return err
	}
	r.producer, err = r.client.Transactor(ctx, r.cfg.Topic, r.cfg.Group.Name+".retry", transactionTimeout)
	if errors.Is(err, logclient.ErrNoTransactions) {
		return fmt.Errorf("%w, and without one a crash could send a letter twice; allow them there", err)
	} else if err != nil {
		return err
	}
	if err = r.producer.Include(ctx, receipts); err != nil {
		r.producer.Close()
	}
	return err
}

// mend returns the records that some letters now give, and the letters that do
// not die again.
func (r *resender) mend(entries []dead.Entry, letters []dead.Letter) (records []*kgo.Record, settled []dead.Entry) {
	r.runner.Apply(dead.Records(letters), &r.result)
	reasons, now := map[int]string{}, time.Now()
	for _, failure := range r.result.Failed {
		reasons[failure.Index] = failure.Reason
	}
	for i := range r.result.Records {
		record := new(kgo.Record)
		if refusal := r.refusal(r.producer, record, r.prepare(record, &r.result.Records[i], now)); refusal != "" {
			reasons[r.result.Origin(i)] = refusal
		} else {
			records = append(records, record)
		}
	}
	for i, entry := range entries {
		if reason, fails := reasons[i]; fails {
			r.Failing.Add(reason)
		} else {
			settled = append(settled, entry)
		}
	}
	return records, settled
}

// refusal says why the source's topic would not take a record, if it would not.
func (s *Source) refusal(producer *logclient.Producer, record *kgo.Record, size int) string {
	switch {
	case size > producer.MaxRecordBytes:
		return fmt.Sprintf("with its key and headers it is %d bytes, and topic %s takes %d", size, s.cfg.Topic, producer.MaxRecordBytes)
	case producer.Compacted && record.Key == nil:
		return fmt.Sprintf("it has no key, and topic %s is compacted", s.cfg.Topic)
	}
	return ""
}

// commit may fail having committed. The next retry finds out from the receipts.
func (r *resender) commit(ctx context.Context, records []*kgo.Record) error {
	err := r.producer.BeginTransaction()
	if err == nil {
		err = r.producer.ProduceSync(ctx, records...).FirstErr()
	}
	if err == nil {
		err = r.producer.EndTransaction(ctx, kgo.TryCommit)
	}
	if err == nil {
		return nil
	}
	r.producer.Abort(ctx)
	if errors.Is(err, kerr.ProducerFenced) || errors.Is(err, kerr.InvalidProducerEpoch) || errors.Is(err, kerr.InvalidTxnState) {
		err = fmt.Errorf("the transaction timed out, or another retry has taken over: %w", err)
	}
	return fmt.Errorf("write to topic %s: %w", r.cfg.Topic, err)
}
