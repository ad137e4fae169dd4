package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/logchute/logchute/internal/logclient"
	"github.com/logchute/logchute/plugins/sdk"
)

func (a *app) groupCommand() *cobra.Command {
	return parent("group", "List, describe, reset and delete consumer groups",
		a.groupList(), a.groupDescribe(), a.groupReset(), a.groupDelete())
}

func (a *app) groupList() *cobra.Command {
	type listed struct {
		Name  string `json:"name"`
		State string `json:"state"`
	}
	var out report
	return out.register(a.withLog(&cobra.Command{Use: "list", Short: "List the consumer groups"},
		func(ctx context.Context, cmd *cobra.Command, client *logclient.Client, _ []string) error {
			found, err := client.Admin.ListGroups(ctx)
			if err != nil {
				return fmt.Errorf("list groups: %w", err)
			}
			groups, table := []listed{}, [][]any{{"GROUP", "STATE"}}
			for _, group := range found.Sorted() {
				groups, table = append(groups, listed{group.Group, group.State}), append(table, []any{group.Group, group.State})
			}
			return out.print(cmd, groups, table)
		}))
}

type describedGroup struct {
	Name       string           `json:"name"`
	State      string           `json:"state"`
	Members    int              `json:"members"`
	Partitions []groupPartition `json:"partitions"`
}

type groupPartition struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	// Offset and Lag are nil until the group commits in the partition.
	Offset *int64 `json:"offset"`
	End    int64  `json:"end"`
	Lag    *int64 `json:"lag"`
	Member string `json:"member,omitempty"`
}

// describeGroup returns a group that does not exist in the state Dead, as
// Kafka does.
func describeGroup(ctx context.Context, client *logclient.Client, name string) (describedGroup, error) {
	group := describedGroup{Name: name, State: "Dead", Partitions: []groupPartition{}}
	lags, err := client.Admin.Lag(ctx, name)
	if err == nil {
		err = lags.Error()
	}
	if errors.Is(err, kerr.GroupIDNotFound) {
		return group, nil
	} else if err != nil {
		return group, fmt.Errorf("describe group %s: %w", name, err)
	}
	group.State, group.Members = lags[name].State, len(lags[name].Members)
	for _, lag := range lags[name].Lag.Sorted() {
		p := groupPartition{Topic: lag.Topic, Partition: lag.Partition, End: lag.End.Offset}
		if lag.Commit.At >= 0 {
			p.Offset, p.Lag = &lag.Commit.At, &lag.Lag
		}
		if lag.Member != nil {
			if p.Member = lag.Member.MemberID; lag.Member.InstanceID != nil {
				p.Member = *lag.Member.InstanceID
			}
		}
		group.Partitions = append(group.Partitions, p)
	}
	return group, nil
}

func orDash(n *int64) any {
	if n == nil {
		return "-"
	}
	return *n
}

func (a *app) groupDescribe() *cobra.Command {
	var out report
	return out.register(a.withLog(&cobra.Command{Use: "describe NAME", Short: "Show a group's members, offsets and lag"},
		func(ctx context.Context, cmd *cobra.Command, client *logclient.Client, args []string) error {
			group, err := describeGroup(ctx, client, args[0])
			if err != nil {
				return err
			} else if group.State == "Dead" {
				return fmt.Errorf("group %s does not exist", group.Name)
			}
			table := [][]any{{"TOPIC", "PARTITION", "OFFSET", "END", "LAG", "MEMBER"}}
			for _, p := range group.Partitions {
				table = append(table, []any{p.Topic, p.Partition, orDash(p.Offset), p.End, orDash(p.Lag), p.Member})
			}
			return out.print(cmd, group, [][]any{{"Group", group.Name}, {"State", group.State}, {"Members", group.Members}}, table)
		}))
}

type movedOffset struct {
	Topic     string     `json:"topic"`
	Partition int32      `json:"partition"`
	From      *int64     `json:"from"`
	To        sdk.Offset `json:"to"`
}

func (a *app) groupReset() *cobra.Command {
	var (
		to     pointFlag
		topics []string
		dryRun bool
		out    report
	)
	cmd := a.withLog(&cobra.Command{
		Use:   "reset NAME",
		Short: "Move the offsets of a group that has no members",
		Long: `Move the offsets of a group that has no members.
An exactly-once sink resumes from its table, and takes no notice of them.`,
	}, func(ctx context.Context, cmd *cobra.Command, client *logclient.Client, args []string) error {
		moves, err := planReset(ctx, client, args[0], topics, to.Point)
		if err != nil {
			return err
		}
		offsets, table := kadm.Offsets{}, [][]any{{"TOPIC", "PARTITION", "FROM", "TO"}}
		for _, move := range moves {
			offsets.AddOffset(move.Topic, move.Partition, int64(move.To), int32(sdk.NoEpoch))
			table = append(table, []any{move.Topic, move.Partition, orDash(move.From), move.To})
		}
		if !dryRun {
			if err := client.Admin.CommitAllOffsets(ctx, args[0], offsets); err != nil {
				return fmt.Errorf("move the offsets of group %s: %w", args[0], err)
			}
		}
		return out.print(cmd, moves, table)
	})
	cmd.Flags().Var(&to, "to", pointHelp)
	cmd.Flags().StringSliceVar(&topics, "topic", nil, "the `topics` to move in (default: those that the group has offsets in)")
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "print the new offsets, and move nothing")
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if to.text == "" {
			return usagef("--to is missing")
		}
		return nil
	}
	return out.register(cmd)
}

func planReset(ctx context.Context, client *logclient.Client, name string, topics []string, to logclient.Point) ([]movedOffset, error) {
	group, err := describeGroup(ctx, client, name)
	if err != nil {
		return nil, err
	} else if group.Members > 0 {
		return nil, fmt.Errorf("group %s has %s; stop its consumers first", name, count(group.Members, "member"))
	}
	committed, used := map[sdk.Partition]*int64{}, map[string]bool{}
	for _, p := range group.Partitions {
		committed[sdk.Partition{Topic: p.Topic, Index: p.Partition}], used[p.Topic] = p.Offset, true
	}
	if len(topics) == 0 {
		if topics = slices.Sorted(maps.Keys(used)); len(topics) == 0 {
			return nil, fmt.Errorf("group %s has no offsets; name its topics with --topic", name)
		}
	}
	snapshot, err := client.Snapshot(ctx, topics...)
	if err != nil {
		return nil, err
	}
	positions, err := client.Resolve(ctx, snapshot, to)
	if err != nil {
		return nil, fmt.Errorf("--to, in %s: %w", strings.Join(topics, ", "), err)
	}
	var moves []movedOffset
	for _, partition := range slices.SortedFunc(maps.Keys(positions), sdk.Partition.Compare) {
		moves = append(moves, movedOffset{partition.Topic, partition.Index, committed[partition], positions[partition].Offset})
	}
	return moves, nil
}

func (a *app) groupDelete() *cobra.Command {
	return a.withLog(&cobra.Command{Use: "delete NAME...", Short: "Delete groups that have no members, and their offsets"},
		func(ctx context.Context, cmd *cobra.Command, client *logclient.Client, names []string) error {
			for _, name := range names {
				switch _, err := client.Admin.DeleteGroup(ctx, name); {
				case errors.Is(err, kerr.GroupIDNotFound):
					return fmt.Errorf("group %s does not exist", name)
				case errors.Is(err, kerr.NonEmptyGroup):
					return fmt.Errorf("group %s has members; stop its consumers first", name)
				case err != nil:
					return fmt.Errorf("delete group %s: %w", name, err)
				}
				fmt.Fprintf(cmd.OutOrStdout(), "Deleted group %s.\n", name)
			}
			return nil
		})
}
