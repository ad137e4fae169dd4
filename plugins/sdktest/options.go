package sdktest

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"

	"github.com/logchute/logchute/internal/units"
	"github.com/logchute/logchute/plugins/sdk"
)

// Options are a connector's own keys, as a pipeline file would give them:
// {"paths": "*.jsonl", "every": "5s"}. Defaults are filled in from the spec.
type Options = map[string]any

// configure calls a connector's New.
func configure[C any](spec sdk.Spec, newConnector func(sdk.Config) (C, error), dir string, options Options) (connector C, err error) {
	values, err := resolve(spec.Options, options)
	if err != nil {
		return connector, fmt.Errorf("the fixture's options: %w", err)
	}
	encoded, err := json.Marshal(values)
	if err != nil {
		return connector, fmt.Errorf("the fixture's options: %w", err)
	}
	err = guard(func() (err error) {
		connector, err = newConnector(sdk.Config{Dir: dir, Values: encoded})
		return err
	})
	return connector, during("New", err)
}

// resolve returns options as [sdk.Config.Values] has them.
func resolve(options []sdk.Option, given Options) (Options, error) {
	values := Options{}
	for name := range given {
		if findOption(options, name) == nil {
			return nil, fmt.Errorf("the connector has no option %q", name)
		}
	}
	for _, option := range options {
		value := given[option.Name]
		switch {
		case value != nil:
		case option.Default != "":
			value = option.Default
		case option.Required:
			return nil, fmt.Errorf("%s is required", option.Name)
		default:
			continue
		}
		var err error
		if values[option.Name], err = convert(option, value); err != nil {
			return nil, fmt.Errorf("%s: %w", option.Name, err)
		}
	}
	return values, nil
}

func convert(option sdk.Option, value any) (any, error) {
	if option.List {
		option.List = false
		list := reflect.ValueOf(value)
		if list.Kind() != reflect.Slice {
			list = reflect.ValueOf([]any{value})
		}
		items := make([]any, list.Len())
		for i := range items {
			var err error
			if items[i], err = convert(option, list.Index(i).Interface()); err != nil {
				return nil, err
			}
		}
		return items, nil
	}
	switch text := fmt.Sprint(value); option.Type {
	case sdk.String, sdk.Field:
		return text, nil
	case sdk.Bool:
		return strconv.ParseBool(text)
	case sdk.Int:
		return strconv.ParseInt(text, 10, 64)
	case sdk.Duration:
		return units.ParseDuration(text)
	case sdk.Size:
		return units.ParseSize(text)
	case sdk.Map:
		return value, nil
	case sdk.Object:
		if fields, ok := value.(Options); ok {
			return resolve(option.Options, fields)
		}
		return nil, fmt.Errorf("%q is not a mapping", text)
	}
	return nil, fmt.Errorf("there is no option type %q", option.Type)
}

func findOption(options []sdk.Option, name string) *sdk.Option {
	if i := slices.IndexFunc(options, func(option sdk.Option) bool { return option.Name == name }); i >= 0 {
		return &options[i]
	}
	return nil
}

// checkConfig holds a connector to its spec, and to how it must refuse options.
func checkConfig[C any](spec sdk.Spec, newConnector func(sdk.Config) (C, error), dir string, valid Options, invalid []Options) error {
	if spec.Name == "" || spec.Summary == "" {
		return errors.New("the spec needs a name and a summary")
	}
	if err := checkOptions(spec.Options); err != nil {
		return err
	}
	if _, err := configure(spec, newConnector, dir, valid); err != nil {
		return err
	}
	try := func(changes Options) error {
		options := Options{}
		maps.Copy(options, valid)
		maps.Copy(options, changes)
		_, err := configure(spec, newConnector, dir, options)
		return err
	}
	for _, changes := range invalid {
		err := try(changes)
		if err == nil {
			return fmt.Errorf("the options %v are invalid, and New took them", changes)
		}
		if blamed, ok := errors.AsType[*sdk.OptionError](err); !ok || len(blamed.Path) == 0 || findOption(spec.Options, blamed.Path[0]) == nil {
			return fmt.Errorf("the options %v must be refused with an OptionError whose path names one of them, so that users get its line and column: %w", changes, err)
		}
	}
	// These pass the runtime's own checks, so New may refuse them but must cope.
	odd := map[sdk.OptionType][]any{sdk.String: {" ", "%[/:\\"}, sdk.Int: {0, -1}, sdk.Duration: {"0s"}, sdk.Size: {"0B"}}
	for _, option := range spec.Options {
		for _, value := range odd[option.Type] {
			if len(option.Choices) > 0 {
				break
			}
			if err := try(Options{option.Name: value}); errors.Is(err, errPanic) {
				return fmt.Errorf("with %s set to %#v: %w", option.Name, value, err)
			}
		}
	}
	return nil
}

func checkOptions(options []sdk.Option) error {
	for i, option := range options {
		var err error
		switch {
		case option.Name == "" || option.Doc == "":
			err = errors.New("it needs a name and a doc")
		case findOption(options[:i], option.Name) != nil:
			err = errors.New("it is there twice")
		case option.Default != "":
			_, err = convert(option, option.Default)
		}
		if err = cmp.Or(err, checkOptions(option.Options)); err != nil {
			return fmt.Errorf("the spec's option %q: %w", option.Name, err)
		}
	}
	return nil
}
