package node

import (
	"context"
	"sync"
	"time"

	"github.com/logchute/logchute/broker/internal/meta"
	"github.com/logchute/logchute/broker/internal/stream"
	"github.com/logchute/logchute/broker/internal/timing"
)

const redialPause = 100 * time.Millisecond

func (n *Node) serveFollowers(ctx context.Context) {
	listener := n.cluster.Replications()
	defer context.AfterFunc(ctx, func() { listener.Close() })()
	for {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		n.wg.Go(func() {
			n.logger.Debug("a follower's stream has ended", "error", stream.Lead(ctx, conn, n.partitions))
		})
	}
}

// followLeaders keeps one stream to each other broker in service, whatever the
// number of partitions that it leads.
func (n *Node) followLeaders(ctx context.Context) {
	type following struct {
		life meta.BrokerEpoch
		stop func()
	}
	streams := map[meta.NodeID]following{}
	for {
		state, outdated := n.cluster.States().Watch()
		for id, f := range streams {
			if b, _ := state.Broker(id); b.Epoch != f.life || b.Fenced != 0 || ctx.Err() != nil {
				f.stop()
				delete(streams, id)
			}
		}
		if ctx.Err() != nil {
			return
		}
		for _, b := range state.Brokers() {
			if _, running := streams[b.ID]; !running && b.Fenced == 0 && b.ID != n.ID() {
				var wg sync.WaitGroup
				ctx, cancel := context.WithCancel(ctx)
				wg.Go(func() { n.follow(ctx, b) })
				streams[b.ID] = following{b.Epoch, func() { cancel(); wg.Wait() }}
			}
		}
		select {
		case <-outdated:
		case <-ctx.Done():
		}
	}
}

func (n *Node) follow(ctx context.Context, leader meta.Broker) {
	for {
		conn, err := n.cluster.DialReplication(ctx, leader.Directory)
		if err == nil {
			err = stream.Follow(ctx, conn, n.partitions, n.ID(), n.life, leader.ID)
		}
		if !timing.Sleep(ctx, redialPause) {
			return
		}
		n.logger.Debug("dialling a leader again", "broker", leader.ID, "error", err)
	}
}
