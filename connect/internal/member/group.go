package member

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/logchute/logchute/internal/logclient"
	"github.com/logchute/logchute/plugins/sdk"
)

// Group is one worker's view of a connector's consumer group.
type Group struct {
	Client *logclient.Client
	// Name is <pipeline>.<connector>.
	Name   string
	Worker string
}

// Join adds count members to the group, and returns them with the function
// that takes them out again.
//
// It first evicts the members that this worker left behind when it was last
// killed. Taking their places would not do: there may be fewer tasks now, and
// a crash between the rounds of a rebalance leaves partitions with no owner.
func (g Group) Join(ctx context.Context, count int, topics []string, log *slog.Logger) (members []*Member, leave func(), err error) {
	if err := g.evictOwn(ctx); err != nil {
		return nil, nil, err
	}
	leave = func() {
		for _, m := range members {
			m.close()
		}
		// A static member keeps its place when it closes, which would leave its
		// partitions idle for a session timeout.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
		defer cancel()
		if err := g.evictOwn(ctx); err != nil {
			log.Warn("could not leave the consumer group, which will notice by itself", "cause", err)
		}
	}
	for i := range count {
		m, err := join(g, fmt.Sprintf("%s-%d", g.Worker, i), topics, log)
		if err != nil {
			leave()
			return nil, nil, err
		}
		members = append(members, m)
	}
	return members, leave, nil
}

// HeldElsewhere lists the partitions that other workers' members hold.
func (g Group) HeldElsewhere(ctx context.Context) ([]sdk.Partition, error) {
	members, err := g.describe(ctx)
	held := map[string][]int32{}
	for _, m := range members {
		if assignment, ok := m.Assigned.AsConsumer(); ok && !g.owns(m) {
			for _, topic := range assignment.Topics {
				held[topic.Topic] = append(held[topic.Topic], topic.Partitions...)
			}
		}
	}
	return flatten(held), err
}

func (g Group) evictOwn(ctx context.Context) error {
	members, err := g.describe(ctx)
	var own []string
	for _, m := range members {
		if g.owns(m) {
			own = append(own, *m.InstanceID)
		}
	}
	if len(own) == 0 {
		return err
	}
	err = g.Client.Patiently(ctx, func() error {
		responses, err := g.Client.Admin.LeaveGroup(ctx, kadm.LeaveGroup(g.Name).InstanceIDs(own...))
		for _, response := range responses {
			if !errors.Is(response.Err, kerr.UnknownMemberID) { // It timed out meanwhile.
				err = errors.Join(err, response.Err)
			}
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("leave group %s: %w", g.Name, err)
	}
	return nil
}

func (g Group) owns(m kadm.DescribedGroupMember) bool {
	return m.InstanceID != nil && strings.HasPrefix(*m.InstanceID, g.Worker+"-")
}

func (g Group) describe(ctx context.Context) ([]kadm.DescribedGroupMember, error) {
	var groups kadm.DescribedGroups
	err := g.Client.Patiently(ctx, func() (err error) {
		groups, err = g.Client.Admin.DescribeGroups(ctx, g.Name)
		return cmp.Or(err, groups.Error())
	})
	if err != nil && !errors.Is(err, kerr.GroupIDNotFound) {
		return nil, fmt.Errorf("describe group %s: %w", g.Name, err)
	}
	return groups[g.Name].Members, nil
}
