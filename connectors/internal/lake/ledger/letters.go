package ledger

import (
	"fmt"
	"maps"
	"slices"

	"github.com/logchute/logchute/internal/offsets"
)

// Revived adds to a commit the files that were made from its dead letters. They are
// the commit's from then on, so a replay of it removes them.
type Revived struct {
	Number  Number           `json:"number"`
	Letters []Revival        `json:"letters"`
	Files   []File           `json:"files,omitempty"`
	Rescued map[string]int64 `json:"rescued,omitempty"`
}

// Revival names the records of one of a commit's ranges that are no longer dead,
// and counts what they are instead.
type Revival struct {
	Partition  Partition   `json:"partition"`
	Offsets    offsets.Set `json:"offsets"`
	Landed     int64       `json:"landed,omitempty"`
	Filtered   int64       `json:"filtered,omitempty"`
	Tombstones int64       `json:"tombstones,omitempty"`
}

// Changed reports whether a replace has rewritten the commit, or added to it.
func (l Landed) Changed() bool { return l.entry != l.Number || len(l.Revivals) > 0 }

// Counted returns the commit's ranges, with their revivals taken into the counts.
func (l Landed) Counted() []Range {
	ranges := slices.Clone(l.Ranges)
	for _, revival := range l.Revivals {
		span := &ranges[l.rangeOf(revival.Partition)]
		span.Landed, span.Filtered, span.Tombstones = span.Landed+revival.Landed, span.Filtered+revival.Filtered, span.Tombstones+revival.Tombstones
		if span.Gap == "" {
			span.Dead -= revival.Offsets.Len()
		}
	}
	return ranges
}

func (l Landed) rangeOf(p Partition) int {
	return slices.IndexFunc(l.Ranges, func(span Range) bool { return span.Partition == p })
}

// Covers returns those of some offsets, of the topic that the range starts in,
// that it read or passed over.
func (r Range) Covers(some offsets.Set) offsets.Set {
	if r.To.TopicID != r.From.TopicID {
		return some.From(r.From.Offset)
	}
	return some.Within(r.From.Offset, r.To.Offset)
}

// NamesItsDead reports whether the range says by itself which of its records are
// dead. In a gap they all are: their letters were sent for a commit that never came.
func (r Range) NamesItsDead() bool { return r.Gap != "" || r.DeadAt.Len() == r.Dead }

// MayBeDead returns some letters, all of which one of the commit's ranges covers,
// without those that the ledger knows to be settled.
func (l Landed) MayBeDead(span Range, letters offsets.Set) offsets.Set {
	if span.Gap == "" && span.NamesItsDead() {
		letters = letters.Intersect(span.DeadAt)
	}
	for _, revival := range l.Revivals {
		if revival.Partition == span.Partition {
			letters = letters.Minus(revival.Offsets)
		}
	}
	return letters
}

// checkRevived refuses what would put a record in the table twice. Its author
// asks, and so does every reader of the whole ledger.
func (c *Catalogue) checkRevived(revived Revived) error {
	i, found := c.find(revived.Number)
	if !found {
		return fmt.Errorf("it adds to a commit %d that the table does not hold", revived.Number)
	}
	commit := c.Commits[i]
	for _, revival := range revived.Letters {
		var dead offsets.Set
		if j := commit.rangeOf(revival.Partition); j >= 0 {
			dead = commit.MayBeDead(commit.Ranges[j], commit.Ranges[j].Covers(revival.Offsets))
		}
		if alive := revival.Offsets.Minus(dead); len(alive) > 0 {
			return fmt.Errorf("it lands offsets %.40s of %s, which are not dead in commit %d", alive, revival.Partition, revived.Number)
		}
	}
	return nil
}

func (c *Catalogue) revive(revived Revived, by Number) error {
	if err := c.checkRevived(revived); err != nil {
		return err
	}
	i, _ := c.find(revived.Number)
	commit := &c.Commits[i]
	// The commit shares its memory with an entry, which may yet be folded.
	commit.Revivals, commit.Files = slices.Concat(commit.Revivals, revived.Letters), slices.Concat(commit.Files, revived.Files)
	rescued := map[string]int64{}
	maps.Copy(rescued, commit.Rescued)
	for name, count := range revived.Rescued {
		rescued[name] += count
	}
	commit.Rescued, commit.Schema = rescued, c.rebuilt.Schema
	for _, file := range revived.Files {
		c.revivedBy[file.Path] = by
	}
	return nil
}
