package kafka

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/logchute/logchute/plugins/sdk"
)

// listing spares the cluster most of the runtime's calls to Splits.
type listing struct {
	mu     sync.Mutex
	at     time.Time
	splits []sdk.Split
}

func (s *source) Splits(ctx context.Context) ([]sdk.Split, error) {
	l := &s.listing
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.splits != nil && time.Since(l.at) < s.DiscoverEvery {
		return l.splits, nil
	}
	// An error would close every reader. Once there are readers, they report an
	// outage themselves.
	if splits, err := s.list(ctx); err == nil {
		l.splits = splits
	} else if l.splits == nil {
		return nil, err
	}
	l.at = time.Now()
	return l.splits, nil
}

func (s *source) list(ctx context.Context) (splits []sdk.Split, err error) {
	client, err := s.dial()
	if err != nil {
		return nil, err
	}
	defer client.Close()
	described, err := s.describe(ctx, client, s.Topics...)
	if err != nil {
		return nil, err
	}
	for _, topic := range s.Topics {
		// A topic that cannot be seen still gets a split, which says so when it is
		// opened and holds up no other.
		for i := range max(len(described[topic].Partitions), 1) {
			splits = append(splits, sdk.Split{ID: sdk.Partition{Topic: topic, Index: int32(i)}.String(), Endless: true})
		}
	}
	return splits, nil
}

func partitionOf(split sdk.Split) (sdk.Partition, error) {
	topic, index, _ := strings.Cut(split.ID, "/")
	n, err := strconv.ParseInt(index, 10, 32)
	if err != nil {
		return sdk.Partition{}, fmt.Errorf("the split %q is not a partition", split.ID)
	}
	return sdk.Partition{Topic: topic, Index: int32(n)}, nil
}
