package lake

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/logchute/logchute/connectors/internal/column"
	"github.com/logchute/logchute/connectors/internal/lake/ledger"
	"github.com/logchute/logchute/internal/offsets"
	"github.com/logchute/logchute/internal/table"
	"github.com/logchute/logchute/plugins/sdk"
)

// Reject implements [table.Sink].
func (s *Sink) Reject(records []sdk.Record) (rejected []sdk.Rejection) {
	var parsed column.Record
	for i, record := range records {
		if err := parsed.Parse(record.Value); err != nil && record.Value != nil {
			rejected = append(rejected, sdk.Rejection{Index: i, Reason: err.Error()})
		}
	}
	return rejected
}

// Judge implements [table.Sink].
func (s *Sink) Judge(ctx context.Context) (table.Judge, error) {
	connection, err := s.table.Inspect(ctx)
	if err != nil {
		return nil, s.blame(err)
	}
	catalogue, err := ledger.Read(ctx, connection)
	if err = errors.Join(err, connection.Close()); err != nil {
		return nil, s.blame(err)
	}
	return (&inquest{catalogue: catalogue}).judge, nil
}

// inquest finds out from a catalogue which letters are dead, and in which commits.
type inquest struct {
	catalogue *ledger.Catalogue
	// holders are the commits that have dead letters, in order.
	holders []holder
}

type holder struct {
	ledger.Landed
	dead table.Letters
}

func originOf(span ledger.Range) table.Origin {
	return table.Origin{Partition: sdk.Partition(span.Partition), TopicID: span.From.TopicID}
}

func goesBack(span ledger.Range) bool {
	return span.To.TopicID == span.From.TopicID && span.To.Offset < span.From.Offset
}

// readTwice returns the letters whose offsets the table had passed before a
// truncation. That a later gap covers such a letter does not make it dead.
func (q *inquest) readTwice(letters table.Letters) table.Letters {
	twice := table.Letters{}
	for _, commit := range q.catalogue.Commits {
		for _, span := range commit.Ranges {
			if origin := originOf(span); goesBack(span) {
				twice[origin] = offsets.Union(twice[origin], letters[origin].Within(span.To.Offset, span.From.Offset))
			}
		}
	}
	return twice
}

// judge is a [table.Judge].
func (q *inquest) judge(letters table.Letters, wholeSince time.Time) table.Verdict {
	dead, unsure := map[table.Origin][]offsets.Set{}, map[table.Origin][]offsets.Set{}
	// reused has the letters whose offsets a later truncation gave to other records.
	// Which of the records such a letter is of, its key does not say.
	reused := table.Letters{}
	q.holders = nil
	twice := q.readTwice(letters)
	for _, commit := range slices.Backward(q.catalogue.Commits) {
		held := holder{Landed: commit, dead: table.Letters{}}
		whole := !wholeSince.IsZero() && !commit.Time.Before(wholeSince)
		for _, span := range commit.Ranges {
			origin := originOf(span)
			if goesBack(span) {
				reused[origin] = offsets.Union(reused[origin], letters[origin].From(span.To.Offset))
			}
			covered := span.Covers(letters[origin])
			suspects := commit.MayBeDead(span, covered)
			if len(suspects) == 0 {
				continue
			}
			switch {
			case span.Gap != "":
				held.dead[origin] = suspects.Minus(reused[origin]).Minus(twice[origin])
			// Every dead record has a letter, so with no letter to spare each is of one.
			case span.NamesItsDead(), whole && covered.Len() == span.Dead:
				held.dead[origin] = suspects.Minus(reused[origin])
			}
			dead[origin], unsure[origin] = append(dead[origin], held.dead[origin]), append(unsure[origin], suspects.Minus(held.dead[origin]))
		}
		if held.dead.Len() > 0 {
			q.holders = append(q.holders, held)
		}
	}
	slices.Reverse(q.holders)

	verdict := table.Verdict{Dead: table.Letters{}, Unsure: table.Letters{}, Uncommitted: table.Letters{}}
	ends := positions(q.catalogue.Summary().Positions)
	for origin, some := range letters {
		if end := ends[origin.Partition]; end.TopicID == origin.TopicID {
			verdict.Uncommitted[origin] = some.From(end.Offset)
		}
		verdict.Dead[origin] = offsets.Union(dead[origin]...)
		verdict.Unsure[origin] = offsets.Union(unsure[origin]...).Minus(verdict.Uncommitted[origin]).Minus(verdict.Dead[origin])
	}
	return verdict
}
