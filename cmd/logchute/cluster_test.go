package main

import (
	"fmt"
	"testing"
)

func TestADrainUsesNoBrokerThatIsDownAndTakesNothingFromOne(t *testing.T) {
	c := survey{members: []member{{ID: 1, State: up}, {ID: 2, State: down}, {ID: 3, State: down}, {ID: 4, State: up}}}
	for _, replicas := range [][]int32{{1}, {1, 2}, {4}, {4}} {
		c.partitions = append(c.partitions, placed{Topic: "t", Replicas: replicas, holders: replicas, isr: replicas[:1]})
	}
	plan, err := c.planDrain(1, false)
	if err != nil || len(plan) != 2 || fmt.Sprint(plan[0].To, plan[1].To) != "[4] [4 2]" {
		t.Fatalf("got %#v, %v", plan, err)
	}
}
