package table

import (
	"time"

	"github.com/logchute/logchute/internal/offsets"
	"github.com/logchute/logchute/plugins/sdk"
)

// Origin is a partition of one topic, and not of an earlier or later one of the
// same name.
type Origin struct {
	Partition sdk.Partition
	TopicID   sdk.TopicID
}

// Letters names dead letters by the places of their records in the log.
type Letters map[Origin]offsets.Set

// Add puts one letter in. It is cheap if its origin has none higher.
func (l Letters) Add(origin Origin, offset sdk.Offset) {
	set := l[origin]
	set.Add(offset)
	l[origin] = set
}

// Len counts the letters.
func (l Letters) Len() (n int64) {
	for _, set := range l {
		n += set.Len()
	}
	return n
}

// Judge says what had become of some dead letters when a ledger was read. They
// are all of the sink's, as read after that, so that none of a commit's is left out
// for being new. None sent since wholeSince has been deleted; if that is zero, any
// may have been.
type Judge func(letters Letters, wholeSince time.Time) Verdict

// Verdict is what a ledger says of some letters. No letter is in two of its sets.
// One that is in none is settled: its record has since landed or been filtered,
// or is from before the table's start.
type Verdict struct {
	// Dead are not in the table, and the sink will not read them again.
	Dead Letters
	// Unsure may be in the table. Their commit counts its dead without naming
	// them, and its letters do not make up that count; or the log was truncated, and
	// their offsets have been used twice.
	Unsure Letters
	// Uncommitted are not before the table's end, so the sink has yet to commit them.
	Uncommitted Letters
}

// DeadNoter is an [sdk.Writer] that records which offsets died. A batch says only
// how many did.
type DeadNoter interface {
	// NoteDead is called, in order, for each record of the batch last written that
	// failed a transform or was rejected.
	NoteDead(partition sdk.Partition, offset sdk.Offset)
}

// RetryRequest asks to land the records of some dead letters, as more files of the
// commits that passed over them. No row that has landed is touched.
type RetryRequest struct {
	// ReplayRequest names no offsets, and allows nothing.
	ReplayRequest
	// Choose returns those to land, of the letters that it has been told are dead.
	Choose func(Judge) (Letters, error)
}
