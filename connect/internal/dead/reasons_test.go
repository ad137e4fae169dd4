package dead

import (
	"slices"
	"strings"
	"testing"
)

func TestReasonsAreCountedByCause(t *testing.T) {
	var tally Tally
	for _, reason := range []string{
		`a.jsonl line 3: not valid JSON: unexpected "x" at byte 1`,
		`b.jsonl line 90: not valid JSON: unexpected "\"" at byte 17`,
		`not valid JSON: unexpected "}" at byte 2`,
		`transform 1: set n: "7" is no number`,
		`transform 1: set n: "7" is no number`,
		`transform 2: set n: "7" is no number`,
	} {
		tally.Add(reason)
	}
	want := []Reason{
		{"not valid JSON: unexpected … at byte …", 3}, {`transform 1: set n: "7" is no number`, 2}, {`transform 2: set n: "7" is no number`, 1},
	}
	if got := tally.Reasons(); !slices.Equal(got, want) {
		t.Errorf("got %v; want %v", got, want)
	}
}

func TestReasonsAreBounded(t *testing.T) {
	var tally Tally
	for i := range 2 * maxReasons {
		tally.Add(strings.Repeat("x", i+1))
	}
	if got := tally.Reasons(); len(got) != maxReasons+1 || got[0] != (Reason{otherReasons, maxReasons}) {
		t.Errorf("got %d reasons, the first %v", len(got), got[0])
	}
}
