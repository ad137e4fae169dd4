package column

const dateSize = len("2006-01-02")

// ParseTimestamp reads an RFC 3339 time, which always has a zone, as
// microseconds since the Unix epoch. It drops finer digits, and refuses a leap
// second, which that count cannot express.
func ParseTimestamp(text []byte) (micros int64, ok bool) { return new(minute).parseTimestamp(text) }

// minute remembers how a timestamp began, since the next mostly begins the same.
type minute struct {
	text  [len("2006-01-02T15:04")]byte
	known bool
	// count is the minutes since the epoch, whatever the zone.
	count int64
}

func (m *minute) parse(text []byte) bool {
	days, ok := parseDate(text[:dateSize])
	hour, minutes := twoDigits(text[11:]), twoDigits(text[14:])
	copy(m.text[:], text)
	m.known, m.count = ok && text[10]|0x20 == 't' && text[13] == ':' && hour <= 23 && minutes <= 59, (days*24+hour)*60+minutes
	return m.known
}

func (m *minute) parseTimestamp(text []byte) (micros int64, ok bool) {
	if len(text) < len("2006-01-02T15:04:05Z") || text[16] != ':' {
		return 0, false
	}
	second := twoDigits(text[17:])
	if same := m.known && m.text == [len(m.text)]byte(text); second > 59 || !same && !m.parse(text) {
		return 0, false
	}
	zone := text[19:]
	if zone[0] == '.' {
		i := 1
		for unit := int64(100_000); i < len(zone) && isDigit(zone[i]); i, unit = i+1, unit/10 {
			micros += unit * int64(zone[i]-'0')
		}
		if i == 1 {
			return 0, false
		}
		zone = zone[i:]
	}
	offset, ok := parseZone(zone)
	return ((m.count-offset)*60+second)*1e6 + micros, ok
}

// parseZone returns the minutes by which a zone is ahead of UTC.
func parseZone(zone []byte) (int64, bool) {
	if len(zone) != len("+07:00") {
		return 0, len(zone) == 1 && zone[0]|0x20 == 'z'
	}
	hours, minutes := twoDigits(zone[1:]), twoDigits(zone[4:])
	ok := zone[3] == ':' && hours <= 23 && minutes <= 59
	if zone[0] == '-' {
		return -(hours*60 + minutes), ok
	}
	return hours*60 + minutes, ok && zone[0] == '+'
}

// parseDate reads 2006-01-02 as days since the Unix epoch.
func parseDate(text []byte) (days int64, ok bool) {
	if len(text) != dateSize || text[4] != '-' || text[7] != '-' {
		return 0, false
	}
	century, year := twoDigits(text), twoDigits(text[2:])
	month, day := twoDigits(text[5:]), twoDigits(text[8:])
	if century > 99 || year > 99 || month < 1 || month > 12 {
		return 0, false
	}
	if year += 100 * century; day < 1 || day > daysIn(month, year) {
		return 0, false
	}
	// Years that start in March have the leap day last. Starting one 400-year
	// cycle early keeps every term positive.
	if year += 400; month < 3 {
		year, month = year-1, month+12
	}
	const daysToEpoch = 719_468 + 146_097
	return 365*year + year/4 - year/100 + year/400 + (153*(month-3)+2)/5 + day - 1 - daysToEpoch, true
}

func daysIn(month, year int64) int64 {
	switch {
	case month != 2:
		return 30 + (month+month/8)%2
	case year%4 == 0 && (year%100 != 0 || year%400 == 0):
		return 29
	}
	return 28
}

// twoDigits returns 100 if text does not start with two digits.
func twoDigits(text []byte) int64 {
	if !isDigit(text[1]) || !isDigit(text[0]) {
		return 100
	}
	return int64(text[0]-'0')*10 + int64(text[1]-'0')
}
