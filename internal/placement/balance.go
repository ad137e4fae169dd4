package placement

import (
	"cmp"
	"maps"
	"slices"
)

// Partition is one partition's replicas, in order of preference.
type Partition[ID ~int32] struct {
	Topic    string
	Replicas []ID
}

// Balance rewrites partitions that have been counted until no move of one
// replica, and no change of one leader, would make the layout more even.
func (l *Layout[ID]) Balance(partitions []Partition[ID]) {
	l.improve(partitions, l.moveReplica)
	for relayed := true; relayed; {
		l.improve(partitions, l.moveLeader)
		relayed = false
		byTopic := map[string][]Partition[ID]{}
		for _, p := range partitions {
			byTopic[p.Topic] = append(byTopic[p.Topic], p)
		}
		for _, topic := range slices.Sorted(maps.Keys(byTopic)) {
			for _, from := range l.brokers {
				relayed = l.relay(byTopic[topic], from) || relayed
			}
		}
	}
}

// relay passes one leadership of a topic from a broker to one that has too few,
// along a chain if they share no partition. Those in between keep their number.
func (l *Layout[ID]) relay(partitions []Partition[ID], from ID) bool {
	topic := partitions[0].Topic
	l.leads.add(topic, from, -1)
	defer l.leads.add(topic, from, +1)
	via := map[ID][]ID{from: nil} // the partition through which each broker was reached
	for queue := []ID{from}; len(queue) > 0; queue = queue[1:] {
		if to := queue[0]; l.leads.compare(topic, to, from) < 0 {
			for to != from {
				replicas := via[to]
				at := slices.Index(replicas, to)
				l.count(topic, replicas, -1)
				replicas[0], replicas[at], to = to, replicas[0], replicas[0]
				l.count(topic, replicas, +1)
			}
			return true
		}
		for _, p := range partitions {
			for _, id := range p.Replicas {
				if _, seen := via[id]; !seen && p.Replicas[0] == queue[0] {
					via[id], queue = p.Replicas, append(queue, id)
				}
			}
		}
	}
	return false
}

// improve offers each partition to step, uncounted, until that changes none. A
// change lowers a number that cannot fall for ever: the pairs that share a rack,
// or else the sum of the squared shares.
func (l *Layout[ID]) improve(partitions []Partition[ID], step func(topic string, replicas []ID) bool) {
	for improved := true; improved; {
		improved = false
		for i, p := range partitions {
			replicas := slices.Clone(p.Replicas)
			l.count(p.Topic, replicas, -1)
			improved = step(p.Topic, replicas) || improved
			l.count(p.Topic, replicas, +1)
			partitions[i].Replicas = replicas
		}
	}
}

// moveReplica puts one of the replicas on a better broker, if there is one.
func (l *Layout[ID]) moveReplica(topic string, replicas []ID) bool {
	from := slices.Clone(replicas)
	slices.Reverse(from) // a follower's move disturbs less than a leader's
	slices.SortStableFunc(from, func(a, b ID) int { return l.replicas.compare(topic, b, a) })
	for _, old := range from {
		others := slices.DeleteFunc(slices.Clone(replicas), func(id ID) bool { return id == old })
		compare := func(a, b ID) int {
			return cmp.Or(l.crowding(others, a)-l.crowding(others, b), l.replicas.compare(topic, a, b))
		}
		best := old
		for _, id := range l.brokers {
			if !slices.Contains(replicas, id) && compare(id, best) < 0 {
				best = id
			}
		}
		if best != old {
			replicas[slices.Index(replicas, old)] = best
			return true
		}
	}
	return false
}

func (l *Layout[ID]) moveLeader(topic string, replicas []ID) bool {
	best := slices.Index(replicas, slices.MinFunc(replicas, func(a, b ID) int { return l.leads.compare(topic, a, b) }))
	replicas[0], replicas[best] = replicas[best], replicas[0]
	return best != 0
}
