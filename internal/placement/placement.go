// Package placement decides which brokers hold a partition: never one twice, as
// many racks as can be, and an even share of replicas and of leaderships, first
// within each topic and then over the cluster.
//
// The controller places new partitions with it, and the command line plans moves.
// It is deterministic, and imports nothing of this module.
package placement

import (
	"cmp"
	"maps"
	"slices"
)

// ForceTag is Logchute's own tagged field on an UnregisterBroker request. It has
// the controller give a broker's replicas to others without copying them first.
const ForceTag = 10_000

// Layout counts what each broker holds. A list of replicas is in order of
// preference, so its first member is the leader.
type Layout[ID ~int32] struct {
	brokers         []ID
	racks           map[ID]string
	replicas, leads tally[ID]
	placed          int
}

// New returns an empty layout over the brokers that are the keys of racks.
func New[ID ~int32](racks map[ID]string) *Layout[ID] {
	return &Layout[ID]{brokers: slices.Sorted(maps.Keys(racks)), racks: racks, replicas: tally[ID]{}, leads: tally[ID]{}}
}

// Add counts a partition that exists. Its replicas need not be among the brokers.
func (l *Layout[ID]) Add(topic string, replicas []ID) {
	l.count(topic, replicas, +1)
	l.placed++
}

// Place chooses n replicas for each of count new partitions, and counts them. There
// must be at least n brokers.
func (l *Layout[ID]) Place(topic string, count, n int) [][]ID {
	placed := make([]Partition[ID], count)
	for i := range placed {
		leader := slices.MinFunc(l.brokers, func(a, b ID) int {
			return cmp.Or(l.leads.compare(topic, a, b), l.replicas.compare(topic, a, b))
		})
		placed[i] = Partition[ID]{topic, l.fill(topic, []ID{leader}, n)}
		l.Add(topic, placed[i].Replicas)
	}
	// An early choice can turn out badly, and nothing has been stored yet.
	l.Balance(placed)
	lists := make([][]ID, count)
	for i, p := range placed {
		lists[i] = p.Replicas
	}
	return lists
}

// Resize gives a partition that has been counted n replicas among the brokers,
// and keeps as many of its own as it can.
func (l *Layout[ID]) Resize(topic string, replicas []ID, n int) []ID {
	l.count(topic, replicas, -1)
	kept := slices.DeleteFunc(slices.Clone(replicas), func(id ID) bool { return !slices.Contains(l.brokers, id) })
	for len(kept) > n {
		worst := slices.MaxFunc(kept, func(a, b ID) int {
			return cmp.Or(l.crowding(kept, a)-l.crowding(kept, b), l.replicas.compare(topic, a, b), slices.Index(kept, a)-slices.Index(kept, b))
		})
		kept = slices.DeleteFunc(kept, func(id ID) bool { return id == worst })
	}
	kept = l.fill(topic, kept, n)
	l.Add(topic, kept)
	return kept
}

// fill adds followers. Ties go round, so that the partitions of a broker that
// fails do not all fall to one other.
func (l *Layout[ID]) fill(topic string, replicas []ID, n int) []ID {
	for len(replicas) < n {
		free := slices.DeleteFunc(slices.Clone(l.brokers), func(id ID) bool { return slices.Contains(replicas, id) })
		if len(free) == 0 {
			break
		}
		turn := l.placed / len(l.brokers) % len(free)
		replicas = append(replicas, slices.MinFunc(slices.Concat(free[turn:], free[:turn]), func(a, b ID) int {
			return cmp.Or(l.crowding(replicas, a)-l.crowding(replicas, b), l.replicas.compare(topic, a, b))
		}))
	}
	return replicas
}

// crowding is the number of replicas, other than id's own, in its rack.
func (l *Layout[ID]) crowding(replicas []ID, id ID) int {
	n := 0
	for _, other := range replicas {
		if other != id && l.racks[id] != "" && l.racks[other] == l.racks[id] {
			n++
		}
	}
	return n
}

func (l *Layout[ID]) count(topic string, replicas []ID, by int) {
	for i, id := range replicas {
		l.replicas.add(topic, id, by)
		if i == 0 {
			l.leads.add(topic, id, by)
		}
	}
}

// tally counts by topic and broker. The topic "" stands for them all.
type tally[ID ~int32] map[share[ID]]int

type share[ID ~int32] struct {
	topic  string
	broker ID
}

func (t tally[ID]) add(topic string, id ID, by int) {
	t[share[ID]{topic, id}] += by
	t[share[ID]{"", id}] += by
}

// compare orders brokers by their share of a topic, and then of the cluster.
func (t tally[ID]) compare(topic string, a, b ID) int {
	return cmp.Or(t[share[ID]{topic, a}]-t[share[ID]{topic, b}], t[share[ID]{"", a}]-t[share[ID]{"", b}])
}
