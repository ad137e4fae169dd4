package dead

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/logchute/logchute/plugins/sdk"
)

const (
	// maxReasons bounds the kinds of reason that are told apart, and maxReasonBytes
	// how much of a reason counts.
	maxReasons     = 100
	maxReasonBytes = 300
	otherReasons   = "other reasons"
)

var (
	// place is how sources start a reason by saying where its record is from.
	place = regexp.MustCompile(`^.+? line \d+: |^a message from \S+: `)
	// particular is what may differ between records that die of one cause. The
	// number of a transform does not, and is matched only to be kept.
	particular = regexp.MustCompile(`^transform \d+|"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\[^']+|\\')'|\b\d+(?:\.\d+)?\b`)
)

// Reason is a cause of death, and how many letters give it.
type Reason struct {
	// Text has "…" for numbers and quotations, if any differ among the letters.
	Text    string
	Letters int64
}

// Tally counts reasons by kind. The zero value is empty.
type Tally struct {
	kinds map[string]*Reason
	// last spares a run of equal reasons the patterns.
	last     string
	lastKind *Reason
}

// Add counts one letter's reason.
func (t *Tally) Add(reason string) {
	if t.lastKind == nil || reason != t.last {
		t.last, t.lastKind = reason, t.kindOf(reason)
	}
	t.lastKind.Letters++
}

// Sift counts the reasons of some letters that have died again, and returns the rest.
func (t *Tally) Sift(entries []Entry, rejected []sdk.Rejection) (rest []Entry) {
	died := make([]bool, len(entries))
	for _, rejection := range rejected {
		died[rejection.Index] = true
		t.Add(rejection.Reason)
	}
	for i, entry := range entries {
		if !died[i] {
			rest = append(rest, entry)
		}
	}
	return rest
}

func (t *Tally) kindOf(reason string) *Reason {
	cause := place.ReplaceAllLiteralString(reason, "")
	cause = strings.ToValidUTF8(cause[:min(len(cause), maxReasonBytes)], "")
	shape := particular.ReplaceAllStringFunc(cause, func(match string) string {
		if strings.HasPrefix(match, "transform") {
			return match
		}
		return "…"
	})
	if t.kinds[shape] == nil && len(t.kinds) >= maxReasons {
		cause, shape = otherReasons, otherReasons
	}
	if t.kinds == nil {
		t.kinds = map[string]*Reason{}
	}
	if kind := t.kinds[shape]; kind == nil {
		t.kinds[shape] = &Reason{Text: cause}
	} else if kind.Text != cause {
		kind.Text = shape
	}
	return t.kinds[shape]
}

// Reasons returns the counts, the largest first.
func (t *Tally) Reasons() (reasons []Reason) {
	for kind := range maps.Values(t.kinds) {
		reasons = append(reasons, *kind)
	}
	slices.SortFunc(reasons, func(a, b Reason) int { return cmp.Or(cmp.Compare(b.Letters, a.Letters), cmp.Compare(a.Text, b.Text)) })
	return reasons
}
