package spec

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const hidden = "(hidden)"

var quoted = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)

// shown is how a message names a single value: as the file has it, so that no
// variable's text appears.
func (v *value) shown() string {
	if v.secret {
		return hidden
	}
	return quote(v.typed)
}

// redactor takes secrets, and text that came from variables, out of messages
// that were written elsewhere, such as in a connector.
type redactor struct {
	private []*value
	masks   []mask // longest text first
}

// mask is private text, and what to print in its place.
type mask struct{ text, standIn string }

// newRedactor returns a redactor for everything within v.
func newRedactor(v *value) *redactor {
	r := new(redactor)
	for inner := range v.all() {
		if inner.text == "" || !inner.secret && len(inner.substitutions) == 0 {
			continue
		}
		r.private = append(r.private, inner)
		r.masks = append(r.masks, mask{strconv.Quote(inner.text), inner.shown()})
		if inner.secret {
			r.mask(inner.text, hidden)
		}
		for _, s := range inner.substitutions {
			r.mask(s.text, "${"+s.variable+"}")
		}
	}
	slices.SortStableFunc(r.masks, func(a, b mask) int { return cmp.Compare(len(b.text), len(a.text)) })
	return r
}

// mask hides text as it is, and as it looks inside quotes.
func (r *redactor) mask(text, standIn string) {
	escaped := strconv.Quote(text)
	r.masks = append(r.masks, mask{text, standIn}, mask{escaped[1 : len(escaped)-1], standIn})
}

func (r *redactor) redact(err error) string {
	return quoted.ReplaceAllStringFunc(r.applyMasks(err.Error()), r.redactQuoted)
}

// redactQuoted catches what no mask matches: parsers quote only the part that
// they stop at.
func (r *redactor) redactQuoted(literal string) string {
	part, err := strconv.Unquote(literal)
	if err != nil || part == "" {
		return literal
	}
	if slices.ContainsFunc(r.private, func(v *value) bool { return v.givenAwayBy(part) }) {
		return hidden
	}
	return literal
}

// givenAwayBy reports whether quoting part would show something of v that the
// file does not, or that is secret.
func (v *value) givenAwayBy(part string) bool {
	contains := func(whole, part string) bool {
		return strings.Contains(strings.ToLower(whole), strings.ToLower(part))
	}
	return contains(v.text, part) && (v.secret || !contains(v.typed, part))
}

// applyMasks takes very short text only as a word of its own, or a variable set
// to "a" would shred the message.
func (r *redactor) applyMasks(message string) string {
	const short = 3
	var out strings.Builder
	for i := 0; i < len(message); {
		found := slices.IndexFunc(r.masks, func(m mask) bool {
			return strings.HasPrefix(message[i:], m.text) &&
				(len(m.text) > short || !inWord(message, i-1) && !inWord(message, i+len(m.text)))
		})
		if found < 0 {
			out.WriteByte(message[i])
			i++
			continue
		}
		out.WriteString(r.masks[found].standIn)
		i += len(r.masks[found].text)
	}
	return out.String()
}

func inWord(text string, i int) bool {
	if i < 0 || i >= len(text) {
		return false
	}
	c := text[i]
	return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9'
}
