package console

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/logchute/logchute/internal/logclient"
	"github.com/logchute/logchute/plugins/sdk"
)

const (
	defaultPage, maxPage = 50, 200
	// maxMerged is the most partitions that one page is drawn from.
	maxMerged = 128
)

// recordPage has its records oldest first.
type recordPage struct {
	Records []record `json:"records"`
	// Older is the `before` of the page before, and Newer the `from` of the page
	// after. Each is left out at its end of the log.
	Older string `json:"older,omitempty"`
	Newer string `json:"newer,omitempty"`
}

// records reads on from the point `from`, or back from the point `before`, in one
// `partition` or in all that have a leader.
func (c Config) records(ctx context.Context, r *http.Request) (any, error) {
	limit, err := pageSize(r)
	if err != nil {
		return nil, err
	}
	from, before := r.FormValue("from"), r.FormValue("before")
	if from != "" && before != "" {
		return nil, badRequest("give from or before, and not both")
	}
	log, err := c.partitionsToRead(ctx, r.PathValue("topic"), r.FormValue("partition"))
	if err != nil {
		return nil, err
	}
	at, err := c.resolve(ctx, log, cmp.Or(from, before, "latest"))
	if err != nil {
		return nil, err
	}
	p := pager{client: c.Client, log: log, limit: limit, backward: from == ""}
	records, reached, err := p.read(ctx, at)
	if err != nil {
		return nil, err
	}
	if p.backward {
		at, reached = reached, at
	}
	return recordPage{Records: records, Older: cursor(log, at, log.Earliest()), Newer: cursor(log, reached, log.Latest())}, nil
}

// record answers with one record, and more of it than a page carries.
func (c Config) record(ctx context.Context, r *http.Request) (any, error) {
	log, err := c.partitionsToRead(ctx, r.PathValue("topic"), r.PathValue("partition"))
	if err != nil {
		return nil, err
	}
	number, err := strconv.ParseInt(r.PathValue("offset"), 10, 64)
	if err != nil {
		return nil, badRequest("the offset is %q; write a whole number", r.PathValue("offset"))
	}
	id, offset := log.Sorted()[0], sdk.Offset(number)
	var found *record
	if bounds := log.Partitions[id]; bounds.Start <= offset && offset < bounds.End {
		err = c.Client.Scanner(fetchBytes).Scan(ctx, id, bounds.At(offset), offset+1, func(batch sdk.SinkBatch) error {
			for _, only := range batch.Records {
				found = new(alone().record(id.Index, only))
			}
			return nil
		})
	}
	if err == nil && found == nil {
		err = notFound("%s has no committed record at offset %d", id, offset)
	}
	return found, err
}

func pageSize(r *http.Request) (int, error) {
	text := cmp.Or(r.FormValue("limit"), strconv.Itoa(defaultPage))
	limit, err := strconv.Atoi(text)
	if err != nil || limit < 1 || limit > maxPage {
		return 0, badRequest("limit is %q; write a number from 1 to %d", text, maxPage)
	}
	return limit, nil
}

// partitionsToRead returns at least one.
func (c Config) partitionsToRead(ctx context.Context, topic, only string) (logclient.Snapshot, error) {
	var log logclient.Snapshot
	if err := c.Client.Patiently(ctx, func() (err error) {
		log, err = c.Client.Glance(ctx, topic)
		return err
	}); err != nil {
		return log, err
	}
	if only != "" {
		maps.DeleteFunc(log.Partitions, func(id sdk.Partition, _ logclient.Bounds) bool { return strconv.Itoa(int(id.Index)) != only })
	}
	switch n := len(log.Partitions); {
	case n == 0 && only != "":
		return log, notFound("topic %s has no partition %s that is online", topic, only)
	case n == 0:
		return log, fmt.Errorf("every partition of topic %s is offline; bring its brokers back", topic)
	case n > maxMerged:
		return log, badRequest("topic %s has %d partitions, and at most %d are read together; choose one", topic, n, maxMerged)
	}
	return log, nil
}

// resolve reads a point, or a bare offset where there is one partition. Offsets
// outside the log move to its nearer end, so that a link outlives retention.
func (c Config) resolve(ctx context.Context, log logclient.Snapshot, text string) (map[sdk.Partition]sdk.Position, error) {
	if _, err := strconv.ParseUint(text, 10, 64); err == nil {
		if len(log.Partitions) > 1 {
			return nil, badRequest("offset %s could be in any of %d partitions; choose one, or write PARTITION:%[1]s", text, len(log.Partitions))
		}
		text = fmt.Sprintf("%d:%s", log.Sorted()[0].Index, text)
	}
	point, err := logclient.ParsePoint(text, time.Now())
	if err != nil {
		return nil, badRequest("%w", err)
	} else if point.Offsets == nil {
		return c.Client.Resolve(ctx, log, point)
	}
	offsets, err := log.Qualify(point.Offsets)
	if err != nil {
		return nil, badRequest("%w", err)
	}
	positions := map[sdk.Partition]sdk.Position{}
	for id, offset := range offsets {
		bounds := log.Partitions[id]
		positions[id] = bounds.At(min(max(offset, bounds.Start), bounds.End))
	}
	return positions, nil
}

// cursor writes positions as a point, or returns "" if all of them are at an end.
func cursor(log logclient.Snapshot, at, end map[sdk.Partition]sdk.Position) string {
	var pairs []string
	more := false
	for _, id := range log.Sorted() {
		if position, ok := at[id]; ok {
			pairs = append(pairs, fmt.Sprintf("%d:%d", id.Index, position.Offset))
			more = more || position.Offset != end[id].Offset
		}
	}
	if !more {
		return ""
	}
	return strings.Join(pairs, ",")
}
