package partition

import (
	"bytes"
	"math"
	"strconv"
	"time"
	_ "time/tzdata" // A zone must mean the same on a host that has no zone files.
)

const (
	// Folder names have four digits for the year. A time outside these is, in
	// practice, a number in another unit than the one given.
	firstSecond = -62135596800 // 0001-01-01
	lastSecond  = 253402300799 // 9999-12-31

	secondsPerHour = 3600
)

// wallClock returns what the clocks of zone showed at a Unix time, as the Unix
// time at which UTC shows the same.
func wallClock(second int64, zone *time.Location) int64 {
	_, offset := time.Unix(second, 0).In(zone).Zone()
	return second + int64(offset)
}

// isDecimal reports whether a string's text is a number such as -12 or 12.5.
func isDecimal(text []byte) bool {
	whole, fraction, hasPoint := bytes.Cut(bytes.TrimPrefix(text, []byte("-")), []byte("."))
	_, wholeOK := digits(whole)
	_, fractionOK := digits(fraction)
	return wholeOK && (fractionOK || !hasPoint)
}

// parseNumber reads a count of units since 1970 as a Unix time.
func parseNumber(text []byte, unitsPerSecond int64) (second int64, ok bool) {
	if units, ok := digits(text); ok && len(text) <= 18 {
		return units / unitsPerSecond, units/unitsPerSecond <= lastSecond
	}
	units, err := strconv.ParseFloat(string(text), 64)
	seconds := math.Floor(units / float64(unitsPerSecond))
	return int64(seconds), err == nil && seconds >= firstSecond && seconds <= lastSecond
}

// parseText reads 2026-01-01, or 2026-01-01T09:30:00 with a T or a space and
// perhaps a fraction and an offset, as a wall-clock time in zone. Without an
// offset it is one already. Unlike time.Parse, it never allocates.
func parseText(text []byte, zone *time.Location) (wall int64, ok bool) {
	if len(text) < 10 || text[4] != '-' || text[7] != '-' {
		return 0, false
	}
	ok = true
	number := func(text []byte, limit int64) int {
		n, valid := digits(text)
		ok = ok && valid && n <= limit
		return int(n)
	}
	month, day := time.Month(number(text[5:7], 12)), number(text[8:10], 31)
	date := time.Date(number(text[:4], 9999), month, day, 0, 0, 0, 0, time.UTC)
	// time.Date carries February 30 into March.
	if ok = ok && month > 0 && date.Day() == day; len(text) == 10 {
		return date.Unix(), ok
	}
	if len(text) < 19 || text[10] != 'T' && text[10] != 't' && text[10] != ' ' || text[13] != ':' || text[16] != ':' {
		return 0, false
	}
	// A leap second belongs to the hour that it ends.
	wall = date.Unix() + int64(number(text[11:13], 23)*secondsPerHour+number(text[14:16], 59)*60+min(number(text[17:19], 60), 59))
	rest := text[19:]
	if len(rest) > 1 && rest[0] == '.' && isDigit(rest[1]) {
		for rest = rest[1:]; len(rest) > 0 && isDigit(rest[0]); {
			rest = rest[1:]
		}
	}
	var hours, minutes []byte
	switch {
	case len(rest) == 0:
		return wall, ok
	case len(rest) == 1 && (rest[0] == 'Z' || rest[0] == 'z'):
		return wallClock(wall, zone), ok
	case rest[0] != '+' && rest[0] != '-':
		return 0, false
	case len(rest) == 6 && rest[3] == ':':
		hours, minutes = rest[1:3], rest[4:]
	case len(rest) == 5 || len(rest) == 3:
		hours, minutes = rest[1:3], rest[3:]
	default:
		return 0, false
	}
	offset := number(hours, 23) * secondsPerHour
	if len(minutes) > 0 {
		offset += number(minutes, 59) * 60
	}
	if rest[0] == '-' {
		offset = -offset
	}
	return wallClock(wall-int64(offset), zone), ok
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

// digits reads decimal digits. Past 18 of them n overflows.
func digits(text []byte) (n int64, ok bool) {
	for _, c := range text {
		if !isDigit(c) {
			return 0, false
		}
		n = n*10 + int64(c-'0')
	}
	return n, len(text) > 0
}
