package connect

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/logchute/logchute/connect/internal/sink"
	"github.com/logchute/logchute/connect/spec"
	"github.com/logchute/logchute/internal/logclient"
	"github.com/logchute/logchute/internal/table"
	"github.com/logchute/logchute/plugins/sdk"
)

// VerifyConfig says which table to check.
type VerifyConfig struct {
	Pipeline *spec.Pipeline
	// Sink names one of the pipeline's sinks, which must keep a table.
	Sink string
	// Brokers are the addresses of one or more brokers of the cluster. The files
	// are checked without them too.
	Brokers []string
	// Access is how to get into the cluster.
	Access Access
}

// VerifyResult is what checking a table found. The table is sound if there are
// no Problems.
type VerifyResult struct {
	// Sink is <pipeline>.<connector>.
	Sink     string `json:"sink"`
	Location string `json:"location"`
	// Partitions, in order, say which offsets have landed exactly once, but for
	// those that `on_gap: skip` has Skipped.
	Partitions []Coverage `json:"partitions"`
	Skipped    []Skipped  `json:"skipped"`
	Commits    int64      `json:"commits"`
	Files      int64      `json:"files"`
	Rows       int64      `json:"rows"`
	Bytes      int64      `json:"bytes"`
	// These count as in [SinkStatus], over the table's whole life.
	Filtered   int64 `json:"filtered"`
	Dead       int64 `json:"dead"`
	Tombstones int64 `json:"tombstones"`
	Late       int64 `json:"late"`
	// Unpublished counts the files that are committed and safely staged. The sink
	// publishes them, at the latest when it next starts.
	Unpublished int64 `json:"unpublished"`
	// LagUnknown says why the table could not be compared with the log.
	LagUnknown string `json:"lag_unknown,omitempty"`
	// Notes say what would stop the sink from going on with this table.
	Notes []string `json:"notes"`
	// Problems are in order of path.
	Problems []Problem `json:"problems"`
}

// Coverage is the part of a partition that a table holds.
type Coverage struct {
	Range
	// Lag counts the offsets in the log that have yet to land. It is nil when that
	// is unknown.
	Lag *int64 `json:"lag"`
}

// Skipped is a gap that a sink was told to pass over. If the log was truncated or
// its topic made again, To may be below From.
type Skipped struct {
	Range
	Reason string `json:"reason"`
}

// Problem is a file that is not as the table's ledger says.
type Problem struct {
	// Path is relative to the table.
	Path string `json:"path"`
	// Cause is a phrase such as "is missing".
	Cause string `json:"cause"`
	// Ranges are the offsets whose replay repairs the file. A stray file has none.
	Ranges []Range `json:"ranges"`
	// Unfinished marks a replaced file that the sink deletes when it next runs.
	Unfinished bool `json:"unfinished,omitempty"`
}

// Verify checks a sink's table against its ledger and compares it with the log.
// It changes nothing, and may run beside the sink. A ledger whose ranges leave a
// hole or overlap gives an error, and so does a table that does not exist yet,
// which wraps [io/fs.ErrNotExist].
func Verify(ctx context.Context, cfg VerifyConfig) (VerifyResult, error) {
	declared, connector, err := findTable(cfg.Pipeline, cfg.Sink)
	if err != nil {
		return VerifyResult{}, fmt.Errorf("%w: %w", ErrConfig, err)
	}
	group := cfg.Pipeline.Name + "." + declared.Name
	report, err := connector.Verify(ctx)
	if err != nil {
		return VerifyResult{}, fmt.Errorf("sink %s: %w", group, err)
	}
	result := newVerifyResult(report)
	result.Sink, result.Location = group, connector.Location()
	if report.Group != group {
		result.Notes = append(result.Notes, fmt.Sprintf("the table belongs to sink %s, and this one may write to it only with adopt: true", report.Group))
	}
	// The log is asked second, so that it cannot seem to end before the table.
	if err := result.compare(ctx, cfg, declared.Topics, report); err != nil {
		result.LagUnknown = err.Error()
	}
	return result, ctx.Err()
}

func newVerifyResult(report table.Report) VerifyResult {
	result := VerifyResult{
		Partitions: []Coverage{}, Skipped: []Skipped{}, Notes: []string{}, Problems: []Problem{},
		Commits: report.Commits, Files: report.Files, Rows: report.Rows, Bytes: report.Bytes,
		Filtered: report.Filtered, Dead: report.Dead, Tombstones: report.Tombstones, Late: report.Late, Unpublished: report.Unpublished,
	}
	for _, partition := range slices.SortedFunc(maps.Keys(report.End), sdk.Partition.Compare) {
		result.Partitions = append(result.Partitions, Coverage{Range: newRange(partition, report.Start[partition].Offset, report.End[partition].Offset)})
	}
	for _, gap := range report.Gaps {
		result.Skipped = append(result.Skipped, Skipped{newRange(gap.Partition, gap.From.Offset, gap.To.Offset), gap.Reason})
	}
	for _, found := range report.Problems {
		problem := Problem{Path: found.Path, Cause: found.Cause, Ranges: []Range{}, Unfinished: found.Unfinished}
		for _, r := range found.Ranges {
			problem.Ranges = append(problem.Ranges, newRange(r.Partition, r.From.Offset, r.To.Offset))
		}
		result.Problems = append(result.Problems, problem)
	}
	return result
}

// compare fills in the lag, and adds the partitions that the table has yet to
// hear of.
func (v *VerifyResult) compare(ctx context.Context, cfg VerifyConfig, topics []string, report table.Report) error {
	if len(cfg.Brokers) == 0 {
		return errors.New("no broker address is given")
	}
	client, err := logclient.Dial(ctx, cfg.Brokers, cfg.Access)
	if err != nil {
		return err
	}
	defer client.Close()
	log, err := client.Snapshot(ctx, topics...)
	if err != nil {
		return err
	}
	if log.ClusterID != report.ClusterID {
		return fmt.Errorf("the table belongs to cluster %s, and this log is cluster %s", report.ClusterID, log.ClusterID)
	}

	starts, ends := log.Earliest(), log.Earliest()
	maps.Copy(starts, report.Start)
	maps.Copy(ends, report.End)
	var partitions []Coverage
	for _, partition := range slices.SortedFunc(maps.Keys(ends), sdk.Partition.Compare) {
		covered := Coverage{Range: newRange(partition, starts[partition].Offset, ends[partition].Offset)}
		if bounds, read := log.Partitions[partition]; read {
			lag, gap, err := sink.Lag(ctx, client, partition, ends[partition], bounds)
			if err != nil {
				return err
			}
			if covered.Lag = &lag; gap != "" {
				v.Notes = append(v.Notes, gap)
			}
		}
		partitions = append(partitions, covered)
	}
	v.Partitions = partitions
	return nil
}
