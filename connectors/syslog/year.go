package syslog

import "time"

// maxLead is how far ahead of ours a sender's clock is believed to run. A message
// is far likelier to be late, having waited out an outage in some queue.
const maxLead = 30 * 24 * time.Hour

// withYear completes an RFC 3164 time, which has neither year nor zone. It gets
// the zone of now, and the latest year that does not put it too far ahead.
func withYear(stamp, now time.Time) time.Time {
	_, month, day := stamp.Date()
	hour, minute, second := stamp.Clock()
	for year := now.Year() + 1; ; year-- {
		t := time.Date(year, month, day, hour, minute, second, stamp.Nanosecond(), now.Location())
		if t.Sub(now) > maxLead || month == time.February && day == 29 && !isLeap(year) {
			continue
		}
		// When the clocks go back, an hour comes twice.
		for _, twin := range []time.Time{t.Add(-time.Hour), t.Add(time.Hour)} {
			if twin.Hour() == hour && twin.Minute() == minute && twin.Sub(now).Abs() < t.Sub(now).Abs() {
				return twin
			}
		}
		return t
	}
}

func isLeap(year int) bool {
	return time.Date(year, time.December, 31, 0, 0, 0, 0, time.UTC).YearDay() == 366
}
