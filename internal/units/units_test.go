package units

import (
	"testing"
	"time"
)

func TestSizesAreReadInBothKindsOfUnit(t *testing.T) {
	for text, want := range map[string]int64{
		"0": 0, "4096": 4096, "10B": 10, "128MiB": 128 << 20, "128 mib": 128 << 20, "1.5GB": 1_500_000_000, "2TiB": 2 << 40,
	} {
		if got, err := ParseSize(text); err != nil || got != want {
			t.Errorf("ParseSize(%q) = %d, %v; want %d", text, got, err, want)
		}
	}
	for _, text := range []string{"", "-1", "MiB", "1M", "1,5GiB", "1e3", "99999999TiB"} {
		if got, err := ParseSize(text); err == nil {
			t.Errorf("ParseSize(%q) = %d; want an error", text, got)
		}
	}
}

func TestSizesAreWrittenWithTheLargestUnitThatFits(t *testing.T) {
	for bytes, want := range map[int64]string{0: "0B", 1023: "1023B", 1536: "1.5KiB", 1 << 30: "1GiB"} {
		if got := FormatSize(bytes); got != want {
			t.Errorf("FormatSize(%d) = %q; want %q", bytes, got, want)
		}
	}
}

func TestDurationsMayHaveDays(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"0": 0, "500ms": 500 * time.Millisecond, "7d": 168 * time.Hour, "1d12h": 36 * time.Hour, "0.5d": 12 * time.Hour,
	} {
		if got, err := ParseDuration(text); err != nil || got != want {
			t.Errorf("ParseDuration(%q) = %v, %v; want %v", text, got, err, want)
		}
	}
	for _, text := range []string{"", "60", "-1s", "d", "1d-1h", "1w", "999999d"} {
		if got, err := ParseDuration(text); err == nil {
			t.Errorf("ParseDuration(%q) = %v; want an error", text, got)
		}
	}
}
