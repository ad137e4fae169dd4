package connect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"time"

	"github.com/logchute/logchute/connect/internal/dead"
	"github.com/logchute/logchute/connect/internal/member"
	"github.com/logchute/logchute/connect/internal/retry"
	"github.com/logchute/logchute/connect/internal/sink"
	"github.com/logchute/logchute/connect/spec"
	"github.com/logchute/logchute/internal/logclient"
	"github.com/logchute/logchute/internal/table"
	"github.com/logchute/logchute/plugins/sdk"
)

// ReplayConfig says which records to land again.
type ReplayConfig struct {
	Pipeline *spec.Pipeline
	// Sink names one of the pipeline's sinks.
	Sink string
	// Brokers are the addresses of one or more brokers of the cluster.
	Brokers []string
	// Access is how to get into the cluster.
	Access Access
	// From is where the range starts. Earliest, and a time that is not after the
	// log's first record, mean the table's own start, so that a replay which
	// reaches past retention is refused and not cut short.
	From Point
	// To is where it ends, exclusive. Nil means the table's end, and is all that a
	// sink without a table takes.
	To *Point
	// AllowFewer goes on when the log has fewer records than first landed, as
	// after compaction. Restore goes on when files to replace are missing.
	AllowFewer, Restore bool
	// Memory is the budget of the whole process in bytes. Zero means 1 GiB. Past
	// its share, the replay spills to a folder of its own in [os.TempDir].
	Memory int64
	// RetryFor is how long the store may keep failing once the plan is made. With
	// zero, its first failure ends the replay.
	RetryFor time.Duration
	// Confirm, if set, sees the plan before anything is written, and returns
	// whether to carry it out. Its error is returned as it is.
	Confirm func(ReplayPlan) (bool, error)
	// Progress, if set, is told after each batch how many of the plan's offsets
	// have been read.
	Progress func(read, total int64)
	// Logger may be nil.
	Logger *slog.Logger
}

// ReplayResult is what a replay did.
type ReplayResult struct {
	Plan ReplayPlan `json:"plan"`
	// Replaced is false, and the counts are zero, if the plan had no commits or
	// was not confirmed.
	Replaced bool `json:"replaced"`
	// Moved is set in its place if a sink without a table was moved back.
	Moved bool `json:"moved,omitempty"`
	// The counts are as in [SinkStatus].
	Read       int64  `json:"read"`
	Landed     int64  `json:"landed"`
	Rescued    int64  `json:"rescued"`
	Filtered   int64  `json:"filtered"`
	Dead       int64  `json:"dead"`
	Tombstones int64  `json:"tombstones"`
	Files      int64  `json:"files"`
	DeadTopic  string `json:"dead_topic"`
}

// ErrOutcomeUnknown is wrapped by the error of a [Replay] or a [RetryDead] that failed
// while it committed. Once the sink has next started, or another replay has run, the
// table holds either all the old rows or all the new.
var ErrOutcomeUnknown = errors.New("the replay may or may not have been committed")

// Replay replaces the commits of a sink's table that overlap a range with what
// the pipeline now makes of the same records. It may run beside the sink. After
// an error the table is unchanged, unless the error wraps [ErrOutcomeUnknown].
// The end of ctx stops it at once, except that a commit under way gets a minute.
//
// A sink that keeps no table must be stopped. It is moved back to the start of
// the range, and lands the records when it next runs: see [ReplayMethod].
func Replay(ctx context.Context, cfg ReplayConfig) (result ReplayResult, err error) {
	declared, err := findSink(cfg.Pipeline, cfg.Sink)
	_, keepsTable := declared.Connector.(table.Sink)
	if err == nil && !keepsTable && cfg.To != nil {
		err = fmt.Errorf("sink %s is of type %s, which replays from a point to the end; leave out --to", declared.Name, declared.Type)
	}
	budget := budget{total: cmp.Or(cfg.Memory, defaultMemory), tasks: 1}
	if err == nil && len(cfg.Brokers) == 0 {
		err = errors.New("no broker address is given")
	}
	if err = cmp.Or(err, budget.check()); err != nil {
		return result, fmt.Errorf("%w: %w", ErrConfig, err)
	}
	client, err := logclient.Dial(ctx, cfg.Brokers, cfg.Access)
	if err != nil {
		return result, err
	}
	defer client.Close()
	r, err := newReplayer(cfg, declared, client, budget)
	if err != nil {
		return result, err
	}
	defer os.RemoveAll(r.sink.SpillDir)
	if !keepsTable {
		return r.moveBack(ctx)
	}
	return r.run(ctx)
}

func findSink(pipeline *spec.Pipeline, name string) (spec.Sink, error) {
	if pipeline == nil {
		return spec.Sink{}, errors.New("no pipeline is given")
	}
	for _, declared := range pipeline.Sinks {
		if declared.Name == name {
			return declared, nil
		}
	}
	return spec.Sink{}, fmt.Errorf("pipeline %s has no sink %q", pipeline.Name, name)
}

// findTable returns a pipeline's sink by name, and its connector as a table.
func findTable(pipeline *spec.Pipeline, name string) (spec.Sink, table.Sink, error) {
	declared, err := findSink(pipeline, name)
	connector, ok := declared.Connector.(table.Sink)
	if err == nil && !ok {
		err = fmt.Errorf("sink %s is of type %s, which keeps no table", name, declared.Type)
	}
	return declared, connector, err
}

// replayer is one call of [Replay], or of [RetryDead] on a table.
type replayer struct {
	cfg ReplayConfig
	// table is nil if the sink keeps none.
	table table.Sink
	sink  sink.Config
}

// newReplayer makes a folder to spill to, which the caller removes.
func newReplayer(cfg ReplayConfig, declared spec.Sink, client *logclient.Client, budget budget) (replayer, error) {
	spillDir, err := os.MkdirTemp("", "logchute-replay-")
	if err != nil {
		return replayer{}, fmt.Errorf("make a folder to spill to: %w; set TMPDIR to one that can be written", err)
	}
	group := member.Group{Client: client, Name: cfg.Pipeline.Name + "." + declared.Name}
	connector, _ := declared.Connector.(table.Sink)
	return replayer{cfg: cfg, table: connector, sink: sink.Config{
		Sink: declared, Group: group, SpillDir: spillDir, WriterBytes: budget.writerBytes(), FetchBytes: budget.fetchBytes(),
		RetryFor: cfg.RetryFor, Log: cmp.Or(cfg.Logger, slog.New(slog.DiscardHandler)).With("sink", group.Name),
	}}, nil
}

func (r replayer) close(replay table.Replay) {
	if err := replay.Close(); err != nil {
		r.sink.Log.Warn("could not remove what was staged; readers do not see it", "cause", err)
	}
}

func (r replayer) run(ctx context.Context) (ReplayResult, error) {
	request, err := r.request(ctx)
	if err != nil {
		return ReplayResult{}, r.blame(err)
	}
	replay, err := r.table.PlanReplay(ctx, request)
	if err != nil {
		return ReplayResult{}, r.blame(err)
	}
	defer r.close(replay)

	result := ReplayResult{Plan: r.describe(request, replay.Plan()), DeadTopic: dead.Topic(r.sink.Group.Name)}
	if r.cfg.Confirm != nil {
		if confirmed, err := r.cfg.Confirm(result.Plan); err != nil || !confirmed {
			return result, err
		}
	}
	if result.Plan.Commits == 0 {
		return result, nil
	}
	stats, err := r.stage(ctx, replay, result.Plan)
	if err != nil {
		return result, r.blame(err)
	}
	committed, err := r.commit(ctx, replay)
	if err != nil {
		return result, r.blame(err)
	}
	result.Replaced = true
	result.Read, result.Filtered, result.Dead = stats.Read, stats.Filtered, stats.Dead
	result.Landed, result.Rescued, result.Tombstones, result.Files = committed.Landed, committed.Rescued, committed.Tombstones, committed.Files
	return result, nil
}

func (r replayer) stage(ctx context.Context, replay table.Replay, plan ReplayPlan) (sink.Stats, error) {
	var total int64
	for _, span := range plan.Ranges {
		total += int64(span.To - span.From)
	}
	return sink.Restage(ctx, r.sink, replay, sink.FromLog(r.sink), func(read int64) {
		if r.cfg.Progress != nil {
			r.cfg.Progress(read, total)
		}
	})
}

// commit lets a commit that has begun outlive ctx, since cutting it short
// would turn a known outcome into an unknown one.
func (r replayer) commit(ctx context.Context, replay table.Replay) (committed sdk.CommitResult, err error) {
	if err := ctx.Err(); err != nil {
		return sdk.CommitResult{}, err
	}
	grace, cancel := retry.Grace(ctx)
	defer cancel()
	err = sink.OutlastStore(ctx, r.sink, func() (err error) {
		committed, err = replay.Commit(grace)
		return err
	})
	if err != nil && !errors.Is(err, sdk.ErrConflict) && !errors.Is(err, table.ErrUnchanged) {
		err = fmt.Errorf("%w: %w", ErrOutcomeUnknown, err)
	}
	return committed, err
}

func (r replayer) blame(err error) error { return fmt.Errorf("sink %s: %w", r.sink.Group.Name, err) }
