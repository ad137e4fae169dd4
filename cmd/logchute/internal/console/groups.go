package console

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/logchute/logchute/plugins/sdk"
)

type groupList struct {
	Total  int           `json:"total"`
	Groups []groupReport `json:"groups"`
	// Warning says why some groups may be missing.
	Warning string `json:"warning,omitempty"`
}

type groupReport struct {
	Name    string   `json:"name"`
	State   string   `json:"state"`
	Members int      `json:"members"`
	Topics  []string `json:"topics"`
	// Lag is the sum of the partitions' lags, if any is known.
	Lag   *int64 `json:"lag,omitempty,string"`
	Error string `json:"error,omitempty"`
	// Partitions counts those that the group holds or has an offset in. Only the
	// route of one group lists them.
	Partitions int             `json:"partitions"`
	Positions  []groupPosition `json:"positions,omitzero"`
}

type groupPosition struct {
	Topic  string      `json:"topic"`
	Index  int32       `json:"partition"`
	Offset *int64      `json:"offset,omitempty,string"`
	End    *sdk.Offset `json:"end,omitempty,string"`
	Lag    *int64      `json:"lag,omitempty,string"`
	Member string      `json:"member,omitempty"`
}

func (c Config) groups(ctx context.Context, _ *http.Request) (any, error) {
	found, err := c.Client.Admin.ListGroups(ctx)
	list := groupList{Total: len(found), Groups: []groupReport{}}
	if shards, ok := errors.AsType[*kadm.ShardErrors](err); ok && !shards.AllFailed {
		list.Warning = "Some brokers did not list their groups: " + err.Error()
	} else if err != nil {
		return nil, fmt.Errorf("list the groups: %w", err)
	}
	if len(found) == 0 {
		return list, nil
	}
	list.Groups, err = c.describeGroups(ctx, listed(found.Groups()))
	for i := range list.Groups {
		list.Groups[i].Positions = nil
	}
	return list, err
}

func (c Config) group(ctx context.Context, r *http.Request) (any, error) {
	groups, err := c.describeGroups(ctx, []string{r.PathValue("group")})
	if err != nil {
		return nil, err
	} else if len(groups) == 0 {
		return nil, notFound("group %s does not exist", r.PathValue("group"))
	}
	return groups[0], nil
}

// describeGroups leaves out those that do not exist. It works out lag itself,
// since [kadm.Client.Lag] waits for partitions that have no leader.
func (c Config) describeGroups(ctx context.Context, names []string) ([]groupReport, error) {
	described, err := c.Client.Admin.DescribeGroups(ctx, names...)
	if len(described) == 0 && err != nil {
		return nil, fmt.Errorf("describe the groups: %w", err)
	}
	committed := c.Client.Admin.FetchManyOffsets(ctx, names...)
	partitions, err := survey(ctx, c.Client)
	if err != nil {
		return nil, err
	}
	addOffsets(ctx, c.Client, partitions)
	log := make(map[sdk.Partition]partition, len(partitions))
	for _, p := range partitions {
		log[p.id()] = p
	}

	groups := []groupReport{}
	for _, group := range described.Sorted() {
		if group.State != "Dead" && !errors.Is(group.Err, kerr.GroupIDNotFound) {
			groups = append(groups, newGroupReport(group, committed[group.Group], log))
		}
	}
	return groups, nil
}

func newGroupReport(group kadm.DescribedGroup, committed kadm.FetchOffsetsResponse, log map[sdk.Partition]partition) groupReport {
	report := groupReport{Name: group.Group, State: group.State, Members: len(group.Members), Topics: []string{}, Positions: []groupPosition{}}
	if err := errors.Join(group.Err, committed.Err); err != nil {
		report.Error = err.Error()
	}
	members, offsets := holders(group), offsetsOf(committed)
	ids := slices.AppendSeq(slices.Collect(maps.Keys(members)), maps.Keys(offsets))
	slices.SortFunc(ids, sdk.Partition.Compare)
	var total int64
	for _, id := range slices.Compact(ids) {
		position := groupPosition{Topic: id.Topic, Index: id.Index, End: log[id].End, Member: members[id]}
		if offset, ok := offsets[id]; ok {
			position.Offset = &offset
		}
		if position.Offset != nil && position.End != nil {
			// What retention has removed is not there to be read.
			position.Lag = new(max(int64(*position.End)-max(*position.Offset, int64(*log[id].Start)), 0))
			total, report.Lag = total+*position.Lag, &total
		}
		report.Topics, report.Positions = append(report.Topics, id.Topic), append(report.Positions, position)
	}
	report.Topics, report.Partitions, report.Positions = listed(slices.Compact(report.Topics)), len(report.Positions), listed(report.Positions)
	return report
}

// holders names the member that has each partition.
func holders(group kadm.DescribedGroup) map[sdk.Partition]string {
	members := map[sdk.Partition]string{}
	for _, member := range group.Members {
		assigned, ok := member.Assigned.AsConsumer()
		if !ok {
			continue
		}
		name := member.MemberID
		if member.InstanceID != nil {
			name = *member.InstanceID
		}
		for _, t := range assigned.Topics {
			for _, index := range t.Partitions {
				members[sdk.Partition{Topic: t.Topic, Index: index}] = name
			}
		}
	}
	return members
}

func offsetsOf(committed kadm.FetchOffsetsResponse) map[sdk.Partition]int64 {
	offsets := map[sdk.Partition]int64{}
	committed.Fetched.Each(func(o kadm.OffsetResponse) {
		if o.Err == nil && o.At >= 0 {
			offsets[sdk.Partition{Topic: o.Topic, Index: o.Partition}] = o.At
		}
	})
	return offsets
}
