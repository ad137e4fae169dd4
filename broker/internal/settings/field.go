package settings

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Type is the kind of a setting's value. The numbers are the protocol's.
type Type int8

// The types in use.
const (
	Boolean Type = 1
	String  Type = 2
	Int     Type = 3
	Long    Type = 5
	Double  Type = 6
	List    Type = 7
)

// field parses text into the variable that it was made for. A failure leaves
// the variable alone.
type field struct {
	kind Type
	set  func(text string) error
}

func number[T int | int64](to *T, lowest, highest int64) field {
	kind := Int
	if highest > math.MaxInt32 {
		kind = Long
	}
	return field{kind, func(text string) error {
		n, err := parseInt(text, lowest, highest)
		if err == nil {
			*to = T(n)
		}
		return err
	}}
}

// longest stands for any longer duration. Kafka's users write the largest
// int64 for "forever"; this much can be added to a time without overflow.
const longest = 100 * 365 * 24 * time.Hour

func duration(to *time.Duration, step time.Duration, lowest int64) field {
	return field{Long, func(text string) error {
		n, err := parseInt(text, lowest, math.MaxInt64)
		if err == nil {
			*to = time.Duration(min(n, int64(longest/step))) * step
		}
		return err
	}}
}

// unit is another name for a duration, which counts in larger steps.
type unit struct {
	name string
	step time.Duration
}

func (u unit) inMillis(text string) (string, error) {
	n, err := parseInt(text, -1, math.MaxInt32)
	if n > 0 {
		n *= u.step.Milliseconds()
	}
	return strconv.FormatInt(n, 10), err
}

func parseInt(text string, lowest, highest int64) (int64, error) {
	n, err := strconv.ParseInt(strings.TrimSpace(text), 10, 64)
	switch {
	case err == nil && lowest <= n && n <= highest:
		return n, nil
	case highest == math.MaxInt64:
		return 0, fmt.Errorf("must be a whole number, %d or more", lowest)
	}
	return 0, fmt.Errorf("must be a whole number from %d to %d", lowest, highest)
}

func ratio(to *float64) field {
	return field{Double, func(text string) error {
		f, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
		if err != nil || math.IsNaN(f) || f < 0 || f > 1 {
			return errors.New("must be a number from 0 to 1")
		}
		*to = f
		return nil
	}}
}

func boolean(to *bool) field {
	f := choice(to, map[string]bool{"true": true, "false": false})
	return field{Boolean, func(text string) error { return f.set(strings.ToLower(text)) }}
}

func choice[T any](to *T, options map[string]T) field {
	return field{String, func(text string) error {
		value, ok := options[strings.TrimSpace(text)]
		if !ok {
			return fmt.Errorf("must be %s", strings.Join(slices.Sorted(maps.Keys(options)), " or "))
		}
		*to = value
		return nil
	}}
}

// flags reads a list of one or more of the options, and sets those it names.
func flags(options map[string]*bool) field {
	return field{List, func(text string) error {
		items := SplitList(text)
		if len(items) == 0 || slices.ContainsFunc(items, func(item string) bool { return options[item] == nil }) {
			return fmt.Errorf("must list one or more of %s", strings.Join(slices.Sorted(maps.Keys(options)), ", "))
		}
		for name, on := range options {
			*on = slices.Contains(items, name)
		}
		return nil
	}}
}

// users reads names as Kafka's super.users has them, where "User:" is optional.
func users(to *[]string) field {
	return field{String, func(text string) error {
		var names []string
		for item := range strings.SplitSeq(text, ";") {
			name := strings.TrimPrefix(strings.TrimSpace(item), "User:")
			if name == "*" || strings.Contains(name, "User:") {
				return errors.New("must name users with semicolons between them, such as User:ann;User:bob")
			}
			if name != "" {
				names = append(names, name)
			}
		}
		*to = names
		return nil
	}}
}

// SplitList returns the items of a value of type [List].
func SplitList(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == ',' || r == ' ' })
}
