package spec

import (
	"errors"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/logchute/logchute/connect/internal/transform"
	"github.com/logchute/logchute/plugins/sdk"
)

// Transforms is a connector's `transforms`, compiled. It is opaque: only [Load]
// makes one, and only the runtime applies it. The zero value changes nothing.
type Transforms transform.Chain

// transformsKey is read apart from the options, which keep no order of keys.
const transformsKey = "transforms"

func stepKinds() []string { return []string{"filter", "set", "rename", "drop"} }

func (b *builder) transforms(connector *node) Transforms {
	list, _ := b.section(connector, transformsKey, sequence, "- drop: [password]")
	var steps []transform.Step
	for _, n := range list.items {
		if !b.expect(n, mapping, transformsKey) {
			continue
		}
		if len(n.entries) == 0 {
			b.add(n.at, "this transform is empty; %s", advise("", stepKinds()))
		}
		b.checkKeys(n, stepKinds(), "this transform")
		first := true
		for _, e := range n.entries {
			if !slices.Contains(stepKinds(), e.key) {
				continue
			}
			if !first {
				b.add(e.at, `a transform does one thing; start another with "- %s:"`, e.key)
			}
			steps, first = append(steps, b.step(e)), false
		}
	}
	return Transforms(transform.NewChain(steps...))
}

func (b *builder) step(e entry) transform.Step {
	if n := e.node; n.kind == null || n.kind != scalar && n.kind != refused && len(n.items)+len(n.entries) == 0 {
		b.add(e.at, "%s: needs a value", e.key)
		return nil
	}
	switch e.key {
	case "filter":
		return transform.Filter{Condition: b.expression(e.node, e.key, transform.CompileCondition)}
	case "set":
		return b.set(e.node)
	case "rename":
		return b.rename(e.node)
	}
	var drop transform.Drop
	for _, n := range e.node.asList() {
		drop = append(drop, b.fieldPath(n, e.key))
	}
	return drop
}

func (b *builder) set(n *node) (set transform.Set) {
	b.expect(n, mapping, "set")
	var written targets
	for _, e := range n.entries {
		field := b.fieldKey(e, "set")
		written.add(b, field, e.at, "set")
		if e.node.kind == null && e.node.text != "" {
			e.node = &node{at: e.node.at, kind: scalar, text: "nil"}
		}
		set = append(set, transform.Assignment{Field: field, Value: b.expression(e.node, "set."+e.key, transform.Compile)})
	}
	return set
}

func (b *builder) rename(n *node) (rename transform.Rename) {
	b.expect(n, mapping, "rename")
	var written targets
	for _, e := range n.entries {
		move := transform.Move{From: b.fieldKey(e, "rename"), To: b.fieldPath(e.node, "rename."+e.key)}
		written.add(b, move.To, e.node.at, "rename")
		rename = append(rename, move)
	}
	return rename
}

// targets are the fields that one step writes. Its entries have no order, so none
// may be another, or inside another.
type targets []target

type target struct {
	at    place
	field sdk.FieldPath
}

func (t *targets) add(b *builder, field sdk.FieldPath, at place, label string) {
	if field == nil {
		return
	}
	for _, other := range *t {
		if shared := min(len(field), len(other.field)); slices.Equal(field[:shared], other.field[:shared]) {
			b.add(at, "%s: this field overlaps the one written at %d:%d; keep one, or give each a step of its own", label, other.at.line, other.at.column)
			return
		}
	}
	*t = append(*t, target{at, field})
}

func (b *builder) fieldKey(e entry, label string) sdk.FieldPath {
	if strings.Contains(e.key, "${") {
		b.add(e.at, "%s: variables expand only in values, and %s is a key", label, quote(e.key))
		return nil
	}
	return b.fieldPath(&node{at: e.at, kind: scalar, text: e.key}, label)
}

func (b *builder) fieldPath(n *node, label string) (path sdk.FieldPath) {
	if v := b.scalar(n, sdk.Option{Type: sdk.Field}, label); v != nil {
		path, _ = sdk.ParseFieldPath(v.text) // The decoder has checked it.
	}
	return path
}

func (b *builder) expression(n *node, label string, compile func(string, func(error) string) (*transform.Expression, error)) *transform.Expression {
	v := b.scalar(n, sdk.Option{Type: sdk.String, Required: true}, label)
	if v == nil {
		return nil
	}
	// YAML also spells these with capitals, which would name a missing field.
	if lower := strings.ToLower(v.text); lower == "true" || lower == "false" {
		v.text = lower
	}
	redactor := newRedactor(v)
	expression, err := compile(v.text, redactor.redact)
	if err == nil {
		return expression
	}
	for _, problem := range unjoin(err) {
		at := n.at
		if mistake, ok := errors.AsType[*transform.Mistake](problem); ok {
			at = b.placeInside(n, v.text, mistake.Offset)
		}
		b.add(at, "%s: %s", label, redactor.redact(problem))
	}
	return nil
}

// placeInside finds a character of a scalar's text in the file. Where escapes,
// variables or folded lines hide it, it returns the scalar's own place.
func (b *builder) placeInside(n *node, text string, offset int) place {
	before := []rune(text)
	before = before[:min(offset, len(before))]
	lines := strings.Split(b.text, "\n")
	if n.at.line > len(lines) || n.at.column > utf8.RuneCountInString(lines[n.at.line-1]) {
		return n.at
	}
	written, at := string([]rune(lines[n.at.line-1])[n.at.column-1:]), n.at
	switch written[0] {
	case '"', '\'':
		written, at.column = written[1:], at.column+1
	case '|', '>':
		written, at = strings.Join(lines[n.at.line:], "\n"), place{n.at.line + 1, 1}
	}
	// YAML changes only the white space of what is written plainly.
	for _, c := range written {
		blank := strings.ContainsRune(" \t\r\n", c)
		for len(before) > 0 && strings.ContainsRune(" \t\r\n", before[0]) {
			before = before[1:]
		}
		switch {
		case blank:
		case len(before) == 0:
			return at
		case before[0] != c:
			return n.at
		default:
			before = before[1:]
		}
		if at.column++; c == '\n' {
			at = place{at.line + 1, 1}
		}
	}
	return n.at
}
