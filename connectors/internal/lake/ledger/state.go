package ledger

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/logchute/logchute/connectors/internal/column"
)

// state is what the entries up to Number add up to, and the body of a
// checkpoint. Its size does not depend on how many there are.
type state struct {
	Number    Number                 `json:"number"`
	Owner     Owner                  `json:"owner"`
	Layout    Layout                 `json:"layout"`
	Positions map[Partition]Position `json:"positions"`
	// Writers are those that are alive. No two share a partition.
	Writers        []liveWriter        `json:"writers"`
	Schema         column.Schema       `json:"schema,omitempty"`
	PartitionTypes map[string][]string `json:"partition_types,omitempty"`
	Replay         replaySlot          `json:"replay,omitzero"`
	// Replaced is the latest replace.
	Replaced Number  `json:"replaced,omitempty"`
	Periods  periods `json:"periods,omitzero"`
}

type replaySlot struct {
	// ID is that of the replay that may append a replace, or 0.
	ID Number `json:"id"`
	// Token is that of the latest replay's latest entry.
	Token string `json:"token"`
}

// alive reports whether a writer or a replay may still commit what it has staged.
func (s *state) alive(id Number) bool { return s.writer(id) != nil || s.Replay.ID == id }

type liveWriter struct {
	ID         Number      `json:"id"`
	Partitions []Partition `json:"partitions"`
	// Token is that of the writer's latest entry, so that the writer can still
	// recognise it once it has been folded away.
	Token string `json:"token"`
}

// writer returns nil unless the writer is alive.
func (s *state) writer(id Number) *liveWriter {
	if i := slices.IndexFunc(s.Writers, func(w liveWriter) bool { return w.ID == id }); i >= 0 {
		return &s.Writers[i]
	}
	return nil
}

// check says why e cannot be the next entry. Its author asks before creating
// it, and every reader asks again.
func (s *state) check(e entry) error {
	kinds := []bool{e.Claim != nil, e.Commit != nil, e.Replay != nil, e.Replace != nil}
	switch {
	case e.Number != s.Number+1:
		return fmt.Errorf("it calls itself entry %d", e.Number)
	case len(slices.DeleteFunc(kinds, func(set bool) bool { return !set })) != 1:
		return errors.New("it is not one claim, commit, replay or replace")
	case e.Claim != nil:
		return s.checkClaim(e.Claim)
	case e.Commit != nil:
		return s.checkCommit(e.Commit)
	case e.Replace != nil:
		return s.checkReplace(e.Replace)
	case s.Number == 0:
		return errors.New("a replay cannot start a table")
	}
	return nil
}

// checkReplace need not look at the old files. Only the slot's holder can
// replace any, and it planned from a ledger with no replace since.
func (s *state) checkReplace(r *replace) error {
	switch {
	case r.Replay == 0 || r.Replay != s.Replay.ID:
		return errors.New("a later replay or retry, or a new owner, has taken the table's replay slot")
	case r.Retype == nil && len(r.Drops)+len(r.Rewind) > 0:
		return errors.New("only a change of type drops commits")
	}
	_, err := s.Schema.Override(r.Retype).Merge(r.Schema)
	return err
}

func (s *state) checkClaim(c *claim) error {
	if first := s.Number == 0; first != (c.Layout != nil) || first && c.Owner == nil {
		return errors.New("the first claim, and no other, starts the table")
	}
	for p := range c.Start {
		if _, known := s.Positions[p]; known {
			return fmt.Errorf("%s already has a position", p)
		}
	}
	for _, p := range c.Partitions {
		_, known := s.Positions[p]
		if _, starts := c.Start[p]; !known && !starts {
			return fmt.Errorf("%s has no position to start from", p)
		}
	}
	return nil
}

func (s *state) checkCommit(c *Commit) error {
	writer := s.writer(c.Writer)
	if writer == nil {
		return fmt.Errorf("writer %d has been ended by a later writer, or by a replay", c.Writer)
	}
	moved := map[Partition]bool{}
	for _, r := range c.Ranges {
		at := s.Positions[r.Partition]
		switch {
		case !slices.Contains(writer.Partitions, r.Partition):
			return fmt.Errorf("writer %d did not claim %s", c.Writer, r.Partition)
		case moved[r.Partition]:
			return fmt.Errorf("%s has two ranges", r.Partition)
		case r.From.TopicID != at.TopicID || r.From.Offset != at.Offset:
			return fmt.Errorf("%s is at offset %d of topic id %s, not at %d of %s",
				r.Partition, at.Offset, at.TopicID, r.From.Offset, r.From.TopicID)
		case r.Gap == "" && r.To.Offset < r.From.Offset:
			return fmt.Errorf("%s goes back from offset %d to %d", r.Partition, r.From.Offset, r.To.Offset)
		}
		moved[r.Partition] = true
	}
	_, err := s.Schema.Merge(c.Schema)
	return err
}

// apply adds e, or changes nothing and says why it cannot.
func (s *state) apply(e entry) error {
	if err := s.check(e); err != nil {
		return err
	}
	if s.Positions == nil {
		s.Positions = map[Partition]Position{}
	}
	switch {
	case e.Claim != nil:
		s.applyClaim(e)
	case e.Commit != nil:
		s.applyCommit(e)
	case e.Replace != nil:
		s.applyReplace(e)
	default:
		s.Replay = replaySlot{ID: e.Number, Token: e.Token}
	}
	s.Periods.apply(e, s.Layout)
	s.Number = e.Number
	return nil
}

func (s *state) applyClaim(e entry) {
	c := e.Claim
	if c.Layout != nil {
		s.Layout = *c.Layout
	}
	if c.Owner != nil {
		s.Owner, s.Writers, s.Replay.ID = *c.Owner, nil, 0
	}
	maps.Copy(s.Positions, c.Start)
	claimed := make(map[Partition]bool, len(c.Partitions))
	for _, p := range c.Partitions {
		claimed[p] = true
	}
	s.Writers = slices.DeleteFunc(s.Writers, func(w liveWriter) bool {
		return slices.ContainsFunc(w.Partitions, func(p Partition) bool { return claimed[p] })
	})
	s.Writers = append(s.Writers, liveWriter{ID: e.Number, Partitions: c.Partitions, Token: e.Token})
}

func (s *state) applyCommit(e entry) {
	c := e.Commit
	s.grow(c.Schema, c.PartitionTypes)
	s.writer(c.Writer).Token = e.Token
	for _, r := range c.Ranges {
		s.Positions[r.Partition] = r.To
	}
}

func (s *state) applyReplace(e entry) {
	r := e.Replace
	if r.Retype != nil {
		s.Schema, s.Writers = s.Schema.Override(r.Retype), nil
		maps.Copy(s.Positions, r.Rewind)
	}
	s.grow(r.Schema, r.PartitionTypes)
	s.Replay, s.Replaced = replaySlot{Token: e.Token}, e.Number
}

func (s *state) grow(columns column.Schema, partitionTypes map[string][]string) {
	if len(columns) > 0 {
		s.Schema, _ = s.Schema.Merge(columns) // check has found that they agree.
	}
	for name, types := range partitionTypes {
		if s.PartitionTypes == nil {
			s.PartitionTypes = map[string][]string{}
		}
		all := slices.Concat(s.PartitionTypes[name], types)
		slices.Sort(all)
		s.PartitionTypes[name] = slices.Compact(all)
	}
}
