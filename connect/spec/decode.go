package spec

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/logchute/logchute/internal/suggest"
	"github.com/logchute/logchute/internal/units"
	"github.com/logchute/logchute/plugins/sdk"
)

// decoder checks nodes against options. It reports what does not fit, and
// leaves it out.
type decoder struct {
	*report
	env environment
}

// blame reports a mistake in a value that fits its option but breaks some other
// rule.
func (d *decoder) blame(v *value, format string, args ...any) {
	d.add(v.at, "%s: %s", v.label, fmt.Sprintf(format, args...))
}

// expect reports a node of another kind.
func (d *decoder) expect(n *node, want kind, label string) bool {
	switch {
	case n.kind == null && n.text != "" && want == scalar:
		d.add(n.at, "%s: YAML takes %s for nothing; put it in quotes if it is meant as text", label, n.text)
	case n.kind != want && n.kind != refused:
		d.add(n.at, "%s: expected %s, found %s", label, want, n.kind)
	}
	return n.kind == want
}

// checkKeys reports the keys of a mapping that are not known. It returns the
// known keys that they seem to stand for, so that one slip is not reported again
// as a missing key.
func (d *decoder) checkKeys(n *node, known []string, owner string) (meant []string) {
	free := slices.DeleteFunc(slices.Clone(known), func(key string) bool {
		_, present := n.lookup(key)
		return present
	})
	for _, e := range n.entries {
		if slices.Contains(known, e.key) {
			continue
		}
		// What follows the colon is a value, and may be a secret.
		if end := strings.IndexAny(e.key, ":="); end > 0 {
			d.add(e.at, "%s: write a colon and a space between the key %s and its value", owner, quote(e.key[:end]))
			meant = append(meant, e.key[:end])
			continue
		}
		choices := known
		if nearest, ok := suggest.Nearest(e.key, free); ok {
			choices, meant = free, append(meant, nearest)
		}
		d.add(e.at, "unknown key %s in %s; %s", quote(e.key), owner, advise(e.key, choices))
	}
	return meant
}

// scope is a mapping whose keys have been checked.
type scope struct {
	*node
	// owner names it in a message, and prefix starts the labels of its values.
	owner, prefix string
	misspelt      []string
}

// fields decodes the given options of a mapping. It is complete unless a
// required option is missing or does not fit.
func (d *decoder) fields(s scope, options []sdk.Option) (object *value, complete bool) {
	fields := map[string]*value{}
	complete = true
	for _, option := range options {
		label := s.prefix + option.Name
		e, present := s.lookup(option.Name)
		var v *value
		switch {
		case e.node.kind != null, option.List && e.node.text == "NULL":
			v = d.option(e, option, label)
		case option.Required && present:
			d.add(e.at, "%s: needs a value", label)
		case option.Required && !slices.Contains(s.misspelt, option.Name):
			d.add(s.at, "%s needs the key %q", s.owner, option.Name)
		}
		if v == nil && option.Default != "" {
			v = d.option(entry{at: s.at, node: &node{at: s.at, kind: scalar, text: option.Default}}, option, label)
		}
		if v != nil {
			fields[option.Name] = v
		} else if option.Required {
			complete = false
		}
	}
	return &value{at: s.at, label: s.owner, data: fields}, complete
}

// option decodes the value of a key.
func (d *decoder) option(e entry, option sdk.Option, label string) *value {
	if !option.List {
		v := d.element(e.node, option, label)
		if v.fields() != nil {
			v.at = e.at // A mapping's own place is that of its first key, which would mislead.
		}
		return v
	}
	items := []*value{}
	for _, n := range e.node.asList() {
		items = append(items, d.element(n, option, label))
	}
	if len(items) == 0 && option.Required {
		d.add(e.node.at, "%s: the list is empty; it needs at least one value", label)
		return nil
	}
	if slices.Contains(items, nil) {
		return nil
	}
	return &value{at: e.node.at, label: label, data: items}
}

func (d *decoder) element(n *node, option sdk.Option, label string) *value {
	switch option.Type {
	case sdk.Object:
		if object, complete := d.object(n, option.Options, label); complete {
			return object
		}
		return nil
	case sdk.Map:
		return d.textMap(n, option.Secret, label)
	default:
		return d.scalar(n, option, label)
	}
}

func (d *decoder) object(n *node, options []sdk.Option, label string) (object *value, complete bool) {
	if !d.expect(n, mapping, label) {
		return nil, false
	}
	return d.fields(scope{n, label, label + ".", d.checkKeys(n, namesOf(options), label)}, options)
}

func (d *decoder) textMap(n *node, secret bool, label string) *value {
	if !d.expect(n, mapping, label) {
		return nil
	}
	fields := map[string]*value{}
	for _, e := range n.entries {
		key, _, _ := strings.Cut(e.key, ":") // As in checkKeys, the rest may be a secret.
		if v := d.scalar(e.node, sdk.Option{Type: sdk.String, Secret: secret}, label+"."+key); v != nil {
			fields[e.key] = v
		}
	}
	return &value{at: n.at, label: label, data: fields}
}

func (d *decoder) scalar(n *node, option sdk.Option, label string) *value {
	if !d.expect(n, scalar, label) {
		return nil
	}
	v := &value{at: n.at, label: label, typed: n.text, secret: option.Secret}
	var problems []error
	if v.text, v.substitutions, problems = d.env.expand(n.text); problems != nil {
		for _, problem := range problems {
			d.blame(v, "%v", problem)
		}
		return nil
	}
	var err error
	if v.data, err = convert(v, option); err != nil {
		d.blame(v, "%v", err)
		return nil
	}
	return v
}

// convert returns a single value as its option's type. Its error is fit to show.
func convert(v *value, option sdk.Option) (data any, err error) {
	if v.text == "" && (option.Required || option.Type != sdk.String) {
		return nil, fmt.Errorf("%s is empty; give it a value", v.shown())
	}
	switch option.Type {
	case sdk.String:
		if len(option.Choices) > 0 && !slices.Contains(option.Choices, v.text) {
			return nil, fmt.Errorf("%s is not a choice; %s", v.shown(), advise(v.text, option.Choices))
		}
		return v.text, nil
	case sdk.Bool:
		switch strings.ToLower(v.text) {
		case "true", "yes", "on":
			return true, nil
		case "false", "no", "off":
			return false, nil
		}
		return nil, fmt.Errorf("%s is neither true nor false", v.shown())
	case sdk.Int:
		number, err := strconv.ParseInt(strings.TrimSpace(v.text), 10, 64)
		if errors.Is(err, strconv.ErrRange) {
			return nil, fmt.Errorf("%s is too large a number", v.shown())
		} else if err != nil {
			return nil, fmt.Errorf("%s is not a whole number", v.shown())
		}
		return number, nil
	case sdk.Duration:
		var duration time.Duration
		duration, err = units.ParseDuration(v.text)
		data = int64(duration)
	case sdk.Size:
		data, err = units.ParseSize(v.text)
	case sdk.Field:
		data = v.text
		_, err = sdk.ParseFieldPath(v.text)
	default:
		return nil, fmt.Errorf("the connector gives this key the type %q, which this version of Logchute does not know", option.Type)
	}
	if err != nil {
		return nil, errors.New(newRedactor(v).redact(err))
	}
	return data, nil
}

func namesOf(options []sdk.Option) []string {
	names := make([]string, len(options))
	for i, option := range options {
		names[i] = option.Name
	}
	return names
}
