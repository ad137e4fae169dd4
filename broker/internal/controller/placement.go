package controller

import (
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/logchute/logchute/broker/internal/errcode"
	"github.com/logchute/logchute/broker/internal/meta"
	"github.com/logchute/logchute/broker/internal/settings"
	"github.com/logchute/logchute/internal/placement"
)

// newPartitions returns count partitions with the given number of replicas
// each: where the assignment puts them or, without one, spread over the brokers.
func (d *draft) newPartitions(topic string, policy settings.Topic, count, replicas int, assignment [][]meta.NodeID) ([]meta.Partition, error) {
	if count < 1 {
		return nil, errcode.Errorf(kerr.InvalidPartitions, "topic %s needs at least one partition, not %d", topic, count)
	}
	if existing := d.state.PartitionCount(); count > settings.MaxPartitions-existing {
		return nil, errcode.Errorf(kerr.InvalidPartitions,
			"topic %s: a cluster holds at most %d partitions and has %d, so %d more do not fit", topic, settings.MaxPartitions, existing, count)
	}

	var err error
	if len(assignment) == 0 {
		assignment, err = d.spread(topic, count, replicas)
	} else {
		err = checkAssignment(d.state, topic, count, replicas, assignment)
	}
	if err != nil {
		return nil, err
	}
	partitions := make([]meta.Partition, count)
	for i, nodes := range assignment {
		partitions[i] = meta.Partition{Replicas: nodes, ISR: nodes, MinISR: policy.MinISR(replicas), Leader: nodes[0]}
		d.settle(&partitions[i], policy)
	}
	return partitions, nil
}

// spread uses brokers that are out of service only if it cannot do without.
func (d *draft) spread(topic string, count, replicas int) ([][]meta.NodeID, error) {
	brokers, serving := d.state.Brokers(), 0
	if replicas < 1 {
		return nil, errcode.Errorf(kerr.InvalidReplicationFactor, "topic %s needs at least one replica, not %d", topic, replicas)
	}
	if replicas > len(brokers) {
		return nil, errcode.Errorf(kerr.InvalidReplicationFactor,
			"topic %s: %d replicas need %d brokers, and the cluster has %d; ask for fewer replicas", topic, replicas, replicas, len(brokers))
	}
	for _, b := range brokers {
		if b.Fenced == 0 {
			serving++
		}
	}
	layout := d.layout(topic, func(b meta.Broker) bool { return b.Fenced == 0 || serving < replicas })
	return layout.Place(topic, count, replicas), nil
}

// layout counts every partition, and places replicas on the brokers that use accepts:
// those of only one topic, or of any for "".
func (d *draft) layout(only string, use func(meta.Broker) bool) *placement.Layout[meta.NodeID] {
	racks := map[meta.NodeID]string{}
	for _, b := range d.state.Brokers() {
		if use(b) {
			racks[b.ID] = b.Rack
		}
	}
	layout := placement.New(racks)
	for _, t := range d.state.Topics() {
		name := t.Name
		if only != "" && name != only {
			name = "." // No topic has this name. Counting all the others as one is quicker.
		}
		for _, p := range t.Partitions {
			layout.Add(name, p.Replicas)
		}
	}
	return layout
}

func checkAssignment(s *meta.State, topic string, count, replicas int, assignment [][]meta.NodeID) error {
	if len(assignment) != count {
		return refuseAssignment(topic, "the assignment covers %d partitions, but %d are being added", len(assignment), count)
	}
	for _, nodes := range assignment {
		if len(nodes) != replicas {
			return refuseAssignment(topic, "every partition needs the same number of replicas")
		}
		if err := checkReplicas(s, topic, nodes); err != nil {
			return err
		}
	}
	return nil
}

func checkReplicas(s *meta.State, topic string, nodes meta.Nodes) error {
	if len(nodes) == 0 {
		return refuseAssignment(topic, "a partition needs at least one replica")
	}
	for i, id := range nodes {
		if _, ok := s.Broker(id); !ok {
			return refuseAssignment(topic, "the assignment names broker %d, which is not in the cluster", id)
		}
		if nodes[:i].Has(id) {
			return refuseAssignment(topic, "the assignment puts two replicas of a partition on broker %d", id)
		}
	}
	return nil
}

func refuseAssignment(topic, format string, args ...any) error {
	return errcode.Errorf(kerr.InvalidReplicaAssignment, "topic %s: "+format, append([]any{topic}, args...)...)
}
