package column

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/logchute/logchute/internal/suggest"
	"github.com/logchute/logchute/plugins/sdk"
)

// ParseColumns reads the columns setting, a type for each path, and reports all
// of its mistakes at once. A struct that is declared, or that a path leads
// through, still gains the fields that records bring.
func ParseColumns(columns map[string]string) (Schema, error) {
	var (
		schema   Schema
		mistakes []error
	)
	for _, path := range slices.Sorted(maps.Keys(columns)) {
		declared, err := parseColumn(path, columns[path])
		if err == nil {
			declared, err = schema.Merge(declared)
		}
		if err != nil {
			mistakes = append(mistakes, fmt.Errorf("%s: %w", path, err))
			continue
		}
		schema = declared
	}
	return schema, errors.Join(mistakes...)
}

func parseColumn(pathText, typeText string) (Schema, error) {
	path, err := sdk.ParseFieldPath(pathText)
	if err != nil {
		return nil, err
	}
	t, err := ParseType(typeText)
	if err != nil {
		return nil, err
	}
	for _, name := range slices.Backward(path) {
		t = Type{Kind: Struct, Fields: Schema{{Name: name, Type: t}}}
	}
	return t.Fields, t.check(0)
}

// ParseType reads a type such as int64, decimal(10,2), map<string,double> or
// list<struct<id: int64>>, in any letter case and with SQL's usual aliases.
func ParseType(text string) (Type, error) {
	p := typeParser{rest: text}
	t := p.parse(1)
	if rest := strings.TrimSpace(p.rest); rest != "" {
		p.fail("unexpected %q", rest)
	}
	if p.err == nil {
		p.err = t.check(1)
	}
	if p.err != nil {
		return Type{}, fmt.Errorf("%q is not a type: %w", text, p.err)
	}
	return t, nil
}

// typeParser keeps its first error, and reads nothing after it.
type typeParser struct {
	rest string
	err  error
}

func (p *typeParser) parse(depth int) Type {
	t := Type{Kind: p.kind()}
	if depth > maxColumnDepth {
		p.fail("%w", t.check(depth))
		return t
	}
	switch t.Kind {
	case Decimal:
		const form = "decimal(precision,scale)"
		p.expect("(", form)
		if t.Precision = p.number(form); p.accept(",") {
			t.Scale = p.number(form)
		}
		p.expect(")", form)
	case List:
		p.expect("<", "list<type>")
		t.Element = new(p.parse(depth + 1))
		p.expect(">", "list<type>")
	case Map:
		const form = "map<string,type>"
		if t.Element = (&Type{Kind: String}); p.accept("<") {
			if p.kind() != String {
				p.fail("a map's keys are strings: write %s", form)
			}
			p.expect(",", form)
			t.Element = new(p.parse(depth + 1))
			p.expect(">", form)
		}
	case Struct:
		const form = "struct<name: type, ...>"
		p.expect("<", form)
		for more := true; more; more = p.accept(",") {
			name := p.name()
			if _, taken := t.Fields.index()[fold(name)]; taken {
				p.fail("the field %q appears twice", name)
			}
			p.expect(":", form)
			t.Fields = append(t.Fields, Field{Name: name, Type: p.parse(depth + 1)})
		}
		p.expect(">", form)
	}
	return t
}

func (p *typeParser) kind() Kind {
	word := strings.ToLower(p.word())
	var names []string
	for kind := Boolean; kind <= Map; kind++ {
		if word == kind.String() || slices.Contains(aliases(kind), word) {
			return kind
		}
		names = append(names, kind.String())
	}
	if nearest, ok := suggest.Nearest(word, names); ok {
		p.fail("did you mean %s?", nearest)
	}
	p.fail("use one of %s", strings.Join(names, ", "))
	return 0
}

// aliases follows SQL, where int has 32 bits.
func aliases(kind Kind) []string {
	return map[Kind][]string{
		Boolean:   {"bool"},
		Int32:     {"int", "integer"},
		Int64:     {"bigint", "long"},
		Double:    {"float", "float64"},
		String:    {"text", "varchar"},
		Timestamp: {"timestamptz"},
		Decimal:   {"numeric"},
		Binary:    {"bytes", "blob"},
		List:      {"array"},
	}[kind]
}

func (p *typeParser) word() string {
	text := strings.TrimSpace(p.rest)
	p.rest = strings.TrimLeftFunc(text, func(r rune) bool { return r == '_' || unicode.IsLetter(r) || unicode.IsDigit(r) })
	return text[:len(text)-len(p.rest)]
}

// name reads a word, or any name as a JSON string.
func (p *typeParser) name() (name string) {
	if p.rest = strings.TrimSpace(p.rest); !strings.HasPrefix(p.rest, `"`) {
		return p.word()
	}
	decoder := json.NewDecoder(strings.NewReader(p.rest))
	if decoder.Decode(&name) != nil {
		p.fail("a quoted name is not a JSON string")
		return ""
	}
	p.rest = p.rest[decoder.InputOffset():]
	return name
}

func (p *typeParser) number(form string) int {
	n, err := strconv.Atoi(p.word())
	if err != nil {
		p.fail("write %s", form)
	}
	return n
}

func (p *typeParser) accept(mark string) (found bool) {
	p.rest, found = strings.CutPrefix(strings.TrimSpace(p.rest), mark)
	return found
}

func (p *typeParser) expect(mark, form string) {
	if !p.accept(mark) {
		p.fail("write %s", form)
	}
}

func (p *typeParser) fail(format string, args ...any) {
	if p.err == nil {
		p.rest, p.err = "", fmt.Errorf(format, args...)
	}
}
