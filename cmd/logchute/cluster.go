package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/logchute/logchute/internal/logclient"
)

func (a *app) clusterCommand() *cobra.Command {
	return parent("cluster", "List a cluster's brokers, remove one, and spread replicas over them",
		a.clusterMembers(), a.clusterRemove(), a.clusterRebalance())
}

func (a *app) clusterMembers() *cobra.Command {
	var out report
	return out.register(a.withLog(&cobra.Command{Use: "members", Short: "List the brokers, and what each holds"},
		func(ctx context.Context, cmd *cobra.Command, client *logclient.Client, _ []string) error {
			c, err := surveyCluster(ctx, client)
			if err != nil {
				return err
			}
			table := [][]any{{"ID", "ADDRESS", "RACK", "STATE", "ROLE", "LEADS", "REPLICAS", "OUT OF SYNC"}}
			for _, m := range c.members {
				table = append(table, []any{m.ID, m.Address, cmp.Or(m.Rack, "-"), m.State, m.Role, m.Leads, m.Replicas, m.OutOfSync})
			}
			return out.print(cmd, c.members, table)
		}))
}

func (a *app) clusterRebalance() *cobra.Command {
	var mover mover
	var replicas int
	var topics []string
	cmd := mover.register(a.withLog(&cobra.Command{
		Use:   "rebalance",
		Short: "Spread replicas and leaders evenly, or change how many replicas topics have",
		Long: `Spread replicas and leaders evenly, or change how many replicas topics have.

Topics stay in use meanwhile. If the command is interrupted the moves go on, and
running it again waits for them.`,
		Example: "  logchute cluster rebalance --replicas 3 --brokers 127.0.0.1:9092",
	}, func(ctx context.Context, cmd *cobra.Command, client *logclient.Client, _ []string) error {
		c, err := surveyCluster(ctx, client)
		if err != nil {
			return err
		}
		for _, m := range c.members {
			if m.State == down {
				return fmt.Errorf("broker %d is down; bring it back, or take it out with `logchute cluster remove %[1]d`", m.ID)
			}
		}
		if replicas > len(c.members) {
			return fmt.Errorf("%d replicas need %[1]d brokers, and the cluster has %d", replicas, len(c.members))
		}
		for _, name := range topics {
			if !slices.ContainsFunc(c.partitions, func(p placed) bool { return p.Topic == name }) {
				return fmt.Errorf("topic %s does not exist", name)
			}
		}
		if err := mover.run(ctx, cmd, client, c.planBalance(topics, replicas)); err != nil {
			return err
		}
		usual := min(3, len(c.members))
		if replicas == 0 && slices.ContainsFunc(c.partitions, func(p placed) bool { return len(p.Replicas) < usual }) {
			fmt.Fprintf(cmd.ErrOrStderr(), "Some topics have fewer than %d replicas. To raise them all, add --replicas %[1]d.\n", usual)
		}
		return nil
	}))
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error {
		if cmd.Flags().Changed("replicas") && replicas < 1 {
			return usagef("--replicas must be at least 1")
		}
		return nil
	}
	cmd.Flags().IntVar(&replicas, "replicas", 0, "raise every topic to this `number` of replicas, or set those named with --topic to it")
	cmd.Flags().StringSliceVar(&topics, "topic", nil, "move only these `topics`")
	return cmd
}
