package format

import (
	"cmp"
	"errors"
	"maps"
	"regexp"
	"slices"
)

// survey tallies the columns whose type or spelling is still open.
type survey struct {
	*rows
	tallies []*tally
	// first is the first row, which is held back in case it is one of units.
	first     [][]byte
	firstLine int64
	sound     int
}

// settleTypes gives the columns their types. A column that has none yet gets the
// one that all of its cells in the rest of the file have.
func (r *rows) settleTypes(rehearse func(Parser) error) error {
	declared := map[string]Type{}
	for name, kind := range r.Types {
		declared[r.normalName(name)] = kind
	}
	s := &survey{rows: r, tallies: make([]*tally, len(r.table.Columns))}
	for i, c := range r.table.Columns {
		kind, isDeclared := declared[r.normalName(c.Name)]
		delete(declared, r.normalName(c.Name))
		if isDeclared && kind != c.Type {
			c = Column{Name: c.Name, Unnamed: c.Unnamed, Type: kind, Open: kind != String && kind != Boolean}
		}
		if c.Type == "" || c.Open {
			s.tallies[i] = &tally{readings: r.readingsOf(c.Type)}
		}
		r.columns = append(r.columns, column{Column: c, key: keyOf(c.Name), declared: isDeclared})
	}
	for _, name := range slices.Sorted(maps.Keys(declared)) {
		r.Warn("types "+name, "types names a column that the file does not have", "column", name)
	}
	if slices.ContainsFunc(s.tallies, func(t *tally) bool { return t != nil }) {
		r.take = s.note
		if err := rehearse(r); err != nil {
			return err
		}
		if err := s.conclude(); err != nil {
			return err
		}
	}
	for i, c := range r.columns {
		r.table.Columns[i] = c.Column
	}
	return nil
}

// readingsOf returns what a column's type and the options leave open.
func (o *Options) readingsOf(kind Type) readings {
	allowed := anyReading
	switch kind {
	case Number, Integer:
		allowed = asNumber
	case Date, Timestamp:
		allowed = asDate
	}
	switch o.Decimal {
	case '.':
		allowed &^= asComma
	case ',':
		allowed &^= asPoint
	}
	if o.DateOrder != "" {
		allowed &^= asDate &^ o.DateOrder.reading()
	}
	return allowed
}

func (s *survey) note(_ *Batch, cells [][]byte, line int64) (tooLarge int, err error) {
	if s.sound++; s.sound == 1 && line == s.table.Above+1 && s.table.Above > 0 {
		for _, cell := range cells {
			s.first = append(s.first, slices.Clone(cell))
		}
		s.firstLine = line
		return 0, nil
	}
	s.count(cells, line)
	return 0, nil
}

func (s *survey) count(cells [][]byte, line int64) {
	for i, cell := range cells[:min(len(cells), len(s.tallies))] {
		t := s.tallies[i]
		switch {
		case t == nil, s.isNull(cell):
		case t.misfits > maxMisfits && s.columns[i].Type == "":
		case isNullWord(cell):
			t.misfit.cell = cmp.Or(t.misfit.cell, string(cell))
		default:
			t.add(cell, line)
		}
	}
}

// isUnits reports whether the first row has no data, and words in columns that
// otherwise have nothing else: in two of them, or else nowhere but there.
func (s *survey) isUnits() bool {
	words, others := 0, 0
	for i, cell := range s.first[:min(len(s.first), len(s.tallies))] {
		if isData(cell) {
			return false
		}
		switch t := s.tallies[i]; {
		case len(cell) == 0, isNullWord(cell):
		case t != nil && t.fits > 1 && t.misfits == 0 && !slices.ContainsFunc(cell, isDigit):
			words++
		default:
			others++
		}
	}
	return words > 1 || words == 1 && others == 0 && len(s.first) > 2
}

func (s *survey) conclude() error {
	// A few such rows are damage. With more, reading on would set aside much of the file.
	if s.foreigners*20 > s.sound {
		return refuse("line %d: %w", s.foreignLine, errNotUTF8)
	}
	if s.isUnits() {
		s.table.Units = s.firstLine
	} else {
		s.count(s.first, s.firstLine)
	}
	// What one column proves about the file's spelling settles the others.
	var proven readings
	for i, t := range s.tallies {
		switch c := s.columns[i]; {
		case t == nil && c.Type == Number && c.Comma:
			proven |= asComma
		case t == nil, t.misfits > 0 && !c.declared:
		case t.readings == asPoint && t.point&fractional != 0, t.readings == asComma && t.comma&fractional != 0:
			proven |= t.readings
		case t.readings == asDMY, t.readings == asMDY:
			proven |= t.readings
		}
	}
	var doubts []error
	for i, t := range s.tallies {
		if t != nil {
			doubts = append(doubts, s.decide(&s.columns[i], t, proven))
		}
	}
	return errors.Join(doubts...)
}

var (
	dateName = regexp.MustCompile(`(?i)(^|_)(date|day)($|_)`)
	// amount matches $5, 5%, 5 € and 5.5 kg.
	amount = regexp.MustCompile(`^-?\p{Sc}\pZ?-?\d[\d.,]*$|^-?\d[\d.,]*(\pZ?[%\p{Sc}]|\pZ\pL{1,3})$`)
)

func (s *survey) decide(c *column, t *tally, proven readings) error {
	switch {
	case c.Type != "" && t.fits == 0:
		c.Comma, c.Order = s.Decimal == ',', s.DateOrder
		return nil
	case c.Type != "":
	case t.misfits > 0, t.fits == 0 && t.misfit.cell != "":
		c.Type = String
		cause := []any{"column", c.Name, "line", t.misfit.line, "cell", quote([]byte(t.misfit.cell))}
		if t.fits > t.misfits && t.misfits <= maxMisfits && !t.coded {
			s.Warn("text "+c.Name, "a column is read as text because of a few cells; set types to make their rows dead letters, or nulls to empty them", cause...)
		} else if amount.MatchString(t.misfit.cell) {
			s.Warn("text "+c.Name, "a column is read as text because its numbers have units; a transform can take them off", cause...)
		}
		return nil
	case t.fits == 0:
		return nil
	}
	c.Open = false
	switch {
	case t.readings == asBoolean:
		c.Type = Boolean
		return nil
	case t.readings&asNumber != 0:
		return s.decideNumber(c, t, proven&asNumber)
	}
	return s.decideDate(c, t, proven&asDate)
}

func (s *survey) decideNumber(c *column, t *tally, proven readings) error {
	reading, delimiter := t.readings, s.scanner.delimiter
	switch {
	case s.Decimal != 0:
	case reading == asNumber && (proven == asPoint || proven == asComma && delimiter != ','):
		reading = proven
	case reading == asNumber && (t.unclear.cell == "" || t.point&grouped == 0 && delimiter != ';'):
		// Semicolons suggest that the rows still to come may have decimal commas.
		reading, c.Open = asPoint, delimiter == ';'
	case reading == asNumber:
		return refuse("line %d: %s in column %s may be in thousands or have decimals; set decimal to \".\" or \",\", or types: {%[3]s: string}",
			t.unclear.line, quote([]byte(t.unclear.cell)), c.Name)
	case reading == asComma && t.comma&fractional != 0 && delimiter == ',':
		return refuse("the cells of column %s may be lists or have decimal commas; set decimal: \",\", or types: {%[1]s: string}", c.Name)
	case reading == asComma && proven&asComma == 0 && c.Type == "":
		c.Type = String // 1.234.567 may as well be a version or an account.
		return nil
	}
	shapes := t.point
	if c.Comma = reading == asComma; c.Comma {
		shapes = t.comma
	}
	switch {
	case c.Type != "":
	case shapes&fractional != 0:
		c.Type = Number
	case shapes&doubtful != 0:
		c.Type, c.Open = String, false
	default:
		c.Type = Integer
		if !t.undated && dateName.MatchString(c.Name) {
			s.Warn("serial "+c.Name, "a column may hold a spreadsheet's day numbers, and is read as plain numbers; set its type to date in types if so", "column", c.Name)
		}
	}
	return nil
}

func (s *survey) decideDate(c *column, t *tally, proven readings) error {
	reading := t.readings
	if !reading.isSingle() && (reading & proven).isSingle() && proven.isSingle() {
		reading &= proven
	}
	if !reading.isSingle() && t.unclear.cell != "" {
		return refuse("line %d: %s in column %s could have the day or the month first; set date_order to dmy, mdy or ymd, or types: {%[3]s: string}",
			t.unclear.line, quote([]byte(t.unclear.cell)), c.Name)
	}
	for _, order := range []Order{DMY, MDY, YMD} {
		if reading == order.reading() {
			c.Order = order
		}
	}
	if c.Type == "" {
		if c.Type = Date; t.timed {
			c.Type = Timestamp
		}
	}
	return nil
}
