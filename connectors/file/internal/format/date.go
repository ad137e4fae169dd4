package format

import (
	"bytes"
	"math"
	"strconv"
	"strings"
	"time"
)

// Order is that of the day, month and year in a date such as 01/02/03.
type Order string

// The orders, as the pipeline file and stored positions name them.
const (
	DMY Order = "dmy"
	MDY Order = "mdy"
	YMD Order = "ymd"
)

func (o Order) reading() readings {
	switch o {
	case DMY:
		return asDMY
	case MDY:
		return asMDY
	case YMD:
		return asYMD
	}
	return asDate
}

// moment is a date, and perhaps a time, as it is written.
type moment struct {
	parts [3]int
	// order is empty unless the spelling settles it. A short year has two digits.
	order     Order
	shortYear bool

	timed                bool
	hour, minute, second int
	fraction             []byte
	zoned                bool
	// offset is in minutes ahead of UTC.
	offset int
}

type day struct{ year, month, day int }

// parseMoment reads 2026-01-31, 2026/1/31, 31.01.2026, 1/31/26, 31 Jan 2026 and
// January 31, 2026, each with or without a time and a zone after it.
func parseMoment(cell []byte) (m moment, ok bool) {
	var widths [3]int
	var marks [2]byte
	named := -1
	for i := range m.parts {
		if i > 0 {
			if cell = bytes.TrimPrefix(cell, []byte(",")); len(cell) == 0 || strings.IndexByte("-/. ", cell[0]) < 0 {
				return m, false
			}
			marks[i-1], cell = cell[0], cell[1:]
		}
		if m.parts[i], widths[i], cell = cutNumber(cell); widths[i] == 0 {
			if m.parts[i], cell = cutMonth(cell); m.parts[i] == 0 || named >= 0 || i == 2 {
				return m, false
			}
			named = i
		}
	}
	m.shortYear = widths[0] != 4 && widths[2] != 4
	switch {
	case marks[0] != marks[1], widths[1] > 2, named < 0 && marks[0] == ' ':
		return m, false
	case widths[0] == 4 && widths[2] <= 2:
		m.order = YMD
	case widths[0] > 2, widths[2] != 2 && widths[2] != 4:
		return m, false
	case named == 0:
		m.order = MDY
	case named == 1, marks[0] == '.' && !m.shortYear:
		m.order = DMY
	case m.shortYear && marks[0] != '/':
		return m, false // Versions and sort codes look like this.
	}
	return m, len(cell) == 0 || m.parseTime(cell)
}

// parseTime reads what follows a date: " 9:30 PM", "T21:30:00.5+01:00".
func (m *moment) parseTime(text []byte) bool {
	// Web servers put a colon before the time.
	if text = bytes.TrimPrefix(text, []byte(",")); len(text) == 0 || strings.IndexByte("Tt :", text[0]) < 0 {
		return false
	}
	var width int
	if m.hour, width, text = cutNumber(text[1:]); width == 0 || width > 2 || len(text) == 0 || text[0] != ':' {
		return false
	}
	if m.minute, width, text = cutNumber(text[1:]); width != 2 {
		return false
	}
	if len(text) > 0 && text[0] == ':' {
		if m.second, width, text = cutNumber(text[1:]); width != 2 {
			return false
		}
		if len(text) > 1 && (text[0] == '.' || text[0] == ',') && isDigit(text[1]) {
			m.fraction, text = cutDigits(text[1:])
		}
	}
	text = bytes.TrimPrefix(text, []byte(" "))
	if len(text) >= 2 && text[1]|0x20 == 'm' && (text[0]|0x20 == 'a' || text[0]|0x20 == 'p') {
		if m.hour < 1 || m.hour > 12 {
			return false
		}
		if m.hour %= 12; text[0]|0x20 == 'p' {
			m.hour += 12
		}
		text = bytes.TrimPrefix(text[2:], []byte(" "))
	}
	m.timed, m.zoned = true, len(text) > 0
	return m.hour < 24 && m.minute < 60 && m.second < 60 && m.parseZone(text)
}

func (m *moment) parseZone(text []byte) bool {
	switch string(text) {
	case "", "Z", "z", "UTC", "GMT":
		return true
	}
	hours, width, rest := cutNumber(text[1:])
	minutes := 0
	switch {
	case width == 4:
		hours, minutes = hours/100, hours%100
	case width == 2 && len(rest) > 0 && rest[0] == ':':
		minutes, width, rest = cutNumber(rest[1:])
	}
	if m.offset = 60*hours + minutes; text[0] == '-' {
		m.offset = -m.offset
	}
	return (text[0] == '+' || text[0] == '-') && (width == 2 || width == 4) && len(rest) == 0 && hours < 24 && minutes < 60
}

// parseSerial reads a spreadsheet's count of days, whose fraction is the time.
func parseSerial(cell []byte) (m moment, ok bool) {
	// Spreadsheets disagree about the days before March 1900.
	const first, last = 61, 2_958_465
	days, err := strconv.ParseFloat(strings.Replace(string(cell), ",", ".", 1), 64)
	if err != nil || !isDigit(cell[0]) || days < first || days > last {
		return m, false
	}
	t := time.Date(1899, 12, 30+int(days), 0, 0, int(math.Round((days-math.Floor(days))*86400)), 0, time.UTC)
	m = moment{parts: [3]int{t.Year(), int(t.Month()), t.Day()}, order: YMD, timed: days != math.Floor(days)}
	m.hour, m.minute, m.second = t.Clock()
	return m, true
}

// day returns the date that the parts make in an order, if there is one.
func (m *moment) day(order Order) (d day, ok bool) {
	switch a, b, c := m.parts[0], m.parts[1], m.parts[2]; {
	case m.order == YMD, m.order == "" && order == YMD && m.shortYear:
		d = day{a, b, c}
	case m.order == DMY, m.order == "" && order == DMY:
		d = day{c, b, a}
	case m.order == MDY, order == MDY:
		d = day{c, a, b}
	}
	if m.shortYear { // As in POSIX: 1969 to 2068.
		d.year = 1969 + (d.year+31)%100
	}
	if d.month < 1 || d.month > 12 || d.day < 1 {
		return d, false
	}
	return d, d.day <= 28 || d.day <= time.Date(d.year, time.Month(d.month+1), 0, 0, 0, 0, 0, time.UTC).Day()
}

// readings returns which of some orders make a date, and whether they differ in it.
func (m *moment) readings(among readings) (allowed readings, unclear bool) {
	var last day
	for _, order := range [...]Order{DMY, MDY, YMD} {
		if d, ok := m.day(order); ok && among&order.reading() != 0 {
			unclear = unclear || allowed != 0 && d != last
			allowed, last = allowed|order.reading(), d
		}
	}
	return allowed, unclear
}

// append appends the moment as a JSON string in RFC 3339's form. A time that has
// no zone is given zone's, unless that is nil.
func (m *moment) append(dst []byte, order Order, timed bool, zone *time.Location) (_ []byte, ok bool) {
	d, ok := m.day(order)
	if order == "" && m.order == "" {
		allowed, unclear := m.readings(asDate)
		for _, order := range [...]Order{DMY, MDY, YMD} {
			if allowed&order.reading() != 0 && !unclear {
				d, ok = m.day(order)
			}
		}
	}
	if !ok {
		return dst, false
	}
	dst = appendPairs(append(dst, '"'), 0, d.year/100, d.year%100)
	dst = appendPairs(append(dst, '-'), '-', d.month, d.day)
	if !timed && !m.timed {
		return append(dst, '"'), true
	}
	if dst = appendPairs(append(dst, 'T'), ':', m.hour, m.minute, m.second); len(m.fraction) > 0 {
		dst = append(append(dst, '.'), m.fraction...)
	}
	offset := m.offset
	if !m.zoned && zone != nil {
		wall := time.Date(d.year, time.Month(d.month), d.day, m.hour, m.minute, m.second, 0, time.UTC)
		local := time.Date(d.year, time.Month(d.month), d.day, m.hour, m.minute, m.second, 0, zone)
		offset = int(wall.Sub(local).Minutes())
	}
	switch {
	case offset > 0:
		dst = appendPairs(append(dst, '+'), ':', offset/60, offset%60)
	case offset < 0:
		dst = appendPairs(append(dst, '-'), ':', -offset/60, -offset%60)
	case m.zoned || zone != nil:
		dst = append(dst, 'Z')
	}
	return append(dst, '"'), true
}

// appendPairs appends two digits for each number, with any mark between them.
func appendPairs(dst []byte, mark byte, numbers ...int) []byte {
	for i, n := range numbers {
		if i > 0 && mark != 0 {
			dst = append(dst, mark)
		}
		dst = append(dst, byte('0'+n/10), byte('0'+n%10))
	}
	return dst
}

// cutNumber reads up to four digits.
func cutNumber(text []byte) (n, width int, rest []byte) {
	for ; width < min(len(text), 4) && isDigit(text[width]); width++ {
		n = 10*n + int(text[width]-'0')
	}
	return n, width, text[width:]
}

// cutMonth reads a month's English name, or its first three letters or more.
func cutMonth(text []byte) (month int, rest []byte) {
	i := 0
	for i < len(text) && isLetter(text[i]) {
		i++
	}
	for month := time.January; month <= time.December && i >= 3; month++ {
		if name := month.String(); i <= len(name) && strings.EqualFold(name[:i], string(text[:i])) {
			return int(month), text[i:]
		}
	}
	return 0, text
}

func isLetter(c byte) bool { return 'a' <= c|0x20 && c|0x20 <= 'z' }
