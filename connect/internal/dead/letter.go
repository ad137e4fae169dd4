package dead

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/logchute/logchute/internal/table"
	"github.com/logchute/logchute/plugins/sdk"
)

// Letter is a dead letter as it is read back.
type Letter struct {
	// Record is as it was before any transform. It has an offset if Origin is set.
	sdk.Record
	// Origin is set in a sink's letters, and Split in a source's.
	Origin table.Origin
	Split  string
	Reason string
	// Sent is when the record died.
	Sent time.Time
}

// parse undoes [letter]. It reports false for a record that something else wrote
// to the topic, whose value it keeps.
func parse(record sdk.Record) (Letter, bool) {
	foreign := Letter{Record: sdk.Record{Key: record.Key, Value: record.Value, Headers: record.Headers}, Sent: record.Timestamp}
	foreign.Reason = "it is no dead letter: something else wrote it to the topic"
	// A record's own headers come first, and may be those of an earlier letter.
	own := len(record.Headers) - 1
	for own >= 0 && record.Headers[own].Key != headerPrefix+"reason" {
		own--
	}
	if own < 0 {
		return foreign, false
	}
	added := func(name string) []byte {
		if i := slices.IndexFunc(record.Headers[own:], func(h sdk.Header) bool { return h.Key == headerPrefix+name }); i >= 0 {
			return record.Headers[own+i].Value
		}
		return nil
	}
	l := Letter{
		Record: sdk.Record{Key: added("key"), Value: record.Value, Headers: record.Headers[:own:own]},
		Split:  string(added("split")), Reason: string(added("reason")), Sent: record.Timestamp,
	}
	if millis, err := strconv.ParseInt(string(added("timestamp")), 10, 64); err == nil {
		l.Timestamp = time.UnixMilli(millis)
	}
	if added("topic") == nil {
		return l, true
	}
	index, indexErr := strconv.ParseInt(string(added("partition")), 10, 32)
	offset, offsetErr := strconv.ParseUint(string(added("offset")), 10, 62)
	id, _, keyed := strings.Cut(string(record.Key), ":")
	if indexErr != nil || offsetErr != nil || !keyed {
		return foreign, false
	}
	l.Origin = table.Origin{Partition: sdk.Partition{Topic: string(added("topic")), Index: int32(index)}, TopicID: sdk.TopicID(id)}
	l.Offset = sdk.Offset(offset)
	return l, true
}

// afterParsing matches the reasons that the runtime gives: those of transforms, and
// of a topic that will not take a record. Any other of a source's is its connector's.
var afterParsing = regexp.MustCompile(`^(transform \d+: |not valid JSON: |nested more than \d+ deep|with its key and headers it is |it has no key, and topic )`)

// unparsed reports whether a source could make no record of the letter's value,
// which is then raw input, such as a CSV line.
func (l Letter) unparsed() bool {
	return l.Origin == table.Origin{} && !afterParsing.MatchString(l.Reason)
}
