package node

import (
	"errors"

	"github.com/logchute/logchute/broker/internal/meta"
	"github.com/logchute/logchute/broker/internal/partition"
)

// Survey is [partition.Set.Survey].
func (n *Node) Survey(fn func(*meta.Topic, *partition.Traffic, []partition.Condition)) *meta.State {
	return n.partitions.Survey(fn)
}

// Controls reports whether this node is the controller.
func (n *Node) Controls() bool { return n.term.Load() != nil }

// Unready says why clients are better sent to another node, or is nil.
func (n *Node) Unready() error {
	_, led := n.cluster.Leader()
	switch {
	case n.running.Err() != nil, n.stopping.Load():
		return errors.New("the broker is stopping")
	case !led:
		return errors.New("the broker reaches no controller, which takes a majority of the voting nodes")
	case !n.Metadata().Serving(n.ID()):
		return errors.New("the controller has taken the broker out of service, since its heartbeats were late")
	}
	return nil
}
