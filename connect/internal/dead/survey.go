package dead

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/logchute/logchute/internal/logclient"
	"github.com/logchute/logchute/internal/table"
	"github.com/logchute/logchute/plugins/sdk"
)

// State is what has become of a letter.
type State uint8

// The states. Unsure and Uncommitted are as in [table.Verdict].
const (
	// Dead is a letter that a retry takes up.
	Dead State = iota
	Unsure
	Uncommitted
	// Settled is one whose record has since gone through.
	Settled
	// Unparsed is a source's whose value is input that it could make no record of.
	Unparsed
	// Foreign is a record of the topic that the connector did not write.
	Foreign
)

func (s State) String() string {
	return [...]string{"dead", "unsure", "uncommitted", "settled", "unparsed", "foreign"}[s]
}

// Entry is what a survey keeps of a letter: 32 bytes, however large that is.
type Entry struct {
	// Partition and At are its place in the dead-letter topic.
	At        sdk.Offset
	Partition int32
	// origin is an index into the survey's origins, or noOrigin.
	origin int32
	// Offset is that of its record, in a sink's letter.
	Offset sdk.Offset
	State  State
}

const noOrigin = -1

func (e Entry) compare(f Entry) int {
	return cmp.Or(cmp.Compare(e.Partition, f.Partition), cmp.Compare(e.At, f.At))
}

// Survey is an index of a connector's dead-letter topic as it was at one moment.
// It is used from one goroutine.
type Survey struct {
	// Entries are in the topic's order. A record that has died more than once has
	// one, for its latest letter.
	Entries []Entry
	// WholeSince is when the first letter was sent, or zero if it has been deleted.
	WholeSince time.Time

	client  *logclient.Client
	group   string
	topicID sdk.TopicID
	scanner *logclient.Scanner
	origins []table.Origin
	// byRecord has the entries in order of origin and offset, once that is needed.
	byRecord []Entry
}

// Any reports whether a group has ever had a dead letter, and has its topic still.
func Any(ctx context.Context, client *logclient.Client, group string) (bool, error) {
	_, err := client.Snapshot(ctx, Topic(group))
	if errors.Is(err, logclient.ErrNoTopic) {
		return false, nil
	}
	return err == nil, err
}

// Take reads all of a group's dead letters. Each is [Dead], [Unparsed] or [Foreign]
// until the survey is told otherwise.
func Take(ctx context.Context, client *logclient.Client, group string) (*Survey, error) {
	s := &Survey{client: client, group: group, scanner: client.Scanner(logclient.DefaultFetchBytes)}
	log, err := client.Snapshot(ctx, Topic(group))
	if errors.Is(err, logclient.ErrNoTopic) {
		return s, nil
	} else if err != nil {
		return nil, err
	}
	numbers := map[table.Origin]int32{{}: noOrigin}
	err = scanAll(ctx, s.scanner, log, func(batch sdk.SinkBatch) error {
		s.topicID = batch.From.TopicID
		for _, record := range batch.Records {
			letter, ours := parse(record)
			if _, known := numbers[letter.Origin]; !known {
				numbers[letter.Origin], s.origins = int32(len(s.origins)), append(s.origins, letter.Origin)
			}
			entry := Entry{Partition: batch.Partition.Index, At: record.Offset, origin: numbers[letter.Origin], Offset: letter.Offset}
			if !ours {
				entry.State = Foreign
			} else if letter.unparsed() {
				entry.State = Unparsed
			}
			if len(s.Entries) == 0 {
				s.WholeSince = letter.Sent
			}
			s.Entries = append(s.Entries, entry)
		}
		return nil
	})
	for _, bounds := range log.Partitions {
		if bounds.Start > 0 {
			s.WholeSince = time.Time{}
		}
	}
	s.fold()
	return s, err
}

func scanAll(ctx context.Context, scanner *logclient.Scanner, log logclient.Snapshot, handle func(sdk.SinkBatch) error) error {
	for _, partition := range log.Sorted() {
		bounds := log.Partitions[partition]
		if err := scanner.Scan(ctx, partition, bounds.At(bounds.Start), bounds.End, handle); err != nil {
			return err
		}
	}
	return nil
}

func byRecord(a, b Entry) int {
	return cmp.Or(cmp.Compare(a.origin, b.origin), cmp.Compare(a.Offset, b.Offset))
}

// fold keeps the latest letter of each record. They share a key, and so a partition.
func (s *Survey) fold() {
	slices.SortFunc(s.Entries, func(a, b Entry) int { return cmp.Or(byRecord(a, b), b.compare(a)) })
	s.Entries = slices.CompactFunc(s.Entries, func(a, b Entry) bool { return a.origin != noOrigin && byRecord(a, b) == 0 })
	slices.SortFunc(s.Entries, Entry.compare)
}

// Origin returns where a letter's record is from. It is zero for a source's.
func (s *Survey) Origin(e Entry) table.Origin {
	if e.origin == noOrigin {
		return table.Origin{}
	}
	return s.origins[e.origin]
}

// In returns the entries that are in some states.
func (s *Survey) In(states ...State) []Entry {
	return slices.DeleteFunc(slices.Clone(s.Entries), func(e Entry) bool { return !slices.Contains(states, e.State) })
}

// From returns the entries of the records at or after some positions.
func (s *Survey) From(positions map[sdk.Partition]sdk.Position) []Entry {
	return slices.DeleteFunc(slices.Clone(s.Entries), func(e Entry) bool {
		from, named := positions[s.Origin(e).Partition]
		return !named || from.TopicID != s.Origin(e).TopicID || e.Offset < from.Offset
	})
}

// Letters names the records of a sink's entries.
func (s *Survey) Letters(entries []Entry) table.Letters {
	letters := table.Letters{}
	for _, e := range slices.SortedFunc(slices.Values(entries), byRecord) {
		if e.origin != noOrigin {
			letters.Add(s.origins[e.origin], e.Offset)
		}
	}
	return letters
}

// Judge gives each letter that is [Dead] so far the state that a function finds for it.
func (s *Survey) Judge(state func(Entry) State) {
	for i, e := range s.Entries {
		if e.State == Dead {
			s.Entries[i].State = state(e)
		}
	}
}
