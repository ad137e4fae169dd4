package transform

import (
	"errors"
	"fmt"
	"reflect"
	"time"

	"github.com/expr-lang/expr/vm/runtime"
)

// function stands in for an operator or a built-in of expr-lang. It is never
// given a null.
type function = func(args ...any) (any, error)

// operator returns the stand-in of a binary operator that can meet numbers, which
// expr-lang would let overflow, or round to compare them. For any other it is nil.
func operator(symbol string) function {
	switch symbol {
	case "+":
		return numeric(add, runtime.Add)
	case "-":
		return numeric(subtract, runtime.Subtract)
	case "*":
		return numeric(multiply, runtime.Multiply)
	case "/":
		return numeric(divide, nil)
	case "%":
		return numeric(remainder, nil)
	case "**", "^":
		return numeric(power, nil)
	case "<":
		return ordering(func(order int) bool { return order < 0 })
	case "<=":
		return ordering(func(order int) bool { return order <= 0 })
	case ">":
		return ordering(func(order int) bool { return order > 0 })
	case ">=":
		return ordering(func(order int) bool { return order >= 0 })
	case "==", "!=":
		return func(args ...any) (any, error) { return equal(args[0], args[1]) == (symbol == "=="), nil }
	case "in":
		return contains
	}
	return nil
}

// numeric leaves strings, times and durations to others, if there is one. A
// duration is an integer too, and may not wrap around either.
func numeric(numbers func(a, b any) (any, error), others func(a, b any) any) function {
	return func(args ...any) (any, error) {
		a, b := args[0], args[1]
		if others == nil || isNumber(a) && isNumber(b) {
			return numbers(a, b)
		}
		result := others(a, b)
		if duration, ok := result.(time.Duration); ok {
			want, err := numbers(nanoseconds(a), nanoseconds(b))
			if err == nil && isInteger(want) && want != int(duration) {
				return nil, errors.New("a duration cannot be longer than 292 years")
			}
		}
		return result, nil
	}
}

func nanoseconds(value any) any {
	if duration, ok := value.(time.Duration); ok {
		return int(duration)
	}
	return value
}

func ordering(holds func(order int) bool) function {
	return func(args ...any) (any, error) {
		order, err := compare(args[0], args[1])
		return holds(order), err
	}
}

func compare(a, b any) (int, error) {
	switch {
	case isNumber(a) && isNumber(b):
		return compareNumbers(a, b)
	case reflect.TypeOf(a) != reflect.TypeOf(b):
		return 0, fmt.Errorf("cannot compare %s with %s", kindOf(a), kindOf(b))
	case runtime.Less(a, b):
		return -1, nil
	case runtime.More(a, b):
		return 1, nil
	}
	return 0, nil
}

func equal(a, b any) bool {
	if isNumber(a) && isNumber(b) {
		order, err := compareNumbers(a, b)
		return order == 0 && err == nil || a == b
	}
	switch x, y := reflect.ValueOf(a), reflect.ValueOf(b); {
	case isList(x) && isList(y):
		same := x.Len() == y.Len()
		for i := 0; same && i < x.Len(); i++ {
			same = equal(x.Index(i).Interface(), y.Index(i).Interface())
		}
		return same
	case x.Kind() == reflect.Map && y.Kind() == reflect.Map:
		for key, value := range x.Seq2() {
			if other := lookUp(y, key.Interface()); !other.IsValid() || !equal(value.Interface(), other.Interface()) {
				return false
			}
		}
		return x.Len() == y.Len()
	}
	return runtime.Equal(a, b)
}

func isList(value reflect.Value) bool {
	return value.Kind() == reflect.Slice || value.Kind() == reflect.Array
}

// lookUp returns the zero Value for a key that a map does not have.
func lookUp(fields reflect.Value, key any) reflect.Value {
	if k := reflect.ValueOf(key); k.Comparable() && k.IsValid() && k.Type().AssignableTo(fields.Type().Key()) {
		return fields.MapIndex(k)
	}
	return reflect.Value{}
}

// contains is `in`.
func contains(args ...any) (any, error) {
	switch collection := reflect.ValueOf(args[1]); {
	case collection.Kind() == reflect.Map:
		return lookUp(collection, args[0]).IsValid(), nil
	case isList(collection):
		for i := range collection.Len() {
			if equal(args[0], collection.Index(i).Interface()) {
				return true, nil
			}
		}
		return false, nil
	}
	return nil, fmt.Errorf("`in` looks in a list or an object, not in %s", kindOf(args[1]))
}

// memberOf is a[b]. Whatever is not there is null.
func memberOf(args ...any) (any, error) {
	switch collection := reflect.ValueOf(args[0]); {
	case collection.Kind() == reflect.Map:
		if value := lookUp(collection, args[1]); value.IsValid() {
			return value.Interface(), nil
		}
	case isList(collection):
		if i, ok := args[1].(int); ok && -collection.Len() <= i && i < collection.Len() {
			return collection.Index((i + collection.Len()) % collection.Len()).Interface(), nil
		} else if _, double := args[1].(float64); double {
			return nil, fmt.Errorf("the index %s is a double; use int()", toText(args[1]))
		}
	}
	return nil, nil
}

func negate(args ...any) (any, error) {
	switch operand := args[0].(type) {
	case float64:
		return -operand, nil
	case time.Duration:
		return -operand, nil
	}
	return subtract(0, args[0])
}

// methodResult makes an int of the int64, Month or Weekday that a time's method
// returns.
func methodResult(args ...any) (any, error) {
	if _, duration := args[0].(time.Duration); !duration {
		if value := reflect.ValueOf(args[0]); value.CanInt() {
			return int(value.Int()), nil
		}
	}
	return args[0], nil
}
