package controller

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/logchute/logchute/broker/internal/errcode"
	"github.com/logchute/logchute/broker/internal/meta"
	"github.com/logchute/logchute/broker/internal/settings"
)

// newPartitions returns count partitions with the given number of replicas
// each: where the assignment puts them or, without one, spread over the brokers.
func newPartitions(s *meta.State, topic string, count, replicas int, assignment [][]meta.NodeID) ([]meta.Partition, error) {
	existing := s.PartitionCount()
	if count < 1 {
		return nil, errcode.Errorf(kerr.InvalidPartitions, "topic %s needs at least one partition, not %d", topic, count)
	}
	if count > settings.MaxPartitions-existing {
		return nil, errcode.Errorf(kerr.InvalidPartitions,
			"topic %s: a cluster holds at most %d partitions and has %d, so %d more do not fit", topic, settings.MaxPartitions, existing, count)
	}

	var err error
	if len(assignment) == 0 {
		assignment, err = spread(s.Brokers(), topic, existing, count, replicas)
	} else {
		err = checkAssignment(s, topic, count, replicas, assignment)
	}
	if err != nil {
		return nil, err
	}
	partitions := make([]meta.Partition, count)
	for i, nodes := range assignment {
		partitions[i] = meta.Partition{Replicas: nodes, ISR: nodes, Leader: nodes[0]}
	}
	return partitions, nil
}

// spread deals replicas round the brokers. It starts where the cluster's
// existing partitions left off, so that small topics do not share one leader.
func spread(brokers []meta.Broker, topic string, existing, count, replicas int) ([][]meta.NodeID, error) {
	if replicas < 1 {
		return nil, errcode.Errorf(kerr.InvalidReplicationFactor, "topic %s needs at least one replica, not %d", topic, replicas)
	}
	if replicas > len(brokers) {
		return nil, errcode.Errorf(kerr.InvalidReplicationFactor,
			"topic %s: %d replicas need %d brokers, and the cluster has %d; ask for fewer replicas", topic, replicas, replicas, len(brokers))
	}
	assignment := make([][]meta.NodeID, count)
	for i := range assignment {
		for r := range replicas {
			assignment[i] = append(assignment[i], brokers[(existing+i+r)%len(brokers)].ID)
		}
	}
	return assignment, nil
}

func checkAssignment(s *meta.State, topic string, count, replicas int, assignment [][]meta.NodeID) error {
	refuse := func(format string, args ...any) error {
		return errcode.Errorf(kerr.InvalidReplicaAssignment, "topic %s: "+format, append([]any{topic}, args...)...)
	}
	if len(assignment) != count {
		return refuse("the assignment covers %d partitions, but %d are being added", len(assignment), count)
	}
	for _, nodes := range assignment {
		if len(nodes) == 0 || len(nodes) != replicas {
			return refuse("every partition needs the same number of replicas, and at least one")
		}
		for i, id := range nodes {
			if _, ok := s.Broker(id); !ok {
				return refuse("the assignment names broker %d, which is not in the cluster", id)
			}
			if slices.Contains(nodes[:i], id) {
				return refuse("the assignment puts two replicas of a partition on broker %d", id)
			}
		}
	}
	return nil
}
