package coordinator

import "testing"

func TestGroupsArePlacedAsKafkaPlacesThem(t *testing.T) {
	for groupID, want := range map[string]int32{
		"":                   0,
		"hello":              22, // hashes to 99162322
		"clicks.lake":        28, // -2100979278
		"polygenelubricants": 0,  // the least int32
		"😀":                  49, // two UTF-16 units, 1772899
	} {
		if got := partitionOf(groupID, 50); got != want {
			t.Errorf("group %q is in partition %d of 50, want %d", groupID, got, want)
		}
	}
}
