package transform

import (
	"fmt"
	"math"
	"math/big"
	"reflect"
	"slices"
	"strconv"

	"github.com/expr-lang/expr/builtin"
)

// replacement returns the stand-in of a built-in that would round an integer or
// let it overflow. For any other it is nil.
func replacement(name string) function {
	switch name {
	case "int":
		return toInteger
	case "float":
		return toFloat
	case "string":
		return func(args ...any) (any, error) { return toText(args[0]), nil }
	case "type":
		return typeOf
	case "abs":
		return abs
	case "ceil":
		return rounding(math.Ceil)
	case "floor":
		return rounding(math.Floor)
	case "round":
		return rounding(math.Round)
	case "min":
		return extreme(-1)
	case "max":
		return extreme(+1)
	case "sum":
		return sum
	case "bitshl":
		return shiftLeft
	case "get":
		return memberOf
	case "toJSON":
		return toJSON
	case "fromJSON":
		return fromJSON
	}
	return nil
}

func toInteger(args ...any) (any, error) {
	switch value := args[0].(type) {
	case int, bigInt:
		return value, nil
	case string:
		if len(value) <= maxDigits+len("-") {
			if integer, ok := new(big.Int).SetString(value, 10); ok {
				return fromBig(integer)
			}
		}
		return nil, fmt.Errorf("int: %q is not an integer", value)
	case float64:
		if math.Abs(value) < maxExact {
			return int(value), nil
		}
		fraction, err := exact(value)
		if err != nil {
			return nil, err
		}
		return fromBig(fraction.Num())
	}
	return builtin.Int(args[0]), nil
}

// toFloat is the one place where an integer may be rounded.
func toFloat(args ...any) (any, error) {
	if integer, ok := args[0].(bigInt); ok {
		return strconv.ParseFloat(integer.digits, 64)
	}
	return builtin.Float(args[0]), nil
}

func typeOf(args ...any) (any, error) {
	if isInteger(args[0]) {
		return "int", nil
	}
	return builtin.Type(args[0]), nil
}

func abs(args ...any) (any, error) {
	order, err := compareNumbers(args[0], 0)
	if err == nil && order < 0 {
		return negate(args[0])
	}
	return args[0], err
}

func rounding(round func(float64) float64) function {
	return func(args ...any) (any, error) {
		double, err := toDouble(args[0])
		return round(double), err
	}
}

// extreme is min or max, of numbers and lists of them. If one is a double then so
// is the result, whichever wins.
func extreme(sign int) function {
	return func(args ...any) (best any, _ error) {
		numbers, doubles := flatten(nil, args), false
		if slices.Contains(numbers, nil) {
			return nil, nil
		}
		for _, number := range numbers {
			if best == nil {
				best = number
			}
			order, err := compareNumbers(number, best)
			if err != nil {
				return nil, err
			} else if order == sign {
				best = number
			}
			doubles = doubles || !isInteger(number)
		}
		if doubles {
			return toDouble(best)
		}
		return best, nil
	}
}

func flatten(items []any, value any) []any {
	list := reflect.ValueOf(value)
	if !isList(list) {
		return append(items, value)
	}
	for i := range list.Len() {
		items = flatten(items, list.Index(i).Interface())
	}
	return items
}

func sum(args ...any) (total any, err error) {
	total = 0
	for _, number := range flatten(nil, args) {
		if number == nil {
			return nil, nil
		}
		if total, err = add(total, number); err != nil {
			return nil, err
		}
	}
	return total, nil
}

func shiftLeft(args ...any) (any, error) {
	places, ok := args[1].(int)
	if !isInteger(args[0]) || !ok || places < 0 || places > 64 {
		return nil, fmt.Errorf("bitshl shifts an integer by 0 to 64 places, not %s by %s", kindOf(args[0]), toText(args[1]))
	}
	factor, _ := fromBig(new(big.Int).Lsh(big.NewInt(1), uint(places))) // It has at most 20 digits.
	return multiply(args[0], factor)
}

func toJSON(args ...any) (any, error) {
	text, err := appendJSON(nil, args[0])
	return string(text), err
}

func fromJSON(args ...any) (any, error) {
	text, ok := args[0].(string)
	if !ok {
		return nil, fmt.Errorf("fromJSON: expected a string, found %s", kindOf(args[0]))
	}
	if _, err := scan([]byte(text), nil); err != nil {
		return nil, fmt.Errorf("fromJSON: %w", err)
	}
	return decode([]byte(text)), nil
}
