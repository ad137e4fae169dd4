package column

import (
	"fmt"
	"slices"
)

// Reason says why a value went to _rescued.
type Reason uint8

// The reasons.
const (
	Misfit         Reason = iota + 1 // its column's type cannot hold it
	CaseClash                        // its name differs only by case from a column's
	TooManyColumns                   // the table has all the columns that it may infer
	TooDeep                          // it is nested below the deepest column
	BadName                          // its name cannot be a column's
	DuplicateKey                     // its object already had that key
	NotAnObject                      // it is the whole record
	PartitionValue                   // its folder's name does not preserve it
	BinaryKey                        // it is the record's key, and not UTF-8
)

const (
	// wholeRecord is the path of the record itself. A field called $ is ["$"].
	wholeRecord = "$"
	// otherColumns stands for every column after the first maxCounted.
	otherColumns = "*"
	maxCounted   = 1000
)

// Rescue counts the values of one column that went to _rescued.
type Rescue struct {
	// Column is a path, with [] for the elements of a list or map. It is $ for
	// whole records, and * for all columns after the first thousand.
	Column string
	// Reason is that of the first value.
	Reason Reason
	// Type is the column's type, if Reason is Misfit.
	Type  string
	Count int64
}

// Cause says in a clause why the values were rescued.
func (r Rescue) Cause() string {
	switch r.Reason {
	case Misfit:
		return "a value does not fit the column's type, " + r.Type
	case CaseClash:
		return "the name differs only by case from another column's"
	case TooManyColumns:
		return fmt.Sprintf("the table has reached its limit of %d inferred columns", maxColumns)
	case TooDeep:
		return fmt.Sprintf("columns nest at most %d deep", maxColumnDepth)
	case BadName:
		return "the name cannot be a column's: " + nameRule
	case DuplicateKey:
		return "an object has the key more than once"
	case NotAnObject:
		return "a record is not a JSON object"
	case PartitionValue:
		return "a folder's name cannot hold the value"
	default:
		return "a record's key is not UTF-8"
	}
}

// Fix says in a clause what the user can do about it.
func (r Rescue) Fix() string {
	switch r.Reason {
	case Misfit:
		return "declare a type that holds every value (json holds any) under columns and replay, or, past retention, rename the field to a new, declared column"
	case CaseClash, BadName:
		return "rename the field and replay"
	case TooManyColumns:
		return "declare the column, or declare the object with ever-changing keys as map or json, under columns and replay"
	case TooDeep:
		return "declare an enclosing field as json under columns and replay"
	case BinaryKey:
		return "read it from " + RescuedColumn + ", where it is in base64"
	default:
		return "read it from " + RescuedColumn + ", or correct the producer"
	}
}

// Rescues returns the counts since the converter was made, in the order in
// which columns first had a value rescued.
func (c *Converter) Rescues() []Rescue { return slices.Clone(c.rescues.list) }

type rescueCounts struct {
	list  []Rescue
	index map[string]int
}

// count counts a rescued value. For a Misfit, n is its column.
func (c *Converter) count(column []byte, reason Reason, n *node) {
	counts := &c.rescues
	i, ok := counts.index[string(column)]
	if !ok && len(counts.list) >= maxCounted {
		column = append(column[:0], otherColumns...)
		i, ok = counts.index[otherColumns]
	}
	if ok {
		counts.list[i].Count++
		return
	}
	first := Rescue{Column: string(column), Reason: reason, Count: 1}
	if n != nil && n.kind.nested() {
		first.Type = n.kind.String()
	} else if n != nil {
		first.Type = n.ownType().String()
	}
	if counts.index == nil {
		counts.index = map[string]int{}
	}
	counts.index[first.Column] = len(counts.list)
	counts.list = append(counts.list, first)
	if c.config.OnRescue != nil {
		c.config.OnRescue(first)
	}
}
