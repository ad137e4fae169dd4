package console

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

type clusterReport struct {
	ID      string         `json:"id"`
	Brokers []brokerReport `json:"brokers"`
	tally
	// Troubled are the partitions that are not healthy, the offline ones first.
	Troubled []partition `json:"troubled"`
}

type brokerReport struct {
	ID        int32  `json:"id"`
	Address   string `json:"address"`
	Rack      string `json:"rack,omitempty"`
	Up        bool   `json:"up"`
	Leads     int    `json:"leads"`
	Replicas  int    `json:"replicas"`
	OutOfSync int    `json:"out_of_sync"`
	Bytes     *int64 `json:"bytes,omitempty"`
}

// cluster asks each broker for its size only with ?sizes=true, since every page
// asks for the rest.
func (c Config) cluster(ctx context.Context, r *http.Request) (any, error) {
	request := kmsg.NewPtrDescribeClusterRequest()
	request.IncludeFencedBrokers = true
	described, err := request.RequestWith(ctx, c.Client)
	if err == nil {
		err = kerr.ErrorForCode(described.ErrorCode)
	}
	if err != nil {
		return nil, fmt.Errorf("describe the cluster: %w", err)
	}
	partitions, err := survey(ctx, c.Client)
	if err != nil {
		return nil, err
	}
	var sizes map[int32]int64
	if r.FormValue("sizes") == "true" {
		sizes = addSizes(ctx, c.Client, nil)
	}

	report := clusterReport{ID: described.ClusterID, Brokers: []brokerReport{}}
	for _, b := range described.Brokers {
		broker := brokerReport{ID: b.NodeID, Address: net.JoinHostPort(b.Host, strconv.Itoa(int(b.Port))), Up: !b.IsFenced}
		if b.Rack != nil {
			broker.Rack = *b.Rack
		}
		if size, known := sizes[b.NodeID]; known {
			broker.Bytes = &size
		}
		broker.count(partitions)
		report.Brokers = append(report.Brokers, broker)
	}
	slices.SortFunc(report.Brokers, func(a, b brokerReport) int { return cmp.Compare(a.ID, b.ID) })
	for _, p := range partitions {
		report.add(p)
	}
	slices.SortStableFunc(partitions, worstFirst)
	report.Troubled = listed(partitions[:report.Offline+report.UnderReplicated])
	return report, nil
}

func (b *brokerReport) count(partitions []partition) {
	for _, p := range partitions {
		if !slices.Contains(p.Replicas, b.ID) {
			continue
		}
		b.Replicas++
		if p.Leader == b.ID {
			b.Leads++
		} else if !slices.Contains(p.ISR, b.ID) {
			b.OutOfSync++
		}
	}
}
