//go:build integration

package broker

import "testing"

func TestKcatWritesInATransactionAndSkipsOneThatWasAborted(t *testing.T) {
	r := newRig(t)
	r.createTopic("t", 1)
	r.transactor("loader", true, patience).put(r, "t", "fenced")
	r.runKcat("a\nb\n", "-P", "-t", "t", "-X", "transactional.id=loader")
	r.eventually("the markers are in", func() bool { return r.stableOffset("t") == 5 })
	for isolation, want := range map[string]string{"read_committed": "a\nb\n", "read_uncommitted": "fenced\na\nb\n"} {
		r.equal(isolation, r.runKcat("", "-C", "-t", "t", "-e", "-X", "isolation.level="+isolation), want)
	}
}
