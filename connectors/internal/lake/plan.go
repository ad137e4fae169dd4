package lake

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/logchute/logchute/connectors/internal/column"
	"github.com/logchute/logchute/connectors/internal/lake/ledger"
	"github.com/logchute/logchute/internal/table"
	"github.com/logchute/logchute/plugins/sdk"
)

// PlanReplay implements [table.Sink].
func (s *Sink) PlanReplay(ctx context.Context, request table.ReplayRequest) (table.Replay, error) {
	return s.plan(ctx, request, (*replay).chooseRange)
}

// plan returns a replay of the commits that choose adds to it.
func (s *Sink) plan(ctx context.Context, request table.ReplayRequest, choose func(*replay) error) (table.Replay, error) {
	connection, err := s.table.Inspect(ctx)
	if err != nil {
		return nil, s.blame(err)
	}
	r := &replay{sink: s, request: request, store: connection}
	if err := r.makePlan(ctx, choose); err != nil {
		return nil, s.blame(errors.Join(err, connection.Close()))
	}
	return r, nil
}

func (r *replay) makePlan(ctx context.Context, choose func(*replay) error) (err error) {
	if r.catalogue, err = ledger.Read(ctx, r.store); err != nil {
		return err
	}
	survey, err := r.catalogue.Survey(ctx)
	if err != nil {
		return err
	}
	r.plannedAt, r.slot, r.plan.Unfinished = r.catalogue.Head(), r.catalogue.NewReplay(), r.catalogue.Unfinished()
	if err := r.catalogue.CheckSink(ledger.Owner{Cluster: r.request.ClusterID, Group: r.request.Group}, r.sink.layout()); err != nil {
		return err
	}
	if err := choose(r); err != nil {
		return err
	}
	r.plan.Missing, err = r.checkFiles(survey)
	return err
}

// chooseRange takes the commits that overlap the request.
func (r *replay) chooseRange() error {
	log, err := r.readBounds()
	if err != nil {
		return err
	}
	for p, at := range positions(r.catalogue.Summary().Positions) {
		if _, asked := r.request.From[p]; asked && at.TopicID != log.earliest[p].TopicID {
			return log.holds(ledger.Range{Partition: ledger.Partition(p), From: ledger.Position(at)})
		}
	}
	for _, commit := range r.catalogue.Commits {
		if slices.ContainsFunc(commit.Ranges, func(span ledger.Range) bool { return r.asksFor(span, commit.Time, log) }) {
			r.commits, r.plan.Steps = append(r.commits, commit), append(r.plan.Steps, stepOf(commit))
		}
	}
	if err := r.checkLog(log); err != nil {
		return err
	}
	return r.planTypes()
}

// asksFor reports whether a range overlaps the request, whose offsets are those
// of the topic as it is now.
func (r *replay) asksFor(span ledger.Range, committed time.Time, log bounds) bool {
	p := sdk.Partition(span.Partition)
	if committed.Before(r.request.Since) && span.From.Offset < log.earliest[p].Offset {
		return false
	}
	from, asked := r.request.From[p]
	to, bounded := r.request.To[p]
	return asked && span.Gap == "" && span.From.TopicID == log.earliest[p].TopicID &&
		span.To.Offset > from && (!bounded || span.From.Offset < to && from < to)
}

// planned reports whether a commit's files are to be replaced.
func (r *replay) planned(n ledger.Number) bool {
	i, found := slices.BinarySearchFunc(r.commits, n, func(c ledger.Landed, n ledger.Number) int { return int(c.Number - n) })
	return found && r.plan.Steps[i].Letters == nil
}

// bounds is what the log holds.
type bounds struct {
	earliest, latest map[sdk.Partition]sdk.Position
}

func (r *replay) readBounds() (log bounds, err error) {
	log.earliest, log.latest, err = r.request.Bounds()
	return log, err
}

// holds says why a range cannot be read again.
func (log bounds) holds(span ledger.Range) error {
	p := sdk.Partition(span.Partition)
	switch start, known := log.earliest[p]; {
	case span.Gap != "":
		return nil
	case !known:
		return fmt.Errorf("a commit in the range also holds %s, which the sink no longer reads", p)
	case span.From.TopicID != start.TopicID:
		return fmt.Errorf("%s was deleted and made again since it landed, so the log no longer has the table's records", p)
	case span.From.Offset < start.Offset:
		return fmt.Errorf("%s now starts at offset %d, but a commit in the range starts at %d: retention has removed records that only the table still has",
			p, start.Offset, span.From.Offset)
	case span.To.Offset > log.latest[p].Offset:
		return fmt.Errorf("%s ends at offset %d, but a commit in the range ends at %d: the log was truncated", p, log.latest[p].Offset, span.To.Offset)
	}
	return nil
}

// truncation is a gap that took a partition back.
type truncation struct {
	after ledger.Number
	to    sdk.Offset
}

func (r *replay) truncations() map[ledger.Partition][]truncation {
	cuts := map[ledger.Partition][]truncation{}
	for _, commit := range r.catalogue.Commits {
		for _, span := range commit.Ranges {
			if span.To.Offset < span.From.Offset {
				cuts[span.Partition] = append(cuts[span.Partition], truncation{commit.Number, span.To.Offset})
			}
		}
	}
	return cuts
}

// checkLog refuses a plan that the log cannot serve, and names the part that it can.
func (r *replay) checkLog(log bounds) error {
	var refusal error
	servable, cuts := 0, r.truncations()
	for i, commit := range r.commits {
		for _, span := range commit.Ranges {
			err := log.holds(span)
			for _, cut := range cuts[span.Partition] {
				if err == nil && span.Gap == "" && cut.after > commit.Number && cut.to < span.To.Offset {
					err = fmt.Errorf("%s was truncated to offset %d after offsets up to %d had landed, so the log no longer has their records",
						span.Partition, cut.to, span.To.Offset-1)
				}
			}
			if err != nil {
				refusal, servable = err, i+1
			}
		}
	}
	if refusal == nil || servable == len(r.commits) {
		return refusal
	}
	return fmt.Errorf("%w; the log can serve --from %s", refusal, firstOffsets(r.commits[servable:]))
}

// firstOffsets returns the point at which some commits start.
func firstOffsets(commits []ledger.Landed) string {
	first := map[sdk.Partition]sdk.Offset{}
	for _, commit := range slices.Backward(commits) {
		for _, span := range readable(commit.Ranges) {
			first[span.Partition] = span.From.Offset
		}
	}
	var point []string
	for _, p := range slices.SortedFunc(maps.Keys(first), sdk.Partition.Compare) {
		point = append(point, fmt.Sprintf("%s:%d:%d", p.Topic, p.Index, first[p]))
	}
	return strings.Join(point, ",")
}

// planTypes finds the declarations that contradict the table. They may stand
// only if no file with the old type is left.
func (r *replay) planTypes() error {
	converter, err := column.NewConverter(r.sink.columns)
	if err != nil {
		return err
	}
	declared := converter.Declared()
	conflicts := r.catalogue.Summary().Schema.Overrides(declared)
	if len(conflicts) == 0 || len(r.commits) == 0 {
		return nil
	}
	var needed []ledger.Landed
	for _, commit := range r.catalogue.Commits {
		if len(commit.Files) > 0 && len(commit.Schema.Overrides(declared)) > 0 {
			needed = append(needed, commit)
		}
	}
	if slices.ContainsFunc(needed, func(commit ledger.Landed) bool { return !r.planned(commit.Number) }) {
		return fmt.Errorf("%w, and a replay that changes that must cover every file with the column: use --from %s, and no --to", conflicts[0], firstOffsets(needed))
	}
	r.retype = declared
	for _, conflict := range conflicts {
		r.plan.Retyped = append(r.plan.Retyped, table.Retyped{Column: conflict.Column, From: conflict.Have.Type.String(), To: conflict.Want.Type.String()})
	}
	return nil
}

// checkFiles returns the planned files that are missing. Their rows may be in
// the table still, merged into other files, so it takes Restore to go on.
func (r *replay) checkFiles(survey ledger.Survey) (missing []string, err error) {
	// One replay must restore all the commits that hold up the table.
	var stuck []ledger.Landed
	var outside string
	for _, commit := range r.catalogue.Commits {
		for _, file := range commit.Files {
			unpublished, lost := survey.Missing[file.Path]
			if unpublished {
				stuck = append(stuck, commit)
			}
			switch {
			case lost && (r.planned(commit.Number) || r.dropped(commit.Number)):
				missing = append(missing, file.Path)
			case unpublished:
				outside = file.Path
			}
		}
	}
	if outside != "" {
		return nil, fmt.Errorf("%s was lost before it was published, which holds up the table; first replay --from %s with --restore", outside, firstOffsets(stuck))
	}
	if len(missing) > 0 && !r.request.Restore {
		return nil, fmt.Errorf("%d of the files to replace are missing, such as %s; if their rows were merged into other files, a replay would double them. "+
			"If they are lost, add --restore", len(missing), missing[0])
	}
	return missing, nil
}

// dropped reports whether a commit is newer than a plan that changes a type.
func (r *replay) dropped(n ledger.Number) bool { return r.retype != nil && n > r.plannedAt }
