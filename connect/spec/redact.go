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

// redact takes the secrets and the variables' text within v out of a message
// that was written elsewhere, such as in a connector.
func (v *value) redact(message string) string {
	var private []*value
	for inner := range v.all() {
		if inner.text != "" && (inner.secret || len(inner.substitutions) > 0) {
			private = append(private, inner)
		}
	}

	// Quoting can escape a value, and parsers quote the part that they stop at,
	// so neither would be found by a search for the whole.
	message = quoted.ReplaceAllStringFunc(message, func(literal string) string {
		part, err := strconv.Unquote(literal)
		if err != nil || part == "" {
			return literal
		}
		for _, p := range private {
			if part == p.text {
				return p.shown()
			}
		}
		if slices.ContainsFunc(private, func(p *value) bool { return p.givenAwayBy(part) }) {
			return hidden
		}
		return literal
	})

	var masks []mask
	for _, p := range private {
		if p.secret {
			masks = append(masks, mask{p.text, hidden})
		}
		for _, s := range p.substitutions {
			masks = append(masks, mask{s.text, "${" + s.variable + "}"})
		}
	}
	return applyMasks(message, masks)
}

// givenAwayBy reports whether quoting part would show something of v that the
// file does not, or that is secret.
func (v *value) givenAwayBy(part string) bool {
	contains := func(whole, part string) bool {
		return strings.Contains(strings.ToLower(whole), strings.ToLower(part))
	}
	return contains(v.text, part) && (v.secret || !contains(v.typed, part))
}

// mask is private text, and what to print in its place.
type mask struct{ text, standIn string }

// applyMasks replaces the longest text first. Very short text counts only as a
// word of its own, or a variable set to "a" would shred the message.
func applyMasks(message string, masks []mask) string {
	const short = 3
	slices.SortStableFunc(masks, func(a, b mask) int { return cmp.Compare(len(b.text), len(a.text)) })
	var out strings.Builder
	for i := 0; i < len(message); {
		found := slices.IndexFunc(masks, func(m mask) bool {
			return strings.HasPrefix(message[i:], m.text) &&
				(len(m.text) > short || !inWord(message, i-1) && !inWord(message, i+len(m.text)))
		})
		if found < 0 {
			out.WriteByte(message[i])
			i++
			continue
		}
		out.WriteString(masks[found].standIn)
		i += len(masks[found].text)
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
