package spec

import "testing"

func TestDigestFollowsWhatAnEntrySaysAndNotItsLayout(t *testing.T) {
	digest := func(text string) string { return mustLoad(t, text).Sinks[0].Digest }
	want := digest(withSink("tasks: 3"))
	for _, same := range []string{
		withSink("tasks: ${N} # three"),
		"name: p\nsinks: [{path: out, tasks: 3, topics: [t], type: table, name: 's'}, {name: other, type: table, topics: [t], path: other}]",
	} {
		if digest(same) != want {
			t.Errorf("this counts as a change:\n%s", same)
		}
	}
	for _, other := range []string{withSink(), withSink("tasks: 2"), withSink("tasks: 3", "transforms: [{drop: [a]}]"), withSink("tasks: 3", "codec: zstd")} {
		if digest(other) == want {
			t.Errorf("this counts as no change:\n%s", other)
		}
	}
}
