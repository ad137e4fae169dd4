package transform

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"math/big"
)

const (
	// maxExact is where doubles start to skip integers.
	maxExact = 1 << 53
	// maxDigits bounds the work that one record's numbers can cause.
	maxDigits = 100
)

// bigInt is an integer that an int cannot hold. No built-in of expr-lang takes
// it for a number or a string, so none can round it.
type bigInt struct{ digits string }

func (b bigInt) String() string { return b.digits }

func fromBig(integer *big.Int) (any, error) {
	if integer.IsInt64() {
		return int(integer.Int64()), nil
	}
	result := bigInt{integer.String()}
	return result, result.checkSize()
}

func (b bigInt) checkSize() error {
	digits := len(b.digits)
	if b.digits[0] == '-' {
		digits--
	}
	if digits > maxDigits {
		return fmt.Errorf("an integer has more than %d digits", maxDigits)
	}
	return nil
}

func isInteger(value any) bool {
	switch value.(type) {
	case int, bigInt:
		return true
	}
	return false
}

func isNumber(value any) bool {
	_, double := value.(float64)
	return double || isInteger(value)
}

// asDouble converts a number for which that is sure to lose nothing.
func asDouble(number any) (float64, bool) {
	if integer, ok := number.(int); ok {
		return float64(integer), -maxExact <= integer && integer <= maxExact
	}
	double, ok := number.(float64)
	return double, ok
}

// exact returns a number as a fraction: the slow path of whatever ints and
// doubles would get wrong.
func exact(number any) (*big.Rat, error) {
	switch number := number.(type) {
	case int:
		return big.NewRat(int64(number), 1), nil
	case bigInt:
		if err := number.checkSize(); err != nil {
			return nil, err
		}
		fraction, _ := new(big.Rat).SetString(number.digits)
		return fraction, nil
	case float64:
		if fraction := new(big.Rat).SetFloat64(number); fraction != nil {
			return fraction, nil
		}
		return nil, fmt.Errorf("%v is not a finite number", number)
	}
	return nil, fmt.Errorf("expected a number, found %s", kindOf(number))
}

func exactPair(a, b any) (x, y *big.Rat, err error) {
	if x, err = exact(a); err == nil {
		y, err = exact(b)
	}
	return x, y, err
}

// nearestDouble may round a fraction's last places, but never its whole part.
func nearestDouble(fraction *big.Rat) (float64, error) {
	double, same := fraction.Float64()
	if !same && math.Abs(double) >= maxExact {
		return 0, fmt.Errorf("a double cannot hold %s; use float() on an integer that may be rounded", fraction.FloatString(0))
	}
	return double, nil
}

// compareNumbers goes by value, whatever the types.
func compareNumbers(a, b any) (int, error) {
	if x, ok := a.(int); ok {
		if y, ok := b.(int); ok {
			return cmp.Compare(x, y), nil
		}
	}
	x, xOK := asDouble(a)
	y, yOK := asDouble(b)
	if xOK && yOK && !math.IsNaN(x) && !math.IsNaN(y) {
		return cmp.Compare(x, y), nil
	}
	p, q, err := exactPair(a, b)
	if err != nil {
		return 0, err
	}
	return p.Cmp(q), nil
}

// arithmetic is one of + - * and /, three ways.
type arithmetic struct {
	// ints reports whether its result fits. It is nil if that is always a double.
	ints      func(x, y int) (int, bool)
	doubles   func(x, y float64) float64
	fractions func(result, x, y *big.Rat) *big.Rat
}

func (op arithmetic) apply(a, b any) (any, error) {
	integers := op.ints != nil && isInteger(a) && isInteger(b)
	if integers {
		x, xOK := a.(int)
		y, yOK := b.(int)
		if result, fits := op.ints(x, y); xOK && yOK && fits {
			return result, nil
		}
	} else if x, ok := asDouble(a); ok {
		if y, ok := asDouble(b); ok {
			return op.doubles(x, y), nil
		}
	}
	x, y, err := exactPair(a, b)
	if err != nil {
		return nil, err
	}
	result := op.fractions(new(big.Rat), x, y)
	if integers {
		return fromBig(result.Num())
	}
	return nearestDouble(result)
}

func add(a, b any) (any, error) {
	return arithmetic{
		ints:      func(x, y int) (int, bool) { return x + y, (x+y > x) == (y > 0) },
		doubles:   func(x, y float64) float64 { return x + y },
		fractions: (*big.Rat).Add,
	}.apply(a, b)
}

func subtract(a, b any) (any, error) {
	return arithmetic{
		ints:      func(x, y int) (int, bool) { return x - y, (x-y < x) == (y > 0) },
		doubles:   func(x, y float64) float64 { return x - y },
		fractions: (*big.Rat).Sub,
	}.apply(a, b)
}

func multiply(a, b any) (any, error) {
	return arithmetic{
		ints:      func(x, y int) (int, bool) { return x * y, math.Abs(float64(x)*float64(y)) < 1<<62 },
		doubles:   func(x, y float64) float64 { return x * y },
		fractions: (*big.Rat).Mul,
	}.apply(a, b)
}

var errZeroDivisor = errors.New("division by zero")

func divide(a, b any) (any, error) {
	if b == 0 || b == 0.0 {
		return nil, errZeroDivisor
	}
	return arithmetic{doubles: func(x, y float64) float64 { return x / y }, fractions: (*big.Rat).Quo}.apply(a, b)
}

func remainder(a, b any) (any, error) {
	x, xOK := a.(int)
	y, yOK := b.(int)
	switch {
	case !isInteger(a) || !isInteger(b):
		return nil, fmt.Errorf("%% takes integers, not %s and %s", kindOf(a), kindOf(b))
	case b == 0:
		return nil, errZeroDivisor
	case xOK && yOK:
		return x % y, nil
	}
	p, q, err := exactPair(a, b)
	if err != nil {
		return nil, err
	}
	return fromBig(new(big.Int).Rem(p.Num(), q.Num()))
}

func power(a, b any) (any, error) {
	x, xErr := toDouble(a)
	y, yErr := toDouble(b)
	if err := cmp.Or(xErr, yErr); err != nil {
		return nil, err
	}
	result := math.Pow(x, y)
	if !isInteger(a) || !isInteger(b) || math.Abs(result) < maxExact || math.IsInf(result, 0) {
		return result, nil
	}
	base, _ := big.NewFloat(x).Int(nil)
	return nearestDouble(new(big.Rat).SetInt(base.Exp(base, big.NewInt(int64(y)), nil)))
}

// toDouble refuses an integer that it would change.
func toDouble(number any) (float64, error) {
	if double, ok := asDouble(number); ok {
		return double, nil
	}
	fraction, err := exact(number)
	if err != nil {
		return 0, err
	}
	return nearestDouble(fraction)
}
