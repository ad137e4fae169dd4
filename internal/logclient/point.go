package logclient

import (
	"context"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/logchute/logchute/internal/units"
	"github.com/logchute/logchute/plugins/sdk"
)

// Point is a place in the log as people name it. The zero value is earliest.
type Point struct {
	Latest bool
	Time   time.Time
	// Offsets names some partitions and leaves the rest alone. A partition with
	// no topic is one of the only topic.
	Offsets map[sdk.Partition]sdk.Offset
}

var offsetSyntax = regexp.MustCompile(`^(?:([a-zA-Z0-9._-]+):)?(\d{1,9}):(\d{1,18})$`)

// ParsePoint reads earliest, latest, an RFC 3339 time, a duration before now,
// or offsets such as 0:1200,1:950 and clicks:0:1200.
func ParsePoint(text string, now time.Time) (Point, error) {
	if text == "earliest" || text == "latest" {
		return Point{Latest: text == "latest"}, nil
	}
	if t, err := time.Parse(time.RFC3339, text); err == nil {
		return Point{Time: t}, nil
	}
	// A bare 0 reads as a duration, but whoever types it means an offset.
	if ago, err := units.ParseDuration(text); err == nil && text != "0" {
		return Point{Time: now.Add(-ago)}, nil
	}
	offsets := map[sdk.Partition]sdk.Offset{}
	for item := range strings.SplitSeq(text, ",") {
		match := offsetSyntax.FindStringSubmatch(strings.TrimSpace(item))
		if match == nil {
			return Point{}, fmt.Errorf("%q is not a point in the log; write earliest, latest, a time (2026-01-01T09:00:00Z), "+
				"a duration ago (2h) or partition:offset pairs (0:1200,1:950)", text)
		}
		index, _ := strconv.ParseInt(match[2], 10, 32) // The syntax bounds both numbers.
		offset, _ := strconv.ParseInt(match[3], 10, 64)
		partition := sdk.Partition{Topic: match[1], Index: int32(index)}
		if _, twice := offsets[partition]; twice {
			return Point{}, fmt.Errorf("%q names partition %d twice", text, index)
		}
		offsets[partition] = sdk.Offset(offset)
	}
	return Point{Offsets: offsets}, nil
}

// Resolve returns the positions of a point among a snapshot's partitions.
func (c *Client) Resolve(ctx context.Context, snapshot Snapshot, point Point) (map[sdk.Partition]sdk.Position, error) {
	switch {
	case point.Offsets != nil:
		return snapshot.locate(point.Offsets)
	case point.Latest:
		return snapshot.Latest(), nil
	case !point.Time.IsZero():
		return c.AtTime(ctx, snapshot, point.Time)
	}
	return snapshot.Earliest(), nil
}

func (s Snapshot) locate(offsets map[sdk.Partition]sdk.Offset) (map[sdk.Partition]sdk.Position, error) {
	offsets, err := s.Qualify(offsets)
	if err != nil {
		return nil, err
	}
	positions := make(map[sdk.Partition]sdk.Position, len(offsets))
	for partition, offset := range offsets {
		bounds := s.Partitions[partition]
		if offset < bounds.Start || offset > bounds.End {
			return nil, fmt.Errorf("%s starts at offset %d and ends at %d, so it has no offset %d", partition, bounds.Start, bounds.End, offset)
		}
		positions[partition] = bounds.At(offset)
	}
	return positions, nil
}

// Qualify returns a point's offsets with every partition's topic filled in. It
// checks that the partitions exist, and not that they hold the offsets.
func (s Snapshot) Qualify(offsets map[sdk.Partition]sdk.Offset) (map[sdk.Partition]sdk.Offset, error) {
	topics := topicsOf(s.Sorted())
	qualified := make(map[sdk.Partition]sdk.Offset, len(offsets))
	for partition, offset := range offsets {
		if partition.Topic == "" {
			if len(topics) != 1 {
				return nil, fmt.Errorf("there are %d topics; write TOPIC:%d:%d", len(topics), partition.Index, offset)
			}
			partition.Topic = topics[0]
		}
		if _, ok := s.Partitions[partition]; !ok {
			return nil, fmt.Errorf("there is no partition %s to read", partition)
		}
		if _, twice := qualified[partition]; twice {
			return nil, fmt.Errorf("partition %s is named twice", partition)
		}
		qualified[partition] = offset
	}
	return qualified, nil
}
