package connect

import (
	"bytes"
	"context"
	"fmt"
	"time"
	"unicode/utf8"

	"github.com/logchute/logchute/connect/internal/dead"
	"github.com/logchute/logchute/connect/spec"
	"github.com/logchute/logchute/internal/table"
)

// DeadConfig says which dead letters to list.
type DeadConfig struct {
	Pipeline *spec.Pipeline
	// Connector names one of the pipeline's sources or sinks.
	Connector string
	// Brokers are the addresses of one or more brokers of the cluster.
	Brokers []string
	// Access is how to get into the cluster.
	Access Access
	// All also lists the letters that are settled.
	All bool
	// Skip and Limit choose a page of the letters, which are oldest first. With no
	// Limit there are only the counts.
	Skip, Limit int
	// ValueBytes, unless zero, is where keys and values are cut.
	ValueBytes int
}

// DeadList is a page of a connector's dead letters, and counts of them all. A
// record that has died more than once counts once, with its latest reason.
type DeadList struct {
	// Connector is <pipeline>.<connector>, and Kind is source or sink.
	Connector string `json:"connector"`
	Kind      string `json:"kind"`
	DeadTopic string `json:"dead_topic"`
	// Outstanding counts the letters in any state but settled.
	Outstanding int64 `json:"outstanding"`
	Settled     int64 `json:"settled"`
	// Reasons are those of the outstanding letters, the commonest first.
	Reasons []DeadReason `json:"reasons"`
	Letters []DeadLetter `json:"letters"`
}

// DeadReason is a cause of death, and how many letters give it. Numbers and
// quotations in it are written as "…" if any differ among those.
type DeadReason struct {
	Reason  string `json:"reason"`
	Letters int64  `json:"letters"`
}

// DeadLetter is a record that a connector could not take.
type DeadLetter struct {
	// State is one of:
	//   - dead: it has not gone through, and the connector will not read it again.
	//   - uncommitted: the sink has yet to commit its offset, and may read it again.
	//   - unsure: the table's ledger cannot say whether it has landed since.
	//   - settled: it has since gone through, or been filtered.
	//   - unparsed: its value is input that a source could make no record of.
	//   - foreign: something other than the connector wrote it to the topic.
	State string `json:"state"`
	// Origin is "<topic>/<partition>@<offset>" on a sink, and the split on a source.
	Origin string `json:"origin"`
	Reason string `json:"reason"`
	// Time is when it last died.
	Time time.Time `json:"time"`
	// Key and Value are the record's, before any transform. One that is not UTF-8
	// has U+FFFD in place of what is not, and is also given exactly.
	Key        string `json:"key,omitempty"`
	KeyBytes   []byte `json:"key_base64,omitempty"`
	Value      string `json:"value"`
	ValueBytes []byte `json:"value_base64,omitempty"`
	// Size is that of the whole value.
	Size int `json:"size"`
}

// ListDead reads a connector's dead letters, and finds out which are outstanding.
// It changes nothing, and may run beside the connector. Whatever the page, it reads
// all the letters, and if there are any the whole ledger of a sink's table.
func ListDead(ctx context.Context, cfg DeadConfig) (DeadList, error) {
	owner, err := dialOwner(ctx, cfg.Pipeline, cfg.Connector, cfg.Brokers, cfg.Access)
	if err != nil {
		return DeadList{}, err
	}
	defer owner.group.Client.Close()
	survey, err := owner.survey(ctx)
	if err != nil {
		return DeadList{}, owner.blame(err)
	}
	listed := survey.In(dead.Dead, dead.Unsure, dead.Uncommitted, dead.Unparsed, dead.Foreign)
	list := DeadList{
		Connector: owner.group.Name, Kind: owner.kind(), DeadTopic: dead.Topic(owner.group.Name),
		Outstanding: int64(len(listed)), Settled: int64(len(survey.Entries) - len(listed)), Letters: []DeadLetter{},
	}
	if cfg.All {
		listed = survey.Entries
	}
	var tally dead.Tally
	skip := cfg.Skip
	err = survey.Read(ctx, listed, func(entries []dead.Entry, letters []dead.Letter) error {
		for i, letter := range letters {
			if entries[i].State != dead.Settled {
				tally.Add(letter.Reason)
			}
			if skip--; skip < 0 && len(list.Letters) < cfg.Limit {
				list.Letters = append(list.Letters, newDeadLetter(letter, entries[i].State, cfg.ValueBytes))
			}
		}
		return nil
	})
	list.Reasons = deadReasons(&tally)
	return list, owner.blame(err)
}

func deadReasons(tally *dead.Tally) []DeadReason {
	reasons := []DeadReason{}
	for _, reason := range tally.Reasons() {
		reasons = append(reasons, DeadReason{reason.Text, reason.Letters})
	}
	return reasons
}

func newDeadLetter(letter dead.Letter, state dead.State, limit int) DeadLetter {
	described := DeadLetter{State: state.String(), Origin: letter.Split, Reason: letter.Reason, Time: letter.Sent.UTC(), Size: len(letter.Value)}
	if letter.Origin != (table.Origin{}) {
		described.Origin = fmt.Sprintf("%s@%d", letter.Origin.Partition, letter.Offset)
	}
	described.Key, described.KeyBytes = excerpt(letter.Key, limit)
	described.Value, described.ValueBytes = excerpt(letter.Value, limit)
	return described
}

// excerpt returns the start of some bytes as text, and exactly if that is not exact.
func excerpt(data []byte, limit int) (text string, exact []byte) {
	if limit > 0 && len(data) > limit {
		end := limit
		for end > max(limit-utf8.UTFMax, 0) && !utf8.RuneStart(data[end]) {
			end--
		}
		data = data[:end]
	}
	if utf8.Valid(data) {
		return string(data), nil
	}
	return string(bytes.ToValidUTF8(data, []byte("\uFFFD"))), bytes.Clone(data)
}
