package transform

import (
	"errors"
	"fmt"
	"reflect"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/expr-lang/expr/checker"
	"github.com/expr-lang/expr/compiler"
	"github.com/expr-lang/expr/conf"
	"github.com/expr-lang/expr/file"
	"github.com/expr-lang/expr/parser"
	"github.com/expr-lang/expr/vm"
)

// Expression is a compiled expression over a record's fields.
type Expression struct {
	program *vm.Program
	fields  []field
	// verbatim is set when the expression is its one field, and no more.
	verbatim bool
	// result is an interface type unless the text shows what it must be.
	result reflect.Type
	redact func(error) string
}

// Mistake is what is wrong with the text of an expression.
type Mistake struct {
	// Offset counts the characters before it.
	Offset  int
	Message string
}

func (m *Mistake) Error() string { return m.Message }

// Compile reports a [*Mistake], or several joined by errors.Join. The text may
// hold secrets, so redact words each error that the expression meets later.
func Compile(text string, redact func(error) string) (*Expression, error) {
	tree, err := parser.Parse(text)
	if err != nil {
		return nil, asMistake(text, err)
	}
	config := conf.New(map[string]any{})
	p := patcher{functions: config.Functions}
	e := &Expression{redact: redact}
	_, e.verbatim = p.pathOf(tree.Node)
	tree.Node = p.patch(tree.Node)
	if len(p.mistakes) > 0 {
		return nil, errors.Join(p.mistakes...)
	}
	if e.result, err = check(text); err != nil {
		return nil, asMistake(text, err)
	}
	if e.program, err = compiler.Compile(tree, config); err != nil {
		return nil, asMistake(text, err)
	}
	e.fields = p.fields
	return e, nil
}

// CompileCondition is [Compile] for an expression that must be true or false.
func CompileCondition(text string, redact func(error) string) (*Expression, error) {
	e, err := Compile(text, redact)
	if err == nil && e.result != nil && e.result.Kind() != reflect.Bool && e.result.Kind() != reflect.Interface {
		return nil, &Mistake{Message: fmt.Sprintf("the result is %s, not true or false", kindOf(reflect.Zero(e.result).Interface()))}
	}
	return e, err
}

// check finds the wrong types and argument counts that show without a record. It
// works on a tree of its own, as it was typed, since it leaves types on the nodes.
func check(text string) (reflect.Type, error) {
	tree, err := parser.Parse(text)
	if err != nil {
		return nil, err
	}
	config := conf.CreateNew()
	clear(config.Builtins) // A name that is not called is a field.
	return checker.Check(tree, config)
}

func asMistake(text string, err error) *Mistake {
	located, ok := errors.AsType[*file.Error](err)
	if !ok {
		message, _, _ := strings.Cut(err.Error(), "\n") // The compiler adds its stack.
		return &Mistake{Message: message}
	}
	mistake := &Mistake{located.From, located.Message}
	switch {
	case strings.HasPrefix(mistake.Message, "invalid integer literal") && strings.HasSuffix(mistake.Message, "out of range"):
		// The parser blames the token that follows.
		before := fmt.Sprintf("%.*s", mistake.Offset, text)
		mistake.Offset = utf8.RuneCountInString(strings.TrimRight(strings.TrimRightFunc(before, unicode.IsSpace), "0123456789_"))
		mistake.Message = `write an integer of this size in quotes, like int("18446744073709551615")`
	case mistake.Message == `unexpected token Operator("=")`:
		mistake.Message = `unexpected "="; did you mean "=="?`
	case mistake.Message == "unexpected token EOF":
		mistake.Message = "the expression ends early"
	}
	return mistake
}

func isMethod(name string) bool {
	_, ofTime := reflect.TypeFor[time.Time]().MethodByName(name)
	_, ofDuration := reflect.TypeFor[time.Duration]().MethodByName(name)
	return ofTime || ofDuration
}

func (e *Expression) evaluate(r *Runner) (any, error) {
	for _, f := range e.fields {
		var value any
		if text := r.record.get(f.path); text != nil {
			value = decode(text)
		}
		r.fields[f.name] = value
	}
	result, err := r.vm.Run(e.program, r.fields)
	if err != nil {
		return nil, e.explain(err)
	}
	return result, nil
}

// evaluateJSON returns text that lasts until the runner's next record.
func (e *Expression) evaluateJSON(r *Runner) ([]byte, error) {
	if e.verbatim {
		if text := r.record.get(e.fields[0].path); text != nil {
			return text, nil
		}
		return r.record.null(), nil
	}
	result, err := e.evaluate(r)
	if err != nil {
		return nil, err
	}
	grown, err := appendJSON(r.record.scratch, result)
	if err != nil {
		return nil, err
	}
	return r.record.keep(grown), nil
}

// explain leaves out the expression's text, and Go's words for a wrong type. The
// length is bounded because a message may quote a field.
func (e *Expression) explain(err error) error {
	message := err.Error()
	if located, ok := errors.AsType[*file.Error](err); ok {
		message = located.Message
	}
	if types, ok := strings.CutPrefix(message, "interface conversion: interface {} is "); ok {
		found, expected, _ := strings.Cut(types, ", not ")
		message = fmt.Sprintf("expected %s, found %s", expected, found)
	}
	message = strings.NewReplacer(
		"map[string]interface {}", "object", "[]interface {}", "list", "transform.bigInt", "int beyond 64 bits", "float64", "double",
	).Replace(message)
	return fmt.Errorf("%.300s", e.redact(errors.New(message)))
}
