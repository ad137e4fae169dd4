package transform

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/builtin"
	"github.com/expr-lang/expr/conf"

	"github.com/logchute/logchute/internal/suggest"
	"github.com/logchute/logchute/plugins/sdk"
)

// patcher rewrites a syntax tree into one that plain expr-lang runs by our rules.
// It builds new nodes, because the parser shares one between two parents in
// `a < b < c` and `a ?: b`. The names that it makes up start with a space, so
// they clash with nothing that can be typed.
type patcher struct {
	// fields are those that the expression reads, and functions the stand-ins
	// that it calls.
	fields    []field
	functions conf.FunctionsTable
	// variables are those of the enclosing `let`s.
	variables []string
	names     int
	mistakes  []error
}

// field is a path, and the name under which the program finds its value.
type field struct {
	name string
	path sdk.FieldPath
}

func (p *patcher) patch(node ast.Node) ast.Node {
	if path, ok := p.pathOf(node); ok {
		return p.read(path)
	}
	switch n := node.(type) {
	case *ast.IdentifierNode:
		if isNull(n) {
			return &ast.NilNode{}
		}
		return &ast.IdentifierNode{Value: n.Value}
	case *ast.UnaryNode:
		return p.unary(n)
	case *ast.BinaryNode:
		return p.binary(n)
	case *ast.ChainNode:
		return p.patch(n.Node) // Every access is optional.
	case *ast.MemberNode:
		return p.callUnlessNull(memberOf, n.Node, n.Property)
	case *ast.SliceNode:
		return p.unlessNull([]ast.Node{n.Node, n.From, n.To}, func(v []ast.Node) ast.Node {
			return &ast.SliceNode{Node: v[0], From: v[1], To: v[2]}
		})
	case *ast.CallNode:
		return p.method(n)
	case *ast.BuiltinNode:
		return p.builtin(n)
	case *ast.ConditionalNode:
		return choose(orElse(p.patch(n.Cond), false), p.patch(n.Exp1), p.patch(n.Exp2))
	case *ast.VariableDeclaratorNode:
		value := p.patch(n.Value)
		p.variables = append(p.variables, n.Name)
		body := p.patch(n.Expr)
		p.variables = p.variables[:len(p.variables)-1]
		return &ast.VariableDeclaratorNode{Name: n.Name, Value: value, Expr: body}
	case *ast.SequenceNode:
		return &ast.SequenceNode{Nodes: p.patchAll(n.Nodes)}
	case *ast.ArrayNode:
		return &ast.ArrayNode{Nodes: p.patchAll(n.Nodes)}
	case *ast.MapNode:
		return &ast.MapNode{Pairs: p.patchAll(n.Pairs)}
	case *ast.PairNode:
		return &ast.PairNode{Key: p.patch(n.Key), Value: p.patch(n.Value)}
	}
	return node
}

func (p *patcher) patchAll(nodes []ast.Node) []ast.Node {
	patched := make([]ast.Node, len(nodes))
	for i, node := range nodes {
		patched[i] = p.patch(node)
	}
	return patched
}

// pathOf reports whether a node just names a field. $env is the record itself.
func (p *patcher) pathOf(node ast.Node) (sdk.FieldPath, bool) {
	switch n := node.(type) {
	case *ast.IdentifierNode:
		if n.Value == "$env" {
			return sdk.FieldPath{}, true
		}
		return sdk.FieldPath{n.Value}, !isNull(n) && !slices.Contains(p.variables, n.Value)
	case *ast.ChainNode:
		return p.pathOf(n.Node)
	case *ast.MemberNode:
		if name, ok := n.Property.(*ast.StringNode); ok {
			parent, ok := p.pathOf(n.Node)
			return append(parent, name.Value), ok
		}
	}
	return nil, false
}

func (p *patcher) read(path sdk.FieldPath) ast.Node {
	i := slices.IndexFunc(p.fields, func(f field) bool { return slices.Equal(f.path, path) })
	if i < 0 {
		i = len(p.fields)
		p.fields = append(p.fields, field{" field " + strconv.Itoa(i), path})
	}
	return &ast.IdentifierNode{Value: p.fields[i].name}
}

func (p *patcher) unary(n *ast.UnaryNode) ast.Node {
	if n.Operator == "-" {
		return p.callUnlessNull(negate, n.Node)
	}
	return p.unlessNull([]ast.Node{n.Node}, func(v []ast.Node) ast.Node {
		return &ast.UnaryNode{Operator: n.Operator, Node: v[0]}
	})
}

func (p *patcher) binary(n *ast.BinaryNode) ast.Node {
	switch op := n.Operator; {
	case op == "??", (op == "==" || op == "!=") && (isNull(n.Left) || isNull(n.Right)):
		return &ast.BinaryNode{Operator: op, Left: p.patch(n.Left), Right: p.patch(n.Right)}
	case op == "and" || op == "&&":
		return p.logic(n, false)
	case op == "or" || op == "||":
		return p.logic(n, true)
	case operator(op) != nil:
		return p.callUnlessNull(operator(op), n.Left, n.Right)
	}
	return p.unlessNull([]ast.Node{n.Left, n.Right}, func(v []ast.Node) ast.Node {
		return &ast.BinaryNode{Operator: n.Operator, Left: v[0], Right: v[1]}
	})
}

// logic is SQL's `and` and `or`: an operand that is decisive settles the result,
// and otherwise a null one makes it null.
func (p *patcher) logic(n *ast.BinaryNode, decisive bool) ast.Node {
	unlessDecisive := func(operand ast.Node, otherwise func(ast.Node) ast.Node) ast.Node {
		return p.let(p.patch(operand), func(v ast.Node) ast.Node {
			if decisive {
				return choose(orElse(v, false), &ast.BoolNode{Value: true}, otherwise(v))
			}
			return choose(orElse(v, true), otherwise(v), &ast.BoolNode{Value: false})
		})
	}
	return unlessDecisive(n.Left, func(left ast.Node) ast.Node {
		return unlessDecisive(n.Right, func(right ast.Node) ast.Node { return nullIfNull(left, right) })
	})
}

func (p *patcher) builtin(n *ast.BuiltinNode) ast.Node {
	if builtin.Builtins[builtin.Index[n.Name]].Predicate {
		return p.loop(n)
	}
	if standIn := replacement(n.Name); standIn != nil {
		return p.callUnlessNull(standIn, n.Arguments...)
	}
	return p.unlessNull(n.Arguments, func(v []ast.Node) ast.Node { return &ast.BuiltinNode{Name: n.Name, Arguments: v} })
}

// loop patches a built-in that runs a predicate over a list.
func (p *patcher) loop(n *ast.BuiltinNode) ast.Node {
	var body ast.Node = &ast.PointerNode{}
	var rest []ast.Node
	if len(n.Arguments) > 1 {
		body = n.Arguments[1]
		if predicate, ok := body.(*ast.PredicateNode); ok {
			body = predicate.Node
		}
		body, rest = p.patch(body), p.patchAll(n.Arguments[2:])
	}
	if !slices.Contains([]string{"map", "sum", "reduce", "groupBy", "sortBy"}, n.Name) {
		body = orElse(body, false)
	}
	return p.unlessNull(n.Arguments[:1], func(list []ast.Node) ast.Node {
		loop := &ast.BuiltinNode{Name: n.Name, Arguments: slices.Concat(list, []ast.Node{&ast.PredicateNode{Node: body}}, rest)}
		if standIn := replacement(n.Name); standIn != nil {
			loop.Name = "map"
			return p.call(standIn, loop)
		}
		return loop
	})
}

// method patches a call of anything but a built-in, which can only be a method of
// a time or a duration.
func (p *patcher) method(n *ast.CallNode) ast.Node {
	callee, ok := n.Callee.(*ast.MemberNode)
	if !ok {
		p.mistakes = append(p.mistakes, unknownFunction(n))
		return n
	}
	if name, ok := callee.Property.(*ast.StringNode); ok && !isMethod(name.Value) {
		p.mistakes = append(p.mistakes, &Mistake{n.Location().From, fmt.Sprintf(
			"there is no method %q; only times and durations have methods, and a function is called like lower(name)", name.Value)})
	}
	return p.unlessNull(slices.Concat([]ast.Node{callee.Node}, n.Arguments), func(v []ast.Node) ast.Node {
		return p.call(methodResult, &ast.CallNode{Callee: &ast.MemberNode{Node: v[0], Property: callee.Property}, Arguments: v[1:]})
	})
}

func unknownFunction(n *ast.CallNode) error {
	message := fmt.Sprintf("there is no function %q", n.Callee)
	if nearest, ok := suggest.Nearest(n.Callee.String(), builtin.Names); ok {
		message += fmt.Sprintf("; did you mean %q?", nearest)
	}
	return &Mistake{n.Location().From, message}
}

// unlessNull patches and evaluates operands, and gives null if one is. Otherwise
// it gives what build makes of their values.
func (p *patcher) unlessNull(operands []ast.Node, build func(values []ast.Node) ast.Node) ast.Node {
	values := slices.Clone(operands)
	var from func(i int) ast.Node
	from = func(i int) ast.Node {
		if i == len(operands) {
			return build(values)
		}
		switch operands[i].(type) {
		case nil, *ast.StringNode, *ast.IntegerNode, *ast.FloatNode, *ast.BoolNode:
			return from(i + 1) // It stays a literal, so that a pattern is compiled once.
		}
		return p.let(p.patch(operands[i]), func(v ast.Node) ast.Node {
			values[i] = v
			return nullIfNull(v, from(i+1))
		})
	}
	return from(0)
}

func (p *patcher) callUnlessNull(standIn function, operands ...ast.Node) ast.Node {
	return p.unlessNull(operands, func(values []ast.Node) ast.Node { return p.call(standIn, values...) })
}

func (p *patcher) call(standIn function, arguments ...ast.Node) ast.Node {
	name := p.newName()
	p.functions[name] = &builtin.Function{Name: name, Func: standIn}
	return &ast.CallNode{Callee: &ast.IdentifierNode{Value: name}, Arguments: arguments}
}

// let evaluates a value once, for a body that uses it more often.
func (p *patcher) let(value ast.Node, body func(variable ast.Node) ast.Node) ast.Node {
	name := p.newName()
	return &ast.VariableDeclaratorNode{Name: name, Value: value, Expr: body(&ast.IdentifierNode{Value: name})}
}

func (p *patcher) newName() string {
	p.names++
	return " " + strconv.Itoa(p.names)
}

// isNull takes JSON's spelling too. As a missing field, `a != null` would be null
// for every record.
func isNull(node ast.Node) bool {
	if name, ok := node.(*ast.IdentifierNode); ok {
		return name.Value == "null"
	}
	_, ok := node.(*ast.NilNode)
	return ok
}

func choose(condition, then, otherwise ast.Node) ast.Node {
	return &ast.ConditionalNode{Cond: condition, Exp1: then, Exp2: otherwise}
}

func nullIfNull(variable, otherwise ast.Node) ast.Node {
	return choose(&ast.BinaryNode{Operator: "==", Left: variable, Right: &ast.NilNode{}}, &ast.NilNode{}, otherwise)
}

func orElse(condition ast.Node, ifNull bool) ast.Node {
	return &ast.BinaryNode{Operator: "??", Left: condition, Right: &ast.BoolNode{Value: ifNull}}
}
