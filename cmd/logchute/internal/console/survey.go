package console

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/logchute/logchute/internal/logclient"
	"github.com/logchute/logchute/plugins/sdk"
)

const (
	// maxListed bounds every list in an answer. The answer says how many there are.
	maxListed = 2000
	// extraPatience is for what a page can do without, such as sizes. A broker that
	// has just died must not hide the page that would say so.
	extraPatience = 2 * time.Second
)

// The health of a partition.
const (
	healthy         = "healthy"
	underReplicated = "under-replicated"
	offline         = "offline"
)

type partition struct {
	Topic    string  `json:"topic"`
	Index    int32   `json:"partition"`
	Health   string  `json:"health"`
	Leader   int32   `json:"leader"`
	Replicas []int32 `json:"replicas"`
	ISR      []int32 `json:"isr"`
	// Start and End bound the committed records. They, and the size of the leader's
	// copy, are left out when they are not known.
	Start *sdk.Offset `json:"start,omitempty,string"`
	End   *sdk.Offset `json:"end,omitempty,string"`
	Bytes *int64      `json:"bytes,omitempty"`

	internal bool
}

func (p partition) id() sdk.Partition { return sdk.Partition{Topic: p.Topic, Index: p.Index} }

// survey lists every partition in order, as one broker sees them now.
func survey(ctx context.Context, client *logclient.Client) ([]partition, error) {
	metadata, err := kmsg.NewPtrMetadataRequest().RequestWith(ctx, client)
	if err != nil {
		return nil, fmt.Errorf("list the topics: %w", err)
	}
	partitions := []partition{}
	for _, t := range metadata.Topics {
		for _, described := range t.Partitions {
			p := partition{
				Topic: *t.Topic, Index: described.Partition, Health: healthy, Leader: described.Leader,
				Replicas: append([]int32{}, described.Replicas...), ISR: append([]int32{}, described.ISR...), internal: t.IsInternal,
			}
			if p.Leader < 0 {
				p.Health = offline
			} else if len(p.ISR) < len(p.Replicas) {
				p.Health = underReplicated
			}
			partitions = append(partitions, p)
		}
	}
	slices.SortFunc(partitions, func(a, b partition) int { return a.id().Compare(b.id()) })
	return partitions, nil
}

// addOffsets fills in the offsets of those partitions whose leaders answer in time.
func addOffsets(ctx context.Context, client *logclient.Client, partitions []partition) {
	ctx, cancel := context.WithTimeout(ctx, extraPatience)
	defer cancel()
	var topics []string
	for _, p := range partitions {
		topics = append(topics, p.Topic)
	}
	snapshot, _ := client.Glance(ctx, slices.Compact(topics)...)
	for i, p := range partitions {
		if bounds, known := snapshot.Partitions[p.id()]; known {
			partitions[i].Start, partitions[i].End = &bounds.Start, &bounds.End
		}
	}
}

// addSizes does the same for their sizes, and returns each broker's total.
func addSizes(ctx context.Context, client *logclient.Client, partitions []partition) map[int32]int64 {
	ctx, cancel := context.WithTimeout(ctx, extraPatience)
	defer cancel()
	dirs, _ := client.Admin.DescribeAllLogDirs(ctx, nil)
	for i, p := range partitions {
		if replica, known := dirs[p.Leader].LookupPartition(p.Topic, p.Index); known {
			partitions[i].Bytes = &replica.Size
		}
	}
	totals := map[int32]int64{}
	dirs.Each(func(dir kadm.DescribedLogDir) { totals[dir.Broker] += dir.Size() })
	return totals
}

// worstFirst orders partitions so that a list which is cut keeps the trouble.
func worstFirst(a, b partition) int {
	order := []string{offline, underReplicated, healthy}
	return cmp.Compare(slices.Index(order, a.Health), slices.Index(order, b.Health))
}

func listed[T any](all []T) []T { return all[:min(len(all), maxListed)] }

// tally counts partitions by their health.
type tally struct {
	Partitions      int `json:"partitions"`
	UnderReplicated int `json:"under_replicated"`
	Offline         int `json:"offline"`
}

func (t *tally) add(p partition) {
	t.Partitions++
	switch p.Health {
	case underReplicated:
		t.UnderReplicated++
	case offline:
		t.Offline++
	}
}
