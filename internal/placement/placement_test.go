package placement_test

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/logchute/logchute/internal/placement"
)

type partitions = []placement.Partition[int32]

func brokers(n, racks int) map[int32]string {
	all := map[int32]string{}
	for i := range n {
		all[int32(i+1)] = ""
		if racks > 0 {
			all[int32(i+1)] = fmt.Sprint("rack", i%racks)
		}
	}
	return all
}

func place(l *placement.Layout[int32], topic string, count, replicas int) (placed partitions) {
	for _, ids := range l.Place(topic, count, replicas) {
		placed = append(placed, placement.Partition[int32]{Topic: topic, Replicas: ids})
	}
	return placed
}

// spread returns how much more the fullest broker holds, and leads, than the emptiest.
func spread(racks map[int32]string, placed partitions) (replicas, leads int) {
	holds, led := map[int32]int{}, map[int32]int{}
	for id := range racks {
		holds[id], led[id] = 0, 0
	}
	for _, p := range placed {
		led[p.Replicas[0]]++
		for _, id := range p.Replicas {
			holds[id]++
		}
	}
	gap := func(m map[int32]int) int {
		counts := slices.Collect(maps.Values(m))
		return slices.Max(counts) - slices.Min(counts)
	}
	return gap(holds), gap(led)
}

func checkRacks(t *rapid.T, racks map[int32]string, placed partitions, replicas, rackCount int) {
	for _, p := range placed {
		ids, used := map[int32]bool{}, map[string]bool{}
		for _, id := range p.Replicas {
			ids[id], used[racks[id]] = true, true
		}
		if len(ids) != replicas || len(p.Replicas) != replicas || len(used) != max(1, min(replicas, rackCount)) {
			t.Fatalf("%v of %v", p, racks)
		}
	}
}

func TestNewPartitionsAreEvenAndSpanRacks(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		n := rapid.IntRange(1, 9).Draw(t, "brokers")
		rackCount, replicas := rapid.IntRange(0, n).Draw(t, "racks"), rapid.IntRange(1, min(n, 4)).Draw(t, "replicas")
		racks := brokers(n, rackCount)
		placed := place(placement.New(racks), "t", rapid.IntRange(1, 60).Draw(t, "partitions"), replicas)
		checkRacks(t, racks, placed, replicas, rackCount)
		// Racks of unequal size cannot hold equal shares.
		if holds, leads := spread(racks, placed); leads > 1 || holds > 2 && n%max(rackCount, 1) == 0 {
			t.Fatalf("replicas differ by %d and leaders by %d: %v", holds, leads, placed)
		}
	})
}

func TestAFailedLeadersPartitionsFallToSeveralBrokers(t *testing.T) {
	heirs := map[int32]int{}
	for _, p := range place(placement.New(brokers(3, 0)), "t", 60, 3) {
		if p.Replicas[0] == 1 {
			heirs[p.Replicas[1]]++
		}
	}
	if heirs[2] < 6 || heirs[3] < 6 {
		t.Fatalf("of 20 partitions: %v", heirs)
	}
}

func TestBalanceFillsNewBrokersAndThenHasNothingToDo(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		old := rapid.IntRange(1, 5).Draw(t, "old")
		before, replicas := placement.New(brokers(old, 0)), rapid.IntRange(1, 3).Draw(t, "replicas")
		var placed partitions
		for i := range rapid.IntRange(1, 6).Draw(t, "topics") {
			placed = append(placed, place(before, fmt.Sprint(i), rapid.IntRange(1, 20).Draw(t, "partitions"), min(old, replicas))...)
		}
		rackCount := rapid.SampledFrom([]int{0, 3}).Draw(t, "racks")
		racks := brokers(6, rackCount)
		after := placement.New(racks)
		for _, p := range placed {
			after.Add(p.Topic, p.Replicas)
		}
		for i, p := range placed {
			placed[i].Replicas = after.Resize(p.Topic, p.Replicas, replicas)
		}
		after.Balance(placed)
		checkRacks(t, racks, placed, replicas, rackCount)
		if holds, _ := spread(racks, placed); holds > 2 {
			t.Fatalf("replicas differ by %d: %v", holds, placed)
		}
		settled := fmt.Sprint(placed)
		if after.Balance(placed); fmt.Sprint(placed) != settled {
			t.Fatalf("a second balance turned %s into %v", settled, placed)
		}
	})
}

func TestResizeKeepsWhatItCanAndLeavesABrokerThatIsGone(t *testing.T) {
	l := placement.New(map[int32]string{2: "", 3: "", 4: ""})
	l.Add("t", []int32{3, 1, 2})
	drained := l.Resize("t", []int32{3, 1, 2}, 3)
	if got := fmt.Sprint(drained, l.Resize("t", drained, 1)); got != "[3 2 4] [3]" {
		t.Fatal(got)
	}
}
