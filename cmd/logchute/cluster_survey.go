package main

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/logchute/logchute/internal/logclient"
	"github.com/logchute/logchute/internal/placement"
)

const up, down = "up", "down"

// survey is a cluster's brokers and partitions, as one broker sees them.
type survey struct {
	members    []member
	partitions []placed
}

type member struct {
	ID        int32  `json:"id"`
	Address   string `json:"address"`
	Rack      string `json:"rack"`
	State     string `json:"state"`
	Role      string `json:"role"`
	Leads     int    `json:"leads"`
	Replicas  int    `json:"replicas"`
	OutOfSync int    `json:"out_of_sync"`
}

// placed is a partition. While it is moving, Replicas is where it is going.
type placed struct {
	Topic    string  `json:"topic"`
	Index    int32   `json:"partition"`
	Replicas []int32 `json:"from"`
	To       []int32 `json:"to"`

	leader  int32
	holders []int32 // Replicas, and those that it is leaving
	isr     []int32
	moving  bool
}

func (p placed) String() string { return fmt.Sprintf("%s/%d", p.Topic, p.Index) }

func surveyCluster(ctx context.Context, client *logclient.Client) (c survey, err error) {
	// One broker answers everything, so that the parts agree.
	var described *kmsg.DescribeClusterResponse
	describe := kmsg.NewPtrDescribeClusterRequest()
	describe.IncludeFencedBrokers = true
	shard := client.RequestSharded(ctx, describe)[0]
	if err = shard.Err; err == nil {
		described = shard.Resp.(*kmsg.DescribeClusterResponse)
		err = kerr.ErrorForCode(described.ErrorCode)
	}
	if err == nil {
		c.partitions, err = surveyPartitions(ctx, client.Broker(int(described.ControllerID)))
	}
	var roles map[int32]string
	if err == nil {
		roles, err = surveyRoles(ctx, client)
	}
	if err != nil {
		return c, fmt.Errorf("describe the cluster: %w", err)
	}

	for _, b := range described.Brokers {
		m := member{ID: b.NodeID, Address: net.JoinHostPort(b.Host, strconv.Itoa(int(b.Port))), State: up, Role: cmp.Or(roles[b.NodeID], "observer")}
		if b.Rack != nil {
			m.Rack = *b.Rack
		}
		if b.IsFenced {
			m.State = down
		}
		for _, p := range c.partitions {
			holds := slices.Contains(p.holders, m.ID)
			m.Leads += oneIf(p.leader == m.ID)
			m.Replicas += oneIf(holds)
			m.OutOfSync += oneIf(holds && !slices.Contains(p.isr, m.ID))
		}
		c.members = append(c.members, m)
	}
	slices.SortFunc(c.members, func(a, b member) int { return cmp.Compare(a.ID, b.ID) })
	return c, nil
}

func oneIf(condition bool) int {
	if condition {
		return 1
	}
	return 0
}

func surveyPartitions(ctx context.Context, broker kmsg.Requestor) ([]placed, error) {
	moves, err := kmsg.NewPtrListPartitionReassignmentsRequest().RequestWith(ctx, broker)
	if err != nil {
		return nil, err
	}
	leaving := map[string][]int32{}
	for _, t := range moves.Topics {
		for _, p := range t.Partitions {
			leaving[placed{Topic: t.Topic, Index: p.Partition}.String()] = p.RemovingReplicas
		}
	}
	metadata, err := kmsg.NewPtrMetadataRequest().RequestWith(ctx, broker)
	if err != nil {
		return nil, err
	}
	var partitions []placed
	for _, t := range metadata.Topics {
		for _, described := range t.Partitions {
			p := placed{Topic: *t.Topic, Index: described.Partition, leader: described.Leader, holders: described.Replicas, isr: described.ISR}
			removing, moving := leaving[p.String()]
			p.Replicas, p.moving = slices.DeleteFunc(slices.Clone(p.holders), func(id int32) bool { return slices.Contains(removing, id) }), moving
			partitions = append(partitions, p)
		}
	}
	slices.SortFunc(partitions, func(a, b placed) int { return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Index, b.Index)) })
	return partitions, kerr.ErrorForCode(moves.ErrorCode)
}

func surveyRoles(ctx context.Context, client *logclient.Client) (map[int32]string, error) {
	req := kmsg.NewPtrDescribeQuorumRequest()
	req.Topics = []kmsg.DescribeQuorumRequestTopic{{Topic: "__cluster_metadata", Partitions: []kmsg.DescribeQuorumRequestTopicPartition{{}}}}
	resp, err := req.RequestWith(ctx, client)
	if err != nil {
		return nil, err
	}
	roles := map[int32]string{}
	for _, t := range resp.Topics {
		for _, p := range t.Partitions {
			for _, voter := range p.CurrentVoters {
				roles[voter.ReplicaID] = "voter"
			}
			roles[p.LeaderID] = "controller"
		}
	}
	return roles, nil
}

// layout counts every partition, over the brokers that use accepts.
func (c survey) layout(use func(member) bool) *placement.Layout[int32] {
	racks := map[int32]string{}
	for _, m := range c.members {
		if use(m) {
			racks[m.ID] = m.Rack
		}
	}
	layout := placement.New(racks)
	for _, p := range c.partitions {
		layout.Add(p.Topic, p.Replicas)
	}
	return layout
}

// planBalance returns the moves that even out the named topics, or all.
func (c survey) planBalance(topics []string, replicas int) []placed {
	layout := c.layout(func(member) bool { return true })
	var chosen []placed
	var wanted []placement.Partition[int32]
	for _, p := range c.partitions {
		size, named := max(len(p.Replicas), replicas), slices.Contains(topics, p.Topic)
		if named && replicas > 0 {
			size = replicas
		}
		if named || len(topics) == 0 {
			chosen = append(chosen, p)
			wanted = append(wanted, placement.Partition[int32]{Topic: p.Topic, Replicas: layout.Resize(p.Topic, p.Replicas, size)})
		}
	}
	layout.Balance(wanted)
	for i := range chosen {
		chosen[i].To = wanted[i].Replicas
	}
	return slices.DeleteFunc(chosen, func(p placed) bool { return !p.moving && slices.Equal(p.Replicas, p.To) })
}
