package main

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/logchute/logchute/internal/logclient"
	"github.com/logchute/logchute/internal/placement"
)

func (a *app) clusterRemove() *cobra.Command {
	var mover mover
	var force bool
	cmd := mover.register(a.withLog(&cobra.Command{
		Use:   "remove ID",
		Short: "Move a broker's replicas to the others, and take it out of the cluster",
		Long: `Move a broker's replicas to the others, and take it out of the cluster.

The broker may be up or down. If it is up it exits at the end. Its data directory
can never join again.`,
	}, func(ctx context.Context, cmd *cobra.Command, client *logclient.Client, args []string) error {
		id, err := strconv.ParseInt(args[0], 10, 32)
		if err != nil {
			return usagef("%q is not a broker's id; `logchute cluster members` lists them", args[0])
		}
		var moved []placed
		// A topic may be created on the broker while it drains.
		for {
			c, err := surveyCluster(ctx, client)
			if err != nil {
				return err
			}
			plan, err := c.planDrain(int32(id), force)
			switch {
			case err != nil:
				return err
			case mover.dryRun:
				return mover.show(cmd, plan)
			case len(plan) == 0 || force:
				if err := unregister(ctx, client, c, int32(id), force); err != nil {
					return err
				}
				removed := fmt.Sprintf("Removed broker %d, and moved %s.", id, count(len(moved)+len(plan), "replica"))
				return mover.print(cmd, append(append([]placed{}, moved...), plan...), [][]any{{removed}})
			}
			if err := move(ctx, cmd, client, plan); err != nil {
				return err
			}
			plan = slices.DeleteFunc(plan, func(p placed) bool {
				return slices.ContainsFunc(moved, func(q placed) bool { return p.Topic == q.Topic && p.Index == q.Index })
			})
			moved = append(moved, plan...)
		}
	}))
	cmd.Flags().BoolVar(&force, "force", false,
		"for a broker that is down for good: give up records that only it has, and replicas that no other broker can take")
	cmd.Flags().Lookup("force").Annotations = map[string][]string{noVariable: {}}
	return cmd
}

// planDrain returns the moves that empty a broker.
func (c survey) planDrain(id int32, force bool) ([]placed, error) {
	at := slices.IndexFunc(c.members, func(m member) bool { return m.ID == id })
	switch {
	case at < 0:
		return nil, fmt.Errorf("broker %d is not in the cluster; `logchute cluster members` lists those that are", id)
	case len(c.members) == 1:
		return nil, fmt.Errorf("broker %d is the cluster's only one", id)
	case force && c.members[at].State == up:
		return nil, fmt.Errorf("broker %d is up; leave out --force, and its replicas are copied before it goes", id)
	}
	// A broker that is down keeps what it has, but a move to it would wait for it.
	layout := c.layout(func(m member) bool { return m.ID != id && m.State == up })
	var plan []placed
	for _, p := range c.partitions {
		if !slices.Contains(p.holders, id) {
			continue
		}
		away := slices.DeleteFunc(slices.Clone(p.Replicas), func(other int32) bool {
			return other == id || !slices.ContainsFunc(c.members, func(m member) bool { return m.ID == other && m.State == down })
		})
		p.To = append(layout.Resize(p.Topic, p.Replicas, len(p.Replicas)-len(away)), away...)
		switch {
		case force:
		case len(p.To) < len(p.Replicas):
			return nil, fmt.Errorf("%s has %d replicas, and only %d brokers could hold them; add a broker first, or lower it with "+
				"`logchute cluster rebalance --topic %s --replicas %[3]d`", p, len(p.Replicas), len(p.To), p.Topic)
		case len(p.isr) == 0:
			return nil, fmt.Errorf("%s has no leader to copy it from; bring back a broker of %v, or give its records up with --force", p, p.holders)
		}
		plan = append(plan, p)
	}
	return plan, nil
}

// unregister asks a broker that is staying, since the one that goes may exit before it answers.
func unregister(ctx context.Context, client *logclient.Client, c survey, id int32, force bool) error {
	var via kmsg.Requestor = client
	if i := slices.IndexFunc(c.members, func(m member) bool { return m.ID != id && m.State == up }); i >= 0 {
		via = client.Broker(int(c.members[i].ID))
	}
	req := kmsg.NewPtrUnregisterBrokerRequest()
	if req.BrokerID = id; force {
		req.UnknownTags.Set(placement.ForceTag, nil)
	}
	resp, err := req.RequestWith(ctx, via)
	if err == nil && resp.ErrorCode != 0 {
		if err = kerr.ErrorForCode(resp.ErrorCode); resp.ErrorMessage != nil {
			err = logclient.Explain(err, *resp.ErrorMessage)
		}
	}
	if err != nil {
		return fmt.Errorf("remove broker %d: %w", id, err)
	}
	return nil
}
