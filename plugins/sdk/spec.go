package sdk

import (
	"encoding/json"
	"fmt"
	"path/filepath"
)

// Spec describes a connector's own keys in the pipeline file. Parsing,
// validation and reference pages all follow from it.
type Spec struct {
	// Name is the connector's `type`.
	Name string
	// Summary says in one sentence what the connector does.
	Summary string
	Options []Option
}

// Option describes one key.
type Option struct {
	Name string
	Doc  string
	Type OptionType
	// List makes the value a list of Type. A single value stands for a list of
	// one.
	List     bool
	Required bool
	// Default is the value of an absent key, as it would be typed.
	Default string
	// Choices, when set, are the only values that a String may have.
	Choices []string
	// Secret keeps the value out of every message.
	Secret bool
	// Options are the keys of an Object.
	Options []Option
}

// OptionType says how a value is typed in the pipeline file, and what
// [Config.Decode] can put it in.
type OptionType string

// The option types.
const (
	String   OptionType = "string"
	Bool     OptionType = "bool"
	Int      OptionType = "int"
	Duration OptionType = "duration" // such as 90s or 7d; a time.Duration
	Size     OptionType = "size"     // such as 128MiB; bytes, an int64
	Field    OptionType = "field"    // such as a.b; a FieldPath
	Map      OptionType = "map"      // any keys, with text values; a map[string]string
	Object   OptionType = "object"   // the keys in Options; a struct
)

// Config is a connector's part of a pipeline file, checked against its [Spec].
type Config struct {
	// Dir is the absolute path of the pipeline file's folder.
	Dir string
	// Values is a JSON object of the options, with variables expanded and
	// defaults filled in. An absent Object stays absent.
	Values json.RawMessage
}

// Decode stores the options in v, as json.Unmarshal does.
func (c Config) Decode(v any) error {
	if err := json.Unmarshal(c.Values, v); err != nil {
		return fmt.Errorf("decode options: %w", err)
	}
	return nil
}

// Path makes a path from the pipeline file absolute.
func (c Config) Path(path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(c.Dir, path)
}
