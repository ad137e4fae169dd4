package lake

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"

	"github.com/logchute/logchute/connectors/internal/lake/ledger"
	"github.com/logchute/logchute/connectors/internal/lake/store"
	"github.com/logchute/logchute/connectors/internal/parquetfile"
	"github.com/logchute/logchute/internal/table"
	"github.com/logchute/logchute/plugins/sdk"
)

// Verify implements [table.Sink].
func (s *Sink) Verify(ctx context.Context) (table.Report, error) {
	connection, err := s.table.Inspect(ctx)
	if err != nil {
		return table.Report{}, s.blame(err)
	}
	report, err := verify(ctx, connection)
	return report, s.blame(errors.Join(err, connection.Close()))
}

func verify(ctx context.Context, s store.Store) (table.Report, error) {
	catalogue, err := ledger.Read(ctx, s)
	if err != nil {
		return table.Report{}, err
	}
	survey, err := catalogue.Survey(ctx)
	if err != nil {
		return table.Report{}, err
	}
	report := tally(catalogue)
	report.Unpublished = survey.Unpublished
	for _, commit := range catalogue.Commits {
		for _, file := range commit.Files {
			cause, err := examine(ctx, s, file, survey)
			if err != nil {
				return table.Report{}, fmt.Errorf("read %s: %w", file.Path, err)
			} else if cause != "" {
				report.Problems = append(report.Problems, table.Problem{Path: file.Path, Cause: cause, Ranges: readable(commit.Ranges)})
			}
		}
	}

	// A replay may have deleted a file since the survey, and rightly.
	if err := catalogue.Refresh(ctx); err != nil {
		return table.Report{}, err
	}
	report.Problems = slices.DeleteFunc(report.Problems, func(p table.Problem) bool { return catalogue.Replaced(p.Path) })
	for _, path := range survey.Stray {
		report.Problems = append(report.Problems, table.Problem{Path: path, Cause: "is not in the ledger"})
	}
	for _, path := range survey.Doubled {
		report.Problems = append(report.Problems, table.Problem{Path: path, Cause: "was replaced by a replay that has not finished", Unfinished: true})
	}
	slices.SortFunc(report.Problems, func(a, b table.Problem) int { return cmp.Compare(a.Path, b.Path) })
	return report, nil
}

func tally(catalogue *ledger.Catalogue) table.Report {
	summary := catalogue.Summary()
	report := table.Report{
		ClusterID: summary.Owner.Cluster, Group: summary.Owner.Group,
		Start: positions(catalogue.Start), End: positions(summary.Positions), Commits: int64(len(catalogue.Commits)),
	}
	for _, commit := range catalogue.Commits {
		step := stepOf(commit)
		report.Files, report.Rows, report.Bytes = report.Files+step.Files, report.Rows+step.Rows, report.Bytes+step.Bytes
		report.Late += commit.Late
		for _, span := range commit.Counted() {
			report.Filtered, report.Dead, report.Tombstones = report.Filtered+span.Filtered, report.Dead+span.Dead, report.Tombstones+span.Tombstones
			if span.Gap != "" {
				report.Gaps = append(report.Gaps, table.Gap{Range: rangeOf(span), Reason: span.Gap})
			}
		}
	}
	return report
}

// examine says what is wrong with a file, if anything. Its error is the store's.
func examine(ctx context.Context, s store.Store, file ledger.File, survey ledger.Survey) (cause string, err error) {
	size, found := survey.Sizes[file.Path]
	unpublished, missing := survey.Missing[file.Path]
	switch {
	case unpublished:
		return "was committed, but is neither staged nor published", nil
	case missing:
		return "is missing", nil
	case !found:
		return "", nil
	case size != file.Bytes:
		return fmt.Sprintf("has %d bytes, not %d", size, file.Bytes), nil
	}
	source := &fileSource{ctx: ctx, store: s, path: file.Path}
	rows, err := source.countRows(size)
	switch {
	case errors.Is(source.err, fs.ErrNotExist):
		return "is missing", nil
	case source.err != nil:
		return "", source.err
	case err != nil:
		return "is damaged: " + err.Error(), nil
	case rows != file.Rows:
		return fmt.Sprintf("has %d rows, not %d", rows, file.Rows), nil
	}
	return "", nil
}

// fileSource reads a published file, and keeps the store's failures apart from
// whatever a decoder makes of them.
type fileSource struct {
	ctx   context.Context
	store store.Store
	path  string
	file  io.Reader
	err   error
}

func (f *fileSource) countRows(size int64) (rows int64, err error) {
	if strings.HasSuffix(f.path, parquetExtension) {
		return parquetfile.CountRows(f, size)
	}
	err = f.from(0, func() error {
		rows, err = countLines(f.path, f)
		return err
	})
	return rows, err
}

func (f *fileSource) from(offset int64, read func() error) error {
	file, err := f.store.Open(f.ctx, f.path, offset)
	if err != nil {
		f.err = err
		return err
	}
	defer file.Close()
	f.file = file
	return read()
}

func (f *fileSource) Read(p []byte) (int, error) {
	n, err := f.file.Read(p)
	if err != nil && err != io.EOF {
		f.err = err
	}
	return n, err
}

func (f *fileSource) ReadAt(p []byte, offset int64) (n int, err error) {
	err = f.from(offset, func() error {
		n, err = io.ReadFull(f, p)
		return err
	})
	return n, err
}

func positions(stored map[ledger.Partition]ledger.Position) map[sdk.Partition]sdk.Position {
	converted := make(map[sdk.Partition]sdk.Position, len(stored))
	for p, position := range stored {
		converted[sdk.Partition(p)] = sdk.Position(position)
	}
	return converted
}

func rangeOf(span ledger.Range) table.Range {
	return table.Range{Partition: sdk.Partition(span.Partition), From: sdk.Position(span.From), To: sdk.Position(span.To)}
}

// readable leaves out gaps, which were never read.
func readable(spans []ledger.Range) (ranges []table.Range) {
	for _, span := range spans {
		if span.Gap == "" {
			ranges = append(ranges, rangeOf(span))
		}
	}
	return ranges
}

func stepOf(commit ledger.Landed) table.Step {
	step := table.Step{Ranges: readable(commit.Ranges), Files: int64(len(commit.Files))}
	for _, span := range commit.Ranges {
		step.Records += span.Records()
	}
	for _, file := range commit.Files {
		step.Rows, step.Bytes = step.Rows+file.Rows, step.Bytes+file.Bytes
	}
	return step
}
