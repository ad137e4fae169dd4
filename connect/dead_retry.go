package connect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/logchute/logchute/connect/internal/dead"
	"github.com/logchute/logchute/connect/internal/sink"
	"github.com/logchute/logchute/connect/internal/source"
	"github.com/logchute/logchute/connect/internal/transform"
	"github.com/logchute/logchute/connect/spec"
	"github.com/logchute/logchute/internal/table"
	"github.com/logchute/logchute/plugins/sdk"
)

// RetryConfig says whose dead letters to send through again.
type RetryConfig struct {
	Pipeline *spec.Pipeline
	// Connector names one of the pipeline's sources or sinks.
	Connector string
	// Brokers are the addresses of one or more brokers of the cluster.
	Brokers []string
	// Access is how to get into the cluster.
	Access Access
	// DryRun counts what would go through, and writes nothing.
	DryRun bool
	// Memory, RetryFor and Logger are as in [ReplayConfig].
	Memory   int64
	RetryFor time.Duration
	Logger   *slog.Logger
}

// RetryResult is what became of a connector's outstanding letters, or with DryRun
// what would.
type RetryResult struct {
	// Connector is <pipeline>.<connector>, and Kind is source or sink.
	Connector string `json:"connector"`
	Kind      string `json:"kind"`
	// Written counts the records that went to a source's topic or a sink's table, and
	// Filtered those that a transform took out. The letters of both are now settled.
	Written  int64 `json:"written"`
	Filtered int64 `json:"filtered"`
	// Failing counts the letters that died again, and Reasons says why. They stay dead.
	Failing int64        `json:"failing"`
	Reasons []DeadReason `json:"reasons"`
	// Left counts the letters that were not tried, by their state in [DeadLetter].
	Left map[string]int64 `json:"left"`
	// ReplayFrom is the point from which a [Replay] covers those of them that are dead
	// or unsure, as far as the log still has their records.
	ReplayFrom string `json:"replay_from,omitempty"`
}

// RetryDead sends a connector's dead letters through the pipeline as it is now: a
// source's into its topic, and a sink's into its table. It may run beside the
// connector, and needs only the letters, not the log's records. No letter goes
// through twice, so after any error it is safe to call again.
//
// A sink that keeps no table could not promise that. Its letters are all Left.
func RetryDead(ctx context.Context, cfg RetryConfig) (RetryResult, error) {
	budget := budget{total: cmp.Or(cfg.Memory, defaultMemory), tasks: 1}
	if err := budget.check(); err != nil {
		return RetryResult{}, fmt.Errorf("%w: %w", ErrConfig, err)
	}
	owner, err := dialOwner(ctx, cfg.Pipeline, cfg.Connector, cfg.Brokers, cfg.Access)
	if err != nil {
		return RetryResult{}, err
	}
	defer owner.group.Client.Close()
	r := retrier{owner: owner, cfg: cfg, budget: budget, survey: new(dead.Survey)}
	r.result = RetryResult{Connector: owner.group.Name, Kind: owner.kind(), Left: map[string]int64{}}
	err = r.run(ctx)
	r.result.Reasons = deadReasons(&r.failing)
	for _, reason := range r.result.Reasons {
		r.result.Failing += reason.Letters
	}
	return r.result, owner.blame(err)
}

// retrier is one call of [RetryDead].
type retrier struct {
	owner
	cfg     RetryConfig
	budget  budget
	survey  *dead.Survey
	failing dead.Tally
	result  RetryResult
}

func (r *retrier) run(ctx context.Context) error {
	some, err := dead.Any(ctx, r.group.Client, r.group.Name)
	if err != nil || !some {
		return err
	}
	left := []dead.State{dead.Unsure, dead.Uncommitted, dead.Unparsed, dead.Foreign}
	switch {
	case r.source != nil:
		err = r.resend(ctx)
	case r.table != nil:
		err = r.land(ctx)
	default:
		r.survey, err = r.owner.survey(ctx)
		left = append(left, dead.Dead)
	}
	if err != nil {
		return err
	}
	return r.leave(ctx, r.survey.In(left...))
}

func (r *retrier) resend(ctx context.Context) (err error) {
	if r.survey, err = r.take(ctx); err != nil || len(r.survey.In(dead.Dead)) == 0 {
		return err
	}
	resent, err := source.Resend(ctx, source.Config{Source: *r.source, Group: r.group}, r.survey, r.cfg.DryRun)
	r.result.Written, r.result.Filtered, r.failing = resent.Written, resent.Filtered, resent.Failing
	return err
}

// land is a replay that reads letters in place of the log, and replaces nothing.
func (r *retrier) land(ctx context.Context) error {
	replayer, err := newReplayer(ReplayConfig{Pipeline: r.cfg.Pipeline, RetryFor: r.cfg.RetryFor, Logger: r.cfg.Logger}, *r.sink, r.group.Client, r.budget)
	if err != nil {
		return err
	}
	cfg := replayer.sink
	defer os.RemoveAll(cfg.SpillDir)
	log, err := r.group.Client.Snapshot(ctx, dead.Topic(r.group.Name))
	if err != nil {
		return err
	}
	var foreseen RetryResult
	replay, err := r.table.PlanRetry(ctx, table.RetryRequest{
		ReplayRequest: table.ReplayRequest{ClusterID: log.ClusterID, Group: r.group.Name, Memory: cfg.WriterBytes, SpillDir: cfg.SpillDir, Log: cfg.Log},
		Choose:        func(judge table.Judge) (table.Letters, error) { return r.try(ctx, judge, &foreseen) },
	})
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%w; run the pipeline, which reads the letters' records again", err)
	} else if err != nil {
		return err
	}
	defer replayer.close(replay)
	if plan := replay.Plan(); r.cfg.DryRun || len(plan.Steps) == 0 && !plan.Unfinished {
		r.result.Written, r.result.Filtered = foreseen.Written, foreseen.Filtered
		return nil
	}
	stats, err := sink.Restage(ctx, cfg, replay, r.survey.ReadStep, func(int64) {})
	if err == nil {
		_, err = replayer.commit(ctx, replay)
	}
	if err != nil {
		return err
	}
	r.result.Written, r.result.Filtered = stats.Read-stats.Filtered-stats.Dead, stats.Filtered
	for range stats.Dead { // Only an expression that reads the clock can do that.
		r.failing.Add("it passed when it was tried, and failed when it was written")
	}
	return nil
}

// try returns the dead letters of a table that would not die again, and counts them.
func (r *retrier) try(ctx context.Context, judge table.Judge, counts *RetryResult) (_ table.Letters, err error) {
	if r.survey, err = r.takeJudged(ctx, judge); err != nil {
		return nil, err
	}
	var mended []dead.Entry
	var result transform.Result
	runner := transform.Chain(r.sink.Transforms).NewRunner()
	err = r.survey.Read(ctx, r.survey.In(dead.Dead), func(entries []dead.Entry, letters []dead.Letter) error {
		runner.Apply(dead.Records(letters), &result)
		rejected := r.table.Reject(result.Records)
		for i := range rejected {
			rejected[i].Index = result.Origin(rejected[i].Index)
		}
		mended = append(mended, r.failing.Sift(entries, slices.Concat(result.Failed, rejected))...)
		counts.Written, counts.Filtered = counts.Written+int64(len(result.Records)-len(rejected)), counts.Filtered+result.Filtered
		return nil
	})
	return r.survey.Letters(mended), err
}

// leave counts the letters that were not tried, and finds the replay that would.
func (r *retrier) leave(ctx context.Context, entries []dead.Entry) error {
	for _, e := range entries {
		r.result.Left[e.State.String()]++
	}
	entries = slices.DeleteFunc(entries, func(e dead.Entry) bool { return e.State != dead.Dead && e.State != dead.Unsure })
	if len(entries) == 0 {
		return nil
	}
	log, err := r.topics(ctx)
	first := map[sdk.Partition]sdk.Offset{}
	for _, e := range entries {
		origin := r.survey.Origin(e)
		if offset, known := first[origin.Partition]; holds(log, origin, e) && (!known || e.Offset < offset) {
			first[origin.Partition] = e.Offset
		}
	}
	var point []string
	for _, p := range slices.SortedFunc(maps.Keys(first), sdk.Partition.Compare) {
		point = append(point, fmt.Sprintf("%s:%d:%d", p.Topic, p.Index, first[p]))
	}
	r.result.ReplayFrom = strings.Join(point, ",")
	return err
}
