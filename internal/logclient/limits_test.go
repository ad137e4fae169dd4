package logclient

import "testing"

func TestABatchFitsInASegmentOfKafkas(t *testing.T) {
	const standard = 1048588
	for segment, want := range map[int]int32{1 << 30: standard, 1 << 20: 1 << 20, 1024: standard} {
		if got, err := (limits{batchBytes: standard, segmentBytes: segment}).producerBatch("t"); got != want || err != nil {
			t.Errorf("with segments of %d bytes: %d, %v; want %d", segment, got, err, want)
		}
	}
}
