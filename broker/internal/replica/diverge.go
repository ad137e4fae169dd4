package replica

import "github.com/logchute/logchute/broker/internal/batch"

// Position is where a follower's log stands.
type Position struct {
	Start, End batch.Offset
	// LastEpoch wrote its last batch, or is [batch.NoLeaderEpoch].
	LastEpoch batch.LeaderEpoch
	// Synced is the offset below which it is durable, and Committed the high
	// watermark as far as it knows.
	Synced, Committed batch.Offset
}

// History is a log, as far as comparing it with another needs.
type History interface {
	StartOffset() batch.Offset
	EndOffset() batch.Offset
	EpochAt(batch.Offset) batch.LeaderEpoch
	EndOfEpoch(batch.LeaderEpoch) (batch.LeaderEpoch, batch.Offset)
}

// Verdict is what a leader makes of a [Position].
type Verdict struct {
	Kind Kind
	// With Diverges, Epoch is the leader's greatest that is not above the
	// follower's last, and End is where it ends.
	Epoch batch.LeaderEpoch
	End   batch.Offset
}

// Kind is the kind of a [Verdict]. The values cross the network.
type Kind int8

const (
	// Agrees means that the follower's log is a prefix of the leader's.
	Agrees Kind = iota
	// Diverges means that it ends in records which the leader does not have.
	Diverges
	// Expired means that the leader no longer holds the place where the two would
	// join, so that the follower has to start again from the leader's start.
	Expired
)

// Judge compares a follower's position with its leader's log. One leader writes
// each epoch, so logs with the same epoch at an offset are equal up to there.
func Judge(at Position, leader History) Verdict {
	if at.End < leader.StartOffset() {
		return Verdict{Kind: Expired}
	}
	if at.LastEpoch == batch.NoLeaderEpoch {
		if at.End > leader.EndOffset() {
			return Verdict{Kind: Expired}
		}
		return Verdict{Kind: Agrees}
	}
	if epoch, end := leader.EndOfEpoch(at.LastEpoch); epoch != at.LastEpoch || end < at.End {
		return Verdict{Diverges, epoch, end}
	}
	if leader.EpochAt(at.End-1) != at.LastEpoch {
		return Verdict{Kind: Expired}
	}
	return Verdict{Kind: Agrees}
}

// Retreat returns the offset to which a follower that diverges truncates. The two
// may still disagree below it, so the follower then asks again.
func Retreat(v Verdict, own History) batch.Offset {
	_, end := own.EndOfEpoch(v.Epoch)
	return min(end, v.End)
}
