package main

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/logchute/logchute/internal/logclient"
	"github.com/logchute/logchute/plugins/sdk"
)

func (a *app) topicCommand() *cobra.Command {
	return parent("topic", "Create, list, describe, alter and delete topics",
		a.topicCreate(), a.topicList(), a.topicDescribe(), a.topicAlter(), a.topicDelete())
}

func topicConfigFlag(cmd *cobra.Command, pairs *[]string) {
	cmd.Flags().StringArrayVar(pairs, "config", nil, "a topic `setting` under Kafka's name, such as retention.ms=3600000; repeat for more")
	cmd.Flags().Lookup("config").Annotations = map[string][]string{noVariable: {}}
}

func (a *app) topicCreate() *cobra.Command {
	var topic logclient.Topic
	var pairs []string
	cmd := a.withNewLog(&cobra.Command{Use: "create NAME", Short: "Create a topic"},
		func(ctx context.Context, cmd *cobra.Command, client *logclient.Client, args []string) error {
			if err := client.CreateTopic(ctx, args[0], topic); err != nil {
				return err
			}
			partitions, _, err := client.TopicShape(ctx, args[0])
			if err == nil {
				fmt.Fprintf(cmd.OutOrStdout(), "Created topic %s with %s.\n", args[0], count(partitions, "partition"))
			}
			return err
		})
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) (err error) {
		if cmd.Flags().Changed("partitions") && topic.Partitions < 1 || cmd.Flags().Changed("replicas") && topic.Replicas < 1 {
			return usagef("--partitions and --replicas must be at least 1")
		}
		topic.Config, err = parseSettings(pairs)
		return err
	}
	cmd.Flags().Int32Var(&topic.Partitions, "partitions", 0, "`number` of partitions (default: the broker's num.partitions)")
	cmd.Flags().Int16Var(&topic.Replicas, "replicas", 0, "`number` of replicas (default: the broker's default.replication.factor)")
	topicConfigFlag(cmd, &pairs)
	return cmd
}

func (a *app) topicList() *cobra.Command {
	type listed struct {
		Name       string `json:"name"`
		Partitions int    `json:"partitions"`
		Replicas   int    `json:"replicas"`
	}
	var out report
	return out.register(a.withLog(&cobra.Command{Use: "list", Short: "List the topics"},
		func(ctx context.Context, cmd *cobra.Command, client *logclient.Client, _ []string) error {
			details, err := client.Admin.ListTopics(ctx)
			if err != nil {
				return fmt.Errorf("list topics: %w", err)
			}
			topics, table := []listed{}, [][]any{{"TOPIC", "PARTITIONS", "REPLICAS"}}
			for _, detail := range details.Sorted() {
				topic := listed{detail.Topic, len(detail.Partitions), detail.Partitions.NumReplicas()}
				topics, table = append(topics, topic), append(table, []any{topic.Name, topic.Partitions, topic.Replicas})
			}
			return out.print(cmd, topics, table)
		}))
}

type describedTopic struct {
	Name       string               `json:"name"`
	ID         sdk.TopicID          `json:"id"`
	Partitions []describedPartition `json:"partitions"`
	Config     map[string]string    `json:"config"`
}

type describedPartition struct {
	Partition int32      `json:"partition"`
	Leader    int32      `json:"leader"`
	Replicas  []int32    `json:"replicas"`
	ISR       []int32    `json:"isr"`
	Start     sdk.Offset `json:"start"`
	End       sdk.Offset `json:"end"`
}

func (a *app) topicDescribe() *cobra.Command {
	var out report
	return out.register(a.withLog(&cobra.Command{Use: "describe NAME", Short: "Show a topic's partitions, offsets and settings"},
		func(ctx context.Context, cmd *cobra.Command, client *logclient.Client, args []string) error {
			name := args[0]
			details, err := client.Admin.ListTopicsWithInternal(ctx, name)
			if err != nil {
				return fmt.Errorf("describe topic %s: %w", name, err)
			}
			// A snapshot waits for every leader, and this is how one learns which is missing.
			var snapshot logclient.Snapshot
			if !slices.ContainsFunc(details[name].Partitions.Sorted(), func(p kadm.PartitionDetail) bool { return len(p.ISR) == 0 }) {
				if snapshot, err = client.Snapshot(ctx, name); err != nil {
					return err
				}
			} else {
				fmt.Fprintln(cmd.ErrOrStderr(), "A partition has no replica in sync, so offsets are shown as -1.")
			}
			configs, err := client.TopicConfig(ctx, name)
			if err != nil {
				return err
			}

			topic := describedTopic{Name: name, ID: logclient.TopicID(details[name].ID), Config: map[string]string{}}
			partitions := [][]any{{"PARTITION", "LEADER", "REPLICAS", "ISR", "START", "END"}}
			for _, p := range details[name].Partitions.Sorted() {
				bounds, known := snapshot.Partitions[sdk.Partition{Topic: name, Index: p.Partition}]
				if !known {
					bounds.Start, bounds.End = -1, -1
				}
				topic.Partitions = append(topic.Partitions, describedPartition{p.Partition, p.Leader, p.Replicas, p.ISR, bounds.Start, bounds.End})
				partitions = append(partitions, []any{p.Partition, p.Leader, p.Replicas, p.ISR, bounds.Start, bounds.End})
			}
			slices.SortFunc(configs, func(a, b kadm.Config) int { return strings.Compare(a.Key, b.Key) })
			settings := [][]any{{"SETTING", "VALUE", "FROM"}}
			for _, config := range configs {
				from := "default"
				if config.Source == kmsg.ConfigSourceDynamicTopicConfig {
					from = "topic"
				}
				topic.Config[config.Key] = config.MaybeValue()
				settings = append(settings, []any{config.Key, config.MaybeValue(), from})
			}
			return out.print(cmd, topic, [][]any{{"Topic", name}, {"Id", topic.ID}}, partitions, settings)
		}))
}

func (a *app) topicAlter() *cobra.Command {
	var partitions int32
	var pairs, reset []string
	cmd := a.withLog(&cobra.Command{Use: "alter NAME", Short: "Add partitions to a topic, or change its settings"},
		func(ctx context.Context, cmd *cobra.Command, client *logclient.Client, args []string) error {
			settings, err := parseSettings(pairs)
			if err != nil {
				return err
			}
			if partitions == 0 && len(settings)+len(reset) == 0 {
				return usagef("nothing to alter; give --partitions, --config or --reset-config")
			}
			if err := client.AlterTopic(ctx, args[0], settings, reset); err != nil {
				return err
			}
			if partitions != 0 {
				if err := client.GrowTopic(ctx, args[0], partitions); err != nil {
					return err
				}
			}
			fmt.Fprintf(cmd.OutOrStdout(), "Altered topic %s.\n", args[0])
			return nil
		})
	cmd.Flags().Int32Var(&partitions, "partitions", 0, "raise the count of partitions to this `number`")
	cmd.Flags().StringArrayVar(&reset, "reset-config", nil, "a `setting` to return to its default; repeat for more")
	topicConfigFlag(cmd, &pairs)
	return cmd
}

func (a *app) topicDelete() *cobra.Command {
	return a.withLog(&cobra.Command{Use: "delete NAME...", Short: "Delete topics and their records"},
		func(ctx context.Context, cmd *cobra.Command, client *logclient.Client, names []string) error {
			for _, name := range names {
				// Looking first gives a missing topic the same error as elsewhere.
				if _, _, err := client.TopicShape(ctx, name); err != nil {
					return err
				}
				if response, err := client.Admin.DeleteTopic(ctx, name); err != nil {
					return fmt.Errorf("delete topic %s: %w", name, logclient.Explain(err, response.ErrMessage))
				}
				fmt.Fprintf(cmd.OutOrStdout(), "Deleted topic %s.\n", name)
			}
			return nil
		})
}
