package source

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/logchute/logchute/connect/internal/dead"
	"github.com/logchute/logchute/connect/internal/transform"
	"github.com/logchute/logchute/internal/logclient"
	"github.com/logchute/logchute/plugins/sdk"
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
	survey          *dead.Survey
	writer          *logclient.Writer
	topic, receipts *logclient.Outlet
	runner          *transform.Runner
	result          transform.Result
	Resent
}

// Resend puts a source's dead letters through its transforms and into its topic,
// and settles each in the transaction that holds its record. With dryRun it only
// counts. After an error the counts are of what is known to be committed.
func Resend(ctx context.Context, cfg Config, survey *dead.Survey, dryRun bool) (Resent, error) {
	r := resender{Source: &Source{cfg: cfg, client: cfg.Group.Client}, survey: survey, runner: transform.Chain(cfg.Transforms).NewRunner()}
	var err error
	if dryRun {
		r.writer, err = r.client.Writer(ctx)
	} else {
		err = r.fence(ctx)
	}
	if err != nil {
		return Resent{}, err
	}
	defer r.writer.Close()
	if r.topic, err = r.writer.Outlet(ctx, cfg.Topic); err != nil {
		return Resent{}, err
	}
	if err := survey.ReadReceipts(ctx); err != nil {
		return Resent{}, err
	}
	err = survey.Read(ctx, survey.In(dead.Dead), func(entries []dead.Entry, letters []dead.Letter) error {
		records, settled := r.mend(entries, letters)
		if !dryRun && len(settled) > 0 {
			if err := r.commit(ctx, records, survey.Receipts(settled)); err != nil {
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
	r.writer, err = r.client.Transactor(ctx, r.cfg.Group.Name+".retry", transactionTimeout)
	if errors.Is(err, logclient.ErrNoTransactions) {
		return fmt.Errorf("%w, and without one a crash could send a letter twice; allow them there", err)
	} else if err != nil {
		return err
	}
	if r.receipts, err = r.writer.Outlet(ctx, receipts); err != nil {
		r.writer.Close()
	}
	return err
}

// mend returns the records that some letters now give, and the letters that do
// not die again.
func (r *resender) mend(entries []dead.Entry, letters []dead.Letter) (records []sdk.Record, settled []dead.Entry) {
	r.runner.Apply(dead.Records(letters), &r.result)
	rejected := slices.Clone(r.result.Failed)
	for i, record := range r.result.Records {
		if refusal := r.refusal(r.topic, &record, r.prepare(&record)); refusal != "" {
			rejected = append(rejected, sdk.Rejection{Index: r.result.Origin(i), Reason: refusal})
		} else {
			records = append(records, record)
		}
	}
	return records, r.Failing.Sift(entries, rejected)
}

// refusal says why the source's topic would not take a record, if it would not.
func (s *Source) refusal(topic *logclient.Outlet, record *sdk.Record, size int) string {
	switch {
	case size > topic.MaxRecordBytes:
		return fmt.Sprintf("with its key and headers it is %d bytes, and topic %s takes %d", size, s.cfg.Topic, topic.MaxRecordBytes)
	case topic.Compacted && record.Key == nil:
		return fmt.Sprintf("it has no key, and topic %s is compacted", s.cfg.Topic)
	}
	return ""
}

// commit may fail having committed. The next retry finds out from the receipts.
func (r *resender) commit(ctx context.Context, records, receipts []sdk.Record) error {
	err := errors.Join(r.topic.Add(ctx, records), r.receipts.Add(ctx, receipts))
	if err == nil {
		err = r.writer.Commit(ctx)
	}
	if err == nil {
		return nil
	}
	r.writer.Abort(ctx)
	if errors.Is(err, kerr.ProducerFenced) || errors.Is(err, kerr.InvalidProducerEpoch) || errors.Is(err, kerr.InvalidTxnState) {
		err = fmt.Errorf("the transaction timed out, or another retry has taken over: %w", err)
	}
	return fmt.Errorf("write to topic %s: %w", r.cfg.Topic, err)
}
