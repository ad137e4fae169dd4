package ledger

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/logchute/logchute/connectors/internal/lake/store"
)

// Survey compares a table's folders with its catalogue.
type Survey struct {
	// Sizes has every file that was found.
	Sizes map[string]int64
	// Missing has the current files that are neither there nor staged. Its value is
	// true for one that was never marked published, and so holds up the ledger.
	Missing map[string]bool
	// Unpublished counts the current files that are yet to be published.
	Unpublished int64
	// Stray files are seen by readers and unknown to the ledger. Doubled ones have
	// been replaced by a replay that was cut short before it deleted them.
	Stray, Doubled []string
}

// Survey lists the table's files, and refreshes the catalogue. Writers and
// replays may be at work, so it faults a file only if the ledger says the same
// of it before the listing and after.
func (c *Catalogue) Survey(ctx context.Context) (Survey, error) {
	before, unfinished := c.Head(), map[Number]bool{}
	for _, e := range c.tail {
		unfinished[e.Number] = c.unfinished(e.Number) != nil
	}
	// In this order, a file that is published meanwhile is in one listing or both.
	listed, err := c.store.Staged(ctx)
	if err != nil {
		return Survey{}, err
	}
	survey := Survey{Missing: map[string]bool{}}
	if survey.Sizes, err = c.store.Files(ctx); err != nil {
		return Survey{}, err
	}
	if err := c.Refresh(ctx); err != nil {
		return Survey{}, err
	}

	staged, current := map[store.Handle]bool{}, map[string]bool{}
	for _, file := range listed {
		staged[file.Handle] = !file.Lost
	}
	for _, commit := range c.Commits {
		for _, file := range commit.Files {
			current[file.Path] = true
			by := max(commit.entry, c.revivedBy[file.Path])
			switch _, found := survey.Sizes[file.Path]; {
			case found:
			case by > before || unfinished[by] && staged[file.Staged]:
				survey.Unpublished++
			default:
				survey.Missing[file.Path] = unfinished[by]
			}
		}
	}
	for _, path := range slices.Sorted(maps.Keys(survey.Sizes)) {
		switch by := c.removedBy[path]; {
		case current[path] || isHidden(path) || by > before:
		case !unfinished[by]:
			survey.Stray = append(survey.Stray, path)
		case c.unfinished(by) != nil:
			survey.Doubled = append(survey.Doubled, path)
		}
	}
	return survey, nil
}

// isHidden reports whether Hive and Spark pass over a file, and DuckDB's glob
// for data files too.
func isHidden(path string) bool {
	if strings.HasSuffix(path, ".parquet") || strings.Contains(path, ".jsonl") && !strings.HasSuffix(path, ".crc") {
		return false
	}
	return slices.ContainsFunc(strings.Split(path, "/"), func(name string) bool {
		return strings.HasPrefix(name, "_") || strings.HasPrefix(name, ".")
	})
}
