package spec

import (
	"encoding/json"
	"errors"
	"slices"

	"github.com/logchute/logchute/plugins/sdk"
)

// role is what sets sources apart from sinks in the file.
type role struct {
	name string
	// options are the runtime's keys, and specs those of each type.
	options []sdk.Option
	specs   []sdk.Spec
	offer   offer
}

func (o offer) sourceRole() role {
	r := role{name: "source", options: sourceOptions(), offer: o}
	for _, connector := range o.Sources {
		r.specs = append(r.specs, connector.Spec)
	}
	return r
}

func (o offer) sinkRole() role {
	r := role{name: "sink", options: sinkOptions(), offer: o}
	for _, connector := range o.Sinks {
		r.specs = append(r.specs, connector.Spec)
	}
	return r
}

func (r role) keys() []string {
	return append(append(namesOf(r.options), transformsKey), r.offer.extraKeys()...)
}

func (r role) types() []string {
	names := make([]string, len(r.specs))
	for i, spec := range r.specs {
		names[i] = spec.Name
	}
	return names
}

// connectorOptions are the keys that belong to a connector's type.
type connectorOptions struct {
	*value
	// partial is set when a mistake was left out of them.
	partial bool
}

// connector decodes an entry of `sources` or `sinks`. It returns the runtime's
// keys and, if the type is known and has all that it requires, the type's index
// in the role and its options.
func (b *builder) connector(n *node, r, other role) (own *value, chosen int, options *connectorOptions) {
	if !b.expect(n, mapping, r.name+"s") {
		return nil, 0, nil
	}
	s := scope{node: n, owner: "this " + r.name}
	chosen = b.findType(n, r, other)
	if chosen >= 0 {
		s.owner = "this " + r.specs[chosen].Name + " " + r.name
		s.misspelt = b.checkKeys(n, append(r.keys(), namesOf(r.specs[chosen].Options)...), s.owner)
	} else if _, typed := n.lookup("type"); !typed {
		// With no type to go by, a key is wrong only if no type has it.
		known := r.keys()
		for _, spec := range r.specs {
			known = append(known, namesOf(spec.Options)...)
		}
		s.misspelt = b.checkKeys(n, slices.Compact(slices.Sorted(slices.Values(known))), s.owner)
	}
	own, _ = b.fields(s, r.options)
	b.checkConnectorName(own.field("name"))
	if chosen < 0 {
		return own, 0, nil
	}
	before := len(b.mistakes)
	values, complete := b.fields(s, r.specs[chosen].Options)
	if !complete {
		return own, 0, nil
	}
	return own, chosen, &connectorOptions{values, len(b.mistakes) > before}
}

// findType returns the index of an entry's type in its role, or -1.
func (b *builder) findType(n *node, r, other role) int {
	e, _ := n.lookup("type")
	if e.node.kind != scalar || r.offer.failed {
		return -1 // It is reported elsewhere.
	}
	v := b.scalar(e.node, typeOption(), "type")
	if v == nil {
		return -1
	}
	chosen := slices.Index(r.types(), v.text)
	switch {
	case chosen >= 0:
	case slices.Contains(other.types(), v.text):
		b.blame(v, "%s is a %s, not a %s; move it under %[2]ss, or %[4]s", v.shown(), other.name, r.name, advise("", r.types()))
	default:
		b.blame(v, "there is no %s of type %s; %s", r.name, v.shown(), r.offer.adviseType(v, r))
	}
	return chosen
}

// configure calls a connector's New and reports what it refuses. It does so
// even when optional keys had mistakes, so that one run finds everything.
func configure[C any](b *builder, options *connectorOptions, newConnector func(sdk.Config) (C, error)) (none C) {
	values, _ := json.Marshal(options.value) // Text, numbers and booleans always encode.
	connector, err := newConnector(sdk.Config{Dir: b.dir, Values: values})
	if err == nil {
		return connector
	}
	redactor := newRedactor(options.value)
	for _, refusal := range unjoin(err) {
		b.reportRefusal(refusal, options, redactor)
	}
	return none
}

func (b *builder) reportRefusal(refusal error, options *connectorOptions, redactor *redactor) {
	blamed, exact := options.value, false
	label := blamed.label
	if optionErr, ok := errors.AsType[*sdk.OptionError](refusal); ok && optionErr.Err != nil {
		refusal = optionErr.Err
		if blamed, exact = options.find(optionErr.Path); exact {
			label = blamed.label
		} else {
			label = sdk.FieldPath(optionErr.Path).String()
		}
	}
	// Unless it is about a value that is there, it may only be an echo of one
	// that was left out.
	if options.partial && (!exact || blamed.fields() != nil) {
		return
	}
	b.add(blamed.at, "%s: %s", label, redactor.redact(refusal))
}

// unjoin undoes errors.Join.
func unjoin(err error) []error {
	joined, ok := err.(interface{ Unwrap() []error })
	if !ok {
		return []error{err}
	}
	var errs []error
	for _, inner := range joined.Unwrap() {
		errs = append(errs, unjoin(inner)...)
	}
	return errs
}
