//go:build integration

package broker

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/logchute/logchute/broker/internal/vfs"
)

func TestGroupOfKcatResumesFromItsCommits(t *testing.T) {
	r := newGroupRig(t, vfs.OS{})
	// By default a new group starts at the end of a topic.
	for partition := range int32(groupPartitions) {
		r.ok(r.commit("g", groupTopic, partition, 0))
	}
	for range 2 {
		var want []string
		from := r.produced
		r.feed()
		for value := from; value < r.produced; value++ {
			want = append(want, strconv.Itoa(value))
		}

		got := strings.Fields(r.runKcat("", "-e", "-G", "g", groupTopic))
		slices.Sort(got)
		slices.Sort(want)
		if !slices.Equal(got, want) {
			t.Fatalf("kcat read %v, want %v", got, want)
		}
		if state := r.describeGroup("g").State; state != "Empty" {
			t.Fatalf("after kcat has left, the group is %s", state)
		}
		r.restart()
	}
}
