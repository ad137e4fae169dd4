package logclient

import (
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/logchute/logchute/plugins/sdk"
)

func TestEveryKindOfPointIsRead(t *testing.T) {
	now := time.Date(2026, 1, 2, 12, 0, 0, 0, time.UTC)
	for text, want := range map[string]Point{
		"earliest":             {},
		"latest":               {Latest: true},
		"2026-01-01T09:00:00Z": {Time: now.Add(-27 * time.Hour)},
		"1d2h":                 {Time: now.Add(-26 * time.Hour)},
		"0:1200, 1:950":        {Offsets: map[sdk.Partition]sdk.Offset{{Index: 0}: 1200, {Index: 1}: 950}},
		"a.b:3:7":              {Offsets: map[sdk.Partition]sdk.Offset{{Topic: "a.b", Index: 3}: 7}},
	} {
		if got, err := ParsePoint(text, now); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("ParsePoint(%q) = %+v, %v; want %+v", text, got, err, want)
		}
	}
	for _, text := range []string{"", "0", "1200", "yesterday", "2026-01-01", "0:-1", "0:1,0:2", "0:99999999999999999999"} {
		if got, err := ParsePoint(text, now); err == nil {
			t.Errorf("ParsePoint(%q) = %+v; want an error", text, got)
		}
	}
}

func TestOffsetsMustLieInTheLog(t *testing.T) {
	a, b := sdk.Partition{Topic: "a"}, sdk.Partition{Topic: "b"}
	one := Snapshot{Partitions: map[sdk.Partition]Bounds{a: {Start: 5, End: 9}, {Topic: "a", Index: 1}: {}}}
	two := Snapshot{Partitions: map[sdk.Partition]Bounds{a: {End: 9}, b: {End: 9}}}

	got, err := one.locate(map[sdk.Partition]sdk.Offset{{}: 9})
	if want := map[sdk.Partition]sdk.Position{a: {Offset: 9, Epoch: sdk.NoEpoch}}; err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, %v; want only %v", got, err, want)
	}
	for want, test := range map[string]struct {
		Snapshot
		sdk.Partition
		sdk.Offset
	}{
		"has no offset 4":    {one, a, 4},
		"has no offset 10":   {one, a, 10},
		"no partition b/0":   {one, b, 0},
		"there are 2 topics": {two, sdk.Partition{}, 0},
	} {
		if _, err := test.locate(map[sdk.Partition]sdk.Offset{test.Partition: test.Offset}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v; want an error with %q", err, want)
		}
	}
}
