package log

import (
	"sort"

	"github.com/logchute/logchute/broker/internal/batch"
)

// epochs lists where each leader epoch that wrote to the log begins. Both
// fields rise from entry to entry.
type epochs []epochStart

type epochStart struct {
	Epoch batch.LeaderEpoch `json:"epoch"`
	Start batch.Offset      `json:"start"`
}

func (e epochs) latest() batch.LeaderEpoch {
	if len(e) == 0 {
		return batch.NoLeaderEpoch
	}
	return e[len(e)-1].Epoch
}

// observe notes the epoch of a batch that follows the offsets below end. A gap
// before the batch counts as the new epoch's: a replica that asks where the old
// one ends may then truncate more than it must, but never less.
func (e *epochs) observe(epoch batch.LeaderEpoch, end batch.Offset) {
	if epoch > e.latest() {
		*e = append(*e, epochStart{epoch, end})
	}
}

// at returns the index of the entry that covers offset, or -1.
func (e epochs) at(offset batch.Offset) int {
	return sort.Search(len(e), func(i int) bool { return e[i].Start > offset }) - 1
}

// EpochAt returns the leader epoch that wrote an offset, and the latest one
// for the end offset. Before the log's history it returns batch.NoLeaderEpoch.
func (l *Log) EpochAt(offset batch.Offset) batch.LeaderEpoch {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.state.Epochs[:l.state.Epochs.at(offset)+1].latest()
}

// EndOfEpoch answers OffsetForLeaderEpoch: the log's greatest epoch that is not
// above the given one, and the offset at which it ends. An epoch before all
// that the log knows is returned as it is, ending where the first of them
// begins, or at the log's end if it knows none.
func (l *Log) EndOfEpoch(epoch batch.LeaderEpoch) (batch.LeaderEpoch, batch.Offset) {
	l.mu.Lock()
	defer l.mu.Unlock()
	e, end := l.state.Epochs, l.state.End
	next := sort.Search(len(e), func(i int) bool { return e[i].Epoch > epoch })
	if next < len(e) {
		end = e[next].Start
	}
	if next > 0 {
		epoch = e[next-1].Epoch
	}
	return epoch, end
}
