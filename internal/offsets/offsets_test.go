package offsets

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/logchute/logchute/plugins/sdk"
)

func TestSetsAgreeWithPlainLists(t *testing.T) {
	const end = 24
	offset := rapid.Map(rapid.Int64Range(0, end-1), func(n int64) sdk.Offset { return sdk.Offset(n) })
	rapid.Check(t, func(t *rapid.T) {
		a, b := rapid.SliceOf(offset).Draw(t, "a"), rapid.SliceOf(offset).Draw(t, "b")
		from, to := offset.Draw(t, "from"), offset.Draw(t, "to")
		var added, parsed Set
		for _, o := range a {
			added.Add(o)
		}
		if err := parsed.UnmarshalText([]byte(added.String())); err != nil {
			t.Fatal(err)
		}
		want := func(name string, got Set, holds func(o sdk.Offset, inA, inB bool) bool) {
			var list []sdk.Offset
			for o := range sdk.Offset(end) {
				in := holds(o, slices.Contains(a, o), slices.Contains(b, o))
				if in {
					list = append(list, o)
				}
				if got.Has(o) != in {
					t.Fatalf("%s is %s, and is wrong about %d", name, got, o)
				}
			}
			if !slices.Equal(got, Of(list...)) || !slices.Equal(slices.Collect(got.All()), list) || got.Len() != int64(len(list)) {
				t.Fatalf("%s is %s; want %v", name, got, list)
			}
		}
		want("the union", Union(added, Of(b...)), func(_ sdk.Offset, inA, inB bool) bool { return inA || inB })
		want("the intersection", added.Intersect(Of(b...)), func(_ sdk.Offset, inA, inB bool) bool { return inA && inB })
		want("the difference", added.Minus(Of(b...)), func(_ sdk.Offset, inA, inB bool) bool { return inA && !inB })
		want("the part", added.Within(from, to), func(o sdk.Offset, inA, _ bool) bool { return inA && from <= o && o < to })
		want("the set", added, func(_ sdk.Offset, inA, _ bool) bool { return inA })
		want("the set from its text", parsed, func(_ sdk.Offset, inA, _ bool) bool { return inA })
	})
}

func TestTextIsRunsInOrder(t *testing.T) {
	if got := Of(9, 3, 7, 8).String(); got != "3,7-9" {
		t.Errorf("got %s; want 3,7-9", got)
	}
	for _, text := range []string{",", "x", "-1", "3-", "5-3", "4,2", "1-5,5", "1-2-3", "9223372036854775807"} {
		if s := new(Set); s.UnmarshalText([]byte(text)) == nil {
			t.Errorf("%q is taken for %s", text, s)
		}
	}
}
