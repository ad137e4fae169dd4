// Package offsets holds sets of one partition's offsets. It imports only
// plugins/sdk.
package offsets

import (
	"bytes"
	"cmp"
	"fmt"
	"iter"
	"math"
	"slices"
	"sort"
	"strconv"
	"strings"

	"github.com/logchute/logchute/plugins/sdk"
)

// Set is some offsets, as runs that ascend and do not touch. As text it is
// "3,7-9", with both ends of a run included. Only Add changes a set.
type Set []run

// run is the offsets [from, to).
type run struct{ from, to sdk.Offset }

// Of returns the set of some offsets, given in any order.
func Of(offsets ...sdk.Offset) (s Set) {
	for _, offset := range slices.Sorted(slices.Values(offsets)) {
		s.Add(offset)
	}
	return s
}

// Add puts an offset in the set. It is cheap if none there is higher.
func (s *Set) Add(offset sdk.Offset) {
	if n := len(*s); n > 0 && offset < (*s)[n-1].from {
		*s = Union(*s, Set{{offset, offset + 1}})
	} else {
		*s = s.extend(run{offset, offset + 1})
	}
}

// extend appends a run that does not start before the last.
func (s Set) extend(r run) Set {
	if n := len(s); n > 0 && r.from <= s[n-1].to {
		s[n-1].to = max(s[n-1].to, r.to)
		return s
	}
	return append(s, r)
}

// Len counts the offsets. The built-in len counts the runs.
func (s Set) Len() (n int64) {
	for _, r := range s {
		n += int64(r.to - r.from)
	}
	return n
}

// after returns the runs that end after an offset.
func (s Set) after(offset sdk.Offset) Set {
	return s[sort.Search(len(s), func(i int) bool { return s[i].to > offset }):]
}

// Has reports whether an offset is in the set.
func (s Set) Has(offset sdk.Offset) bool {
	rest := s.after(offset)
	return len(rest) > 0 && rest[0].from <= offset
}

// All yields the offsets in order.
func (s Set) All() iter.Seq[sdk.Offset] {
	return func(yield func(sdk.Offset) bool) {
		for _, r := range s {
			for offset := r.from; offset < r.to; offset++ {
				if !yield(offset) {
					return
				}
			}
		}
	}
}

// Within returns the offsets that are in [from, to).
func (s Set) Within(from, to sdk.Offset) Set {
	if from >= to {
		return nil
	}
	return Set{{from, to}}.Intersect(s)
}

// From returns the offsets that are not below from.
func (s Set) From(from sdk.Offset) Set { return s.Within(from, math.MaxInt64) }

// Intersect returns the offsets that are also in t, which may be far larger.
func (s Set) Intersect(t Set) (both Set) {
	for _, r := range s {
		for _, other := range t.after(r.from) {
			if other.from >= r.to {
				break
			}
			both = append(both, run{max(r.from, other.from), min(r.to, other.to)})
		}
	}
	return both
}

// Minus returns the offsets that are not in t, which may be far larger.
func (s Set) Minus(t Set) (rest Set) {
	for _, r := range s {
		for _, cut := range (Set{r}).Intersect(t) {
			if r.from < cut.from {
				rest = append(rest, run{r.from, cut.from})
			}
			r.from = cut.to
		}
		if r.from < r.to {
			rest = append(rest, r)
		}
	}
	return rest
}

// Union returns the offsets that are in any of some sets.
func Union(sets ...Set) (all Set) {
	runs := slices.Concat(sets...)
	slices.SortFunc(runs, func(a, b run) int { return cmp.Compare(a.from, b.from) })
	for _, r := range runs {
		all = all.extend(r)
	}
	return all
}

func (s Set) String() string {
	text, _ := s.MarshalText()
	return string(text)
}

// MarshalText implements encoding.TextMarshaler.
func (s Set) MarshalText() (text []byte, _ error) {
	for _, r := range s {
		text = strconv.AppendInt(append(text, ','), int64(r.from), 10)
		if last := r.to - 1; last > r.from {
			text = strconv.AppendInt(append(text, '-'), int64(last), 10)
		}
	}
	return bytes.TrimPrefix(text, []byte(",")), nil
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (s *Set) UnmarshalText(text []byte) error {
	if *s = nil; len(text) == 0 {
		return nil
	}
	for word := range strings.SplitSeq(string(text), ",") {
		low, high, isRun := strings.Cut(word, "-")
		if !isRun {
			high = low
		}
		first, firstErr := strconv.ParseInt(low, 10, 64)
		last, lastErr := strconv.ParseInt(high, 10, 64)
		r := run{sdk.Offset(first), sdk.Offset(last) + 1}
		if cmp.Or(firstErr, lastErr) != nil || r.to <= r.from || len(s.after(r.from)) > 0 {
			return fmt.Errorf("%q is not the next of some offsets in order", word)
		}
		*s = s.extend(r)
	}
	return nil
}
