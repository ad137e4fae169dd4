package dead

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/logchute/logchute/internal/table"
	"github.com/logchute/logchute/plugins/sdk"
)

// maxSkipped is how many letters a scan passes over before another is cheaper.
const maxSkipped = 256

// Read passes handle the letters of some entries, in their order and some thousands
// at a time. The letters are valid only during the call.
func (s *Survey) Read(ctx context.Context, entries []Entry, handle func([]Entry, []Letter) error) error {
	for len(entries) > 0 {
		n := 1
		for n < min(len(entries), maxLetters) && entries[n].closelyFollows(entries[n-1]) {
			n++
		}
		if err := s.readRun(ctx, entries[:n], handle); err != nil {
			return err
		}
		entries = entries[n:]
	}
	return nil
}

func (e Entry) closelyFollows(f Entry) bool {
	return e.Partition == f.Partition && e.At > f.At && e.At-f.At <= maxSkipped
}

// readRun reads with one scan.
func (s *Survey) readRun(ctx context.Context, wanted []Entry, handle func([]Entry, []Letter) error) error {
	partition := sdk.Partition{Topic: Topic(s.group), Index: wanted[0].Partition}
	from := sdk.Position{TopicID: s.topicID, Offset: wanted[0].At, Epoch: sdk.NoEpoch}
	err := s.scanner.Scan(ctx, partition, from, wanted[len(wanted)-1].At+1, func(batch sdk.SinkBatch) error {
		var letters []Letter
		for _, record := range batch.Records {
			if record.Offset == wanted[len(letters)].At {
				letter, _ := parse(record)
				letters = append(letters, letter)
			}
		}
		found := wanted[:len(letters)]
		if wanted = wanted[len(letters):]; len(found) == 0 {
			return nil
		}
		return handle(found, letters)
	})
	if err == nil && len(wanted) > 0 {
		return fmt.Errorf("%s lost the letter at offset %d while it was being read; try again", partition, wanted[0].At)
	}
	return err
}

// ReadStep passes handle the records of a retry's step as the log had them, in
// batches that follow on from each other.
func (s *Survey) ReadStep(ctx context.Context, step table.Step, handle func(sdk.SinkBatch) error) error {
	if s.byRecord == nil {
		s.byRecord = slices.SortedFunc(slices.Values(s.Entries), byRecord)
	}
	for _, origin := range slices.SortedFunc(maps.Keys(step.Letters), func(a, b table.Origin) int { return a.Partition.Compare(b.Partition) }) {
		var entries []Entry
		number := int32(slices.Index(s.origins, origin))
		for offset := range step.Letters[origin].All() {
			if i, found := slices.BinarySearchFunc(s.byRecord, Entry{origin: number, Offset: offset}, byRecord); found {
				entries = append(entries, s.byRecord[i])
			}
		}
		at := sdk.Position{TopicID: origin.TopicID, Epoch: sdk.NoEpoch}
		if err := s.Read(ctx, entries, func(entries []Entry, letters []Letter) error {
			from := at
			at.Offset = entries[len(entries)-1].Offset + 1
			return handle(sdk.SinkBatch{Partition: origin.Partition, From: from, To: at, Records: Records(letters)})
		}); err != nil {
			return err
		}
	}
	return nil
}

// Records returns the records of some letters.
func Records(letters []Letter) []sdk.Record {
	records := make([]sdk.Record, len(letters))
	for i, letter := range letters {
		records[i] = letter.Record
	}
	return records
}
