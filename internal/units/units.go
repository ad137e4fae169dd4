// Package units reads and writes sizes and durations as people type them. It
// imports only the standard library.
package units

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
)

var (
	sizeSyntax = regexp.MustCompile(`^(\d+(?:\.\d+)?) ?(?:([kmgt])(i?)b|b)?$`)
	daysSyntax = regexp.MustCompile(`^(\d+(?:\.\d+)?)d(.*)$`)
)

// ParseSize reads a count of bytes, such as 4096, 128MiB or 1.5GB. KB, MB, GB
// and TB are powers of 1,000, and KiB, MiB, GiB and TiB powers of 1,024.
func ParseSize(text string) (int64, error) {
	match := sizeSyntax.FindStringSubmatch(strings.ToLower(strings.TrimSpace(text)))
	if match == nil {
		return 0, fmt.Errorf("%q is not a size; write it like 512KiB, 128MiB or 1GiB", text)
	}
	size, _ := strconv.ParseFloat(match[1], 64) // Out of range is +Inf, refused below.
	if prefix := match[2]; prefix != "" {
		base := 1000.0
		if match[3] == "i" {
			base = 1024
		}
		size *= math.Pow(base, float64(strings.Index("kmgt", prefix)+1))
	}
	if size > 1<<53 {
		return 0, fmt.Errorf("%q is too large a size", text)
	}
	return int64(math.Round(size)), nil
}

// FormatSize writes a count of bytes with a binary unit and at most one decimal.
func FormatSize(bytes int64) string {
	size, unit := float64(bytes), "B"
	for _, larger := range []string{"KiB", "MiB", "GiB", "TiB"} {
		if size < 1024 {
			break
		}
		size, unit = size/1024, larger
	}
	return strings.TrimSuffix(strconv.FormatFloat(size, 'f', 1, 64), ".0") + unit
}

// ParseDuration reads a duration that is not negative, as time.ParseDuration
// does but with days too: 500ms, 90s, 7d, 1d12h.
func ParseDuration(text string) (time.Duration, error) {
	days, rest := 0.0, strings.TrimSpace(text)
	if match := daysSyntax.FindStringSubmatch(rest); match != nil {
		days, _ = strconv.ParseFloat(match[1], 64) // Out of range is +Inf, refused below.
		if rest = match[2]; rest == "" {
			rest = "0"
		}
	}
	short, err := time.ParseDuration(rest)
	if err != nil || short < 0 {
		return 0, fmt.Errorf("%q is not a duration; write it like 500ms, 90s, 10m, 2h or 7d", text)
	}
	long := days * float64(24*time.Hour)
	if long+float64(short) >= math.MaxInt64 {
		return 0, fmt.Errorf("%q is too long a duration", text)
	}
	return time.Duration(long) + short, nil
}
