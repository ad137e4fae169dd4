package connect

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/logchute/logchute/connect/internal/sink"
	"github.com/logchute/logchute/internal/logclient"
	"github.com/logchute/logchute/internal/table"
	"github.com/logchute/logchute/plugins/sdk"
)

// Point is a place in a sink's topics. At most one field is set, and the zero
// value is the earliest place.
type Point struct {
	Latest bool
	// Time means the first record whose timestamp in the log is not before it.
	Time time.Time
	// Offsets names some partitions and leaves the rest alone. The topic may be
	// left out for a sink that has only one.
	Offsets map[sdk.Partition]sdk.Offset
}

// Range is the offsets [From, To) of a partition.
type Range struct {
	Topic     string     `json:"topic"`
	Partition int32      `json:"partition"`
	From      sdk.Offset `json:"from"`
	To        sdk.Offset `json:"to"`
}

func newRange(partition sdk.Partition, from, to sdk.Offset) Range {
	return Range{Topic: partition.Topic, Partition: partition.Index, From: from, To: to}
}

// ReplayMethod is how a sink comes to land records again.
type ReplayMethod string

const (
	// ReplayReplace swaps the files of a table for new ones.
	ReplayReplace ReplayMethod = "replace"
	// ReplayRewind has an [sdk.Rewinder] remove what it landed from the records.
	ReplayRewind ReplayMethod = "rewind"
	// ReplayOffsets moves the offsets of a sink that is not exactly-once. What it
	// landed before stays.
	ReplayOffsets ReplayMethod = "offsets"
)

// ReplayPlan is what a replay will do. Under any method but [ReplayReplace], Asked
// equals Ranges, and the only count is Records: how many offsets they span.
type ReplayPlan struct {
	// Sink is <pipeline>.<connector>.
	Sink     string       `json:"sink"`
	Location string       `json:"location"`
	Method   ReplayMethod `json:"method"`
	// Asked is the part of the request that has landed. Ranges is what that widens
	// to, since commits are replaced whole and each may span several partitions.
	// Both are in order.
	Asked  []Range `json:"asked"`
	Ranges []Range `json:"ranges"`
	// Commits is how many are replaced, and Records how many they held when they
	// landed. Files, Rows and Bytes are what they have in the table.
	Commits int64 `json:"commits"`
	Records int64 `json:"records"`
	Files   int64 `json:"files"`
	Rows    int64 `json:"rows"`
	Bytes   int64 `json:"bytes"`
	// Retyped lists the columns whose type changes. If there are any, commits made
	// during the replay are dropped, and the sink lands their records again.
	Retyped []RetypedColumn `json:"retyped"`
	// Missing lists the files, relative to Location, that Restore goes on without.
	Missing []string `json:"missing"`
}

func newPlan(cfg sink.Config, method ReplayMethod) ReplayPlan {
	plan := ReplayPlan{Sink: cfg.Group.Name, Method: method, Asked: []Range{}, Ranges: []Range{}, Retyped: []RetypedColumn{}, Missing: []string{}}
	if locator, ok := cfg.Connector.(sdk.Locator); ok {
		plan.Location = locator.Location()
	}
	return plan
}

// RetypedColumn is a change of a column's type.
type RetypedColumn struct {
	Column string `json:"column"`
	From   string `json:"from"`
	To     string `json:"to"`
}

func (r replayer) request(ctx context.Context) (table.ReplayRequest, error) {
	client, topics := r.sink.Group.Client, r.sink.Topics
	log, err := client.Snapshot(ctx, topics...)
	if err != nil {
		return table.ReplayRequest{}, err
	}
	from, to, err := resolveRange(ctx, client, log, r.cfg.From, r.cfg.To)
	return table.ReplayRequest{
		ClusterID: log.ClusterID, Group: r.sink.Group.Name, From: from, To: to, Since: r.cfg.From.Time,
		Bounds: func() (earliest, latest map[sdk.Partition]sdk.Position, err error) {
			log, err := client.Snapshot(ctx, topics...)
			return log.Earliest(), log.Latest(), err
		},
		AllowFewer: r.cfg.AllowFewer, Restore: r.cfg.Restore,
		Memory: r.sink.WriterBytes, SpillDir: r.sink.SpillDir, Log: r.sink.Log,
	}, err
}

// resolveRange turns two points into offsets as [table.ReplayRequest] has them.
func resolveRange(ctx context.Context, client *logclient.Client, log logclient.Snapshot, start Point, end *Point) (from, to map[sdk.Partition]sdk.Offset, err error) {
	if from, err = resolvePoint(ctx, client, log, start); err != nil {
		return nil, nil, err
	}
	for partition, offset := range from {
		// What retention has removed may be within such a point too.
		if start.Offsets == nil && !start.Latest && offset == log.Partitions[partition].Start {
			from[partition] = 0
		}
	}
	if end == nil {
		return from, nil, nil
	}
	if to, err = resolvePoint(ctx, client, log, *end); err != nil {
		return nil, nil, err
	}
	for _, partition := range log.Sorted() {
		first, starts := from[partition]
		last, ends := to[partition]
		switch {
		case !ends && start.Offsets == nil:
			delete(from, partition)
		case ends && !starts && end.Offsets != nil:
			return nil, nil, fmt.Errorf("%w: the range has an end in %s but no start; give it one", ErrConfig, partition)
		case ends && starts && last < first:
			return nil, nil, fmt.Errorf("%w: in %s the range ends at offset %d, before it starts at %d", ErrConfig, partition, last, first)
		}
	}
	return from, to, nil
}

// resolvePoint lets through offsets that the log lacks: the table knows which of
// them matter, and what could be replayed instead.
func resolvePoint(ctx context.Context, client *logclient.Client, log logclient.Snapshot, point Point) (map[sdk.Partition]sdk.Offset, error) {
	if point.Offsets != nil {
		offsets, err := log.Qualify(point.Offsets)
		if err != nil {
			return nil, fmt.Errorf("%w: %w", ErrConfig, err)
		}
		return offsets, nil
	}
	positions, err := client.Resolve(ctx, log, logclient.Point(point))
	offsets := make(map[sdk.Partition]sdk.Offset, len(positions))
	for partition, position := range positions {
		offsets[partition] = position.Offset
	}
	return offsets, err
}

func (r replayer) describe(request table.ReplayRequest, plan table.Plan) ReplayPlan {
	described := newPlan(r.sink, ReplayReplace)
	described.Commits, described.Missing = int64(len(plan.Steps)), append(described.Missing, plan.Missing...)
	for _, column := range plan.Retyped {
		described.Retyped = append(described.Retyped, RetypedColumn(column))
	}
	spans := map[sdk.Partition][]Range{}
	for _, step := range plan.Steps {
		described.Records += step.Records
		described.Files += step.Files
		described.Rows += step.Rows
		described.Bytes += step.Bytes
		for _, r := range step.Ranges {
			if known := spans[r.Partition]; len(known) > 0 && known[len(known)-1].To == r.From.Offset {
				known[len(known)-1].To = r.To.Offset
			} else {
				spans[r.Partition] = append(known, newRange(r.Partition, r.From.Offset, r.To.Offset))
			}
		}
	}
	for _, partition := range slices.SortedFunc(maps.Keys(spans), sdk.Partition.Compare) {
		widened := spans[partition]
		described.Ranges = append(described.Ranges, widened...)
		from, named := request.From[partition]
		asked := newRange(partition, max(from, widened[0].From), widened[len(widened)-1].To)
		if to, ends := request.To[partition]; ends {
			asked.To = min(asked.To, to)
		}
		if named && asked.From < asked.To {
			described.Asked = append(described.Asked, asked)
		}
	}
	return described
}
