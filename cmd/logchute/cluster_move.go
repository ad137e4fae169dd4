package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/logchute/logchute/internal/logclient"
)

const (
	movePoll = 200 * time.Millisecond
	// moveReminder is how often a wait that gets nowhere says what for.
	moveReminder = 10 * time.Second
)

// mover carries out a plan of moves, or only prints it.
type mover struct {
	report
	dryRun bool
}

func (m *mover) register(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().BoolVar(&m.dryRun, "dry-run", false, "print the moves, and make none")
	return m.report.register(cmd)
}

func (m *mover) run(ctx context.Context, cmd *cobra.Command, client *logclient.Client, plan []placed) error {
	if !m.dryRun {
		if err := move(ctx, cmd, client, plan); err != nil {
			return err
		}
		// A partition that this misses returns to its preferred leader by itself.
		_, _ = client.Admin.ElectLeaders(ctx, kadm.ElectPreferredReplica, nil)
	}
	return m.show(cmd, plan)
}

func (m *mover) show(cmd *cobra.Command, plan []placed) error {
	table := [][]any{{"Nothing to move."}}
	if len(plan) > 0 && m.dryRun {
		table = [][]any{{"PARTITION", "FROM", "TO"}}
		for _, p := range plan {
			table = append(table, []any{p, p.Replicas, p.To})
		}
	} else if len(plan) > 0 {
		table = [][]any{{"Moved " + count(len(plan), "partition") + "."}}
	}
	return m.print(cmd, append([]placed{}, plan...), table)
}

// move starts the moves, and waits for them.
func move(ctx context.Context, cmd *cobra.Command, client *logclient.Client, plan []placed) error {
	if len(plan) == 0 {
		return nil
	}
	var req kadm.AlterPartitionAssignmentsReq
	for _, p := range plan {
		req.Assign(p.Topic, p.Index, p.To)
	}
	started, err := client.Admin.AlterPartitionAssignments(ctx, req)
	started.Each(func(r kadm.AlterPartitionAssignmentsResponse) {
		if r.Err != nil && err == nil {
			err = fmt.Errorf("%s/%d: %w", r.Topic, r.Partition, logclient.Explain(r.Err, r.ErrMessage))
		}
	})
	if err != nil {
		return fmt.Errorf("start the moves: %w", err)
	}
	return awaitMoves(ctx, cmd, client, plan)
}

func awaitMoves(ctx context.Context, cmd *cobra.Command, client *logclient.Client, plan []placed) error {
	wanted := map[string]placed{}
	for _, p := range plan {
		wanted[p.String()] = p
	}
	for said := time.Now(); ; {
		// A broker that is restarting must not end a wait that may have taken hours.
		c, err := surveyCluster(ctx, client)
		left := slices.DeleteFunc(c.partitions, func(p placed) bool {
			want, planned := wanted[p.String()]
			copying := func(id int32) bool { return !slices.Contains(want.holders, id) && !slices.Contains(p.isr, id) }
			return !planned || !p.moving && slices.Equal(p.holders, want.To) && !slices.ContainsFunc(want.To, copying)
		})
		if err == nil && len(left) == 0 {
			return nil
		}
		if time.Since(said) >= moveReminder {
			said = time.Now()
			if err != nil {
				fmt.Fprintln(cmd.ErrOrStderr(), "Still waiting:", err)
			} else {
				p := left[0]
				fmt.Fprintf(cmd.ErrOrStderr(), "%d of %d to go, such as %s, which is going to %v and in sync on %v.\n", len(left), len(plan), p, p.Replicas, p.isr)
			}
		}
		select {
		case <-time.After(movePoll):
		case <-ctx.Done():
			return errors.New("stopped waiting; the moves go on, and running the command again waits for them")
		}
	}
}
