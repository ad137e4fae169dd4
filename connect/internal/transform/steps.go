package transform

import (
	"fmt"

	"github.com/logchute/logchute/plugins/sdk"
)

// Step is a [Filter], a [Set], a [Rename] or a [Drop].
type Step interface {
	apply(r *Runner) (keep bool, err error)
}

// Filter keeps the records for which its condition is true.
type Filter struct{ Condition *Expression }

func (f Filter) apply(r *Runner) (bool, error) {
	result, err := f.Condition.evaluate(r)
	if err != nil {
		return false, fmt.Errorf("filter: %w", err)
	}
	keep, ok := result.(bool)
	if !ok && result != nil {
		return false, fmt.Errorf("filter: the result is %s, not true or false", kindOf(result))
	}
	return keep, nil
}

// Set gives fields new values, all worked out from the record as it was before
// the step.
type Set []Assignment

// Assignment is one entry of a [Set].
type Assignment struct {
	Field sdk.FieldPath
	Value *Expression
}

func (s Set) apply(r *Runner) (bool, error) {
	r.values = r.values[:0]
	for _, entry := range s {
		value, err := entry.Value.evaluateJSON(r)
		if err != nil {
			return false, fmt.Errorf("set %s: %w", entry.Field, err)
		}
		r.values = append(r.values, value)
	}
	for i, entry := range s {
		if err := r.record.put(entry.Field, r.values[i]); err != nil {
			return false, fmt.Errorf("set %s: %w", entry.Field, err)
		}
	}
	return true, nil
}

// Rename moves fields all at once, so that two can change places. It passes
// over those that are missing.
type Rename []Move

// Move is one entry of a [Rename].
type Move struct{ From, To sdk.FieldPath }

func (moves Rename) apply(r *Runner) (bool, error) {
	r.values = r.values[:0]
	for _, move := range moves {
		r.values = append(r.values, r.record.get(move.From))
	}
	for i, move := range moves {
		if r.values[i] != nil {
			r.record.remove(move.From)
		}
	}
	for i, move := range moves {
		if r.values[i] == nil {
			continue
		}
		if err := r.record.put(move.To, r.values[i]); err != nil {
			return false, fmt.Errorf("rename %s to %s: %w", move.From, move.To, err)
		}
	}
	return true, nil
}

// Drop removes fields.
type Drop []sdk.FieldPath

func (d Drop) apply(r *Runner) (bool, error) {
	for _, field := range d {
		r.record.remove(field)
	}
	return true, nil
}
