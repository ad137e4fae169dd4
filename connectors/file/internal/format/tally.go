package format

// readings is a set of ways to take a cell.
type readings uint8

const (
	asPoint readings = 1 << iota // a number like 1,234.5
	asComma                      // a number like 1.234,5
	asBoolean
	asDMY
	asMDY
	asYMD

	asNumber   = asPoint | asComma
	asDate     = asDMY | asMDY | asYMD
	anyReading = asNumber | asBoolean | asDate
)

// maxMisfits is how many cells of a column may be plain text before it is no
// longer looked at.
const maxMisfits = 20

// example is a cell to show in a message.
type example struct {
	cell string
	line int64
}

// tally is what the cells of one column have in common.
type tally struct {
	// readings are those that every cell so far allows, but for the misfits.
	readings      readings
	fits, misfits int
	// point and comma gather the cells' shapes under each reading of numbers.
	point, comma shape
	// These are set once a cell has a time of day, is a code such as 00501, or is
	// unlike a spreadsheet's number for a recent day.
	timed, coded, undated bool
	// misfit is the first cell that allows no reading, and unclear the first that
	// readings disagree about.
	misfit, unclear example
	scratch         []byte
}

// read returns which of the tally's readings a cell allows.
func (t *tally) read(cell []byte) (allowed readings) {
	var point, comma shape
	if t.readings&asPoint != 0 {
		if t.scratch, point = appendNumber(t.scratch[:0], cell, '.'); point&numeric != 0 {
			allowed, t.point = asPoint, t.point|point
		}
	}
	if t.readings&asComma != 0 {
		if comma = point; point != numeric {
			t.scratch, comma = appendNumber(t.scratch[:0], cell, ',')
		}
		if comma&numeric != 0 {
			allowed, t.comma = allowed|asComma, t.comma|comma
		}
	}
	unclear := allowed == asNumber && point != comma
	if allowed == 0 {
		t.coded = t.coded || (point|comma)&code != 0
		if _, ok := parseBoolean(cell); ok {
			allowed = asBoolean
		} else if t.readings&asDate != 0 {
			if m, ok := parseMoment(cell); ok {
				allowed, unclear = m.readings(t.readings)
				t.timed = t.timed || m.timed
			}
		}
	}
	if unclear && t.unclear.cell == "" {
		t.unclear.cell = string(cell)
	}
	return allowed & t.readings
}

func (t *tally) add(cell []byte, line int64) {
	if allowed := t.read(cell); allowed != 0 {
		t.readings = allowed
		t.fits++
		t.undated = t.undated || len(cell) != 5 || cell[0] < '2' || cell[0] > '5'
	} else if t.misfits++; t.misfits == 1 {
		t.misfit = example{string(cell), line}
	}
	if t.unclear.line == 0 && t.unclear.cell != "" {
		t.unclear.line = line
	}
}

func (r readings) isSingle() bool { return r != 0 && r&(r-1) == 0 }
